import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import adjusted_rand_score

from neurocourse.mogp import mixture, process
from neurocourse.mogp.courses import Courses
from neurocourse.mogp.simulate import likeliest_curves, simulate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def courses_of(planted):
    return Courses(planted.person, planted.years, planted.totals)


def search(courses, **changes):
    settings = {"alpha": mixture.published_alpha(len(courses)), "sweeps": 60, "threshold": 0.5, "seed": 0}
    return mixture.search(courses, **settings | changes)


def textbook(years, values, lengthscale, slope, noise):
    regressor = GaussianProcessRegressor(RBF(lengthscale), alpha=noise, optimizer=None)
    return regressor.fit(years[:, None], values + slope * years)


@given(st.integers(1, 60), st.floats(0.1, 25), st.integers(0, 20), st.integers(0, 1000))
def test_likelihood_and_predictions_match_scikit_learn(n, span, scale, seed):
    rng = np.random.default_rng(seed)
    timeline = process.Timeline(np.linspace(0, 2 * span, 80))
    times = rng.integers(40, size=n)
    years = timeline.years[times]
    values = np.cos(years) - 0.3 * years + rng.normal(0, 0.2, n)
    found = process.fit(timeline, times, values, scale)
    expected = textbook(years, values, process.LENGTHSCALES[scale], found.slope, found.noise)
    mean, sd = expected.predict(timeline.years[:, None], return_std=True)
    assert found.log_likelihood == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-4)
    assert found.curve(timeline) == pytest.approx(mean - found.slope * timeline.years, abs=1e-5)
    assert found.variance(timeline) == pytest.approx(sd**2, abs=1e-6)


def test_hyperparameters_are_those_a_general_optimiser_finds():
    courses = courses_of(simulate(12, curves=1))
    years = courses.timeline.years[courses.times]
    priors = [
        stats.gamma(mean**2 / var, scale=var / mean) for mean, var in [(4, 9), (2 / 3, 0.2), (0.75, 0.0625)]
    ]

    def cost(logs):
        likelihood = textbook(years, courses.values, *np.exp(logs)).log_marginal_likelihood_value_
        return -likelihood - sum(prior.logpdf(x) for prior, x in zip(priors, np.exp(logs), strict=True))

    found = process.tune(courses.timeline, courses.times, courses.values)
    chosen = np.log([process.LENGTHSCALES[found.scale], found.slope, found.noise])
    assert found.log_posterior == pytest.approx(-cost(chosen), abs=1e-4)
    assert found.log_posterior == pytest.approx(-optimize.minimize(cost, [1, -1, -1]).fun, abs=0.1)


def test_draws_have_the_posterior_mean_and_variance_beyond_the_data_too():
    timeline, rng = process.Timeline(np.linspace(0, 20, 9)), np.random.default_rng(0)
    found = process.fit(timeline, np.array([0, 0, 1, 2]), np.array([1, 1.1, 0, -1.5]), 6)
    draws = np.array([found.curve(timeline, rng) for _ in range(4000)])
    assert draws.mean(axis=0) == pytest.approx(found.curve(timeline), abs=0.06)
    assert draws.var(axis=0) == pytest.approx(found.variance(timeline), rel=0.1)


def test_each_persons_likelihood_is_a_product_of_normals():
    courses = courses_of(simulate(7))
    curves, noises = np.outer(courses.timeline.years, [-0.2, -1]), np.array([0.1, 0.6])
    for person, found in enumerate(courses.log_likelihoods(curves, noises)):
        times, values = courses.of(np.array([person]))
        assert found == pytest.approx(
            stats.norm.logpdf(values[:, None], curves[times], noises**0.5).sum(axis=0)
        )


def test_the_partition_prior_is_the_chinese_restaurant():
    courses = courses_of(simulate(4))
    clusters = [mixture.tuned(courses, np.array(members)) for members in ([0, 1, 3], [2])]
    prior = mixture.log_posterior(clusters, 2) - sum(cluster.process.log_posterior for cluster in clusters)
    assert np.exp(prior) == pytest.approx(1 / 3 * 2 / 4 * 2 / 5)


@pytest.mark.parametrize(("n", "curves"), [(45, 3), (300, 1), (200, 5), (1000, 2), (1000, 5)])
def test_finds_the_planted_curves_nearly_as_well_as_knowing_them(n, curves):
    # The search starts from one cluster for each 50 people, so these need splits, or merges.
    planted = simulate(n, seed=n + curves, curves=curves)
    found = search(courses_of(planted))
    knowing = adjusted_rand_score(planted.truth, likeliest_curves(planted))
    assert len(found.clusters) == curves
    assert adjusted_rand_score(planted.truth, mixture.labels_of(found.clusters)) > knowing - 0.05


def test_the_threshold_keeps_a_high_starter_off_a_low_curve():
    planted = simulate(100, curves=3)
    clusters = search(courses_of(planted)).clusters
    fastest = mixture.labels_of(clusters)[planted.truth == 0][0]
    late_fall = Courses(
        np.zeros(4, int),
        np.array([0.9, 2, 2.3, 2.6]),
        np.array([46.0, 7, 4, 2]),
        courses_of(planted).standard,
    )
    assert mixture.affinities(late_fall, clusters, None).argmax() == fastest
    assert mixture.affinities(late_fall, clusters, 0.5).argmax() != fastest
