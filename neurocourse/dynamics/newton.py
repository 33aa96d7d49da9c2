"""Newton's method on the collocation equations of one element, compiled once for all models.

The unknowns are each variable's values at an element's points. Their matrix is sparse, and is factorised column
by column with partial pivoting. The factors are kept for as long as they work, so a linear model needs one set.
"""

from typing import NamedTuple

import numpy as np

from neurocourse.dynamics.polynomials import Floats, Places
from neurocourse.dynamics.tape import inner, run

_MOST_ITERATIONS = 30
_MOST_FACTORS = 2**25
# Steps, as shares of a variable's size: one that ends the search, and one that does if rounding allows no better.
_DONE, _NOISE = 1e-12, 1e-7
# New factors are due after a first step that is this far, or a later one this large beside the one before.
_FAR, _SLOW = 0.05, 0.02


class Equations(NamedTuple):
    """The states' rates and then the algebraic equations, as tapes, with their slopes by the variables."""

    code: Places
    results: Places
    registers: Floats
    slope_code: Places
    slope_results: Places
    slope_registers: Floats
    slope_starts: Places
    """Where each variable's slopes start among `slope_results`."""
    slope_rows: Places
    order: Places
    """In which to eliminate the variables."""
    owners: Places
    """A field's variables share a number, and so a size."""
    states: int
    is_linear: bool


class Factors(NamedTuple):
    """Each column has its entries of U, and then from `middles` those of L. `pivots` holds its pivot's row."""

    rows: Places
    values: Floats
    starts: Places
    middles: Places
    pivots: Places
    inverses: Floats
    work: Floats
    sizes: Floats

    @staticmethod
    def room_for(unknowns: int) -> "Factors":
        entries = min(unknowns**2, _MOST_FACTORS)  # Only what is written to takes memory.
        whole, real = np.zeros((3, unknowns + 1), np.uint32), np.zeros((3, unknowns))
        return Factors(np.empty(entries, np.uint32), np.empty(entries), *whole, *real)


@inner
def _factorise(model: Equations, factors: Factors, derivative: Floats, width: float) -> bool:
    """At the values in the model's registers. False if the matrix is singular."""
    rows, values, starts, middles, pivots, inverses, work, _ = factors
    points, used = len(derivative), 0
    count = len(model.order) * points
    run(model.slope_code, model.slope_registers, points)
    for row in range(count):
        work[row] = 0.0
    for column in range(count):
        variable, point = model.order[column // points], column % points
        if variable < model.states:
            for other in range(points):
                work[variable * points + other] = derivative[other, point]
        for at in range(model.slope_starts[variable], model.slope_starts[variable + 1]):
            row, slope = model.slope_rows[at], model.slope_registers[model.slope_results[at], point]
            if abs(slope) < np.inf:  # A root has none at 0, and the next iteration may be past that.
                work[row * points + point] += -width * slope if row < model.states else slope
        if used + count > len(rows):
            return False
        for earlier in range(column):
            value = work[pivots[earlier]]
            if value != 0:
                rows[used], values[used], work[pivots[earlier]] = pivots[earlier], value, 0.0
                used += 1
                value *= inverses[earlier]
                for at in range(middles[earlier], starts[earlier + 1]):
                    work[rows[at]] -= value * values[at]
        middles[column], pivot, largest = used, 0, 0.0
        for row in range(count):
            if abs(work[row]) > largest:
                pivot, largest = row, abs(work[row])
        if largest == 0:
            return False
        pivots[column], inverses[column], work[pivot] = pivot, 1 / work[pivot], 0.0
        for row in range(count):
            if work[row] != 0:
                rows[used], values[used], work[row] = row, work[row], 0.0
                used += 1
        starts[column + 1] = used
    return True


@inner
def _step(model: Equations, factors: Factors, derivative: Floats, width: float, start: Floats) -> float:
    """Move the values in the model's registers, and say by what share of their sizes."""
    rows, values, starts, middles, pivots, inverses, work, sizes = factors
    registers, points, variables = model.registers, len(derivative), len(model.order)
    run(model.code, registers, points)
    for variable in range(variables):
        sizes[variable] = 0.0
        for point in range(points):
            left = registers[model.results[variable], point]
            if variable < model.states:
                left = -width * left if width else 0.0
                for other in range(points):
                    left += derivative[point, other] * (registers[variable, other] - start[variable])
            work[variable * points + point] = left
    for column in range(variables * points):
        value = work[pivots[column]] * inverses[column]
        for at in range(middles[column], starts[column + 1]):
            work[rows[at]] -= value * values[at]
    largest = 0.0
    for column in range(variables * points - 1, -1, -1):
        value = work[pivots[column]] = work[pivots[column]] * inverses[column]
        for at in range(starts[column], middles[column]):
            work[rows[at]] -= value * values[at]
    for place in range(variables):
        variable = model.order[place]
        for point in range(points):
            registers[variable, point] -= work[pivots[place * points + point]]
            size = abs(registers[variable, point]) + abs(start[variable])
            if not size < np.inf:
                return np.inf
            sizes[model.owners[variable]], largest = (
                max(sizes[model.owners[variable]], size),
                max(largest, size),
            )
    moved = 0.0
    for place in range(variables):
        per_size = 1 / (sizes[model.owners[model.order[place]]] + 1e-8 * largest + 1e-300)
        for point in range(points):
            moved = max(moved, abs(work[pivots[place * points + point]]) * per_size)
    return moved


@inner
def solve(
    model: Equations, factors: Factors, derivative: Floats, width: float, start: Floats, stale: bool
) -> int:
    """From the guess in the model's registers. Gives how many iterations it took, or 0 if it failed."""
    before = np.inf
    for iteration in range(1, _MOST_ITERATIONS + 1):
        if stale:
            for variable in range(len(start)):
                for point in range(len(derivative)):
                    model.slope_registers[variable, point] = model.registers[variable, point]
            if not _factorise(model, factors, derivative, width):
                return 0
        moved = _step(model, factors, derivative, width, start)
        if moved == np.inf:
            return 0
        shrunk = moved / before if iteration > 1 else 1.0
        if moved * min(shrunk, 1) < _DONE or (stale and iteration > 1 and moved < _NOISE and shrunk > 0.5):
            return iteration
        stale, before = shrunk > _SLOW if iteration > 1 else moved > _FAR and not model.is_linear, moved
    return 0
