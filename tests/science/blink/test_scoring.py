from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from neurocourse.blink.assessment import assess
from neurocourse.blink.conditions import Condition
from neurocourse.blink.figures import FIGURES
from neurocourse.blink.schema import Edit, EmgParams, Limits
from neurocourse.blink.scoring import score
from neurocourse.emg.recording import Channel, Marker, Recording
from neurocourse.errors import InputError
from neurocourse.plotting import Stored
from tests.science.blink.truth import recording_of, simulated
from tests.science.emg.files import without_records

MADE, RECORDING = simulated(seed=7, trials=6, quality="clean")
TRIALS = MADE.truth.drop_duplicates("trial")
TIMES, SIDES = TRIALS["time_s"].tolist(), TRIALS["side"].tolist()
LEFT, RIGHT = (channel.samples() for channel in RECORDING.channels)


def scored(recording=RECORDING, edits=(), **options):
    return score(recording, EmgParams(**{"protocol": "tbr", **options}), [Edit(**edit) for edit in edits])


def rebuilt(signals, markers=(), unit="mV"):
    channels = [Channel(name, unit, 1000, len(values), values.copy) for name, values in signals.items()]
    return Recording("CSV", channels, [Marker(*marker) for marker in markers])


def pulses(heights):
    line = np.zeros(LEFT.size)
    line[np.rint(np.array(TIMES) * 1000).astype(int)] = [heights.get(side, 0) for side in SIDES]
    return line


def held(line):
    return np.convolve(line, np.ones(30))[: line.size]


EYES = {"EMG left": LEFT, "EMG right": RIGHT}
BY_SIDE = list(zip(TIMES, SIDES, strict=True))
LAYOUTS = {
    "other labels": (
        rebuilt({"R O.Oculi": RIGHT, "OOc_L": LEFT}, [(t, f"Stim{s.title()}") for t, s in BY_SIDE]),
        {},
    ),
    "remarks among the markers": (
        rebuilt(EYES, [*BY_SIDE, (1.5, "left electrode loose"), (2.5, "stim off")]),
        {},
    ),
    "coded trigger": (
        rebuilt({"CH1": LEFT, "CH2": RIGHT, "D": pulses({"left": 3, "right": 8})}),
        {"left": "ch1", "right": "#2", "trigger": "D", "conditions": "3:left,8:right"},
    ),
    "lines of a port that switch a sample apart": (
        rebuilt(
            EYES | {"Trigger": held(pulses({"left": 1, "right": 1})) + np.roll(held(pulses({"right": 2})), 1)}
        ),
        {"conditions": "1:left,3:right"},
    ),
    "a pulse rate beside markers": (
        rebuilt(EYES | {"Pulse": 60.0 + np.arange(LEFT.size) // 700 % 3}, BY_SIDE),
        {},
    ),
    "a trigger a side": (rebuilt(EYES | {"Stim L": pulses({"left": 5}), "Stim R": pulses({"right": 5})}), {}),
    "markers head the trigger's pulses": (
        rebuilt(EYES | {"TTL": pulses({"left": 1, "right": 1})}, [(t - 0.4, s) for t, s in BY_SIDE]),
        {},
    ),
    "markers with the current": (rebuilt(EYES, [(t, f"Stim {s} 12 mA") for t, s in BY_SIDE]), {}),
    "mapped markers": (
        rebuilt(EYES, [(t, {"left": "Reiz, links", "right": "rechts"}[s]) for t, s in BY_SIDE]),
        {"conditions": {"reiz, links": "left", "Rechts": "right"}},
    ),
    "posted list": (rebuilt(EYES), {"stimuli": ",".join(f"{t}:{s}" for t, s in reversed(BY_SIDE))}),
    "bipolar": (
        rebuilt({"A-1": LEFT + RIGHT, "A-2": RIGHT, "right": RIGHT}, BY_SIDE),
        {"left": "A-1-A-2"},
    ),
    "microvolts": (rebuilt({name: 1000 * values for name, values in EYES.items()}, BY_SIDE, "µV"), {}),
    "stated unit": (
        rebuilt({name: values / 1000 for name, values in EYES.items()}, BY_SIDE, ""),
        {"unit": "V"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_responses(layout):
    recording, options = LAYOUTS[layout]
    pd.testing.assert_frame_equal(
        scored(recording, **options).tables["responses"], scored().tables["responses"], atol=2e-4
    )


@pytest.mark.parametrize(
    ("recording", "options", "message"),
    [
        (
            rebuilt({"CH1": LEFT, "CH2": RIGHT}, BY_SIDE),
            {},
            "give `left` and `right`. The file has: CH1, CH2",
        ),
        (rebuilt(EYES | {"EMG left 2": LEFT}, BY_SIDE), {}, "Several channels could be `left`"),
        (rebuilt(EYES, [(0.5, "left"), (6.5, "right")]), {}, "No stimuli"),
        (rebuilt(EYES), {"stimuli": TIMES}, "Give `side`"),
        (RECORDING, {"protocol": "hbr"}, "Give `position`"),
        (RECORDING, {"left": "EMG right"}, "same channel"),
        (RECORDING, {"trigger": "nothing"}, "`trigger` names no channel"),
        (replace(RECORDING, channels=[replace(RECORDING.channels[0], sampling_rate_hz=250)]), {}, "250 Hz"),
    ],
)
def test_what_cannot_be_mapped_says_how_to_map_it(recording, options, message):
    with pytest.raises(InputError, match=message):
        scored(recording, **options)


@pytest.mark.parametrize(
    "options",
    [{"protocol": "evoked"}, {"window_ms": "50-15"}, {"conditions": "1:sideways"}, {"stimuli": "x"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValidationError):
        EmgParams(**options)


def test_r1_in_a_label_is_not_the_right_side():
    assert Condition.named_in("left R1") == Condition("left")
    assert Condition.named_in("left or right") == Condition()


def test_an_unknown_unit_gives_latencies_but_no_sizes():
    outcome = scored(rebuilt(EYES, BY_SIDE, unit="counts"))
    assert outcome.tables["responses"]["onset_ms"].notna().all()
    assert outcome.tables["responses"]["area_mv_ms"].isna().all()
    features = outcome.tables["features"]
    assert features["recorded"].equals(~features["name"].str.contains("area"))


SLOW_TRIGGER = Channel("TTL", "V", 100, LEFT.size // 10, held(pulses({"left": 1}))[::10].copy)


@pytest.mark.parametrize(
    ("recording", "options", "warning"),
    [
        (
            replace(RECORDING, channels=[*RECORDING.channels, SLOW_TRIGGER]),
            {"side": "left"},
            "10 ms too short",
        ),
        (RECORDING, {"stimuli": f"{TIMES[0]}:left,{TIMES[0] + 0.1}:left"}, "1 stimuli fall within"),
        (rebuilt(EYES, [(0.1, "left"), (6, "now the right")]), {"stimuli": TIMES}, "taken for a remark"),
        (rebuilt({"left": LEFT[:160]}), {"stimuli": "0.02:left"}, "needs 100 ms before its stimulus and 90"),
        (
            rebuilt({"left": LEFT[: round(TIMES[0] * 1000) + 60]}),
            {"window_ms": "24-39", "stimuli": f"{TIMES[0]}:left"},
            "1 responses last until the samples end",
        ),
    ],
)
def test_trials_that_cannot_be_trusted_are_warned_of(recording, options, warning):
    assert warning in " ".join(scored(recording, **options).warnings)


def test_spoilt_sweeps_are_rejected_with_their_reason():
    spoilt, at = LEFT.copy(), [round(time * 1000) for time in TIMES]
    spoilt[at[0] + 40] = np.nan
    spoilt[at[1] - 150 : at[1] + 250] = 0.25
    spoilt[at[2] + 40 : at[2] + 45] = 5
    spoilt[at[3] - 80 : at[3] - 20] += np.random.default_rng(0).normal(0, 0.05, 60)
    contralateral = SIDES.index("right", 4)
    spoilt[at[contralateral] + 12 : at[contralateral] + 40] += 0.1 * (-1) ** np.arange(28)
    responses = scored(rebuilt({"left": spoilt[: at[-1] + 50]}, BY_SIDE)).tables["responses"]
    assert dict(responses[responses["rejected"]][["trial", "reason"]].to_numpy()) == {
        1: "missing samples",
        2: "flat signal",
        3: "clipped",
        4: "active baseline",
        contralateral + 1: "a burst began before the window",
        12: "cut by a gap or an end of the recording",
    }


@pytest.mark.parametrize(("millivolts", "decay_ms"), [(0.3, 8), (1, 30)])
def test_an_amplifiers_slow_recovery_is_not_taken_for_a_response(millivolts, decay_ms):
    _, blocked = simulated(seed=7, trials=6, quality="clean", lesion="afferent", lesion_block=True)
    shocks = np.zeros(LEFT.size)
    shocks[[round(marker.time_s * 1000) for marker in blocked.markers]] = millivolts
    recovery = np.convolve(shocks, np.exp(-np.arange(400) / decay_ms))[: LEFT.size]
    eyes = [replace(eye, samples=(eye.samples() + recovery).copy) for eye in blocked.channels]
    outcome = scored(replace(blocked, channels=eyes))
    assert outcome.result.lesion == "afferent"
    onsets = [each.tables["responses"]["onset_ms"] for each in (outcome, scored(blocked))]
    np.testing.assert_allclose(*onsets, atol=1)


def test_trials_after_a_gap_keep_their_onsets():
    outcome = scored(
        recording_of(without_records(MADE.edf, {3, 4, 5})), stimuli=[f"{t}:{s}" for t, s in BY_SIDE]
    )
    after, whole = (each.tables["responses"].query("time_s > 7")["onset_ms"] for each in (outcome, scored()))
    assert outcome.result.gaps == 1
    np.testing.assert_allclose(after, whole, atol=0.3)
    assert outcome.tables["responses"].query("3 < time_s < 6")["rejected"].all()


def test_a_recording_with_nothing_in_it_is_not_called_normal_or_lesioned():
    result = scored(rebuilt({"left": 0 * LEFT, "right": 0 * LEFT}, BY_SIDE)).result
    assert (result.abnormal, result.lesion, set(result.features.values())) == (None, None, {None})


def test_rejecting_a_trial_is_like_never_having_recorded_it():
    edited = scored(edits=[{"action": "reject", "time_s": TIMES[2]}])
    without = scored(rebuilt(EYES, BY_SIDE[:2] + BY_SIDE[3:]))
    assert edited.result.features == pytest.approx(without.result.features, rel=1e-3)
    assert edited.result.features != scored().result.features


def test_edits_apply_in_order():
    move = {"action": "move", "time_s": TIMES[0], "component": "R2", "onset_ms": 40}

    def first_r2(*edits):
        return scored(edits=edits).tables["responses"].query("trial == 1 and component == 'R2'").iloc[0]

    found, moved = first_r2(), first_r2(move)
    assert (moved["onset_ms"], moved["edited"]) == (40, True)
    assert 40 + moved["duration_ms"] == pytest.approx(found["onset_ms"] + found["duration_ms"], abs=1e-3)
    assert moved["area_mv_ms"] < found["area_mv_ms"]
    assert not first_r2(move, {"action": "absent", "time_s": TIMES[0]})["present"]
    assert first_r2(move, {"action": "reset", "time_s": TIMES[0]}).equals(found)
    average = scored(edits=[{"action": "move", "condition": "left", "component": "R2", "onset_ms": 35}])
    assert average.result.features["r2_latency_left_ipsi"] == 35
    assert "match no response" in " ".join(scored(edits=[{"action": "reject", "time_s": 0.1}]).warnings)


def test_a_recording_for_each_side_merges_into_the_whole():
    _, whole = simulated(seed=8, lesion="efferent")
    halves = [scored(whole, trigger=f"side={side}") for side in ("left", "right")]
    assert [half.result.lesion for half in halves] == [None, None]
    rows = [row for half in halves for row in half.tables["averages"].to_dict("records")]
    merged, _ = assess("tbr", rows, Limits())
    assert merged.lesion == "efferent"
    assert merged.features == pytest.approx(scored(whole).result.features, rel=0.05)


@settings(max_examples=10)
@given(st.floats(0.01, 100), st.sampled_from([-1, 1]), st.floats(-50, 50))
def test_onsets_ignore_gain_polarity_and_offset(gain, sign, offset):
    changed = rebuilt({name: sign * gain * values + offset for name, values in EYES.items()}, BY_SIDE)
    onsets = [each.tables["responses"]["onset_ms"] for each in (scored(changed), scored())]
    np.testing.assert_allclose(*onsets, atol=1e-3)


@pytest.mark.parametrize(
    ("recording", "options"),
    [
        (rebuilt({"<b>left</b>": LEFT}, BY_SIDE), {"left": "#1"}),
        (rebuilt({"left": 0 * LEFT}, BY_SIDE), {}),
        (rebuilt({"emg": LEFT}), {"protocol": "evoked", "window_ms": "20-60", "stimuli": [*TIMES, 1e6]}),
        (rebuilt({"emg": LEFT}), {"protocol": "evoked", "window_ms": "3-4", "stimuli": [-5]}),
        (simulated("hbr", seed=531, trials=4, quality="clean")[1], {"protocol": "hbr"}),
    ],
)
def test_figures_draw_every_sweep_and_tables_keep_their_types(recording, options):
    outcome = scored(recording, **options)
    stored = Stored({}, outcome.result.model_dump(mode="json"), lambda name: outcome.tables[name].copy())
    figures = {name: FIGURES[name](stored) for name in outcome.figures}
    marks = sum(len(trace.x) for trace in figures["sweeps"].data if "onset" in (trace.name or ""))
    assert marks == outcome.tables["responses"]["present"].sum()
    assert all("<b>" not in (note.text or "") for note in figures["sweeps"].layout.annotations)
    for name in ("responses", "averages", "sweeps", "average_traces", "stimuli"):
        assert outcome.tables[name].dtypes.equals(scored().tables[name].dtypes)
