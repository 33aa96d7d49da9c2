"""The conditions of both protocols, the words that name them, and the features that they yield."""

import re
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

SIDES = ("left", "right")
POSITIONS = ("far", "near")
MOVEMENTS = ("static", "up", "down")

_MEANINGS = {
    "side": {"left": "left", "l": "left", "lt": "left", "right": "right", "r": "right", "rt": "right"},
    "position": {"far": "far", "near": "near"},
    "movement": {"static": "static", "still": "static", "up": "up", "down": "down"},
}
STIMULUS_WORDS = frozenset({"stim", "stimulus", "stimulation", "shock", "trig", "trigger", "ttl", "pulse"})
_FILLERS = {
    "side",
    "position",
    "movement",
    "moving",
    "trial",
    "block",
    "ma",
    "tbr",
    "hbr",
    "electrical",
    "onset",
}
_SITES = {"hand", "wrist", "median", "nerve", "son", "supraorbital"}
_VOCABULARY = STIMULUS_WORDS.union(_FILLERS, _SITES, *_MEANINGS.values())


def words(text: str) -> list[str]:
    """`StimLeft_2` gives stim and left. R1 and R2 stay whole, as their R is no side, and so does mA."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text.replace("mA", "ma"))
    return re.findall(r"\br[12]c?\b|[^\W\d_]+", apart.lower())


class Condition(NamedTuple):
    side: str | None = None
    """Where the shock was given."""
    position: str | None = None
    movement: str | None = None

    @classmethod
    def named_in(cls, text: str) -> "Condition":
        """What the text says without contradicting itself."""
        found = (
            {meanings[word] for word in words(text) if word in meanings} for meanings in _MEANINGS.values()
        )
        return cls(*(values.pop() if len(values) == 1 else None for values in found))

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Condition":
        return cls(*(row[name] for name in cls._fields))

    def completed_by(self, other: "Condition") -> "Condition":
        return Condition(*(mine or theirs for mine, theirs in zip(self, other, strict=True)))

    @property
    def text(self) -> str:
        return " ".join(filter(None, self))


def is_plain(text: str) -> bool:
    """True of "left near" and "stim 3", but not of a remark such as "left electrode loose"."""
    return _VOCABULARY.issuperset(words(text))


def names_a_trial(word: str) -> bool:
    """Whether the word alone means a stimulus or a condition."""
    return word.lower() in STIMULUS_WORDS.union({"tbr", "hbr"}, *_MEANINGS.values())


def feature_name(measure: str, component: str, condition: Condition, eye: str) -> str:
    relation = "ipsi" if eye == condition.side else "contra"
    parts = (
        component.lower().removesuffix("c"),
        measure,
        condition.position,
        condition.movement,
        eye,
        relation,
    )
    return "_".join(filter(None, parts))


MEASURES = {"latency": "onset_ms", "duration": "duration_ms", "area": "area_mv_ms"}
"""Each measure's column in the tables of responses."""


def _late_features(component: str, position: str | None, movement: str | None) -> list[str]:
    return [
        feature_name(measure, component, Condition(side, position, movement), eye)
        for eye, other in (SIDES, SIDES[::-1])
        for side in (eye, other)
        for measure in MEASURES
    ]


FEATURES = {
    "tbr": [feature_name(m, "R1", Condition(eye), eye) for eye in SIDES for m in ("latency", "duration")]
    + _late_features("R2", None, None),
    "hbr": [name for where in product(POSITIONS, MOVEMENTS) for name in _late_features("HBR", *where)],
}
