import json

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from neurocourse.cosinor.analysis import analyse
from neurocourse.cosinor.figures import FIGURES
from neurocourse.cosinor.schema import CosinorParams
from neurocourse.errors import InputError
from neurocourse.fatigue.simulate import simulate_study
from neurocourse.plotting import Stored
from neurocourse.waking.clock import wrapped
from tests.science.ratings import at_hours, daily, enrolled, real_checkins, wakes

# Any warning fails, but for the collector closing a socket that an earlier test left open.
pytestmark = pytest.mark.filterwarnings("error", "ignore::pytest.PytestUnraisableExceptionWarning")


def run(*frames, **params):
    return analyse(enrolled(*frames), pd.concat(frames), wakes(), CosinorParams(**params))


def on_study(study, **params):
    return analyse(study.participants, study.checkins, study.wakes, CosinorParams(**params))


def rhythmic(participant="A", clock=(8, 12, 16, 20), days=14):
    hours = daily(clock, days)
    noise = np.random.default_rng(0).normal(0, 0.1, len(hours))
    return at_hours(hours, 5 + 2 * np.cos((hours - 15) * np.pi / 12) + noise, participant)


def test_real_ratings_match_the_reference(reference_data):
    reference = json.loads((reference_data / "fatigue/reference_cosinor.json").read_text())
    outcome = run(real_checkins(reference_data), time_base="clock", errors="independent")
    people = outcome.tables["participants"].set_index("participant")
    assert set(people.index) == set(reference["participants"])
    for code, known in reference["participants"].items():
        expected = {"n": known["n"], **(known := known["statsmodels"])}
        for new, old in {"f": "F", "p_value": "p_zero_amplitude", "adjusted_r2": "adj_r2"}.items():
            expected[new] = expected.pop(old)
        for name, old in (
            ("mesor", "mesor_ci"),
            ("amplitude", "amplitude_ci"),
            ("peak_hour", "peak_hour_ci_unwrapped"),
        ):
            expected[f"{name}_low"], expected[f"{name}_high"] = expected.pop(old)
        expected["amplitude_low"] = max(expected["amplitude_low"], 0)
        assert people.loc[code, list(expected)].to_dict() == pytest.approx(expected, abs=1e-8)
    mean, known = outcome.result.population, reference["population"]["cosinorpy"]
    assert [mean.mesor, mean.amplitude, mean.peak_hour, mean.p_value] == pytest.approx(
        [known[name] for name in ("mesor", "amplitude", "peak_time", "p_zero_amplitude")], abs=1e-8
    )
    assert [mean.peak_hour_low % 24, mean.peak_hour_high] == pytest.approx(known["peak_time_ci"], abs=1e-8)


def test_default_intervals_cover_95_percent_despite_day_effects():
    study = simulate_study(2000, seed=3, noise=1, day_effect=1, diary_share=1, on_scale=False)

    def coverage(people, name):
        true = study.truth[name]
        true = people[name] + wrapped(true - people[name]) if name == "peak_hour" else true
        return 1 - ((true < people[f"{name}_low"]) | (true > people[f"{name}_high"])).mean()

    people = on_study(study).tables["participants"]
    assert all(0.93 <= coverage(people, name) <= 0.97 for name in ("mesor", "amplitude", "peak_hour"))
    assert coverage(on_study(study, errors="independent").tables["participants"], "mesor") < 0.88


def test_a_symptom_with_no_rhythm_is_called_rhythmic_at_the_stated_rate():
    outcome = on_study(simulate_study(1000, on_scale=False), symptom="pain")
    assert 0.03 < (outcome.tables["participants"]["p_value"] < 0.05).mean() < 0.07
    assert outcome.result.rhythmic <= 2


@pytest.mark.parametrize("jitter_h", [0, 0.25])
@pytest.mark.parametrize("clock", [(9, 21), (8, 18)])
def test_two_clock_times_fix_no_curve(clock, jitter_h):
    rng = np.random.default_rng(0)
    hours = daily(clock) + rng.uniform(-jitter_h, jitter_h, 28)
    outcome = run(at_hours(hours, np.tile([2, 7], 14) + rng.random(28), "TWO"), rhythmic())
    assert outcome.tables["excluded"].to_numpy().tolist() == [
        ["TWO", "rated at too few different times of the cycle to fix a curve"]
    ]


@pytest.mark.parametrize("errors", ["clustered", "independent"])
@pytest.mark.parametrize("value", [0, 3.3])
def test_constant_ratings_have_a_level_and_no_rhythm(value, errors):
    outcome = run(*(at_hours(daily([8, 12, 16, 20]), value, code) for code in "ABCD"), errors=errors)
    person = outcome.tables["participants"].iloc[0]
    assert person[["mesor", "amplitude", "p_value", "note"]].tolist() == [value, 0, 1, "ratings never vary"]
    assert person[["peak_hour", "r2"]].isna().all()
    assert "no rhythm" in outcome.result.finding


def test_one_participant_has_a_curve_and_stays_out_of_the_result():
    outcome = run(rhythmic())
    assert outcome.tables["participants"]["peak_hour"][0] == pytest.approx(15, abs=0.1)
    assert (outcome.result.time_base, outcome.result.population, outcome.result.best_period_h) == (
        "clock",
        None,
        None,
    )
    assert set(outcome.tables["periodogram"]["participant"]) == {"A"}


def test_one_day_gives_a_curve_but_no_clustered_test():
    outcome = run(rhythmic(clock=range(8, 22, 2), days=1))
    assert outcome.tables["participants"]["note"][0] == "too few days for intervals or a test"
    assert "independent" in outcome.warnings[0]


def test_no_one_to_fit_says_why():
    with pytest.raises(InputError, match="no participants"):
        on_study(simulate_study(0))
    with pytest.raises(InputError, match=r"no fatigue ratings \(1\); too few ratings to fit a curve \(1\)"):
        run(at_hours([8, 12], 1), at_hours([8], np.nan, "B"))


def test_a_weekly_rhythm_counts_from_monday():
    hours = daily([12], 42)[2:]
    outcome = run(at_hours(hours, 5 + np.cos((hours - 132) * 2 * np.pi / 168)), period_h=168)
    person = outcome.tables["participants"].iloc[0]
    assert (person["peak_hour"], str(outcome.result.origin)) == (pytest.approx(132), "2025-01-06")
    assert person["best_period_h"] == 168


def test_a_peak_in_the_night_is_flagged():
    night = rhythmic("B").assign(fatigue=lambda rows: 10 - rows["fatigue"])
    assert run(rhythmic(), night).tables["participants"]["peak_extrapolated"].tolist() == [False, True]


def test_row_order_changes_nothing_and_content_changes_no_column():
    study, params = simulate_study(24), CosinorParams(compare="group", harmonics=2)
    frames = study.participants, study.checkins, study.wakes
    outcome = analyse(*frames, params)
    shuffled = analyse(*(frame.sample(frac=1, random_state=0) for frame in frames), params)
    assert shuffled.result.model_dump_json() == outcome.result.model_dump_json()
    alone = run(rhythmic(clock=range(8, 22, 2), days=1))
    for name, table in outcome.tables.items():
        pd.testing.assert_frame_equal(shuffled.tables[name], table, check_exact=True)
        pd.testing.assert_series_equal(alone.tables[name].dtypes, table.dtypes)


def test_figures_keep_a_groups_name_as_text():
    study, params = simulate_study(12), CosinorParams(compare="group")
    people = study.participants.assign(group=["<b>x</b>", "y"] * 6)
    outcome = analyse(people, study.checkins, study.wakes, params)
    job = Stored(params.model_dump(), outcome.result.model_dump(), outcome.tables.get)
    drawn = {name: FIGURES[name](job) for name in outcome.figures}
    assert set(drawn) == set(FIGURES)
    assert drawn["population"].data[1].name == "&lt;b&gt;x&lt;/b&gt; (n = 6)"


@pytest.mark.parametrize(
    "params",
    [
        {"time_base": "wake", "period_h": 168},
        {"covariates": ["age"]},
        {"compare": "site", "covariates": ["site"]},
    ],
)
def test_contradictory_parameters_are_refused(params):
    with pytest.raises(ValidationError):
        CosinorParams(**params)


def test_uneven_wakings_do_not_rescue_two_clock_times():
    ratings = at_hours(daily([10, 21]), np.arange(28) % 5)
    woke = wakes([f"2025-01-{6 + day:02}T{6 + day % 3:02}:00Z" for day in range(14)])
    with pytest.raises(InputError, match="too few different times"):
        analyse(enrolled(ratings), ratings, woke, CosinorParams())


def test_noise_has_no_best_period_and_a_rhythm_has():
    hours, rng = daily([8, 12, 16, 20]), np.random.default_rng(0)
    noise = run(*(at_hours(hours, rng.normal(5, 1, len(hours)), code) for code in "ABCDEF"))
    assert noise.result.best_period_h is None
    assert noise.tables["participants"]["best_period_h"].isna().all()
    assert run(rhythmic("A"), rhythmic("B")).result.best_period_h == 24


def test_people_who_could_not_be_tested_are_not_counted_as_without_a_rhythm():
    assert run(rhythmic("A", days=2)).result.finding.startswith("No one rated on enough days")
    assert run(rhythmic("A", days=2), rhythmic("B")).result.finding.startswith(
        "1 of 1 person with enough days"
    )
