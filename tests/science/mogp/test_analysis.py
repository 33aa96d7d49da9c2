import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_score

from neurocourse.als import stratification
from neurocourse.als.scale import SUBSCORES, score
from neurocourse.als.schema import StratificationParams
from neurocourse.als.simulate import simulate
from neurocourse.errors import InputError
from neurocourse.mogp.analysis import analyse
from neurocourse.mogp.cohort import select
from neurocourse.mogp.figures import FIGURES
from neurocourse.mogp.schema import MogpParams
from neurocourse.mogp.simulate import simulate as plant
from neurocourse.mogp.simulate import true_totals
from neurocourse.plotting import Stored

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
QUICK = MogpParams(sweeps=20)
ONSET = pd.Timestamp("2010-01-01")


def frames(person, years, totals):
    """A study that holds only totals, with one onset date for all."""
    codes = [f"P{index:04}" for index in person]
    days = pd.to_timedelta(np.rint(np.array(years) * 365.25), unit="D")
    visits = pd.DataFrame({"participant": codes, "date": ONSET + days, "total": np.array(totals, float)})
    return visits, pd.DataFrame({"participant": sorted(set(codes)), "onset_date": ONSET})


def draw_all(outcome):
    stored = Stored({}, outcome.result.model_dump(), outcome.tables.__getitem__)
    return [FIGURES[name](stored) for name in outcome.figures]


@pytest.fixture(scope="module")
def cohort():
    return simulate(200, 3)


@pytest.fixture(scope="module")
def outcome(cohort):
    return analyse(cohort.visits, cohort.participants, QUICK)


@pytest.fixture(scope="module")
def stratified(cohort):
    return stratification.analyse(cohort.visits, cohort.participants, StratificationParams(stability_runs=0))


def test_the_published_exclusions():
    courses = [
        ([6.99, 8, 9], [40, 46, 30]),
        ([1, 2, 3], [40, np.nan, 30]),
        ([7.01, 8, 9], [40, 35, 30]),
        ([1, 2, 3], [40, 30, 37]),
        ([1, 2, 3], [40, 35, 30]),
        ([-1, 1, 2, 3], [48, 40, 35, 0]),
    ]
    person = [index for index, (years, _) in enumerate(courses) for _ in years]
    visits, participants = frames(person, *(np.concatenate(column) for column in zip(*courses, strict=True)))
    participants.loc[4, "onset_date"] = pd.NaT
    selection, excluded = select(visits, participants, MogpParams())
    assert selection.total.tolist() == [40, 46, 30, 40, 35, 0]
    assert dict(excluded) == {
        "P0001": "fewer than 3 visits with a total after onset",
        "P0002": "first visit over 7 years after onset",
        "P0003": "total rose by over 6 points between visits",
        "P0004": "no onset date",
    }


def test_curves_come_back_in_points_and_months_without_clustric(outcome):
    planted = plant(150, 1, curves=2)
    found = analyse(*frames(*planted[:3]), MogpParams(sweeps=20, max_rise=48))
    clusters = found.tables["clusters"].sort_values("months_to_half")
    assert clusters.months_to_half.tolist() == pytest.approx([1.2 * 12, 2.2 * 12], abs=0.4)
    assert clusters.noise_sd.between(1.6, 2.6).all()
    for index, name in enumerate(clusters.cluster):
        curve = found.tables["curves"].query(f"group == {name!r}")
        assert curve.total.to_numpy() == pytest.approx(
            true_totals(index, curve.months.to_numpy() / 12), abs=2
        )
    assert found.result.comparison is None
    assert "no comparison" in found.warnings[0]
    assert sum(group.n for group in found.result.survival.groups) == 150
    assert all(table.dtypes.equals(outcome.tables[name].dtypes) for name, table in found.tables.items())
    assert all(figure.data for figure in draw_all(found))


def test_clustric_is_the_default_stratification_whether_given_or_run(cohort, outcome, stratified):
    both = outcome.tables["participants"].dropna(subset="progression")
    theirs = stratified.tables["participants"].set_index("participant").loc[both.participant]
    assert both.progression.tolist() == theirs.progression.tolist()
    assert np.array_equal(both.months, theirs.months, equal_nan=True)
    given = analyse(cohort.visits, cohort.participants, QUICK, model=stratified.model)
    assert given.result.model_dump_json() == outcome.result.model_dump_json()


def test_a_table_of_subscores_is_compared_too(cohort):
    visits = cohort.visits[["participant", "date"]].join(score(cohort.visits)[list(SUBSCORES)])
    found = analyse(visits, cohort.participants[:60], MogpParams(sweeps=10))
    assert set(found.tables["overlap"].progression) == {"SP", "MPb", "MPs", "FP"}


def test_both_methods_are_scored_on_the_same_people_and_distances(cohort, outcome):
    both = outcome.tables["participants"].dropna(subset="progression")
    selection, _ = select(cohort.visits, cohort.participants, QUICK)
    grid, points = np.arange(1, 9) / 2, []
    for person in selection.people[both.index]:
        own = selection.where(selection.person == person)
        far = (100, own.total[-1] - (48 - own.total[-1]) / own.years[-1] * (100 - own.years[-1]))
        points.append(np.interp(grid, [0, *own.years, far[0]], [48, *own.total, far[1]]).clip(0))
    widths = outcome.tables["indices"].set_index(["space", "method"]).silhouette
    assert widths["totals", "MoGP"] == pytest.approx(silhouette_score(points, both.cluster))
    assert widths["totals", "ClusTric"] == pytest.approx(silhouette_score(points, both.progression))
    assert outcome.tables["overlap"].n.sum() == outcome.result.comparison.n == len(both)
    limit = outcome.result.comparison.clustric_survival.restricted_to_months
    assert outcome.result.survival.restricted_to_months == limit


def test_hindsight_does_not_separate_survival_by_default():
    # Everybody is alike for a year. Then half fall steeply and die, which no early visit foretells.
    rng = np.random.default_rng(0)
    person, step = np.divmod(np.arange(160 * 8), 8)
    doomed = rng.random(160) < 0.5
    years = 1 + step / 4
    totals = 48 - 5 * years - 25 * doomed[person] * np.maximum(years - 2, 0) + rng.normal(0, 1, len(years))
    visits, participants = frames(person, years, np.rint(totals))
    participants["death_date"] = ONSET + pd.to_timedelta(
        np.where(doomed, 1100, 2000) + np.arange(160), unit="D"
    )
    sound = analyse(visits, participants, QUICK)
    published = analyse(visits, participants, MogpParams(sweeps=20, preset="paper"))
    assert sound.result.n_clusters == 2
    assert not sound.result.survival.logrank_p < 0.01
    assert published.result.survival.logrank_p < 1e-10
    assert "immortal time" in published.warnings[-1]


def test_row_order_changes_nothing(cohort, outcome):
    again = analyse(cohort.visits.sample(frac=1, random_state=0), cohort.participants[::-1], QUICK)
    assert all(table.equals(again.tables[name]) for name, table in outcome.tables.items())


def test_only_rows_with_a_participant_describe_one_person():
    planted = plant(30, 1, curves=1)
    visits, participants = frames(
        [*planted.person, *[30] * 20], [*planted.years, *np.arange(1, 21)], [*planted.totals, *[47] * 20]
    )
    found = analyse(visits, participants, QUICK)
    alone = found.tables["clusters"].iloc[-1]
    assert alone.n == 1
    assert alone.drop(["cluster", "n"]).isna().all()
    assert alone.cluster not in {*found.tables["curves"].group, *found.tables["survival_curves"].group}
    assert "P00" not in found.result.model_dump_json() + str(found.warnings)


@pytest.mark.parametrize("total", [0, 30])
def test_identical_people_seen_briefly_are_one_cluster(total):
    found = analyse(*frames(np.repeat(range(12), 3), [1, 1.01, 1.02] * 12, [total] * 36), QUICK)
    assert found.result.finding == "MoGP finds 1 cluster among 12 patients."
    assert len(draw_all(found)) == 2


def test_what_cannot_be_clustered_is_refused_with_the_cause(cohort):
    with pytest.raises(InputError, match=r"Left out: no onset date \(200\)"):
        analyse(cohort.visits, cohort.participants.assign(onset_date=pd.NaT), QUICK)
    with pytest.raises(InputError, match="0 patients"):
        analyse(cohort.visits[:0], cohort.participants[:0], QUICK)
    with pytest.raises(InputError, match="no decline"):
        analyse(*frames(np.repeat(range(12), 3), [1, 2, 3] * 12, [48] * 36), QUICK)


def test_every_figure_draws(outcome):
    assert outcome.figures == list(FIGURES)
    assert all(figure.data for figure in draw_all(outcome))


def test_the_gateway_side_loads_no_heavy_library():
    imports = "import sys, neurocourse.mogp.figures, neurocourse.mogp.schema"
    check = f"{imports}; print({{'scipy', 'lifelines', 'numba', 'sklearn'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
