"""A model as functions of one moment. With `space`, it is already collocated in x."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from neurocourse.dynamics.model import SPACE, STATE, TIME, read_model
from neurocourse.dynamics.polynomials import Floats, radau
from neurocourse.dynamics.schema import DynamicModelParams
from neurocourse.dynamics.space import Line, Symbolic
from neurocourse.dynamics.symbols import Symbols
from neurocourse.dynamics.tape import Rowwise
from neurocourse.errors import InputError


def column(parts: Any) -> Symbolic:
    return ca.densify(ca.vertcat(ca.SX(0, 1), *parts))


class Delay(NamedTuple):
    of_control: bool
    columns: list[int]
    history: Rowwise
    """Of rows of (t, constants)."""


class Constraint(NamedTuple):
    sign: str
    over_time: bool
    columns: slice
    """Of `System.paths` if it holds over time, or else of `System.totals`."""


class System:
    """A moment is a row: the variables, and then the context (t, controls, delayed values, switches, constants).

    The variables are the states, then the algebraic ones. The constants are the free parameters, then the duration.
    """

    def __init__(self, params: DynamicModelParams, space_elements: int) -> None:
        self.params, self.model, self.basis = params, read_model(params), radau(params.radau_points)
        space = params.space
        self.line = Line(space.length, space_elements, space.points) if space else None
        self._declare()
        symbols, model = self._symbols, self.model
        for name, node in model.definitions.items():
            symbols.named[name] = symbols.of(node)
        self._equations = self._write_equations()
        paths, totals = self._write_goals()

        placed = [*symbols.delays.values(), *symbols.switches.values()]
        self._context = column([self._t, self._controls, *(each.symbol for each in placed), self._constants])
        self._moment = column([self.variables, self._context])
        self.context_size = self._context.numel()
        self.timing = Rowwise(self._constants, column(each.argument for each in placed))
        """The lags, then the switching times."""
        self.start = Rowwise(self._constants, self._write_start())
        self.delays = [self._delay(node.parts[0].name) for node in symbols.delays]
        moving = [
            self._equations,
            *(each.values for each in (self.start, self.timing, *(d.history for d in self.delays))),
        ]
        self.has_fixed_jumps = not ca.depends_on(self.timing.values, self._constants)
        self.drives: list[bool] = ca.which_depends(column(moving), self._constants, 1, False)
        """Which constants bear on the variables, and not only on definitions that are read from them."""
        self.paths = Rowwise(self._moment, paths)
        self.terms = Rowwise(self._moment, column(each.argument for each in symbols.terms.values()))
        self.is_integral = np.array([node.kind == "integral" for node in symbols.terms], bool)
        summed = column([*(each.symbol for each in symbols.terms.values()), self._constants])
        self.totals = Rowwise(summed, totals)
        """From the terms and constants: the objective, then the constraints that are not over time."""

    def _declare(self) -> None:
        params, model, line = self.params, self.model, self.line
        self._t, self._constants = ca.SX.sym("t"), ca.SX.sym("p", len(params.free) + 1)
        self._controls = ca.SX.sym("u", len(params.controls))
        named = {name: ca.SX(value) for name, value in params.parameters.items() if isinstance(value, float)}
        named |= {name: self._constants[at] for at, name in enumerate([*params.free, "duration"])}
        if not model.depends["duration"]:
            named["duration"] = ca.SX(params.duration if isinstance(params.duration, float) else 1)
        named |= {name: self._controls[at] for at, name in enumerate(sorted(params.controls))}
        named |= {"t": self._t, "pi": ca.SX(math.pi)} | ({"x": ca.SX(line.x)} if line else {})

        states: list[tuple[str, int]] = []
        others = [(name, 0) for name in sorted(params.unknowns)]
        self._rows = {name: [0] for name in model.rates}
        for name in model.rates:
            moving = [0]
            if line and name in model.boundaries:
                rows = line.moving_rows(model.boundaries[name])
                moving, self._rows[name] = line.node_of_row[rows].tolist(), rows.tolist()
                others += [(name, node) for node in sorted(set(range(line.nodes)) - set(moving))]
            states += [(name, node) for node in moving]
        self.states, self.size = len(states), len(states) + len(others)
        self.owners = np.array([name for name, _ in states + others])
        self.variables = ca.SX.sym("y", self.size)
        position = {key: at for at, key in enumerate(states + others)}
        self.columns: dict[str, list[int]] = {}
        for name in (*model.rates, *sorted(params.unknowns)):
            nodes = line.node_of_row if line and name in model.boundaries else [0]
            self.columns[name] = [position[name, node] for node in nodes]
            named[name] = self.variables[self.columns[name]]
        self._symbols = Symbols(named, line)

    def _everywhere(self, name: str, value: Symbolic) -> Symbolic:
        return self.line.spread(value) if self.line and SPACE in self.model.depends[name] else value

    def _write_equations(self) -> Symbolic:
        """The states' rates, then what must be zero."""
        of, model = self._symbols.of, self.model
        rates = [self._everywhere(name, of(node))[self._rows[name]] for name, node in model.rates.items()]
        zeros = [of(node) for node in model.algebraic]
        for name in model.rates:
            if self.line and name in model.boundaries:
                ends = {end: of(node) for end, node in model.boundaries[name].items()}
                zeros += self.line.conditions(self._symbols.named[name], ends)
        if zeros and ca.sprank(ca.jacobian_sparsity(column(zeros), self.variables[self.states :])) < len(
            zeros
        ):
            raise InputError(
                "The algebraic and boundary equations do not determine their unknowns. Each must contain an "
                "unknown of its own; differentiate one that holds only states."
            )
        return column(rates + zeros)

    def _write_goals(self) -> tuple[Symbolic, Symbolic]:
        of, objective = self._symbols.of, self.model.objective
        paths, totals = column([]), column([of(objective) if objective else 0])
        self.constraints: list[Constraint] = []
        for relation, depends in self.model.constraints:
            value, over_time = of(relation.difference), bool(depends & {TIME, STATE, SPACE})
            if self.line and SPACE in depends:
                value = value[self.line.moving_rows({}).tolist()]
            first = (paths if over_time else totals).numel()
            self.constraints.append(Constraint(relation.sign, over_time, slice(first, first + value.numel())))
            paths, totals = (
                (column([paths, value]), totals) if over_time else (paths, column([totals, value]))
            )
        return paths, totals

    def _write_start(self) -> Symbolic:
        """The states at time 0, and guesses of the algebraic variables."""
        start = ca.SX.zeros(self.size)
        for name, node in self.model.initial.items():
            start[self.columns[name]] = self._everywhere(name, self._symbols.of(node))
        for name, guess in self.params.unknowns.items():
            start[self.columns[name]] = guess
        return start

    def _delay(self, name: str) -> Delay:
        node = self.model.history.get(name) or self.model.initial.get(name)
        before = self._everywhere(name, self._symbols.of(node)) if node else ca.SX(0)
        history = Rowwise(column([self._t, self._constants]), column([before]))
        if name in self.params.controls:
            return Delay(True, [sorted(self.params.controls).index(name)], history)
        return Delay(False, self.columns[name], history)

    @cached_property
    def equations(self) -> Rowwise:
        return Rowwise(self._moment, self._equations)

    @cached_property
    def may_be_sudden(self) -> bool:
        """An input, a history or a threshold can act for a moment that lies wholly between nodes."""
        timed = [self._equations, *(delay.history.values for delay in self.delays)]
        return ca.depends_on(column(timed), self._t) or not self.equations.tape.is_polynomial

    @cached_property
    def leverage(self) -> Rowwise:
        """From a moment and the variables' sizes: the size against which each algebraic equation is judged."""
        sizes = ca.SX.sym("size", self.size)
        zeros = self._equations[self.states :, 0]
        moved = ca.fabs(ca.jacobian(zeros, self.variables)) @ sizes
        return Rowwise(column([self._moment, sizes]), column([moved + 1e-300]))

    def _names(self, fields: bool) -> list[str]:
        model, params = self.model, self.params
        every = [*model.rates, *sorted(params.unknowns), *model.definitions, *sorted(params.controls)]
        return [name for name in every if (SPACE in model.depends[name]) == fields]

    @cached_property
    def scalar_names(self) -> list[str]:
        return self._names(fields=False)

    @cached_property
    def field_names(self) -> list[str]:
        return self._names(fields=True)

    @cached_property
    def positions(self) -> Floats:
        space = self.params.space
        return np.linspace(0, space.length, space.grid) if space else np.empty(0)

    @cached_property
    def scalars(self) -> Rowwise:
        return Rowwise(self._moment, column(self._symbols.named[name] for name in self.scalar_names))

    @cached_property
    def fields(self) -> Rowwise:
        """Each field on the rows of `line`."""
        return Rowwise(self._moment, column(self._symbols.named[name] for name in self.field_names))
