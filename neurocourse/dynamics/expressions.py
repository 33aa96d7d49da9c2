"""From an equation's text to a tree of arithmetic. Nothing here, or later, runs the text as code."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

MOST_CHARACTERS = 2000
MOST_NESTING = 30
NAME_PATTERN = r"[A-Za-z][A-Za-z0-9_]{0,39}"

ARGUMENTS = {
    **dict.fromkeys(("exp", "log", "sqrt", "sin", "cos", "tan", "tanh", "abs"), 1),
    **dict.fromkeys(("after", "integral", "final", "dx", "dxx", "total"), 1),
    **dict.fromkeys(("min", "max", "between", "delay", "at"), 2),
    "hill": 3,
}
"""Every function, and how many arguments it takes."""

_TOKEN = re.compile(rf"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|{NAME_PATTERN}|\*\*|<=|>=|\S", re.ASCII)
_RELATIONS = ("=", "<=", ">=")


@dataclass(frozen=True)
class Node:
    """`kind` is `number`, `name`, `sum`, `product`, `negative`, `inverse`, `power` or a function."""

    kind: str
    parts: tuple["Node", ...] = ()
    name: str = ""
    number: float = 0.0

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def names(self) -> set[str]:
        return {node.name for node in self.walk() if node.kind == "name"}


@dataclass(frozen=True)
class Relation:
    left: Node
    sign: str
    """`=`, `<=`, `>=`, or `'=` for a rate of change."""
    right: Node

    @property
    def difference(self) -> Node:
        return Node("sum", (self.left, Node("negative", (self.right,))))


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise ValueError(f"an expression may have {MOST_CHARACTERS} characters")
        self.tokens = [(match[0], match.start()) for match in _TOKEN.finditer(text)] + [("", len(text))]
        self.position = self.depth = 0

    @property
    def token(self) -> str:
        return self.tokens[self.position][0]

    def take(self, *wanted: str) -> str | None:
        token = self.token
        if token not in wanted:
            return None
        self.position += 1
        return token

    def confusion(self, expected: str) -> ValueError:
        token, start = self.tokens[self.position]
        found = f"{token!a} at character {start + 1}" if token else "the end"
        return ValueError(f"expected {expected}, but found {found}")

    def require(self, expected: str, *wanted: str) -> str:
        if (token := self.take(*wanted)) is None:
            raise self.confusion(expected)
        return token

    def finish(self) -> None:
        self.require("an operator, such as *, or the end", "")

    def chain(self, kind: str, operand: Callable[[], Node], signs: tuple[str, str], opposite: str) -> Node:
        """One node for the whole run, so that a long sum does not make a deep tree."""
        parts = [operand()]
        while sign := self.take(*signs):
            parts.append(operand() if sign == signs[0] else Node(opposite, (operand(),)))
        return Node(kind, tuple(parts)) if len(parts) > 1 else parts[0]

    def sum(self) -> Node:
        return self.chain("sum", self.product, ("+", "-"), "negative")

    def product(self) -> Node:
        return self.chain("product", self.signed, ("*", "/"), "inverse")

    def signed(self) -> Node:
        self.depth += 1
        if self.depth > MOST_NESTING:
            raise ValueError(f"an expression may be nested {MOST_NESTING} deep")
        if sign := self.take("+", "-"):
            node = self.signed() if sign == "+" else Node("negative", (self.signed(),))
        else:
            node = self.atom()
            if self.take("^", "**"):
                node = Node("power", (node, self.signed()))
        self.depth -= 1
        return node

    def atom(self) -> Node:
        token = self.token
        if self.take("("):
            inner = self.sum()
            self.require("an operator or )", ")")
            return inner
        if re.match(r"\.?[0-9]", token):
            if not math.isfinite(float(token)):
                raise self.confusion("a finite number")
            self.position += 1
            return Node("number", number=float(token))
        if not re.fullmatch(NAME_PATTERN, token):
            raise self.confusion("a number, a name or (")
        self.position += 1
        return self.call(token) if self.take("(") else Node("name", name=token)

    def call(self, function: str) -> Node:
        if function not in ARGUMENTS:
            raise ValueError(f"there is no function `{function}`. There are {', '.join(sorted(ARGUMENTS))}")
        parts = [self.sum()]
        while self.take(","):
            parts.append(self.sum())
        self.require("an operator, a comma or )", ")")
        if len(parts) != ARGUMENTS[function]:
            raise ValueError(f"`{function}` takes {ARGUMENTS[function]} argument(s), not {len(parts)}")
        return Node(function, tuple(parts))


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.sum()
    parser.finish()
    return node


def parse_relation(text: str) -> Relation:
    parser = _Parser(text)
    left = parser.sum()
    if left.kind == "name" and parser.take("'"):
        sign = "'" + parser.require("=", "=")
    else:
        sign = parser.require("an operator, =, <= or >=", *_RELATIONS)
    relation = Relation(left, sign, parser.sum())
    parser.finish()
    return relation
