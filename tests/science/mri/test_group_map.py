import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats
from statsmodels.regression.linear_model import WLS

from neurocourse.errors import InputError
from neurocourse.mri.design import describe_people, make_design
from neurocourse.mri.group_map import analyse
from neurocourse.mri.permutation import compare_voxels
from neurocourse.mri.schema import GroupMapParams
from neurocourse.mri.template import template


def f_by_least_squares(values, design, tested):
    small, full = (np.linalg.lstsq(columns, values)[1] for columns in (design[:, :-tested], design))
    return (small - full) / tested / (full / (len(design) - design.shape[1]))


@pytest.mark.parametrize("sizes", [(6, 14), (4, 4, 5, 7)])
def test_statistics_equal_statsmodels_and_corrected_p_a_plain_loop(sizes):
    random, groups, count = np.random.default_rng(2), np.repeat(range(len(sizes)), sizes), len(sizes) - 1
    tested, covariates = np.eye(len(sizes))[groups, 1:], random.normal(size=(20, 2))
    spreads = np.where(groups, 1, 2.0)
    noise = random.normal(size=(20, 700)) * spreads[:, None]
    values = 5 + noise + covariates[:, :1] + tested[:, :1] * np.linspace(0, 6, 700)
    test = compare_voxels(values, tested, covariates, permutations=199, alpha=0.05, seed=3)
    assert test.spreads == pytest.approx(spreads, rel=0.15)
    design = np.column_stack([np.ones(20), covariates, tested])
    for voxel in (0, 300, 699):
        model = WLS(values[:, voxel], design, test.spreads**-2).fit()
        assert test.f[voxel] == pytest.approx(model.f_test(np.eye(3 + count)[3:]).fvalue)
        assert test.coefficients[:, voxel] == pytest.approx(model.params[3:])
        covariance = test.unscaled_covariance * test.residual_variance[voxel]
        assert covariance == pytest.approx(model.cov_params()[3:, 3:])

    values, design = values / test.spreads[:, None], design / test.spreads[:, None]
    even, leaning = (
        values - design[:, :3] @ np.linalg.lstsq(design[:, :3] * weights, values * weights)[0]
        for weights in (1, np.sqrt(sizes)[groups, None])
    )
    draws = np.random.default_rng(3)
    shuffled = [even[order.argsort()] for order in draws.permuted(np.tile(np.arange(20), (199, 1)), axis=1)]
    flipped = leaning * draws.choice([-1, 1], (199, 20, 1))
    maxima = [f_by_least_squares(each, design, count).max() for each in (*shuffled, *flipped)]
    reached = (np.reshape(maxima, (2, 199, 1)) >= test.f).sum(axis=1).max(axis=0)
    assert test.p_corrected == pytest.approx((1 + reached) / 200, abs=0.0051)
    assert np.array_equal(test.f > test.threshold, test.p_corrected <= 0.05)
    assert (test.f > test.threshold).any()


@pytest.mark.parametrize(
    "spread",
    [1, 3, np.repeat([3, 1], [60, 240])],
    ids=["alike", "the small group varies more", "in one place"],
)
def test_null_cohorts_keep_the_error_rate_though_age_goes_with_group(spread):
    random, group, false = np.random.default_rng(0), (np.arange(24) < 8)[:, None] * 1.0, 0
    for seed in range(400):
        age = random.normal(size=(24, 1)) + 1.5 * group
        noise = ndimage.gaussian_filter1d(random.standard_t(4, (24, 300)), 2) * spread**group
        test = compare_voxels(noise + age, group, age, permutations=99, alpha=0.05, seed=seed)
        false += int(test.p_corrected.min() <= 0.05)
    assert false > 1 and stats.binomtest(false, 400, 0.05, alternative="greater").pvalue > 0.05


def test_voxels_that_never_vary_are_not_significant():
    group = (np.arange(10) < 5)[:, None] * 1.0
    test = compare_voxels(
        np.full((10, 4), 0.3), group, np.empty((10, 0)), permutations=99, alpha=0.05, seed=0
    )
    assert (test.p_corrected == 1).all()


def cohort(size=12, measurements=None, asked=None, **details):
    codes, params = [f"P{n:02}" for n in range(size)], GroupMapParams(**asked or {})
    people = pd.DataFrame({"participant": codes, "group": np.resize(["a", "b"], size), "birth_year": np.nan})
    people = people.assign(**{"sex": None, "site": None, "scanner": None, **details})
    images = people[["participant", "scanner"]].assign(
        date=pd.Timestamp("2024-03-01"), image="ratio", job=codes
    )
    return describe_people(people.drop(columns="scanner"), images, measurements, params), params


def test_the_default_covariates_are_those_recorded_and_the_left_out_are_told_why():
    left_out = {}
    years, groups = [np.nan, *range(1960, 1973)], [*"abababababab", "c", None]
    design = make_design(*cohort(14, birth_year=years, group=groups, sex="F"), left_out)
    assert (design.covariates, design.levels, len(design.people)) == (["age"], ["a", "b"], 11)
    assert left_out == {"P00": "no age", "P12": "fewer than 3 in their group", "P13": "no group"}


def test_a_measurement_nearest_the_scan_is_a_covariate():
    times = pd.to_datetime(["2023-01-01", "2024-03-09", "2025-01-01"], utc=True)
    rows = pd.DataFrame({"participant": "P00", "time": times, "name": "edss", "value": [1.0, 2, 3]})
    assert cohort(measurements=rows, asked={"covariates": ["edss"]})[0]["edss"].dropna().tolist() == [2]
    with pytest.raises(InputError, match="not `ages`"):
        cohort(measurements=rows, asked={"covariates": ["ages"]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scanner": ["x", "y"] * 6}, "cannot be told from one by scanner"),
        ({"group": "a"}, "at least two"),
        ({"asked": {"between": ["a", "B"]}}, "6 of another group"),
        ({"size": 6, "birth_year": range(1960, 1966)}, "too few"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        make_design(*cohort(**options), {})


def test_three_groups_give_an_f_map_and_a_partial_scan_is_left_out():
    people, params = cohort(13, group=[*"abc" * 4, "a"], asked={"voxel_mm": 4, "permutations": 199})
    grid = template().t1

    def load(code, _job):
        number = int(code[1:])
        data = 1 + 0.1 * np.random.default_rng(number).random(grid.data.shape, np.float32)
        data[48:58, 56:66, 58:68] *= 0.8 if number % 3 == 1 else 1
        data[: 50 * (number == 12)] = 0
        return grid.holding(data)

    outcome = analyse(people, load, params)
    peak = outcome.tables["clusters"].iloc[0]
    assert (outcome.result.statistic, outcome.result.degrees_of_freedom, peak.lower) == ("F", [2, 9], "b")
    assert peak.percent_low < 25 < peak.percent_high < 30 and 18 < peak.x < 38 and 24 < peak.z < 44
    assert outcome.tables["excluded"].to_numpy().tolist() == [
        ["P12", "the scans reach less than 80% of the brain"]
    ]
