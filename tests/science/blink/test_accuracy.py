import json

import numpy as np
import pytest

from neurocourse.blink.schema import EmgParams, Limits
from neurocourse.blink.scoring import score
from neurocourse.emg.read import read_recording
from tests.science.blink.truth import beside_truth, onset_errors, simulated

TBR = EmgParams(protocol="tbr")


@pytest.mark.parametrize(
    ("reflex", "components", "most_ms"),
    [("tbr", ["R1"], 1.0), ("tbr", ["R2", "R2c"], 1.3), ("hbr", ["HBR"], 1.7)],
)
def test_onsets_under_typical_noise(reflex, components, most_ms):
    rows = beside_truth(reflex, range(500, 508), **({"trials": 3} if reflex == "hbr" else {}))
    absent = rows[~rows["present_true"]]
    assert absent["present"].mean() <= 0.05
    assert rows[~rows["present"]][["onset_ms", "duration_ms", "area_mv_ms"]].isna().all(axis=None)
    rows = rows[rows["component"].isin(components)]
    median_ms, within_3_ms = onset_errors(rows)
    assert median_ms <= most_ms
    assert within_3_ms >= 0.8
    assert abs((rows["duration_ms"] - rows["duration_ms_true"]).median()) < 3
    assert (rows["area_mv_ms"] / rows["area_mv_ms_true"]).median() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("settings", [{"sampling_rate": 10_000}, {"sampling_rate": 2048, "mains_hz": 60}])
def test_other_rates_and_mains(settings):
    median_ms, within_3_ms = onset_errors(beside_truth("tbr", [510], **settings))
    assert median_ms <= 1
    assert within_3_ms >= 0.8


@pytest.mark.parametrize("block", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("lesion", ["afferent", "efferent", "pontine", "medullary"])
def test_lesions_are_named(lesion, side, block):
    _, recording = simulated(
        seed=520 + len(lesion + side), lesion=lesion, lesion_side=side, lesion_block=block
    )
    result = score(recording, TBR).result
    assert (result.abnormal, result.lesion, result.lesion_side) == (True, lesion, side)
    assert (None in result.features.values()) == block


def test_healthy_subjects_are_flagged_only_by_stricter_limits():
    for seed in range(500, 508):
        _, recording = simulated(seed=seed)
        assert score(recording, TBR).result.abnormal is False
    strict = score(recording, TBR, limits=Limits(r1_ms=8)).result
    assert (strict.abnormal, strict.lesion) == (True, None)


def test_features_follow_the_earliest_trials_and_the_mean_area():
    made, recording = simulated(seed=530, quality="clean", lesion="efferent")
    features = score(recording, TBR).result.features
    assert len(features) == 16
    for (side, eye, component), true in made.truth.groupby(["side", "eye", "component"]):
        name = f"{component[:2].lower()}_{{}}_{eye}_{'ipsi' if side == eye else 'contra'}"
        assert true["onset_ms"].min() - 1 < features[name.format("latency")] < true["onset_ms"].median() + 2
        assert features[name.format("duration")] == pytest.approx(true["duration_ms"].mean(), rel=0.25)
        if component != "R1":
            assert features[name.format("area")] == pytest.approx(true["area_mv_ms"].mean(), rel=0.15)


def test_near_far_gain_matches_the_true_areas():
    made, recording = simulated("hbr", seed=531, trials=4, quality="clean")
    outcome = score(recording, EmgParams(protocol="hbr"))
    true = (
        made.truth.merge(outcome.tables["stimuli"][["trial", "position"]])
        .groupby("position")["area_mv_ms"]
        .mean()
    )
    gain = outcome.result.near_far_gain
    assert gain.value == pytest.approx(true["near"] / true["far"], rel=0.07)
    assert 1 < gain.low < gain.value < gain.high
    assert outcome.result.hbr_responder
    assert len(outcome.result.features) == 72
    assert None not in outcome.result.features.values()


def test_real_evoked_responses_match_their_published_onsets(reference_data):
    expected = json.loads((reference_data / "emg" / "expected.json").read_text())
    params = EmgParams(protocol="evoked", channel="emg_uV", trigger="trigger", window_ms="15-50")
    for name in ("evoked_emg_ID02.csv", "evoked_emg_ID04.csv", "evoked_emg_ID10_1.csv"):
        responses = score(read_recording(reference_data / "emg" / name), params).tables["responses"]
        published = np.array(expected[name]["scored"]["onset_ms"], dtype=float)
        errors = (responses["onset_ms"] - published).abs()[~np.isnan(published)]
        assert errors.notna().mean() >= 0.9
        assert (errors <= 3).mean() >= 0.8
        assert errors.median() <= 0.5
