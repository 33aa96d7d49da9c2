import json
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

from neurocourse.tracking.schema import TrackerOptions
from neurocourse.tracking.tracker import Tracker, linear_filter

WARMUP = 60


def wavy(seed=0, n=400):
    """Uneven times, and changes that depend non-linearly on the last change."""
    random, changes = np.random.default_rng(seed), [0.0]
    for _ in range(n - 1):
        changes.append(2 * np.sin(2 * changes[-1]) + 0.3 * random.normal())
    return np.cumsum(random.uniform(0.5, 2, n)), np.cumsum(changes)


def started(t, y, **options):
    return Tracker.start(t[:WARMUP], y[:WARMUP], TrackerOptions(**options))


def test_the_linear_filter_is_that_of_statsmodels_with_gaps_and_missing_values():
    random = np.random.default_rng(0)
    inputs, drifts = random.normal(size=(300, 4)), random.uniform(0, 1e-3, 300)
    targets = inputs @ [1, -1, 0.5, 0] + random.normal(size=300)
    targets[[5, 100, 101]] = np.nan
    theirs = KalmanFilter(k_endog=1, k_states=5, tolerance=0)
    theirs.bind(targets.copy())
    theirs["design"] = np.column_stack([np.ones(300), inputs]).T[None]
    theirs["obs_cov"], theirs["transition"], theirs["selection"] = [[0.7]], np.eye(5), np.eye(5)
    theirs["state_cov"] = np.eye(5)[..., None] * np.roll(drifts, -1)
    theirs.initialize_known(np.zeros(5), np.eye(5) * (1 + drifts[0]))
    filtered, known = theirs.filter(), ~np.isnan(targets)
    mean, variance = linear_filter(inputs, targets, 0.7, drifts)
    np.testing.assert_allclose(mean[known], filtered.forecasts[0, known], atol=1e-10)
    np.testing.assert_allclose(variance[known], filtered.forecasts_error_cov[0, 0, known], rtol=1e-10)


def test_the_network_is_a_textbook_ekf_with_numerical_derivatives():
    t, y = wavy(n=200)
    tracker = started(t, y, model="ran", lags=2, drift=1e-4, novelty={"error": 1, "max_units": 4})
    scale, noise, gap, _ = tracker.state["scalars"]
    ours = tracker.advance(t[WARMUP:], y[WARMUP:])

    def network(weights, x):
        units = weights[3:].reshape(-1, 3)
        return (
            weights[0]
            + weights[1:3] @ x
            + units[:, 0] @ np.exp(-((x - units[:, 1:]) ** 2).sum(1) / widths**2)
        )

    changes, weights, covariance, widths, means = np.diff(y) / scale, np.zeros(3), np.eye(3), np.zeros(0), []
    for step, at in enumerate(range(2, len(changes))):
        x = changes[[at - 1, at - 2]]
        covariance += 1e-4 * (t[at + 1] - t[at]) / gap * np.eye(len(weights))
        means.append(y[at] + scale * network(weights, x))
        error = changes[at] - network(weights, x)
        nearest = np.linalg.norm(x - weights[3:].reshape(-1, 3)[:, 1:], axis=1).min(initial=np.inf)
        if len(widths) < 4 and abs(error) > noise**0.5 and nearest >= max(2 * 0.99**step, 0.5) * 2**0.5:
            widths = np.append(widths, 0.87 * (nearest if len(widths) else 2 * 2**0.5))
            weights, covariance = np.append(weights, [error, *x]), np.pad(covariance, (0, 3))
            covariance[-3:, -3:] = np.eye(3)
            continue
        h = np.array([network(weights + 1e-20j * unit, x).imag * 1e20 for unit in np.eye(len(weights))])
        gain = covariance @ h / (h @ covariance @ h + noise)
        weights, covariance = weights + gain * error, covariance - np.outer(gain, h @ covariance)
    assert ours.units[-1] == len(widths) == 4
    np.testing.assert_allclose(ours.chosen()[0], means[WARMUP - 3 :], atol=1e-7)


def test_auto_turns_to_the_network_on_a_non_linear_series():
    t, y = wavy(n=1500)
    forecasts = started(t, y, lags=1, novelty={"error": 1}).advance(t[WARMUP:], y[WARMUP:])
    kalman, auto = (np.std(y[WARMUP:] - mean) for mean in (forecasts.mean[0], forecasts.chosen()[0]))
    assert auto < 0.6 * kalman and forecasts.models[forecasts.used[-1]] == "ran"


@given(st.lists(st.integers(WARMUP, 400), max_size=6), st.sampled_from(["ar", "kalman", "ran", "auto"]))
def test_a_stream_resumed_from_json_equals_one_run_to_the_last_bit(cuts, model):
    t, y = wavy()
    whole, tracker = (started(t, y, model=model, lags=[1, 2, 7], novelty={"error": 1}) for _ in range(2))
    expected, pieces, edges = whole.advance(t[WARMUP:], y[WARMUP:]).chosen(), [], [WARMUP, *sorted(cuts), 400]
    for start, stop in pairwise(edges):
        stored = json.dumps({name: array.tolist() for name, array in tracker.state.items()})
        tracker = Tracker(
            tracker.options, tracker.limits, {k: np.array(v) for k, v in json.loads(stored).items()}
        )
        tracker.next()
        pieces.append(tracker.advance(t[start:stop], y[start:stop]).chosen())
    np.testing.assert_array_equal(np.hstack(pieces), expected)
    np.testing.assert_equal(tracker.state, whole.state)


def test_no_forecast_knows_its_own_value_or_a_later_one():
    t, y = wavy()
    changed = np.where(np.arange(400) >= 200, y + 50, y)
    before, after = (np.array(started(t, v).advance(t[WARMUP:], v[WARMUP:]).chosen()) for v in (y, changed))
    np.testing.assert_array_equal(before[:, : 201 - WARMUP], after[:, : 201 - WARMUP])
    assert before[0, 201 - WARMUP] != after[0, 201 - WARMUP]


@given(st.lists(st.sampled_from([0, 1e-200, 1, 1, 1, 7, -1e15, 1e15]), min_size=8, max_size=8))
def test_flat_stretches_and_absurd_values_leave_everything_finite(levels):
    y, t = np.repeat(levels, 35).astype(float), np.arange(280.0)
    tracker = started(t, y)
    mean, low, high = tracker.advance(t[WARMUP:], y[WARMUP:]).chosen()
    assert all(np.isfinite(array).all() for array in (low, high, *tracker.state.values()))
    assert (low <= mean).all() and (mean <= high).all()
