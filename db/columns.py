"""The table registry, and column types that mean the same on SQLite and Postgres.

Instants and dates are stored as whole microseconds and days since 1970. SQLite would drop a
time's offset, and whole numbers go to and from Arrow in bulk without parsing.
"""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = 1_000_000
_MICROSECOND = timedelta(microseconds=1)
_EPOCH_ORDINAL = EPOCH.toordinal()

Values = dict[str, Any]
"""A row as it is stored: instants in microseconds, dates in days."""

# SQLite numbers rows by itself only in a column declared INTEGER, which holds 64 bits there.
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Byte order, so that both databases sort and page alike.
SortedText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def to_micros(instant: datetime) -> int:
    return (instant - EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)


def to_days(day: date) -> int:
    return day.toordinal() - _EPOCH_ORDINAL


def from_days(days: int) -> date:
    return date.fromordinal(days + _EPOCH_ORDINAL)


class Micros(sa.TypeDecorator[int]):
    """An instant. Marks the column, so that bulk reads give timestamps."""

    impl = sa.BigInteger
    cache_ok = True


class Days(sa.TypeDecorator[int]):
    """A calendar date."""

    impl = sa.Integer
    cache_ok = True


def owner(table: str, name: str, **options: Any) -> sa.Column[Any]:
    """A reference whose row goes when its owner goes. Erasure rests on this."""
    options.setdefault("nullable", False)
    return sa.Column(name, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)
