import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

from neurocourse.errors import InputError
from neurocourse.mri.design import describe_people, make_design
from neurocourse.mri.group_map import analyse
from neurocourse.mri.permutation import compare_voxels
from neurocourse.mri.schema import GroupMapParams
from neurocourse.mri.template import template


def f_by_least_squares(values, tested, covariates):
    def squares(*columns):
        design = np.column_stack([np.ones(len(values)), *columns])
        return np.linalg.lstsq(design, values)[1], len(values) - design.shape[1]

    (small, _), (full, degrees) = squares(covariates), squares(covariates, tested)
    return (small - full) / tested.shape[1] / (full / degrees)


@pytest.mark.parametrize("groups", [2, 4])
def test_statistics_and_corrected_p_equal_a_plain_loop(groups):
    random = np.random.default_rng(groups)
    tested, covariates = np.eye(groups)[np.arange(20) % groups, 1:], random.normal(size=(20, 2))
    values = 5 + random.normal(size=(20, 700)) + covariates[:, :1] + tested[:, :1] * np.linspace(0, 3, 700)
    test = compare_voxels(values, tested, covariates, permutations=199, alpha=0.05, seed=3)
    assert test.f == pytest.approx(f_by_least_squares(values, tested, covariates), rel=1e-6, abs=1e-9)

    nuisance = np.column_stack([np.ones(20), covariates])
    residuals = values - nuisance @ np.linalg.lstsq(nuisance, values)[0]
    draws = np.random.default_rng(3)
    shuffled = [
        residuals[order.argsort()] for order in draws.permuted(np.tile(np.arange(20), (199, 1)), axis=1)
    ]
    flipped = residuals * draws.choice([-1, 1], (199, 20, 1))
    maxima = [f_by_least_squares(each, tested, covariates).max() for each in (*shuffled, *flipped)]
    reached = (np.reshape(maxima, (2, 199, 1)) >= test.f).sum(axis=1).max(axis=0)
    assert test.p_corrected == pytest.approx((1 + reached) / 200, abs=0.0051)
    assert (
        np.array_equal(test.f > test.threshold, test.p_corrected <= 0.05) and (test.f > test.threshold).any()
    )


@pytest.mark.parametrize("spread", [1, 2], ids=["alike", "the small group varies more"])
def test_null_cohorts_keep_the_error_rate_though_age_goes_with_group(spread):
    random, group, false = np.random.default_rng(0), (np.arange(24) < 8)[:, None] * 1.0, 0
    for seed in range(400):
        age = random.normal(size=(24, 1)) + 1.5 * group
        noise = ndimage.gaussian_filter1d(random.standard_t(4, (24, 300)), 2) * spread**group
        test = compare_voxels(noise + age, group, age, permutations=99, alpha=0.05, seed=seed)
        false += int(test.p_corrected.min() <= 0.05)
    assert false > 4 and stats.binomtest(false, 400, 0.05, alternative="greater").pvalue > 0.01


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
