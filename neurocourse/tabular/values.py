"""Columns of numbers and text, checked against their field."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import ValidationError

from neurocourse.errors import InputError
from neurocourse.tabular.draft import Draft, Source
from neurocourse.tabular.fields import FieldSpec
from neurocourse.tabular.numbers import parse_numbers, without_missing
from neurocourse.tabular.schema import scale_ends

# An export puts an apostrophe before text that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?=[-=+@])")
_RANGE_IN_HEADER = re.compile(r"[(\[]\D{0,20}?(\d{1,4}) ?(?:-|–|to|\.\.) ?(\d{1,4})\D{0,20}[)\]]")


def read_numbers(draft: Draft, source: Source, spec: FieldSpec) -> NDArray[np.float64]:
    numbers = parse_numbers(source.cells, draft.options.decimal, elsewhere=draft.decimal_marks)
    draft.refuse(numbers.bad & ~numbers.ambiguous, source.column, "not a number")
    draft.refuse(
        numbers.ambiguous,
        source.column,
        "the mark could set off decimals or thousands; set the option `decimal` to point or comma",
    )
    values, (low, high), remedy = numbers.values, (spec.low, spec.high), ""
    if spec.name in draft.layout.ratings:
        if draft.options.scale:
            low, high = scale_ends(draft.options.scale)
        else:
            _check_stated_range(source.column, spec)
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


def _check_stated_range(header: str, spec: FieldSpec) -> None:
    stated = _RANGE_IN_HEADER.search(header)
    if stated and (int(stated[1]), int(stated[2])) != (spec.low, spec.high):
        raise InputError(
            f"The header for `{spec.name}` states a range other than {spec.low:g} to {spec.high:g}. "
            f"Set the option `scale={stated[1]}-{stated[2]}`."
        )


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
    return pd.array(pa.array([*values, None], pa.string()).take(index), dtype="str")


def _fault(error: ValidationError, text: str, spec: FieldSpec) -> str:
    first = error.errors()[0]
    if first["type"] == "string_pattern_mismatch":
        return "must not hold line breaks or other control characters"
    message = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if first["type"] == "literal_error" and text.isdigit():
        return f"{message}; say what each code means with the option `recode={spec.name}:CODE=VALUE`"
    return message
