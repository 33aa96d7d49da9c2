import casadi as ca
import numpy as np
import pytest
from scipy.linalg import expm

from neurocourse.dynamics.accuracy import first_mesh
from neurocourse.dynamics.march import Simulator
from neurocourse.dynamics.optimise import first_values
from neurocourse.dynamics.posing import posed
from neurocourse.dynamics.programme import Programme
from neurocourse.dynamics.scales import Scales
from neurocourse.dynamics.schema import DynamicModelParams
from neurocourse.dynamics.system import System
from neurocourse.errors import InputError
from tests.science.dynamics.problems import OPTIMA
from tests.science.dynamics.test_simulation import curve, run

CART = {"equations": ["s' = v", "v' = u"], "initial": {"s": 0, "v": 0}}
METHODS = pytest.mark.parametrize("method", ["simultaneous", "sequential"])


@pytest.mark.parametrize("name", OPTIMA)
def test_the_defaults_reach_the_published_optimum(name):
    published, model = OPTIMA[name]
    result = run(**model).result
    assert result.objective == pytest.approx(published, rel=2e-4)
    assert result.checked_objective == pytest.approx(result.objective, rel=1e-7)
    assert all(each.violation < 1e-6 for each in result.constraints)


def test_the_chosen_control_gives_its_objective_in_an_exact_simulation():
    outcome, x = run(**OPTIMA["catalyst_mixing"][1], pieces=20, grid=21), np.array([1.0, 0])
    for u in curve(outcome, "u")[1][:-1]:
        x = expm(np.array([[-u, 10 * u], [u, -9 * u - 1]]) / 20) @ x
    assert outcome.result.objective == pytest.approx(x.sum() - 1, rel=1e-5)


@METHODS
def test_a_polynomial_control_is_exact_where_the_optimum_is_one(method):
    outcome = run(**OPTIMA["bryson_denham"][1], pieces=3, control_degree=1, method=method)
    times, control = curve(outcome, "u")
    assert outcome.result.objective == pytest.approx(4, rel=1e-6)
    assert control == pytest.approx(-6 * np.maximum(np.abs(6 * times - 3) - 1, 0) / 2, abs=2e-3)


@METHODS
def test_a_free_end_time_finds_the_quickest_move(method):
    result = run(
        **CART,
        controls={"u": {"min": -1, "max": 1, "guess": 0.1}},
        duration={"guess": 5, "min": 0.1},
        constraints=["final(s) = 4", "final(v) = 0"],
        minimise="integral(1)",
        pieces=10,
        method=method,
    ).result
    assert (result.duration, result.objective) == pytest.approx((4, 4), rel=1e-6)


@METHODS
def test_a_delayed_control_and_state(method):
    """The best u equals its worth: 1 if it reaches y in time, and more if it then feeds back."""
    outcome = run(
        equations=["y' = delay(y, 1) + delay(u, 0.5)"],
        initial={"y": 0},
        controls={"u": {}},
        maximise="final(y) - integral(u^2 / 2)",
        duration=2,
        pieces=4,
        control_degree=1,
        method=method,
    )
    times, control = curve(outcome, "u")
    assert control == pytest.approx((times < 1.5) + np.maximum(0.5 - times, 0), abs=1e-4)


def test_an_algebraic_equation_and_an_equality_over_time():
    result = run(
        equations=["y' = z", "2 * z = u + w"],
        unknowns={"z": 0},
        initial={"y": 1},
        controls={"u": {}, "w": {}},
        constraints=["u = w"],
        minimise="integral(y^2 + z^2)",
        pieces=10,
        control_degree=2,
    ).result
    assert result.objective == pytest.approx(np.tanh(1), rel=1e-7)


@METHODS
def test_an_integral_constraint_and_a_free_starting_value(method):
    result = run(
        equations=["y' = -y"],
        initial={"y": "dose"},
        parameters={"dose": {"guess": 1}},
        constraints=["integral(y) <= 2"],
        maximise="final(y)",
        method=method,
    ).result
    assert result.parameters["dose"] == pytest.approx(2 / (1 - np.exp(-1)), rel=1e-6)


def test_a_field_is_controlled_through_its_boundary():
    """All that flows in stays, so the cheapest way to a total of 1 is a steady inflow."""
    outcome = run(
        equations=["c' = dxx(c)"],
        initial={"c": 0},
        space={"fields": {"c": {"left": "-dx(c) = u", "right": "dx(c) = 0"}}, "elements": 2},
        controls={"u": {}},
        constraints=["final(total(c)) = 1", "c <= 5"],
        minimise="integral(u^2)",
        duration=2,
        elements=8,
    )
    assert curve(outcome, "u")[1] == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ({"minimise": "integral(u^2) + (final(y) - 1)^2"}, 0.5),
        ({"minimise": "integral(u^2) - 2 * min(final(y), 5)"}, -1),
        ({"minimise": "integral(u^2) - final(y)", "constraints": ["3 - 8 * y >= 1"]}, 1 / 16 - 1 / 4),
        ({"minimise": "integral(u^2) - final(y)", "constraints": ["y^2 <= 1/16", "u <= 2 * t + 9"]}, -3 / 16),
        ({"minimise": "integral(u^2) - final(log(y))"}, 0.5 + np.log(2) / 2),
    ],
    ids=["curved total", "kinked total", "bound", "curved constraint", "no value at the start"],
)
def test_goals_of_every_shape_reach_their_closed_form(goal, expected):
    result = run(
        equations=["y' = u"], initial={"y": 0}, controls={"u": {"guess": 0.1}}, pieces=4, **goal
    ).result
    assert result.objective == pytest.approx(expected, rel=1e-6)


def test_the_derivatives_put_together_from_blocks_equal_casadis_of_the_whole():
    params = DynamicModelParams(
        equations=["a' = k * z * sin(t)", "b' = u - sin(a)", "z^3 + z = b * u"],
        initial={"a": "2 * k", "b": "-k"},
        unknowns={"z": 0},
        parameters={"k": {"guess": 1}},
        controls={"u": {"guess": 0.3}},
        duration={"guess": 2, "min": 1},
        constraints=["a * b <= 9", "final(a^2) = 1"],
        minimise="final(a * b) + integral(u^2 * z) + k",
        elements=3,
    )
    system, (constants, controls) = System(params, 0), first_values(params)
    scales = Scales(np.array([2, 0.5, 3]), np.array([0.3, 1, 2]), np.array([7, 3, 0.2]))
    programme = Programme(Simulator(system).march(first_mesh(system, constants), controls)[0], scales)
    options, unknowns = posed(programme).options, programme.unknowns
    cost, rows = programme.whole(programme.cost, ca.vertcat(programme.dynamics, programme.constraints))
    at, weights = (np.random.default_rng(0).normal(size=each.numel()) for each in (unknowns, rows))
    whole = [
        rows,
        ca.jacobian(rows, unknowns),
        ca.triu(ca.hessian(2 * cost + ca.dot(rows, ca.DM(weights)), unknowns)[0]),
    ]
    found = (*options["jac_g"](at, []), options["hess_lag"](at, [], 2, weights))
    for ours, expected in zip(found, ca.Function("whole", [unknowns], whole)(at), strict=True):
        assert ours.full() == pytest.approx(expected.full(), abs=1e-9)


def test_the_optimum_does_not_depend_on_the_objectives_units():
    model = OPTIMA["bryson_denham"][1] | {"minimise": "1e-12 * integral(u^2 / 2)"}
    assert run(**model, pieces=6, control_degree=1).result.objective * 1e12 == pytest.approx(4, rel=1e-5)


@METHODS
@pytest.mark.parametrize(("start", "bounds"), [(1e-6, {}), (1e6, {}), (1, {"min": 0, "max": 1e6})])
def test_the_optimum_does_not_depend_on_the_controls_size_or_bounds(method, start, bounds):
    model = {"equations": ["y' = -u"], "initial": {"y": start}, "controls": {"u": bounds}, "pieces": 1}
    outcome = run(**model, minimise="integral(y^2 + u^2)", method=method, elements=2)
    assert outcome.result.objective / start**2 == pytest.approx(13 / 16) and not outcome.warnings


@METHODS
def test_a_constraint_in_tiny_units_holds(method):
    model = {"equations": ["y' = 1e-9 * u"], "initial": {"y": 1e-9}, "controls": {"u": {}}, "pieces": 1}
    outcome = run(**model, minimise="integral(u^2)", constraints=["final(y^2) >= 4e-18"], method=method)
    assert outcome.result.objective == pytest.approx(1)


def test_goals_may_be_steep_beside_a_large_baseline():
    model = {"equations": ["y' = u"], "initial": {"y": 310}, "controls": {"u": {}}, "pieces": 1}
    outcome = run(**model, minimise="final(exp(310 - y))", constraints=["exp(y - 310) <= 2"])
    assert outcome.result.objective == pytest.approx(0.5)


def test_the_best_control_may_be_to_do_nothing():
    model = {"equations": ["y' = u"], "initial": {"y": 0}, "controls": {"u": {"min": 0, "max": 1}}}
    result = run(**model, minimise="integral(u)", pieces=2).result
    assert (result.objective, result.elements) == (pytest.approx(0), 16)


@pytest.mark.parametrize(
    ("goal", "warning"), [("final(y^2)", "never left"), ("integral(y * sin(300 * t)^2)", "finer mesh")]
)
def test_a_doubtful_optimum_draws_a_warning(goal, warning):
    model = {"equations": ["y' = u"], "initial": {"y": 0}, "controls": {"u": {"min": -1, "max": 1}}}
    (found,) = run(**model, maximise=goal, pieces=2).warnings
    assert warning in found


@METHODS
def test_a_model_without_a_slope_fails_with_advice(method):
    model = {"equations": ["y' = u + sqrt(min(t, 0))"], "initial": {"y": 0}, "controls": {"u": {"min": 0}}}
    with pytest.raises(InputError, match="better guesses"):
        run(**model, minimise="final(y)", duration={"guess": 2, "min": 1}, pieces=2, method=method)


@METHODS
def test_constraints_that_cannot_be_met_fail_and_print_nothing(method, capfd):
    with pytest.raises(InputError, match="No optimum was found"):
        run(
            **CART,
            controls={"u": {"min": -1, "max": 1}},
            constraints=["final(s) = 9"],
            minimise="integral(u^2)",
            elements=1,
            method=method,
        )
    assert capfd.readouterr() == ("", "")
