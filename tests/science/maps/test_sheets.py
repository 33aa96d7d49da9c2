"""One map's mathematics, against textbook forms written with dense matrices, and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_softmax, logsumexp, rel_entr, softmax

from neurocourse.maps.data import from_arrays
from neurocourse.maps.geometry import geometry
from neurocourse.maps.grid import Grid
from neurocourse.maps.placing import Members, divide, positions
from neurocourse.maps.sheet import LEAST_VARIANCE, Sheet, flat_sheet
from neurocourse.maps.training import Settings, log_densities, train

GRID = Grid(7, 3, 1.0)
SIZES = np.array([2, 3])
LEVELS = (slice(3, 5), slice(5, 8))


def mixed(seed, n=60, missing=0.15):
    random = np.random.default_rng(seed)
    hidden = random.normal(size=(n, 2))
    values = np.column_stack([hidden, hidden.prod(axis=1)]) + random.normal(0, 0.3, (n, 3))
    codes = np.column_stack(
        [random.normal(hidden[:, 0]) > 0, np.digitize(random.normal(hidden[:, 1]), [-1, 1])]
    )
    values[random.random(values.shape) < missing] = np.nan
    codes[random.random(codes.shape) < missing] = -1
    return values, codes


def some_sheet(seed, outputs=8, **more):
    return Sheet(np.random.default_rng(seed).normal(size=(10, outputs)), **{"variance": 0.2, **more})


def node_logs(sheet, values, codes):
    """The log of the joint density of each person and node."""
    outputs = GRID.phi @ sheet.weights
    logs = np.nansum(stats.norm.logpdf(values[:, None], outputs[:, :3], sheet.variance**0.5), axis=2)
    for column, levels in zip(codes.T, LEVELS, strict=False):
        logs += log_softmax(outputs[:, levels], axis=1).T[column] * (column >= 0)[:, None]
    return logs + np.log(sheet.share / len(outputs))


def test_density_and_positions_integrate_missing_values_out():
    values, codes = mixed(1)
    data, sheet = from_arrays(values, codes, SIZES), some_sheet(2)
    logs = node_logs(sheet, values, codes)
    assert log_densities([sheet], data, GRID) == pytest.approx(logsumexp(logs, axis=1), abs=1e-7)
    posterior, found = softmax(logs, axis=1), positions(sheet, data, GRID)
    assert found.mean == pytest.approx(posterior @ GRID.nodes, abs=1e-10)
    assert found.sd**2 == pytest.approx(posterior @ GRID.nodes**2 - found.mean**2, abs=1e-10)
    assert (found.mode == GRID.nodes[logs.argmax(axis=1)]).all()


def test_siblings_divide_their_parents_people_and_take_the_textbook_em_step():
    values = mixed(3, missing=0)[0]
    belonging = np.random.default_rng(4).uniform(0.2, 1, len(values))
    data = replace(from_arrays(values), weights=belonging)
    before = [some_sheet(5, 3, share=0.4, variance=1.5), some_sheet(6, 3, share=0.6, variance=2.5)]
    logs = np.stack([node_logs(sheet, values, np.empty((0, 0))) for sheet in before])
    held = softmax(logs, axis=(0, 2)) * belonging[:, None]

    parts = divide(Members(np.arange(len(values)), belonging), before, data, GRID)
    after = train(before, data, Settings(GRID, penalty=0.3, iterations=1)).sheets
    for old, new, own, part in zip(before, after, held, parts, strict=True):
        ridge = np.diag([0.3 * old.variance] * 9 + [0])
        weights = np.linalg.solve(
            GRID.phi.T @ np.diag(own.sum(0)) @ GRID.phi + ridge, GRID.phi.T @ own.T @ values
        )
        squares = ((values[:, None] - GRID.phi @ weights) ** 2).sum(axis=2)
        assert new.weights == pytest.approx(weights, abs=1e-5)
        assert new.variance == pytest.approx((own * squares).sum() / (3 * own.sum()), rel=1e-5)
        assert new.share == pytest.approx(own.sum() / belonging.sum())
        assert part.weights == pytest.approx(own.sum(axis=1)[part.rows], abs=1e-7)


def test_the_latent_trait_model_ends_where_the_penalised_likelihood_is_level():
    values, codes = mixed(7)
    data = from_arrays(values, codes, SIZES)
    fit = train([flat_sheet(data, GRID)], data, Settings(GRID, penalty=1, iterations=2000, tolerance=1e-9))

    def objective(sheet):
        squares = (sheet.weights**2).sum() - (sheet.weights[-1, :3] ** 2).sum()
        return logsumexp(node_logs(sheet, values, codes), axis=1).sum() - squares / 2

    (best,) = fit.sheets
    assert fit.converged
    assert fit.trace[-1] == pytest.approx(objective(best), abs=1e-5)
    for nudge in np.random.default_rng(8).normal(0, 1e-4, (10, 81)):
        up, down = (Sheet(best.weights + d[1:].reshape(10, 8), best.variance + d[0]) for d in (nudge, -nudge))
        assert abs(objective(up) - objective(down)) / 2e-4 < 0.02


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from(["continuous", "discrete", "mixed"]), st.sampled_from([0, 10]))
def test_the_penalised_likelihood_never_falls(seed, kind, toll):
    values, codes = mixed(seed)
    data = from_arrays(
        values[:, : 0 if kind == "discrete" else 3], None if kind == "continuous" else codes, SIZES
    )
    halves = [flat_sheet(data.take(rows), GRID, 0.5) for rows in np.split(np.arange(60), 2)]
    trace = train(halves, data, Settings(GRID, penalty=0.01, iterations=25), toll).trace
    assert len(trace) > 1
    assert np.diff(trace).min() >= 0


def test_tied_values_stop_at_the_variance_floor():
    data = from_arrays(np.tile(np.eye(3), (10, 1)))
    assert train([flat_sheet(data, GRID)], data, Settings(GRID)).sheets[0].variance == LEAST_VARIANCE


def test_a_cylinder_has_its_known_area_and_curvature():
    grid, radius = Grid(15, 8, 3), 2.0
    x, y = grid.nodes.T
    cylinder = np.column_stack([3 * x, radius * np.cos(y), radius * np.sin(y)])
    sheet = Sheet(np.linalg.lstsq(grid.phi, cylinder)[0], 1)
    found, inner = geometry(sheet, from_arrays(cylinder), grid), np.abs(grid.nodes).max(axis=1) < 0.6
    assert found.magnification[inner] == pytest.approx(3 * radius, rel=0.01)
    assert found.curvature[inner] == pytest.approx(radius, rel=0.05)
    assert (found.angle[inner] == 90).all()


def test_discrete_columns_are_measured_by_the_fisher_metric():
    sheet, node, step = some_sheet(9), 17, 1e-4

    def squared_length(direction):
        """Twice the Kullback-Leibler divergence over a short step, with unit noise on continuous columns."""
        here, there = grid_outputs = (
            GRID.basis(GRID.nodes[node] + np.outer([0, step], direction)) @ sheet.weights
        )
        discrete = sum(rel_entr(*softmax(grid_outputs[:, levels], axis=1)).sum() for levels in LEVELS)
        return (((here - there)[:3] ** 2).sum() + 2 * discrete) / step**2

    xx, yy, both = map(squared_length, ([1, 0], [0, 1], [1, 1]))
    found = geometry(sheet, from_arrays(*mixed(1), SIZES), GRID).magnification[node]
    assert found == pytest.approx(np.sqrt(xx * yy - ((both - xx - yy) / 2) ** 2), rel=1e-3)
