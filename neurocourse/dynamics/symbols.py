"""From a model's trees to casadi's symbols."""

import math
from dataclasses import dataclass
from typing import Any

import casadi as ca

from neurocourse.dynamics.expressions import Node
from neurocourse.dynamics.space import Line, Symbolic


def _hill(level: Symbolic, half: Symbolic, steepness: Symbolic) -> Symbolic:
    # A level that should be 0 may come out a shade below it, where a fractional power is undefined.
    ratio = ca.fmin(ca.fmax(level / half, 1e-100) ** steepness, 1e100)
    return ratio / (1 + ratio)


_ARITHMETIC: dict[str, Any] = {
    "sum": lambda *parts: sum(parts[1:], parts[0]),
    "product": lambda *parts: math.prod(parts[1:], start=parts[0]),
    "negative": lambda value: -value,
    "inverse": lambda value: 1 / value,
    "power": ca.power,
    "exp": ca.exp,
    "log": ca.log,
    "sqrt": ca.sqrt,
    "sin": ca.sin,
    "cos": ca.cos,
    "tan": ca.tan,
    "tanh": ca.tanh,
    "abs": ca.fabs,
    "min": ca.fmin,
    "max": ca.fmax,
    "hill": _hill,
}


@dataclass(frozen=True)
class Placeholder:
    """A value that cannot be worked out from one moment alone, so the solver supplies it."""

    symbol: Symbolic
    argument: Symbolic
    """The lag, the switching time, or what is integrated or taken at the end."""


class Symbols:
    def __init__(self, named: dict[str, Symbolic], line: Line | None) -> None:
        self.named, self.line = named, line
        self.delays: dict[Node, Placeholder] = {}
        self.switches: dict[Node, Placeholder] = {}
        self.terms: dict[Node, Placeholder] = {}

    def _placeholder(
        self, among: dict[Node, Placeholder], key: Node, argument: Node, size: int = 1
    ) -> Symbolic:
        if key not in among:
            among[key] = Placeholder(ca.SX.sym("given", size), self.of(argument))
        return among[key].symbol

    def of(self, node: Node) -> Symbolic:
        parts = node.parts
        match node.kind:
            case "number":
                return ca.SX(node.number)
            case "name":
                return self.named[node.name]
            case "delay":
                return self._placeholder(self.delays, node, parts[1], self.of(parts[0]).numel())
            case "after":
                return self._placeholder(self.switches, parts[0], parts[0])
            case "between":
                begun, ended = (self._placeholder(self.switches, part, part) for part in parts)
                return begun * (1 - ended)
            case "integral" | "final":
                return self._placeholder(self.terms, node, parts[0])
            case "dx" | "dxx" | "total" | "at":
                return self._along_x(node)
        return _ARITHMETIC[node.kind](*map(self.of, parts))

    def _along_x(self, node: Node) -> Symbolic:
        line, values = self.line, self.of(node.parts[0])
        assert line is not None
        if node.kind == "total":
            return line.total(values)
        if node.kind == "at":
            return line.at(values, float(ca.evalf(self.of(node.parts[1]))))
        return line.slope(values, 1 if node.kind == "dx" else 2)
