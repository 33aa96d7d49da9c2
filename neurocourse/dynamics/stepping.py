"""Solving one element after another, and cutting those that prove too long on the way."""

from typing import NamedTuple

import numpy as np

from neurocourse.compiled import compiled
from neurocourse.dynamics.newton import Equations, Factors, solve
from neurocourse.dynamics.polynomials import Floats, Lagrange
from neurocourse.dynamics.tape import inner, run

_SMOOTH = 1e-4
"""With a defect under this, an element's polynomial is a good guess at the next one's."""
_ROUNDING, _VANISHED = 1e-11, 1e-50
"""Defects that are ignored: as a share of the numbers that went into one, and of its variable's size."""
_LEFT, _CHANGE, _ROUNDED = range(3)


class Cutting(NamedTuple):
    """When an element is cut. By default, never."""

    threshold: float = np.inf
    """For its defect, as a share of the variable's size."""
    laxity: float = 1e300
    """The threshold times this holds for the defect as a share of the change over the element."""
    shortest: float = np.inf
    brief: float = 0.0
    """In an element this short, what has been 0 so far is not judged."""


class Basis(NamedTuple):
    nodes: Floats
    coefficients: Floats
    derivative: Floats
    """From the changes since an element's start to the slopes, both at its collocation points."""
    first_slope: Floats
    """Likewise to the slope at its start."""

    @staticmethod
    def of(basis: Lagrange) -> "Basis":
        slopes = np.ascontiguousarray(basis.slopes(basis.nodes)[:, 1:])
        return Basis(basis.nodes, basis.coefficients, slopes[1:], slopes[0])


@inner
def _load(model: Equations, lane: int, values: Floats, context: Floats, time: float) -> None:
    for at in range(len(values)):
        model.registers[at, lane] = values[at]
    for at in range(len(context)):
        value = context[at] if at else time
        model.registers[len(values) + at, lane] = model.slope_registers[len(values) + at, lane] = value


@inner
def _extrapolate(model: Equations, basis: Basis, before: Floats, stretch: float) -> None:
    size = len(basis.nodes)
    for variable in range(before.shape[1]):
        for point in range(size - 1):
            model.registers[variable, point] = 0.0
        for power in range(size - 1, -1, -1):
            coefficient = 0.0
            for node in range(size):
                coefficient += basis.coefficients[power, node] * before[node, variable]
            for point in range(size - 1):
                share = 1 + stretch * basis.nodes[point + 1]
                model.registers[variable, point] = model.registers[variable, point] * share + coefficient


@inner
def _defect(
    model: Equations, basis: Basis, own: Floats, width: float, cutting: Cutting, sizes: Floats, work: Floats
) -> float:
    """At the element's start, where the registers stand, and less what rounding can explain."""
    run(model.code, model.registers, 1)
    for variable in range(len(sizes)):
        work[_LEFT, variable], work[_CHANGE, variable] = 0.0, 0.0
        work[_ROUNDED, variable] = abs(own[0, variable])
    for variable in range(len(sizes) if cutting.threshold < np.inf else 0):
        for at in range(model.slope_starts[variable], model.slope_starts[variable + 1]):
            moved = abs(model.slope_registers[model.slope_results[at], 0] * own[0, variable])
            if moved < np.inf:
                work[_ROUNDED, model.slope_rows[at]] += width * moved
    for state in range(model.states):
        left, owner = -width * model.registers[model.results[state], 0], model.owners[state]
        largest = work[_CHANGE, owner]
        for point in range(len(basis.first_slope)):
            change = own[point + 1, state] - own[0, state]
            left, largest = left + basis.first_slope[point] * change, max(largest, abs(change))
        work[_CHANGE, owner] = largest
        if abs(left) < np.inf:
            work[_LEFT, owner] = max(work[_LEFT, owner], abs(left) - _ROUNDING * work[_ROUNDED, state])
    worst = 0.0
    for at in range(len(sizes)):
        left, change = work[_LEFT, at], work[_CHANGE, at]
        if left > _VANISHED * sizes[at] and (sizes[at] > 0 or width > cutting.brief):
            worst = max(worst, left / min(max(sizes[at], change), cutting.laxity * change))
    return worst


@inner
def _jumps(contexts: Floats, element: int) -> bool:
    jumps = element == 0
    for at in range(contexts.shape[2]):
        now = contexts[element, 0, at]
        jumps |= abs(now - contexts[element - 1, -1, at]) > 1e-12 * abs(now)
    return jumps


@compiled()
def solve_elements(
    model: Equations,
    factors: Factors,
    basis: Basis,
    given: Floats,
    contexts: Floats,
    cutting: Cutting,
    edges: Floats,
    nodes: Floats,
) -> int:
    """Fill `edges` and `nodes` (element, node, variable) from their first entries. Gives the count of elements.

    It stops early where it fails or has no more room. An element between the `given` edges is cut if it fails or
    its defect is too large. Its parts get its own `contexts` but for the time.
    """
    size, variables, held = len(basis.nodes), nodes.shape[2], np.ones((1, 1))
    threshold, shortest = cutting.threshold, cutting.shortest
    sizes, done, element, iterations = np.zeros(variables), 0, 0, 0
    wanted, factorised, defect, work = np.inf, 0.0, np.inf, np.zeros((3, variables))
    while element < len(contexts) and done < len(nodes):
        own, time, left = nodes[done], edges[done], given[element + 1] - edges[done]
        jumps = time == given[element] and _jumps(contexts, element)
        for variable in range(variables):
            if done:
                own[0, variable] = nodes[done - 1, -1, variable]
            sizes[model.owners[variable]] = max(sizes[model.owners[variable]], abs(own[0, variable]))
        if jumps and variables > model.states:  # The algebraic unknowns jump too, while the states are held.
            _load(model, 0, own[0], contexts[element, 0], time)
            if not solve(model, factors, held, 0.0, own[0], jumps):
                break
            for variable in range(variables):
                own[0, variable] = model.registers[variable, 0]

        parts = max(np.ceil(left / max(wanted, shortest) - 1e-6), 1.0)
        width = left / parts
        may_cut = width > 2 * shortest
        for node in range(1, size):
            _load(model, node - 1, own[0], contexts[element, node], time + width * basis.nodes[node])
        if guessed := defect < _SMOOTH and not jumps and width < 3 * (time - edges[done - 1]):
            _extrapolate(model, basis, nodes[done - 1], width / (time - edges[done - 1]))
        stale = (
            jumps or not (0 < iterations <= 2 and model.is_linear) or abs(width - factorised) > 1e-9 * width
        )
        iterations, factorised = solve(model, factors, basis.derivative, width, own[0], stale), width
        if not iterations:
            if not (may_cut or guessed):
                break
            wanted, defect = wanted if guessed else width / 4, np.inf
            continue

        for node in range(1, size):
            for variable in range(variables):
                own[node, variable] = model.registers[variable, node - 1]
        _load(model, 0, own[0], contexts[element, 0], time)
        found = _defect(model, basis, own, width, cutting, sizes, work)
        growth = min(max((0.5 * threshold / found) ** (1 / size), 0.2), 4.0) if threshold < np.inf else 4.0
        if found > 1.5 * threshold and may_cut:
            wanted = width * growth
            continue
        # A width that is kept lets a linear model keep its factors. A given element is tried whole if it may do.
        wanted = width if model.is_linear and 0.9 < growth < 1.4 else width * growth
        done, defect = done + 1, found
        edges[done] = time + width if parts > 1 else given[element + 1]
        if parts == 1:
            element += 1
            wanted *= 2
    return done
