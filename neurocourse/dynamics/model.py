"""Reading a model's parts, and checking that they make sense together. It needs no solver, so the gateway does it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from neurocourse.dynamics.expressions import Node, Relation, parse_expression, parse_relation

if TYPE_CHECKING:
    from neurocourse.dynamics.schema import DynamicModelParams

MOST_MODEL_CHARACTERS = 20_000

# What a value can depend on, worded to end the sentence "it must not depend on ...".
TIME = "t"
STATE = "a state, an unknown, a control or a switch"
SPACE = "x (reduce a field with at or total)"
WHOLE = "final or integral"
FREE = "a free parameter or duration"
Depends = frozenset[str]


@dataclass
class Model:
    rates: dict[str, Node] = field(default_factory=dict)
    definitions: dict[str, Node] = field(default_factory=dict)
    """Each after those that it uses."""
    algebraic: list[Node] = field(default_factory=list)
    """Each equals zero."""
    initial: dict[str, Node] = field(default_factory=dict)
    history: dict[str, Node] = field(default_factory=dict)
    boundaries: dict[str, dict[str, Node]] = field(default_factory=dict)
    """For each field, what equals zero at its `left` and `right` ends."""
    objective: Node | None = None
    constraints: list[tuple[Relation, Depends]] = field(default_factory=list)
    depends: dict[str, Depends] = field(default_factory=dict)
    """For every name."""


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


class _Reader:
    def __init__(self, params: DynamicModelParams) -> None:
        self.params, self.model = params, Model()
        self.characters = 0
        self.places: dict[str, str] = {}
        self.implicit: list[tuple[str, Node]] = []

    def counted(self, text: str | float) -> str:
        self.characters += len(str(text))
        if self.characters > MOST_MODEL_CHARACTERS:
            raise ValueError(f"a model may have {MOST_MODEL_CHARACTERS:,} characters in all")
        return str(text)

    def declare(self, name: str, *depends: str) -> None:
        if name in self.model.depends:
            raise ValueError(f"the name `{name}` is taken")
        self.model.depends[name] = frozenset(depends)

    def within(self, node: Node, *allowed: str, what: str = "this") -> Depends:
        depends = self.depends_of(node)
        if extra := depends - set(allowed):
            raise ValueError(f"{what} must not depend on {min(extra)}")
        return depends

    def timing(self, node: Node) -> Depends:
        # The optimiser works on one mesh, whose edges must lie on every jump.
        if self.params.task == "optimise" and FREE in self.model.depends["duration"]:
            raise ValueError("a free duration cannot be combined with delay, after or between")
        allowed = () if self.params.task == "optimise" else (FREE,)
        return self.within(node, *allowed, what="a lag or a switching time")

    def depends_of(self, node: Node) -> Depends:
        known, parts = self.model.depends, node.parts
        match node.kind:
            case "name" if node.name not in known:
                raise ValueError(f"`{node.name}` is not a state, parameter, unknown, control or definition")
            case "name":
                return known[node.name]
            case "after" | "between":
                return frozenset({STATE}).union(*map(self.timing, parts))
            case "delay":
                if parts[0].name not in {*self.model.rates, *self.params.controls}:
                    raise ValueError("the first argument of `delay` is the name of a state or a control")
                return known[parts[0].name] | self.timing(parts[1])
            case "integral" | "final":
                self.within(parts[0], TIME, STATE, FREE, what=f"the argument of `{node.kind}`")
                return frozenset({WHOLE})
            case "dx" | "dxx" | "total" | "at":
                inner = self.within(parts[0], TIME, STATE, FREE, SPACE)
                if SPACE not in inner:
                    raise ValueError(f"`{node.kind}` takes something that varies with x")
                if node.kind == "at":
                    self.within(parts[1], what="the position of `at`")
                return inner if node.kind in ("dx", "dxx") else inner - {SPACE}
        return frozenset().union(*map(self.depends_of, parts))

    def declare_given(self) -> None:
        params = self.params
        self.declare("t", TIME)
        self.declare("pi")
        fixed_end = isinstance(params.duration, float) or (params.duration is None and params.task != "fit")
        self.declare("duration", *([] if fixed_end else [FREE]))
        if params.space:
            self.declare("x", SPACE)
        free = params.free
        with _blaming("parameters"):
            for name in params.parameters:
                self.declare(name, *([FREE] if name in free else []))
        for place, names in (("unknowns", params.unknowns), ("controls", params.controls)):
            with _blaming(place):
                for name in names:
                    self.declare(name, STATE)

    def sort_equations(self) -> None:
        model, fields = self.model, self.params.space.fields if self.params.space else {}
        for number, text in enumerate(self.params.equations):
            with _blaming(place := f"equations[{number}]"):
                relation = parse_relation(self.counted(text))
                name = relation.left.name
                if relation.sign in ("<=", ">="):
                    raise ValueError("an inequality belongs in `constraints`")
                if relation.sign == "'=":
                    self.declare(name, STATE, *([SPACE] if name in fields else []))
                    model.rates[name], self.places[name] = relation.right, place
                elif name and name not in self.params.unknowns:
                    self.declare(name)
                    model.definitions[name], self.places[name] = relation.right, place
                else:
                    self.implicit.append((place, relation.difference))
        if not model.rates:
            raise ValueError("equations: give at least one rate, such as c' = -k * c")
        if len(self.implicit) != len(self.params.unknowns):
            raise ValueError(
                f"unknowns: there are {len(self.params.unknowns)}, for {len(self.implicit)} algebraic equation(s)"
            )
        if strays := fields.keys() - model.rates.keys():
            raise ValueError(f"space.fields: `{min(strays)}` has no rate in `equations`")

    def check_equations(self) -> None:
        model = self.model
        uses = {
            name: sorted(node.names() & model.definitions.keys()) for name, node in model.definitions.items()
        }
        try:
            model.definitions = {
                name: model.definitions[name] for name in TopologicalSorter(uses).static_order()
            }
        except CycleError as error:
            raise ValueError(
                f"equations: `{error.args[1][0]}` is defined by itself. List it in `unknowns` to solve for it"
            ) from None
        for name, node in model.definitions.items():
            with _blaming(self.places[name]):
                model.depends[name] = self.within(node, TIME, STATE, FREE, SPACE)
        for name, node in model.rates.items():
            with _blaming(self.places[name]):
                self.within(node, TIME, FREE, *model.depends[name])
        for place, node in self.implicit:
            with _blaming(place):
                self.within(node, TIME, STATE, FREE)
            model.algebraic.append(node)

    def read_start(self) -> None:
        model, params = self.model, self.params
        if missing := model.rates.keys() - params.initial.keys():
            raise ValueError(f"initial: give a value for `{min(missing)}`")
        for place, given, found, names, timed in (
            ("initial", params.initial, model.initial, {*model.rates}, ()),
            ("history", params.history, model.history, {*model.rates, *params.controls}, (TIME,)),
        ):
            for name, text in given.items():
                with _blaming(f"{place}.{name}"):
                    if name not in names:
                        raise ValueError("there is no such state")
                    found[name] = parse_expression(self.counted(text))
                    self.within(found[name], FREE, *timed, *(model.depends[name] & {SPACE}))

    def order_in(self, node: Node, orders: dict[str, float]) -> float:
        """How often a field is differentiated by x in `node`; minus infinity if it is not there."""
        if node.kind in ("at", "total") or not node.parts:
            return orders.get(node.name, float("-inf"))
        return max(self.order_in(part, orders) for part in node.parts) + {"dx": 1, "dxx": 2}.get(node.kind, 0)

    def read_boundaries(self) -> None:
        model = self.model
        for name, ends in self.params.space.fields.items() if self.params.space else ():
            model.boundaries[name] = {}
            for end, text in ends.model_dump(exclude_none=True).items():
                with _blaming(f"space.fields.{name}.{end}"):
                    relation = parse_relation(self.counted(text))
                    if relation.sign != "=" or SPACE not in self.within(
                        relation.difference, TIME, STATE, FREE, SPACE
                    ):
                        raise ValueError(f"give an equation for the field, such as dx({name}) = 0")
                    model.boundaries[name][end] = relation.difference
            orders = {name: 0.0}
            for defined, node in model.definitions.items():
                orders[defined] = self.order_in(node, orders)
            order = self.order_in(model.rates[name], orders)
            if order > 0 and order != len(model.boundaries[name]):
                raise ValueError(
                    f"space.fields.{name}: its equation is of order {order:g} in x. "
                    "Order 2 takes `left` and `right`, order 1 one of them, and higher orders are not solved"
                )

    def read_goals(self) -> None:
        model, params = self.model, self.params
        if text := params.minimise or params.maximise:
            with _blaming("minimise" if params.minimise else "maximise"):
                model.objective = parse_expression(self.counted(text))
                if self.depends_of(model.objective) - {WHOLE, FREE}:
                    raise ValueError(
                        "this must be one number. Put variables inside final(...) or integral(...)"
                    )
        for number, text in enumerate(params.constraints):
            with _blaming(f"constraints[{number}]"):
                relation = parse_relation(self.counted(text))
                if relation.sign == "'=":
                    raise ValueError("a rate belongs in `equations`")
                depends = self.depends_of(relation.difference)
                if WHOLE in depends:
                    self.within(relation.difference, WHOLE, FREE, what="a constraint with final or integral")
                model.constraints.append((relation, depends))
        for name in params.observe:
            with _blaming(f"observe.{name}"):
                if name not in {*model.rates, *model.definitions, *params.unknowns}:
                    raise ValueError("this is not a state, unknown or definition of the model")
                self.within(Node("name", name=name), TIME, STATE, FREE)


def read_model(params: DynamicModelParams) -> Model:
    """Raises ValueError, naming the field at fault."""
    reader = _Reader(params)
    reader.declare_given()
    reader.sort_equations()
    reader.check_equations()
    reader.read_start()
    reader.read_boundaries()
    reader.read_goals()
    return reader.model
