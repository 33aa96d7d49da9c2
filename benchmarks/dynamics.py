"""`dynamic-model` beside the same problems scripted by hand in casadi and scipy.

Our times include parsing, the check on a finer mesh and the tables. The scripts only solve.
"""

from functools import partial

import casadi as ca
import numpy as np
from scipy.integrate import odeint, solve_ivp
from scipy.optimize import least_squares

from benchmarks.costs import cpu_once, cpu_seconds, print_growth
from benchmarks.timing import compare, seconds
from neurocourse.dynamics import levodopa
from neurocourse.dynamics.analysis import solve
from neurocourse.dynamics.cohort import fit_cohort
from neurocourse.dynamics.polynomials import radau
from neurocourse.dynamics.schema import DynamicModelParams
from neurocourse.series.select import select
from neurocourse_client import Client
from tests.science.dynamics.problems import DIFFUSION, OPTIMA
from tests.stack import running

# Rates and running cost, the start, the control's bounds, the first state's ceiling, the end, the final cost.
SCRIPTED = {
    "parallel_reaction": (
        lambda x, u: (-(u + u**2 / 2) * x[0], u * x[0], 0), [1, 0], (0, 5), np.inf, None, lambda x: -x[1],
    ),
    "catalyst_mixing": (
        lambda x, u: (u * (10 * x[1] - x[0]), u * (x[0] - 10 * x[1]) - (1 - u) * x[1], 0),
        [1, 0], (0, 1), np.inf, None, lambda x: x[0] + x[1] - 1,
    ),
    "bryson_denham": (lambda x, u: (x[1], u, u**2 / 2), [0, 1], (-np.inf, np.inf), 1 / 9, [0, -1], lambda x: 0),
}  # fmt: skip


def ours(**model):
    return solve(DynamicModelParams(**model))


def scripted_optimum(name, elements):
    """Direct collocation on scalar symbols, the quickest of casadi's usual ways."""
    rates, start, bounds, ceiling, end, final = SCRIPTED[name]
    basis, x, u = radau(3), ca.SX.sym("x", 2), ca.SX.sym("u")
    *slopes, running_cost = rates(x, u)
    f = ca.Function("f", [x, u], [ca.vertcat(*slopes), running_cost])
    nodes, controls = ca.SX.sym("X", 2, 3 * elements), ca.SX.sym("U", elements)
    derivative, before, zeros, cost = ca.DM(basis.slopes(basis.nodes[1:]).T), ca.DM(start), [], 0
    for at in range(elements):
        own = nodes[:, 3 * at : 3 * at + 3]
        slope, costs = f(own, controls[at])
        zeros.append(ca.vec(ca.horzcat(before, own) @ derivative - slope / elements))
        before, cost = own[:, -1], cost + costs @ basis.weights[1:] / elements
    zeros += [before - end] if end else []
    problem = {"x": ca.veccat(nodes, controls), "f": cost + final(before), "g": ca.vertcat(*zeros)}
    solver = ca.nlpsol("s", "ipopt", problem, {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes"}})
    found = solver(
        x0=start * 3 * elements + [0] * elements,
        lbx=[-np.inf] * 6 * elements + [bounds[0]] * elements,
        ubx=[ceiling, np.inf] * 3 * elements + [bounds[1]] * elements,
        lbg=0,
        ubg=0,
    )
    return float(found["f"])


def optima():
    for elements in (120, 1000):
        for name, (_, model) in OPTIMA.items():
            own, peer = partial(ours, **model, pieces=elements), partial(scripted_optimum, name, elements)
            if elements == 120:
                assert np.isclose(own().result.objective, peer(), rtol=1e-4)
            timed = cpu_seconds if elements == 120 else cpu_once
            compare(f"{name}, {elements} pieces", timed(own), "casadi", timed(peer))


def by_odeint(rates, start, times, rtol=1e-7):
    return odeint(rates, start, times, rtol=rtol, atol=rtol / 100, mxstep=100_000)


def by_solve_ivp(rates, start, times, rtol):
    span, flipped = times[[0, -1]], lambda t, y: rates(y, t)
    return solve_ivp(flipped, span, start, "LSODA", times, rtol=rtol, atol=rtol / 100).y.T


def as_accurate(peer, *problem):
    """The peer at the loosest tolerance with which it meets ours: 1e-5 of each variable's largest value."""
    exact = by_odeint(*problem, 1e-13)
    for rtol in np.logspace(-5, -12, 15):
        if (np.abs(peer(*problem, rtol) - exact) / np.abs(exact).max(axis=0)).max() < 1e-5:
            return partial(peer, *problem, rtol)
    raise AssertionError("The peer is never as accurate.")


def simulations():
    def predators(y, _):
        return [y[0] * (1.5 - y[1]), y[1] * (y[0] - 3)]

    def neuron(y, _):
        return [y[0] - y[0] ** 3 / 3 - y[1] + 0.5, 0.08 * (y[0] + 0.7 - 0.8 * y[1])]

    prey = ["a' = a * (1.5 - b)", "b' = b * (a - 3)"]
    for what, equations, rates, duration in (
        ("Predators and prey", prey, predators, 10),
        ("Predators and prey", prey, predators, 300),
        ("A spiking neuron", ["a' = a - a^3/3 - b + 0.5", "b' = 0.08 * (a + 0.7 - 0.8 * b)"], neuron, 1000),
    ):
        own = cpu_seconds(partial(ours, equations=equations, initial={"a": 1, "b": 1}, duration=duration), 9)
        for name, peer in (("odeint", by_odeint), ("solve_ivp", by_solve_ivp)):
            theirs = cpu_seconds(as_accurate(peer, rates, [1, 1], np.linspace(0, duration, 201)), 9)
            compare(f"{what} to t = {duration}", own, f"scipy {name}", theirs)

    x = np.linspace(0, 1, 402)[1:-1]  # Finite differences need this many for our error.

    def spreading(c, _):
        return 0.1 * np.diff(c, 2, prepend=0, append=0) / x[0] ** 2

    start, times = np.sin(np.pi * x) + np.sin(3 * np.pi * x) / 2, np.linspace(0, 1, 201)
    peer = cpu_seconds(partial(odeint, spreading, start, times, ml=1, mu=1, rtol=1e-6))
    compare("Diffusion", cpu_seconds(partial(ours, **DIFFUSION)), "scipy odeint, banded", peer)


def fit(ratings):
    people = ratings[["participant"]].drop_duplicates()
    return fit_cohort(
        {"rating": select(ratings, "motor_rating")}, people, DynamicModelParams(**levodopa.MODEL)
    )


def scripted_fit(ratings):
    """From three starts, like ours."""

    def misfit(p, values):
        def rates(y, _):
            return [-2.5 * y[0], 2.5 * y[0] - 0.5 * y[1], p[0] * (y[1] - y[2])]

        brain = by_odeint(rates, [1, 0, 0], np.linspace(0, 7, len(values)))[:, 2]
        return p[2] - p[3] * brain**3 / (brain**3 + p[1] ** 3) - values

    guess, bounds = np.array([1, 0.3, 30, 15]), ([0.05, 0.01, 0, 0], [10, 2, 132, 132])
    starts = [guess, *guess * np.exp(np.random.default_rng(0).uniform(-1.2, 1.2, (2, 4)))]
    for _, values in ratings.groupby("participant")["value"]:
        for start in starts:
            least_squares(misfit, start, bounds=bounds, x_scale=guess, ftol=1e-7, args=[values.to_numpy()])


def fits():
    for people in (1, 20):
        ratings = levodopa.simulate(people, seed=11)[0]
        own, peer = (cpu_seconds(partial(each, ratings)) for each in (fit, scripted_fit))
        compare(f"Levodopa fit of {people}", own, "scipy least_squares and odeint", peer)
    for people in (3, 30):
        print_growth(f"Levodopa fit of {people}", partial(fit, levodopa.simulate(people, seed=12)[0]))


def through_http():
    with running() as service:
        study = Client(service.url, service.admin_key).create_study("models", "Simulated", "UTC")
        study.import_table("measurements", levodopa.simulate(20, seed=11)[0])
        for what, model in (
            ("catalyst_mixing", OPTIMA["catalyst_mixing"][1]),
            ("Levodopa fit of 20", levodopa.MODEL),
        ):
            job = partial(study.analyze, "dynamic-model", **model)
            job()
            print(f"{what} through HTTP: {seconds(job):.3g} s")


if __name__ == "__main__":
    optima()
    simulations()
    fits()
    through_http()
