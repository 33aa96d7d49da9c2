"""All that a batch of posts must know before it is let in, in one round trip, since a trip costs more than its rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from db import clock, keys
from db.bulk import among, read_rows
from db.columns import Values
from db.engine import Connection, is_postgres
from db.imports import published
from db.participants import participants
from db.studies import BY_SLUGS, studies

_PEOPLE = (
    sa.select(participants)
    .join(studies)
    .where(
        among(studies.c.slug, "slugs"),
        among(participants.c.code, "codes"),
        published(participants.c.import_id),
    )
)
_QUERIES = (keys.UNREVOKED, BY_SLUGS, _PEOPLE)
_TOGETHER = clock.STAMP.add_columns(
    *(
        sa.select(sa.func.json_agg(query.subquery().table_valued(), type_=sa.JSON)).scalar_subquery()
        for query in _QUERIES
    )
)


@dataclass(slots=True)
class Admission:
    keys: dict[str, Values]
    """The unrevoked ones, by hash."""
    studies: dict[str, Values]
    """By slug."""
    people: dict[tuple[int, str], Values]
    """By study id and code. Not limited to a caller: see `Scope.covers`."""


def look_up(
    connection: Connection, hashes: Iterable[str], slugs: Iterable[str], codes: Iterable[str]
) -> Admission:
    wanted = {"hashes": list(hashes), "slugs": list(slugs), "codes": list(codes)}
    if is_postgres(connection):
        stamp, *found = connection.execute(_TOGETHER, wanted).one()
        clock.adopt_stamp(connection, stamp)
    else:
        found = [read_rows(connection, query, wanted) for query in _QUERIES]
    key_rows, study_rows, people = (rows or [] for rows in found)
    return Admission(
        {row["hash"]: row for row in key_rows},
        {row["slug"]: row for row in study_rows},
        {(row["study_id"], row["code"]): row for row in people},
    )
