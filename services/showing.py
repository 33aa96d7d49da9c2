"""Records as callers see them: with their derived columns and, when just written, their warnings."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from db import participants, records
from db.bulk import among, arrow_schema, read_arrow, stored_values
from db.columns import SECOND, Values, from_micros
from db.engine import Connection
from db.fields import columns_for, from_stored
from services.frames import to_frame
from services.kinds import RecordKind, Span

if TYPE_CHECKING:
    import pandas as pd


def fields_as_json(kind: RecordKind, row: Values) -> dict[str, Any]:
    fields = from_stored(kind.schema, row)
    return {name: value.isoformat() if isinstance(value, date) else value for name, value in fields.items()}


def show_records(
    connection: Connection, kind: RecordKind, stored: Sequence[tuple[Values, Values]]
) -> list[dict[str, Any]]:
    """From (person, row) pairs."""
    shown = [
        {
            "participant": person["code"],
            **fields_as_json(kind, row),
            "received_at": from_micros(row["received_at"]).isoformat(),
            "voided": bool(row["voided"]),
            "warnings": _too_long(kind.span, row),
        }
        for person, row in stored
    ]
    if shown and (kind.derived or kind.warn):
        for study_id in {person["study_id"] for person, _ in stored}:
            of_study = [
                (*pair, record)
                for pair, record in zip(stored, shown, strict=True)
                if pair[0]["study_id"] == study_id
            ]
            _enrich(connection, kind, of_study)
    return shown


def _too_long(span: Span | None, row: Values) -> list[str]:
    if span is None or None in (row[span.start], row[span.end]):
        return []
    return [span.warning] if row[span.end] - row[span.start] > span.hours * 3600 * SECOND else []


def _enrich(
    connection: Connection, kind: RecordKind, shown: list[tuple[Values, Values, dict[str, Any]]]
) -> None:
    people = list({person["id"]: person for person, _, _ in shown}.values())
    if kind.derived:
        schema = arrow_schema(kind.values).insert(0, pa.field("participant", pa.string()))
        rows = pa.Table.from_pylist(
            [{**row, "participant": person["code"]} for person, row, _ in shown], schema
        )
        derived = with_derived(kind, rows, people).select(list(kind.derived.schema.model_fields))
        for (_, _, record), values in zip(shown, derived.to_pylist(), strict=True):
            record.update(values)
    if kind.warn:
        ids = among(participants.participants.c.id, [person["id"] for person in people])
        everything = read_arrow(connection, records.listing(kind.table, ids))
        everything = everything.sort_by([(name, "ascending") for name in ("participant", *kind.schema.key)])
        by_key = {
            (person["code"], *records.key_of(kind.table, row)[1:]): record for person, row, record in shown
        }
        for position, message in kind.warn(to_frame(everything)):
            key = stored_values(everything, ("participant", *kind.schema.key), position)
            if key in by_key:
                by_key[key]["warnings"].append(message)


def people_frame(people: Sequence[Values]) -> "pd.DataFrame":
    schema = arrow_schema(participants.DETAILS).insert(0, pa.field("participant", pa.string()))
    return to_frame(
        pa.Table.from_pylist([{**person, "participant": person["code"]} for person in people], schema)
    )


def with_derived(kind: RecordKind, rows: pa.Table, people: Sequence[Values]) -> pa.Table:
    """A derived column takes the place of a stored one of the same name."""
    assert kind.derived is not None
    schema = arrow_schema(columns_for(kind.derived.schema))
    derived = pa.Table.from_pandas(
        kind.derived.compute(to_frame(rows), people_frame(people)), schema, preserve_index=False
    )
    return pa.table(
        {
            **dict(zip(rows.column_names, rows.columns, strict=True)),
            **{name: derived[name] for name in schema.names},
        }
    )
