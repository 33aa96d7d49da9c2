"""What a caller can say about a file, and what they are told of it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator, field_validator

from neurocourse.outcome import Result, Schema
from neurocourse.records.base import TEXT_PATTERN, Reason, Zone


def _written_like(example: str) -> WrapValidator:
    """An example helps more than the regular expression that pydantic would quote."""

    def check(value: object, validate: Callable[[object], Any]) -> Any:
        try:
            return validate(value)
        except ValidationError as error:
            if error.errors()[0]["type"] == "string_pattern_mismatch":
                raise ValueError(f"write it like {example}") from None
            raise

    return WrapValidator(check)


_Text = Annotated[str, Field(max_length=300, pattern=TEXT_PATTERN)]
_Pair = Annotated[
    str,
    Field(max_length=300, pattern=r"^[A-Za-z0-9_-]+:[^\x00-\x1f\x7f]*$"),
    _written_like("fatigue:VAS or group:control"),
]
_Change = Annotated[
    str,
    Field(max_length=300, pattern=r"^[A-Za-z0-9_*-]+:[^\x00-\x1f\x7f]+=[^\x00-\x1f\x7f]*$"),
    _written_like("sex:1=M"),
]
_Scale = Annotated[
    str, Field(pattern=r"^-?[0-9]{1,6}(\.[0-9]{1,6})?--?[0-9]{1,6}(\.[0-9]{1,6})?$"), _written_like("0-100")
]


class ReadOptions(Schema):
    map: list[_Pair] = Field(default=[], max_length=100)
    """`field:column`, for a column that is not recognised. `field:` leaves the field out."""
    set: list[_Pair] = Field(default=[], max_length=100)
    """`field:value`, for a field that is the same in every row and has no column."""
    recode: list[_Change] = Field(default=[], max_length=200)
    """`field:from=to` replaces a cell's text, as in `sex:1=M`. `*:-99=` blanks -99 in every number."""
    measure: list[_Text] = Field(default=[], max_length=1000)
    """In a wide table of measurements, `column` or `name:column`. By default, every column of numbers."""
    scale: _Scale | None = None
    """The range of the file's ratings, such as `0-100`, to be turned into 0 to 10."""
    timezone: Zone | None = None
    """The zone of times that have no offset, in place of each person's own."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """Needed only if no date in the column shows whether 01/02/2026 is in January or February."""
    decimal: Literal["point", "comma"] | None = None
    """Needed only if no number in the column shows what 1,234 means."""
    sheet: _Text | None = None
    """A workbook's sheet, by name or number."""

    @field_validator("scale")
    @classmethod
    def _has_width(cls, scale: str | None) -> str | None:
        if scale is not None and len({*scale_ends(scale)}) == 1:
            raise ValueError("the two ends must differ, as in 0-100")
        return scale


def scale_ends(scale: str) -> tuple[float, float]:
    dash = scale.index("-", 1)
    return float(scale[:dash]), float(scale[dash + 1 :])


class ColumnUse(BaseModel):
    """What became of one of the file's columns."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    column: str
    field: str | None
    """What it was read as, in the words of the option `map`. Null if it was ignored."""
    note: str | None = None


class ImportOptions(ReadOptions):
    dry_run: bool = False
    """Check the file against the study and report, but store nothing."""
    on_error: Literal["fail", "skip"] = "fail"
    """With `fail`, one bad row keeps the whole file out. With `skip`, the good rows are stored."""
    reason: Reason | None = None
    """Makes the file a correction: its values replace stored ones that differ, which stay in the history."""


class ImportParams(ImportOptions):
    kind: str
    """A record kind, or `participants`."""


class ImportResult(Result):
    """Unless `stored` is true, the counts say what the good rows would have done."""

    stored: bool = False
    rows: int = 0
    """Rows under the header that are not empty."""
    created: int = 0
    """New records, or new participants. A row of a wide table makes several records."""
    updated: int = 0
    """Records corrected, or participants whose details changed."""
    repeats: int = 0
    """Records that were stored already, or that the file holds more than once."""
    bad_rows: int = 0
    """Rows in the table `errors`."""
    excluded_rows: int = 0
    """Rows in the table `excluded`, which hold no record of this kind."""
    enrolled: list[str] = Field(default=[])
    """The codes that were new to the study."""
    columns: list[ColumnUse]
