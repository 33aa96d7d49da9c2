"""A database that lasts for one command."""

import sqlalchemy as sa

from db.columns import metadata
from db.engine import Database


def prepare_throwaway(database: Database) -> None:
    """Today's tables without the migrations, and no waiting for the disk."""
    assert database.file is not None
    sa.event.listen(database.engine, "connect", lambda opened, _: opened.execute("PRAGMA synchronous=OFF"))
    with database.writing() as connection:
        metadata.create_all(connection, checkfirst=False)
