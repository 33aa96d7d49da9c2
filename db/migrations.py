"""Bring a database to this version's schema, or say why it cannot be used."""

from functools import cache
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from db.engine import Connection, Database, is_postgres

_MIGRATION_LOCK = 7_401_002


class SchemaError(RuntimeError):
    """The database's schema is not the one that this version needs."""


def alembic_config(connection: Connection | None = None) -> Config:
    here = Path(__file__).parent
    # A wheel holds the migrations inside this package, a checkout beside it.
    folder = here / "alembic" if (here / "alembic").is_dir() else here.parent / "alembic"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


@cache
def _revisions_newest_first() -> list[str]:
    return [script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions()]


def knows(revision: str) -> bool:
    return revision in _revisions_newest_first()


def revision_of(connection: Connection) -> str | None:
    """None for a database with no schema yet."""
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and not knows(revision):
        raise SchemaError("The database was written by a newer neurocourse. Upgrade this installation.")
    return revision


def require_head(connection: Connection) -> None:
    if revision_of(connection) != _revisions_newest_first()[0]:
        raise SchemaError("The database's schema is out of date. Run `neurocourse migrate`.")


def require_current(database: Database, *, create: bool = False) -> None:
    """With `create`, a database with no schema is given one. An older one is never changed unasked."""
    with database.reading() as connection:
        if not create or revision_of(connection) is not None:
            return require_head(connection)
    return migrate(database)


def upgrade(connection: Connection, revision: str = "head") -> None:
    command.upgrade(alembic_config(connection), revision)


def migrate(database: Database) -> None:
    """In one transaction, and one process at a time."""
    with database.writing() as connection:
        if is_postgres(connection):
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        revision_of(connection)
        upgrade(connection)
