"""A map's name is its path: M1 is the root, M1.2 its second child, M1.2.1 that one's first."""

from collections.abc import Iterable

ROOT = "M1"
MOST_CHILDREN = 8
MOST_LEVELS = 4


def parent_of(name: str) -> str:
    """Empty for the root."""
    return name.rpartition(".")[0]


def level_of(name: str) -> int:
    return name.count(".") + 1


def lineage(name: str) -> list[str]:
    """From the root down to the map itself."""
    steps = name.split(".")
    return [".".join(steps[:end]) for end in range(1, len(steps) + 1)]


def children_of(name: str, names: Iterable[str]) -> list[str]:
    return sorted(each for each in names if parent_of(each) == name)
