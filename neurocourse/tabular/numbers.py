"""A column of text to numbers, in either decimal convention."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Decimal = Literal["point", "comma"]

MISSING = frozenset({"na", "n/a", "#n/a", "nan", "nat", "null", "\\n", ".", "-", "–", "—"})
"""How programs and people write that there is no value, in lower case."""
NO_TEXT = pa.scalar(None, pa.string())

_MISSING_TEXTS = pa.array(sorted(MISSING))
_GROUPED = r"[1-9]\d{{0,2}}(?:[{0} '’]\d{{3}})+"
_WITH_POINT = re.compile(
    rf"[-+]?(?:(?:{_GROUPED.format(',')}|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII
)
_WITH_COMMA = re.compile(rf"[-+]?(?:(?:{_GROUPED.format('.')}|\d+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_FROM_POINT = str.maketrans("", "", ", '’")
_FROM_COMMA = str.maketrans(",", ".", ". '’")
_ONES = str.maketrans("23456789", "11111111")


@dataclass(frozen=True)
class Numbers:
    values: NDArray[np.float64]
    """NaN where the cell is missing or bad."""
    bad: NDArray[np.bool_]
    """The cell holds something that cannot be read as a finite number."""
    ambiguous: NDArray[np.bool_]
    """Those bad cells, like 1,234, that the option `decimal` would settle."""


def without_missing(cells: pa.StringArray) -> pa.StringArray:
    """The column with NA and its like turned to null."""
    missing = pc.is_in(pc.ascii_lower(cells), _MISSING_TEXTS)
    return pc.if_else(missing, NO_TEXT, cells)


def marks_shown(cells: pa.StringArray) -> set[Decimal]:
    """The decimal marks that some number in the column's first rows can only be read with."""
    # Only a number's shape matters, and a column has few.
    shapes = set(
        "\0".join(filter(None, cells[:200].to_numpy(zero_copy_only=False))).translate(_ONES).split("\0")
    )
    return _marks(_both_ways(shape) for shape in shapes if "." in shape or "," in shape)


def _marks(readings: Iterable[tuple[float, float]]) -> set[Decimal]:
    return {
        "comma" if math.isnan(point) else "point"
        for point, comma in readings
        if math.isnan(point) != math.isnan(comma)
    }


def parse_numbers(
    cells: pa.StringArray, decimal: Decimal | None = None, *, elsewhere: Callable[[], set[Decimal]] = set
) -> Numbers:
    """Read 12.5 or 12,5. A number like 1,234 is read only if the column shows which is meant.

    If it does not, the marks that the file uses `elsewhere` count.
    """
    if (numbers := _plain(cells, decimal, elsewhere)) is not None:
        return numbers
    encoded = cells.dictionary_encode()
    spellings = [*encoded.dictionary.to_pylist(), "na"]
    index = encoded.indices.fill_null(len(spellings) - 1).to_numpy()
    readings = [_both_ways(text) for text in spellings]
    point, comma = np.array(readings).T
    ambiguous = np.zeros(len(spellings), dtype=bool)
    if decimal:
        values = point if decimal == "point" else comma
    else:
        shown = _marks(readings) or elsewhere()
        shows_point, shows_comma = "point" in shown, "comma" in shown
        differs = ~np.isnan(point) & ~np.isnan(comma) & (point != comma)
        has_comma = np.array(["," in text for text in spellings])
        if shows_comma and not shows_point:
            values, ambiguous = comma, differs & ~has_comma
        else:
            values = np.where(np.isnan(point), comma, point)
            ambiguous = differs & (shows_comma | (has_comma & (not shows_point)))
    bad = (~np.isfinite(values) | ambiguous) & np.array([text.lower() not in MISSING for text in spellings])
    return Numbers(np.where(bad, np.nan, values)[index], bad[index], ambiguous[index])


def _plain(
    cells: pa.StringArray, decimal: Decimal | None, elsewhere: Callable[[], set[Decimal]]
) -> Numbers | None:
    """The quick way, for a column with one decimal mark and nothing else in it."""
    marks = {decimal} if decimal else marks_shown(cells[:20]) or elsewhere()
    if "comma" in marks:
        if "point" in marks or pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        values = pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    bad = np.isinf(values)
    return Numbers(np.where(bad, np.nan, values), bad, np.zeros(len(values), dtype=bool))


def _both_ways(text: str) -> tuple[float, float]:
    """The number if the decimal mark is a point, and if it is a comma. NaN where it cannot be."""
    if not text.isascii():
        # Full-width digits and narrow spaces, but not superscripts: 10² is not 102.
        text = "".join(
            c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in text
        )
        text = text.replace("−", "-")
    return (
        float(text.translate(_FROM_POINT)) if _WITH_POINT.fullmatch(text) else np.nan,
        float(text.translate(_FROM_COMMA)) if _WITH_COMMA.fullmatch(text) else np.nan,
    )
