import numpy as np
import pandas as pd
import pytest
from scipy import stats

from neurocourse.groups import figures
from neurocourse.groups.characteristics import baseline_traits, characteristics
from neurocourse.groups.survival import survival
from neurocourse.groups.trajectories import trajectories
from neurocourse.plotting import Stored

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ORDER = ["slow", "middle", "<b>fast"]
VARIABLES = ["age", "delay", "sex"]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(3)
    rank = rng.integers(3, size=240)
    return pd.DataFrame(
        {
            "participant": [f"P{index}" for index in range(240)],
            "group": np.array(ORDER)[rank],
            "pace": rank + rng.uniform(0, 1, 240),
            "age": rng.normal(60 + 2 * rank, 8),
            "delay": np.rint(rng.lognormal(2 - 0.2 * rank, 0.8)),
            "sex": np.where(rng.random(240) < 0.4 + 0.1 * rank, "F", "M"),
            "months": rng.exponential(40 / (1 + rank)),
            "died": rng.random(240) < 0.8,
        }
    )


@pytest.fixture(scope="module")
def points(people):
    """Straight declines from an onset 10 months before point 1. The faster half of a group leaves early."""
    rows = people.merge(pd.DataFrame({"point": [1, 2, 3]}), how="cross")
    rows = rows.assign(months=3.0 * (rows.point - 1), onset_months=-10.0)
    rows = rows.assign(total=48 - rows.pace * (rows.months + 10), fvc=90.0)
    return rows[(rows.point < 3) | (rows.pace % 1 < 0.5)]


@pytest.fixture(scope="module")
def compared(people):
    return characteristics(people, ORDER, VARIABLES)


def results(tables, variable):
    test = tables["characteristic_tests"].set_index("variable").loc[variable]
    pairs = tables["characteristic_pairs"]
    return test, pairs[pairs.variable == variable].p_adjusted.tolist()


def test_normal_values_get_anova_and_tukey(people, compared):
    test, pairs = results(compared, "age")
    samples = [people.age[people.group == group] for group in ORDER]
    assert (test.test, test.p) == ("ANOVA", pytest.approx(stats.f_oneway(*samples).pvalue))
    assert pairs == pytest.approx(stats.tukey_hsd(*samples).pvalue[np.triu_indices(3, 1)])


def test_skewed_values_get_kruskal_wallis_and_dunn(people, compared):
    test, pairs = results(compared, "delay")
    assert test.test == "Kruskal-Wallis"
    n, ties = len(people), people.delay.value_counts()
    variance = n * (n + 1) / 12 - (ties**3 - ties).sum() / (12 * (n - 1))
    ranks = people.delay.rank().groupby(people.group).agg(["mean", "size"]).loc[[ORDER[0], ORDER[2]]]
    z = np.ptp(ranks["mean"]) / np.sqrt(variance * (1 / ranks["size"]).sum())
    assert pairs[1] == pytest.approx(3 * 2 * stats.norm.sf(z))


def test_categories_get_chi_square(people, compared):
    test, pairs = results(compared, "sex")
    counts = pd.crosstab(people.group, people.sex).loc[ORDER]
    assert test.p == pytest.approx(stats.chi2_contingency(counts).pvalue)
    assert pairs[1] == pytest.approx(3 * stats.chi2_contingency(counts[::2], correction=False).pvalue)
    women = compared["characteristics"].query("level == 'F'")
    assert women.percent.tolist() == pytest.approx((100 * counts.F / counts.sum(axis=1)).tolist())


def test_sparse_counts_get_nearly_the_exact_p():
    people = pd.DataFrame({"group": list("aaaabbbb"), "sex": list("FFFMFMMM")})
    test, _ = results(characteristics(people, ["a", "b"], ["sex"]), "sex")
    assert test.p == pytest.approx(stats.fisher_exact([[3, 1], [1, 3]]).pvalue, abs=0.02)


def test_variables_that_cannot_be_compared_say_why(people, compared):
    odd = people.assign(same=1.0, absent=np.nan, one_group=people.age.where(people.group == "slow"), word="x")
    tables = characteristics(odd, ORDER, ["same", "absent", "one_group", "word", "participant"])
    assert tables["characteristic_tests"].test.tolist()[:3] == [
        "no variation",
        "too little data",
        "no variation",
    ]
    assert tables["characteristics"].query("variable == 'participant'").level.nunique() == 12
    for name, table in characteristics(people[:0], ORDER, VARIABLES).items():
        assert table.dtypes.equals(compared[name].dtypes)


def test_baseline_traits():
    participants = pd.DataFrame(
        {
            "participant": ["A", "B"],
            "sex": ["F", "unknown"],
            "birth_year": [1960, None],
            "onset_date": pd.to_datetime(["2020-07-01", None]),
            "diagnosis_date": pd.to_datetime(["2021-07-01", None]),
        }
    )
    known, unknown = baseline_traits(participants).set_index("participant").iloc
    assert [known.age_at_onset, known.diagnostic_delay_months] == pytest.approx([60, 12], abs=0.01)
    assert unknown.isna().all()


def test_trajectories_start_at_onset_and_dropout_does_not_bend_slopes(points):
    table = trajectories(points, ORDER, ["total", "fvc"], at_onset={"total": 48})["trajectories"]
    assert table.query("measure == 'fvc'").point.min() == 1
    onset, _, second, third = table.query("measure == 'total' and group == 'middle'").itertuples()
    assert (onset.months, onset.mean, onset.low) == (-10, 48, 48)
    at_second, stayed = (points[(points.group == "middle") & (points.point == point)] for point in (2, 3))
    interval = stats.ttest_1samp(at_second.total, 0).confidence_interval()
    assert (second.n, second.low, second.high) == pytest.approx((len(at_second), *interval))
    assert (third.mean - second.mean) / 3 > -0.5  # What a difference of means would have claimed.
    assert third.slope == pytest.approx(-stayed.pace.mean())


def test_row_order_changes_nothing(people, points, compared):
    for name, table in characteristics(people.sample(frac=1, random_state=0), ORDER, VARIABLES).items():
        assert table.equals(compared[name])
    forward, backward = (trajectories(rows, ORDER, ["total"]) for rows in (points, points[::-1]))
    assert forward["trajectories"].equals(backward["trajectories"])


@pytest.mark.parametrize(
    "draw",
    [
        figures.survival_figure,
        figures.survival_summary_figure,
        figures.trajectories_figure,
        figures.characteristics_figure,
    ],
)
def test_figures_escape_names_keep_colours_and_survive_empty_tables(draw, people, points, compared):
    tables = compared | survival(people, ORDER)[1] | trajectories(points, ORDER, ["total"])
    figure = draw(Stored({}, {}, tables.__getitem__), colours={"slow": "#123456"})
    text = str(figure.to_dict())
    assert "&lt;b&gt;fast" in text and "<b>fast" not in text
    assert "#123456" in text
    assert not draw(Stored({}, {}, lambda name: tables[name][:0])).data
