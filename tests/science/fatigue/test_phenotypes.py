import json

import numpy as np
import pandas as pd
import pytest

from neurocourse.errors import InputError
from neurocourse.fatigue.analysis import analyse
from neurocourse.fatigue.figures import FIGURES
from neurocourse.fatigue.people import NO_DIRECTION, phenotype_people
from neurocourse.fatigue.rule import BANDS
from neurocourse.fatigue.schema import PhenotypeParams
from neurocourse.fatigue.simulate import simulate_study
from neurocourse.plotting import Stored
from tests.science.ratings import at_hours, daily, enrolled, real_checkins, wakes

# Any warning fails, but for the collector closing a socket that an earlier test left open.
pytestmark = pytest.mark.filterwarnings("error", "ignore::pytest.PytestUnraisableExceptionWarning")

HOURS = daily([8, 12, 16, 20, 23])


def run(*frames, **params):
    return analyse(enrolled(*frames), pd.concat(frames), wakes(), PhenotypeParams(**params))


def shaped(code, mesor, peak=22, amplitude=1, hours=HOURS):
    """The first rating, at 08:00, stands in for waking."""
    return at_hours(hours, mesor + amplitude * np.cos((hours - peak) * np.pi / 12), code)


def draw(outcome, params, participant=None):
    job = Stored(params.model_dump(), outcome.result.model_dump(), outcome.tables.get, participant)
    return {name: FIGURES[name](job) for name in outcome.figures}


@pytest.fixture(scope="module")
def study():
    return simulate_study(90, seed=5)


@pytest.fixture(scope="module")
def outcome(study):
    return analyse(study.participants, study.checkins, study.wakes, PhenotypeParams())


def test_planted_phenotypes_are_recovered_by_the_rule_and_the_clusters(study, outcome):
    people = outcome.tables["participants"]
    assert (people["phenotype"] == study.truth["phenotype"]).mean() >= 0.97
    assert people["direction_certain"][people["band"].str.contains("middle")].all()
    assert people.filter(like="probability_").sum(axis=1).to_numpy() == pytest.approx(1)
    assert outcome.result.clustering.kmeans_k == 6
    assert outcome.result.clustering.agreement_with_phenotypes > 0.9
    assert outcome.result.clustering.tree_held_out_accuracy > 0.9


def test_the_planted_link_with_depression_is_found(outcome):
    depression = outcome.result.depression
    assert depression.p_value < 0.001
    assert depression.upper_middle_low > 1
    assert outcome.tables["depression"].sum(numeric_only=True).sum() == 90


@pytest.mark.parametrize("typical_curve", ["mean", "dtw"])
def test_typical_curves_lie_among_their_members(study, typical_curve):
    params = PhenotypeParams(typical_curve=typical_curve)
    outcome = analyse(study.participants, study.checkins, study.wakes, params)
    levels = outcome.tables["participants"].groupby("dtw_cluster")["level"].mean()
    typical = outcome.tables["typical_curves"].groupby("cluster")["fatigue"].mean()
    assert typical.to_numpy() == pytest.approx(levels.to_numpy(), abs=0.2)


def test_a_person_alone_gets_what_they_get_in_the_cohort(study, outcome):
    own = study.checkins[study.checkins["participant"] == "F00010"]
    alone = analyse(enrolled(own), own, study.wakes, PhenotypeParams())
    columns = ["phenotype", "stability", "level", "probability_high", "peak_hour", "outlier_days"]
    assert (
        alone.tables["participants"].loc[0, columns].tolist()
        == outcome.tables["participants"].loc[9, columns].tolist()
    )
    assert alone.result.clustering is None
    assert "people" in draw(alone, PhenotypeParams())
    for name, table in outcome.tables.items():
        pd.testing.assert_series_equal(alone.tables[name].dtypes, table.dtypes)


def test_row_order_changes_nothing(study, outcome):
    frames = (
        frame.sample(frac=1, random_state=0) for frame in (study.participants, study.checkins, study.wakes)
    )
    shuffled = analyse(*frames, PhenotypeParams())
    assert shuffled.result == outcome.result
    for name, table in outcome.tables.items():
        pd.testing.assert_frame_equal(shuffled.tables[name], table, check_exact=True)


def test_every_figure_is_drawn_and_one_person_can_be_picked(outcome):
    drawn = draw(outcome, PhenotypeParams(), "F00004")
    assert set(drawn) == set(FIGURES)
    assert [note.text.split(" (")[0] for note in drawn["people"].layout.annotations] == [
        "F00004: upper-middle-rising"
    ]


def test_the_eligibility_flow_counts_each_reason():
    outcome = run(
        at_hours([8], np.nan, "SILENT"),
        shaped("BRIEF", 5, hours=HOURS[:35]),
        shaped("TWO", 5, hours=daily([9, 21])),
        shaped("FLAT", 3, amplitude=0),
        shaped("NEVER", 0, amplitude=0),
        shaped("EIGHT", 5, hours=HOURS[:40]),
    )
    assert list(outcome.result.eligibility.model_dump().values()) == [6, 5, 4, 3, 2]
    assert dict(outcome.tables["excluded"].to_numpy()) == {
        "SILENT": "no fatigue ratings",
        "BRIEF": "fewer than 8 days",
        "TWO": "rated at too few different times of the cycle to fix a curve",
        "FLAT": NO_DIRECTION,
    }
    assert outcome.tables["participants"][
        ["phenotype", "direction", "direction_certain"]
    ].to_numpy().tolist() == [
        ["upper-middle-rising", "rising", True],
        ["low", "flat", False],
    ]


def test_no_one_is_a_stated_reason():
    empty = simulate_study(0)
    with pytest.raises(InputError, match="no participants"):
        analyse(empty.participants, empty.checkins, empty.wakes, PhenotypeParams())
    with pytest.raises(InputError, match=r"fewer than 8 days \(1\)"):
        run(shaped("A", 5, hours=HOURS[:10]))


def test_the_level_is_the_waking_mean_and_the_papers_is_the_mesor():
    ratings = shaped("A", 3.6, peak=18, amplitude=2)
    default, paper = (
        phenotype_people(ratings, wakes(), PhenotypeParams(preset=p)).people for p in ("default", "paper")
    )
    awake = 3.6 + 2 * np.cos((np.arange(8.0005, 24, 0.001) - 18) * np.pi / 12).mean()
    assert (default["level"][0], default["band"][0]) == (pytest.approx(awake), "upper-middle")
    assert (paper["level"][0], paper["band"][0]) == (pytest.approx(3.6), "lower-middle")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_an_evening_peak_is_rising_and_a_morning_peak_falling(preset):
    found = phenotype_people(
        pd.concat([shaped("A", 3), shaped("B", 3, 10)]), wakes(), PhenotypeParams(preset=preset)
    )
    assert found.people["phenotype"].tolist() == ["lower-middle-rising", "lower-middle-falling"]


def test_a_level_on_a_cut_is_unstable():
    ratings = shaped("A", 6, amplitude=0)
    ratings["fatigue"] += np.repeat([1, -1] * 7, 5) + np.tile([-0.01, 0, 0, 0, 0.01], 14)
    assert 0.35 < phenotype_people(ratings, wakes()).people["stability"][0] < 0.65


def test_outlier_saturdays_are_flagged_and_dropped_only_when_asked():
    people = [shaped(code, 3 + at / 10) for at, code in enumerate("ABCD")]
    for ratings in people:
        ratings.loc[ratings["time"].dt.day_of_week == 5, "fatigue"] += 4
    kept, dropped = run(*people), run(*people, preset="paper")
    assert kept.tables["weekdays"].set_index("weekday")["share"].to_dict() == {
        **dict.fromkeys(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Sunday"], 0),
        "Saturday": 1,
    }
    assert kept.tables["participants"].loc[0, ["n", "mesor"]].tolist() == pytest.approx([70, 3 + 8 / 14])
    assert dropped.tables["participants"].loc[0, ["n", "mesor"]].tolist() == pytest.approx([60, 3])


def test_depression_classes_have_no_gap():
    people = [
        shaped(f"P{at}", 3).assign(depression=median) for at, median in enumerate([0.5, 1, 3, 3.1, np.nan])
    ]
    classes = run(*people).tables["participants"]["depression_class"].fillna("unrated")
    assert classes.tolist() == ["none", "slight", "slight", "depressed", "unrated"]


def test_a_given_parameter_wins_over_the_preset():
    params = PhenotypeParams(preset="paper", linkage="complete", clusters=3)
    assert (params.linkage, params.cut_height, params.level) == ("complete", None, "mesor")
    assert PhenotypeParams(**params.model_dump()) == params


def test_real_ratings_give_what_an_independent_run_of_the_paper_gave(reference_data):
    known = json.loads((reference_data / "fatigue/pipeline_results.json").read_text())
    ratings, pooled = real_checkins(reference_data), known["pooled"]
    paper = run(ratings, preset="paper")
    sizes = paper.tables["participants"]["dtw_cluster"].value_counts().tolist()
    assert sizes == known["dtw"]["100 points, absolute"]["cut50"]
    days = known["outliers"]["c24"]
    assert (paper.result.outliers.days, paper.result.outliers.flagged) == (
        days["days"],
        days["high"] + days["low"],
    )
    assert set(draw(paper, PhenotypeParams(preset="paper"))) == set(FIGURES)

    people = phenotype_people(ratings, wakes()).people
    assert people["band"].value_counts().reindex(BANDS, fill_value=0).tolist() == pooled["bands_by_mean"]
    assert (
        people["direction"].where(people["direction_certain"], "flat").value_counts().to_dict()
        == pooled["slope"]
    )
    assert people["peak_extrapolated"].sum() == pooled["peak_in_unobserved_hours"]
    assert people["beats_line"].sum() == pooled["cosinor_beats_line"]["adj_r2"]


def test_ratings_in_office_hours_are_not_extrapolated_into_another_band():
    hours = daily([9, 12, 15])
    ratings = at_hours(hours, np.resize([4, 6, 4.1], len(hours)))
    (person,) = phenotype_people(ratings, wakes()).people.itertuples()
    assert (person.level_from_hour, person.level_to_hour) == pytest.approx((0, 6))
    assert (person.phenotype, person.stability) == ("upper-middle-rising", 1)
    others = (
        ratings.assign(participant=code, fatigue=ratings["fatigue"] + at / 9)
        for at, code in enumerate("ABCDEF")
    )
    assert run(*others).tables["typical_curves"]["fatigue"].between(4, 7).all()
