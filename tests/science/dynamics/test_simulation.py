import numpy as np
import pytest
from scipy.integrate import odeint, solve_ivp
from scipy.optimize import brentq

from neurocourse.dynamics.analysis import solve
from neurocourse.dynamics.schema import DynamicModelParams
from neurocourse.errors import InputError
from tests.science.dynamics.problems import DELAY, DIFFUSION, delay_solution, diffusion_solution


def run(**model):
    return solve(DynamicModelParams(**model))


def curve(outcome, name):
    rows = outcome.tables["trajectory"].query("variable == @name")
    return rows["t"].to_numpy(), rows["value"].to_numpy()


@pytest.mark.parametrize("lag", [1, 0.37])
def test_a_delay_equation_matches_the_method_of_steps(lag):
    outcome = run(**DELAY | {"equations": [f"y' = -delay(y, {lag})"]})
    times, values = curve(outcome, "y")
    error = np.abs(values - delay_solution(times, lag)).max()
    assert error < 1e-5
    assert outcome.result.error_estimate == pytest.approx(error, rel=0.3)


def test_a_history_is_read_before_time_zero():
    model = {"equations": ["y' = -delay(y, pi/2)"], "initial": {"y": 0}, "history": {"y": "sin(t)"}}
    times, values = curve(run(**model, duration=10), "y")
    assert values == pytest.approx(np.sin(times), abs=1e-5)


def test_diffusion_matches_its_fourier_series():
    rows = run(**DIFFUSION, tolerance=1e-5).tables["fields"]
    assert np.abs(rows["value"] - diffusion_solution(rows["t"], rows["x"])).max() < 1e-5


def test_uptake_into_a_sphere_matches_cranks_series():
    outcome = run(
        equations=["c' = dxx(c) + 2 / x * dx(c)", "filled = 3 * total(x^2 * c)", "centre = at(c, 0)"],
        initial={"c": 0},
        space={"fields": {"c": {"left": "dx(c) = 0", "right": "c = 1"}}},
        duration=0.3,
    )
    (times, filled), n = curve(outcome, "filled"), np.arange(1, 200)
    decays = np.exp(-np.outer(times[1:], (n * np.pi) ** 2))
    assert filled[1:] == pytest.approx(1 - 6 / np.pi**2 * decays @ n**-2.0, abs=1e-3)
    assert curve(outcome, "centre")[1][1:] == pytest.approx(1 + 2 * decays @ (-1.0) ** n, abs=1e-3)


def test_transport_carries_its_inflow_along():
    space = {"length": 2, "fields": {"c": {"left": "c = sin(3 * t)"}}}
    rows = run(equations=["c' = -dx(c)"], initial={"c": "sin(-3 * x)"}, space=space, duration=3).tables[
        "fields"
    ]
    assert np.abs(rows["value"] - np.sin(3 * (rows["t"] - rows["x"]))).max() < 1e-3


def test_a_stiff_system_with_an_algebraic_equation_matches_scipy():
    def rates(_, y):
        return [
            -0.04 * y[0] + 1e4 * y[1] * y[2],
            0.04 * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2,
            3e7 * y[1] ** 2,
        ]

    outcome = run(
        equations=["a' = -0.04*a + 1e4*b*c", "b' = 0.04*a - 1e4*b*c - 3e7*b^2", "a + b + c = 1"],
        initial={"a": 1, "b": 0},
        unknowns={"c": 0.5},
        duration=400,
    )
    times = curve(outcome, "a")[0]
    expected = solve_ivp(rates, (0, 400), [1, 0, 0], "LSODA", times, rtol=1e-10, atol=1e-14).y
    for name, values in zip("abc", expected, strict=True):
        assert curve(outcome, name)[1] == pytest.approx(values, abs=2e-5 * values.max())


def test_an_unknown_jumps_with_a_switch_that_is_shorter_than_an_element():
    outcome = run(
        equations=["y' = z", "z^3 + z = 30 * between(0.5, 0.5051)"], initial={"y": 0}, unknowns={"z": 1}
    )
    root = brentq(lambda z: z**3 + z - 30, 0, 5)
    assert outcome.result.final["y"] == pytest.approx(0.0051 * root)
    assert curve(outcome, "z")[1][99:103] == pytest.approx([0, root, root, 0], abs=1e-8)


def test_a_long_oscillation_is_as_accurate_as_it_says():
    outcome = run(
        equations=["a' = a * (1.5 - b)", "b' = b * (a - 3)"], initial={"a": 1, "b": 1}, duration=300
    )
    times, values = curve(outcome, "a")
    exact = odeint(
        lambda y, _: [y[0] * (1.5 - y[1]), y[1] * (y[0] - 3)], [1, 1], times, rtol=1e-13, atol=1e-13
    )
    error = np.abs(values - exact[:, 0]).max() / values.max()
    assert outcome.result.error_estimate / 3 < error < 1.5 * outcome.result.error_estimate < 1.5e-5


def test_coupled_fields_and_a_state_that_they_feed_conserve_their_sum():
    sealed = {"left": "dx({0}) = 0", "right": "dx({0}) = 0"}
    outcome = run(
        equations=[
            "s' = total(b) - s",
            "a' = dxx(a) - a * b + s",
            "b' = 0.1 * dxx(b) + a * b - b",
            "all = s + total(a + b)",
        ],
        initial={"s": 0, "a": "1 + cos(pi * x)", "b": 1},
        space={"fields": {name: {end: text.format(name) for end, text in sealed.items()} for name in "ab"}},
    )
    assert curve(outcome, "all")[1] == pytest.approx(2, rel=1e-7) and outcome.result.final["s"] > 0.5


def test_a_narrow_smooth_input_is_not_stepped_over():
    outcome = run(equations=["y' = exp(-((t - 41.3) / 0.03)^2)"], initial={"y": 1}, duration=100)
    assert outcome.result.final["y"] == pytest.approx(1 + 0.03 * np.sqrt(np.pi), rel=1e-5)


@pytest.mark.parametrize(("start", "rate"), [(1e-15, -3), (1e12, -3), (1, 40)])
def test_accuracy_does_not_depend_on_units_or_growth(start, rate):
    outcome = run(equations=[f"y' = {rate} * y"], initial={"y": start})
    assert outcome.result.final["y"] / start == pytest.approx(np.exp(rate), rel=1e-5)


def test_a_tiny_start_counts_beside_a_large_one():
    outcome = run(
        equations=["s' = -s * i / 1e7", "i' = s * i / 1e7"], initial={"s": 1e7, "i": 1e-4}, duration=300
    )
    times, values = curve(outcome, "i")
    assert values == pytest.approx(1e7 / (1 + 1e11 * np.exp(-times)), rel=1e-4)


@pytest.mark.parametrize(
    ("equations", "initial", "final"),
    [
        (["y' = (t - 30) * y / 5"], {"y": 1}, 1),  # It regrows from 1e-39.
        (["y' = 1000 * (y - 1) * (2 - y)"], {"y": 1 + 1e-8}, 2),
        (["y' = 1e-12 * cos(20 * t)", "n' = 0"], {"y": 0, "n": 1e12}, 1e-12 * np.sin(1200) / 20),
        (["y' = max(0, 0.1 - abs(s - 43.0))", "s' = 1"], {"y": 0, "s": 0}, 0.01),
        (["y' = hill(c, 0.01, 200)", "c' = 0"], {"y": 0, "c": 1}, 60),
    ],
    ids=["regrowth", "instability", "tiny beside huge", "brief threshold", "steep hill"],
)
def test_what_is_small_or_brief_is_followed(equations, initial, final):
    found = run(equations=equations, initial=initial, duration=60).result.final["y"]
    assert found / final == pytest.approx(1, rel=3e-5)


def test_a_decay_too_long_to_follow_to_its_end_is_still_solved(monkeypatch):
    monkeypatch.setattr("neurocourse.dynamics.mesh._MOST_VALUES", 1000)
    outcome = run(equations=["y' = v", "v' = -y - 0.1 * v"], initial={"y": 1, "v": 0}, duration=1e7)
    assert abs(outcome.result.final["y"]) < 1e-9 and not outcome.warnings


def test_an_oscillation_too_long_to_follow_is_not_silently_damped_away(monkeypatch):
    monkeypatch.setattr("neurocourse.dynamics.mesh._MOST_VALUES", 2000)
    model = {"equations": ["y' = v", "v' = -y"], "initial": {"y": 1, "v": 0}, "duration": 1e5}
    with pytest.raises(InputError, match="too often for 1,000 elements"):
        run(**model)
    assert "Raise `elements`" in run(**model, elements=900).warnings[0]


def test_the_residual_shows_a_mesh_that_is_too_coarse():
    model = {"equations": ["y' = v", "v' = -y"], "initial": {"y": 0, "v": 1}, "duration": 30, "points": 3}
    coarse, fine = run(**model, elements=10), run(**model, elements=200)
    assert coarse.result.largest_residual > 1e4 * fine.result.largest_residual
    assert "tolerance of 1e-05 is not met" in coarse.warnings[0] and not fine.warnings
    # The slope of y is a quadratic on each element, which the table's values give independently.
    (times, y), left = curve(coarse, "y"), coarse.tables["residuals"].query('equation == "y\'"')[:20]
    slope = np.polynomial.Polynomial.fit(times[:20], y[:20], 3).deriv()
    v = np.polynomial.Polynomial.fit(times[:20], curve(coarse, "v")[1][:20], 3)
    assert left["residual"].to_numpy() == pytest.approx(np.abs(slope(left["t"]) - v(left["t"])), abs=1e-9)


def test_a_simulation_reports_how_far_a_constraint_is_broken():
    outcome = run(equations=["y' = 1"], initial={"y": 0}, constraints=["y <= 0.75", "integral(y) >= 0.1"])
    assert [each.violation for each in outcome.result.constraints] == pytest.approx([0.25, 0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"equations": ["y' = y^2"], "duration": 2}, "could not be solved past t = 1"),
        ({"equations": ["y' = log(y - 2)"]}, "could not be solved past t = 0"),
        ({"equations": ["y' = z", "y^2 = t"], "unknowns": {"z": 0}}, "do not determine their unknowns"),
        ({"equations": ["y' = 1e13 * between(0.5, 0.5 + 1e-13)"]}, "Widen the pulse"),
        ({"equations": ["y' = delay(y, -1)"]}, "lag must be above 0"),
        ({"equations": ["y' = delay(y, 1e-9)"]}, "longer than the shortest lag"),
    ],
)
def test_a_model_without_a_solution_says_so_and_prints_nothing(model, message, capfd):
    with pytest.raises(InputError, match=message):
        run(**model, initial={"y": 1})
    assert capfd.readouterr() == ("", "")
