"""What every analysis and file reader hands back, and what its parameters are built on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

Progress = Callable[[float], None]
"""Told the share of the work done so far, 0 to 1."""


def ignore_progress(done: float) -> None:
    """For callers who do not watch."""


class Schema(BaseModel):
    """Base of everything read from JSON: a misspelt field is an error, never silently ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def extended(name: str, /, *bases: type[BaseModel], doc: str | None = None, **fields: Any) -> Any:
    """A schema made at run time. It has no source, and pydantic's search for one is slow."""
    config = ConfigDict(use_attribute_docstrings=False)
    return create_model(name, __base__=bases, __doc__=doc, __config__=config, **fields)


class Params(Schema):
    """Base of an analysis's parameters. Each has a default, and a bound if it drives cost."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds every random step."""


class Result(BaseModel):
    """Base of a job's `result`. NaN is written as null."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    finding: str
    """The main finding, in a sentence."""


ResultT = TypeVar("ResultT", bound=Result, covariant=True)


@dataclass(frozen=True)
class Outcome(Generic[ResultT]):
    """What a computation found.

    In a cohort's outcome, whatever describes one person is a table row with a `participant` column.
    `result`, `warnings` and `model` hold aggregates only, so erasing a person is dropping their rows.
    """

    result: ResultT
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: list[str] = field(default_factory=list)
    """Which of the method's FIGURES can be drawn from these tables, in reading order."""
    warnings: list[str] = field(default_factory=list)
    model: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Plain numeric or text arrays that let a later job score new people."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Downloads, by file name. In a cohort's outcome they hold aggregates only, as the model does."""


def excluded_table(rows: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """The table `excluded`, from (participant, reason) pairs."""
    import pandas as pd

    return pd.DataFrame(sorted(rows), columns=["participant", "reason"], dtype="str")
