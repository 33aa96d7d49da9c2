from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocourse.actigraphy import scoring
from neurocourse.actigraphy import simulated_files as files
from neurocourse.actigraphy.figures import FIGURES
from neurocourse.actigraphy.rhythm import activity_cosinor, rhythm, sleep_regularity
from neurocourse.actigraphy.simulate import habitual_sleeps, simulate
from neurocourse.errors import InputError
from neurocourse.plotting import Stored

START = datetime.fromisoformat("2026-03-25 12:00")


def after(hours):
    return START + timedelta(hours=hours)


def assert_wakes(outcome, sleeps, offset="+00:00", table="nights", minutes=20):
    truth = pd.to_datetime([f"{wake}{offset}" for _, wake in sleeps], utc=True)
    assert len(outcome.tables[table]) == len(truth)
    assert (outcome.tables[table]["wake"] - truth).abs().max() <= pd.Timedelta(minutes=minutes)


@pytest.mark.parametrize("wake_hour", [4, 7, 12, 16, 21])
@pytest.mark.parametrize("level", [60, 5000])
def test_any_sleeper_on_any_scale(analysed, wake_hour, level):
    start = START.replace(hour=(wake_hour + 4) % 24)
    recording = simulate(start, 6, sleeps=habitual_sleeps(start, 6, wake_hour=wake_hour), level=level)
    outcome = analysed(files.plain_csv(recording))
    assert_wakes(outcome, recording.sleeps)
    onsets = pd.to_datetime([onset for onset, _ in recording.sleeps], utc=True)
    assert (outcome.tables["nights"]["onset"] - onsets).abs().median() <= pd.Timedelta(minutes=5)
    assert outcome.tables["nights"]["efficiency"].between(85, 100).all()


@pytest.mark.parametrize("still_share", [0.5, 0.7])
def test_someone_who_is_mostly_still_by_day_is_awake_and_wears_the_device(analysed, still_share):
    recording = simulate(START, 6)
    recording.counts[~recording.asleep & (np.random.default_rng(0).random(6 * 1440) < still_share)] = 0
    outcome = analysed(files.plain_csv(recording))
    assert_wakes(outcome, recording.sleeps, minutes=45)
    assert outcome.result.nonwear_hours == 0


@pytest.mark.parametrize("epoch", [5, 10, 15, 20, 30, 45, 120, 300])
def test_any_epoch_length(analysed, epoch):
    recording = simulate(START, 3, epoch_seconds=epoch)
    outcome = analysed(files.mtn(recording))
    assert_wakes(outcome, recording.sleeps, minutes=max(20, epoch / 10))
    assert outcome.result.rhythm.M10 > 100 * epoch / 60 > 5 * outcome.result.rhythm.L5


def test_the_device_clock_runs_straight_through_daylight_saving(analysed):
    recording = simulate(START, 7)
    outcome = analysed(files.awd(recording), "Europe/Berlin")
    assert_wakes(outcome, recording.sleeps, "+01:00")
    assert outcome.tables["nights"]["wake_offset"].tolist() == [60] * 3 + [120] * 4


def test_a_start_at_midnight_gives_that_mornings_waking_as_an_incomplete_night(analysed):
    recording = simulate(
        after(12), 3, sleeps=[(after(11 + 24 * day), after(19 + 24 * day)) for day in range(4)]
    )
    outcome = analysed(files.awd(recording))
    assert_wakes(outcome, recording.sleeps)
    assert outcome.tables["nights"]["complete"].tolist() == [False, True, True]


@pytest.mark.parametrize("bump_every", [10_000, 150])
def test_a_long_still_opening_is_nonwear(analysed, bump_every):
    recording = simulate(START, 5, unworn=[(START, after(45))])
    recording.counts[bump_every : 45 * 60 : bump_every] = 80
    outcome = analysed(files.awd(recording))
    assert_wakes(outcome, recording.sleeps[2:])
    assert outcome.result.nonwear_hours == pytest.approx(45, abs=0.5)


def test_a_night_off_the_wrist_is_never_sleep(analysed):
    recording = simulate(START, 4, unworn=[(after(34), after(44)), (after(50), after(52))])
    outcome = analysed(files.awd(recording))
    assert_wakes(outcome, [recording.sleeps[day] for day in (0, 2, 3)])
    assert outcome.tables["nonwear"]["minutes"].tolist() == pytest.approx([600, 120], abs=5)
    assert outcome.tables["naps"].empty
    epochs = outcome.tables["epochs"]
    assert not (epochs["sleep"] & ~epochs["worn"]).any()


def test_a_watch_taken_off_in_the_night_gives_no_waking(analysed):
    recording = simulate(START, 2, unworn=[(after(16), after(24))])
    recording.counts[16 * 60] = 300
    assert_wakes(analysed(files.awd(recording)), recording.sleeps[1:])


def test_a_watch_taken_off_for_a_shower_does_not_delay_the_waking(analysed):
    recording = simulate(START, 1, sleeps=[(after(11), after(19))])
    recording.counts[19 * 60 : 20 * 60] = [400] * 12 + [0] * 35 + [400] * 13
    assert_wakes(analysed(files.awd(recording)), recording.sleeps, minutes=5)


def test_three_still_hours_between_turns_in_bed_are_sleep(analysed):
    recording = simulate(START, 1, sleeps=[(after(11), after(19))], unworn=[(after(14), after(17.2))])
    assert_wakes(analysed(files.awd(recording)), recording.sleeps)


# With many bumps, a few fall at the recording's very ends, outside any rest.
@pytest.mark.parametrize(("noise", "worn_minutes"), [(0, 0), (0.03, 0), (0.12, 4)])
def test_a_device_that_was_never_worn(analysed, noise, worn_minutes):
    counts = (np.random.default_rng(0).random(4320) < noise).astype(int)
    result = analysed(files.awd(replace(simulate(START, 3), counts=counts))).result
    assert (result.nights, result.naps, result.rhythm) == (0, 0, None)
    assert result.worn_hours == worn_minutes / 60


@pytest.mark.parametrize("floor", [0.3, 15])
def test_sleep_on_a_device_with_a_noise_floor(analysed, floor):
    recording = simulate(START, 3)
    noise = np.random.default_rng(0).poisson(floor, len(recording.counts))
    noisy = replace(recording, counts=np.where(recording.asleep, 0, recording.counts) + noise)
    assert_wakes(analysed(files.plain_csv(noisy)), recording.sleeps)


def test_naps_are_apart_and_a_broken_night_is_one(analysed):
    naps = [(after(1.5), after(4.5)), (after(26), after(27))]
    sleeps = [(after(11), after(15)), (after(16), after(19)), (after(35), after(43))]
    outcome = analysed(files.awd(simulate(START, 2, sleeps=sleeps + naps, seed=1)))
    assert_wakes(outcome, sleeps[1:])
    assert_wakes(outcome, naps, table="naps")
    night = outcome.tables["nights"].iloc[0]
    assert 55 < night["wake_after_onset_minutes"] < 100
    assert (
        night["sleep_minutes"] + night["wake_after_onset_minutes"]
        == (night["wake"] - night["onset"]).seconds / 60
    )


def test_markers_settle_a_night_unless_hidden(analysed):
    recording = simulate(START, 1, sleeps=[(after(11), after(19))])
    pressed = files.awd(recording, frozenset({180, 10 * 60 + 40, 19 * 60 + 25}))
    scored = files.actiware(replace(recording, sleeps=[(after(2), after(5)), (after(11.5), after(18.5))]))
    for content, source, wake in ((pressed, "button", "07:25"), (scored, "vendor", "06:30")):
        nights = analysed(content).tables["nights"]
        assert (nights["source"].tolist(), f"{nights['wake'][0]:%H:%M}") == ([source], wake)
        hidden = analysed(content, markers=False).tables["nights"]
        pd.testing.assert_frame_equal(hidden, analysed(files.awd(recording)).tables["nights"])


def test_raw_acceleration_is_scored_by_the_arms_angle(analysed, monkeypatch):
    monkeypatch.setattr("neurocourse.actigraphy.formats.raw.PIECE_BYTES", 512 * 1001)
    recording = simulate(after(9), 0.65, sleeps=[(after(11), after(18))], unworn=[(after(20), after(24))])
    samples = files.acceleration(recording)
    outcome = analysed(files.cwa(recording.start, samples))
    assert (outcome.result.scoring, outcome.result.samples) == ("van-hees", len(samples))
    assert_wakes(outcome, recording.sleeps)
    assert outcome.result.nonwear_hours == pytest.approx(4, abs=0.1)
    enmo = np.maximum(np.linalg.norm(np.rint(samples * 256) / 256, axis=1) - 1, 0)
    np.testing.assert_allclose(
        outcome.tables["epochs"]["counts"], 1000 * enmo.reshape(-1, 125).mean(axis=1), atol=0.02
    )
    with pytest.raises(InputError, match="Choose auto, van-hees"):
        analysed(files.cwa(START, samples[:3000]), scoring="oakley")


@given(st.lists(st.integers(0, 400), min_size=1, max_size=30))
def test_the_rules_equal_their_formulas_written_out(counts):
    def near(values, at, offsets):
        return np.array([values[at + k] if 0 <= at + k < len(values) else 0 for k in offsets])

    series, capped = np.array(counts, dtype=float), np.minimum(counts, 300)
    for at in range(len(counts)):
        assert scoring.oakley(series, 60)[at] == (near(counts, at, range(-2, 3)) @ [1, 5, 25, 5, 1] <= 1000)
        weighted = near(counts, at, range(-4, 3)) @ [106, 54, 58, 76, 230, 74, 67]
        assert scoring.cole_kripke(series)[at] == (weighted / 100_000 < 1)
        window, before = near(capped, at, range(-5, 6)), near(capped, at, range(-5, 1))
        score = 7.601 - 0.065 * window.mean() - 1.08 * ((window >= 50) & (window < 100)).sum()
        assert scoring.sadeh(series)[at] == (
            score - 0.056 * before.std(ddof=1) - 0.703 * np.log(capped[at] + 1) > -4
        )


def test_rhythm_measures_of_known_signals():
    hours = 12 + (np.arange(7 * 1440) + 0.5) / 60
    cosine = 100 + 80 * np.cos((hours - 15) * np.pi / 12)
    found = rhythm(cosine, cosine > 0, START, 60)
    assert (found.IS, found.L5_start_hour, found.M10_start_hour) == pytest.approx((1, 0.5, 10))
    assert pytest.approx(100 + 80 * np.sinc(10 / 24)) == found.M10
    assert pytest.approx(2 - 2 * np.cos(np.pi / 12), rel=0.01) == found.IV
    fit = activity_cosinor(cosine, START)
    assert (fit.mesor, fit.amplitude, fit.peak_hour) == pytest.approx((100, 80, 15), rel=1e-3)
    noise = rhythm(np.random.default_rng(0).random(60 * 1440), np.ones(60 * 1440, dtype=bool), START, 60)
    assert noise.IS < 0.05 and pytest.approx(2, abs=0.15) == noise.IV
    worn = np.ones(len(hours), dtype=bool)
    assert sleep_regularity(hours % 24 < 8, worn) == 100
    assert sleep_regularity(hours % 48 < 24, worn) == -100


def test_the_actogram_puts_a_rating_at_its_local_time_after_the_clocks_change(analysed):
    times = pd.to_datetime(["2026-03-30T13:00Z", "2026-06-01T13:00Z"])
    ratings = pd.DataFrame({"time": times, "time_offset": 120, "fatigue": [7.0, 1.0]})
    outcome = analysed(files.awd(simulate(START, 7)), "Europe/Berlin", ratings)
    stored = Stored({}, outcome.result.model_dump(), outcome.tables.get)
    drawn = {name: FIGURES[name](stored) for name in outcome.figures}
    dots = drawn["actogram"].data[-1]
    assert (list(dots.x), list(dots.y)) == ([3], [5.25])
    assert len(drawn["average-day"].data[0].x) == 48
