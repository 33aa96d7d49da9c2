"""Columns of numbers and text, checked against their field."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import ValidationError

from neurocourse.errors import InputError
from neurocourse.tabular.draft import TEXT, Draft, Source
from neurocourse.tabular.fields import FieldSpec
from neurocourse.tabular.numbers import parse_numbers, without_missing
from neurocourse.tabular.ranges import hinted_range, stated_range
from neurocourse.tabular.schema import scale_ends

# An export puts an apostrophe before text that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?=[-=+@])")
# Fewer different values past the top may be slips, or codes for a missing rating.
_VALUES_OF_ANOTHER_SCALE = 5


def read_numbers(draft: Draft, source: Source, spec: FieldSpec) -> NDArray[np.float64]:
    numbers = parse_numbers(source.cells, draft.options.decimal, elsewhere=lambda: draft.decimal_marks)
    draft.refuse(numbers.bad & ~numbers.ambiguous, source.column, "not a number")
    draft.refuse(
        numbers.ambiguous,
        source.column,
        "the mark could set off decimals or thousands; set the option `decimal` to point or comma",
    )
    values, (low, high), remedy = numbers.values, (spec.low, spec.high), ""
    if spec.name in draft.layout.ratings:
        low, high = _rating_scale(draft, source.column, spec, values)
        if not draft.options.scale:
            remedy = "; for another range, set the option `scale`, such as 0-100"
    outside = (values < min(low, high)) | (values > max(low, high))
    draft.refuse(outside, source.column, f"must lie between {low:g} and {high:g}{remedy}")
    if (low, high) != (spec.low, spec.high):
        # Rounded, so that 45 of 100 equals a posted 4.5.
        values = np.round(spec.low + (values - low) * (spec.high - spec.low) / (high - low), 10)
    if spec.type == "integer":
        draft.refuse(values % 1 > 0, source.column, "must be a whole number")
    if spec.required:
        draft.refuse(np.isnan(values) & ~numbers.bad, source.column, f"`{spec.name}` is missing")
    return values + 0.0  # No negative zero.


def _rating_scale(
    draft: Draft, header: str, spec: FieldSpec, values: NDArray[np.float64]
) -> tuple[float, float]:
    """The ends of this column's ratings. One file may have fatigue out of 100 and pain out of 10."""
    own, label = (spec.low, spec.high), draft.labels.get(header, "")
    stated = stated_range(header) or stated_range(label)
    if not stated and not draft.options.scale:  # With it, percentages may be shares of 1.
        stated = hinted_range(f"{header} {label}")
    ends = scale_ends(draft.options.scale) if draft.options.scale else own
    if stated == own and set(ends) != set(own):
        ends = own
    elif stated and (set(stated) != set(ends) or (stated != own and not draft.options.scale)):
        raise InputError(
            f"The header for `{spec.name}` states a range other than {ends[0]:g} to {ends[1]:g}. "
            f"Set the option `scale={stated[0]}-{stated[1]}`."
            + " Columns that are not out of 10 must share one range."
            * bool(draft.options.scale)
        )
    given = values[~np.isnan(values)]
    above = given[given > max(ends)]
    # Skipping only the rows above the top would store the low ratings ten times too high.
    if 10 * len(above) > len(given) and len(np.unique(above)) >= _VALUES_OF_ANOTHER_SCALE:
        raise InputError(
            f"{len(above):,} of the {len(given):,} ratings of `{spec.name}` are above {max(ends):g}, so the "
            "column has another range. Give it with the option `scale`, such as `scale=0-100`."
        )
    if not stated and max(ends) > 2 * spec.high and len(given) >= 10 and 0 < given.max() <= spec.high:
        draft.findings.remarks.append(
            f"No rating of `{spec.name}` is above {spec.high:g}, yet `scale` reads it out of {max(ends):g}. "
            f"If it is out of {spec.high:g}, end its header with ({spec.low:g}-{spec.high:g})."
        )
    return ends


def read_text(draft: Draft, source: Source, spec: FieldSpec) -> pd.api.extensions.ExtensionArray:
    """Each distinct text goes through the schema's own validators."""
    # Where a value is required, Na is sodium.
    encoded = (source.cells if spec.required else without_missing(source.cells)).dictionary_encode()
    index = encoded.indices.fill_null(len(encoded.dictionary)).to_numpy()
    values: list[str | None] = []
    faults: dict[str, list[int]] = {}
    for place, text in enumerate(encoded.dictionary.to_pylist()):
        try:
            values.append(spec.adapter.validate_python(_GUARD.sub("", text)))
        except ValidationError as error:
            values.append(None)
            faults.setdefault(_fault(error, text, spec), []).append(place)
    for message, places in faults.items():
        draft.refuse(np.isin(index, places), source.column, message)
    if spec.required:
        draft.refuse(index == len(values), source.column, f"`{spec.name}` is missing")
    return pd.array(pa.array([*values, None], pa.string()).take(index), dtype=TEXT)


def _fault(error: ValidationError, text: str, spec: FieldSpec) -> str:
    first = error.errors()[0]
    if first["type"] == "string_pattern_mismatch":
        return "must not hold line breaks or other control characters"
    message = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if first["type"] == "literal_error" and text.isdigit():
        return f"{message}; say what each code means with the option `recode={spec.name}:CODE=VALUE`"
    return message
