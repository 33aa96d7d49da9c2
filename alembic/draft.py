"""`make migration NAME=...`: draft the migration that takes the last schema to today's tables."""

import sys
import tempfile

from alembic import command

import api.app  # noqa: F401  Loading the gateway defines every table.
from db.engine import Database
from db.migrations import alembic_config

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Database(f"sqlite:///{folder}/draft.db").writing() as connection,
    ):
        config = alembic_config(connection)
        command.upgrade(config, "head")
        command.revision(config, sys.argv[1], autogenerate=True)
