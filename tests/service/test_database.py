"""Migrations, backups, and the guarantees that the database itself keeps."""

import dataclasses
import io
import itertools
import os
import stat

import pytest
import sqlalchemy as sa
import typer
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

import api.app  # noqa: F401  Loading the gateway defines every table.
from cli.backup import backup
from db import clock, migrations, participants, snapshot, studies
from db.backup import write_backup
from db.columns import metadata
from db.engine import Database, is_unavailable
from db.scope import Scope
from services.access import ADMIN, OPERATOR, authorise_person
from services.catalogue import RECORD_KINDS
from services.posting import Post, post_records
from services.runtime import Runtime
from services.settings import Settings
from tests import stack
from tests.service.driver import StudyDriver, new_study, ok
from tests.service.test_jobs import ratings


@pytest.fixture
def database(either_postgres, tmp_path):
    database = Database(
        either_postgres.new_database() if either_postgres else f"sqlite:///{tmp_path}/test.db"
    )
    migrations.migrate(database)
    yield database
    database.engine.dispose()


def test_migrations_and_tables_agree(database):
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": True})
        assert compare_metadata(context, metadata) == []


def test_a_newer_database_is_refused(database):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'future'")
    for use in (migrations.migrate, migrations.require_current):
        with pytest.raises(migrations.SchemaError, match="newer"):
            use(database)


def test_whatever_names_a_participant_goes_with_them():
    for table in metadata.tables.values():
        if "participant_id" in table.c and table.name != "audit":
            assert [key.ondelete for key in table.c.participant_id.foreign_keys] == ["CASCADE"], table.name


def test_both_forms_of_a_scope_cover_the_same_people(database):
    with database.writing() as connection:
        study_ids = [studies.create(connection, slug, slug, "UTC")["id"] for slug in "ab"]
        sites = (None, "x", "y")
        people = [
            participants.enrol(connection, study, f"p{site}", {"site": site})
            for study in study_ids
            for site in sites
        ]
        for study, site, person in itertools.product(
            study_ids, sites, [None, *(each["id"] for each in people)]
        ):
            scope = Scope(study, "hospital", site, person)
            by_query = set(
                connection.scalars(sa.select(participants.participants.c.id).where(scope.people()))
            )
            assert by_query == {each["id"] for each in people if scope.covers(each)}


@pytest.mark.parametrize("change", ["UPDATE audit SET actor = 'other'", "DELETE FROM audit"])
def test_the_audit_trail_cannot_be_changed(study, change):
    with (
        pytest.raises(sa.exc.DBAPIError, match="append-only"),
        Database(study.service.database_url).writing() as connection,
    ):
        connection.exec_driver_sql(change)


def contents(study, job):
    lists = ["participants", "checkins", "measurements", "participants/P1/checkins/history", "keys", "jobs"]
    return [
        *(study.items(name, **({"kind": "cosinor"} if name == "jobs" else {})) for name in lists),
        study.table(job),
    ]


def test_a_backup_moves_a_study_between_the_stacks_and_back(embedded, either_postgres, tmp_path):
    study = new_study(embedded)
    study.enrol("P1", group='"quoted", \\N', onset_date="2020-01-02")
    study.enrol("gone")
    erased_id = study.items("audit")[0]["participant_id"]
    ok(study.delete("participants/gone"))
    rating = {"time": "2024-03-01T08:00:00.25+05:45", "fatigue": 0.1}
    ok(study.post("participants/P1/checkins", [rating, {**rating, "fatigue": 1 / 3, "reason": "é\\n"}]))
    ok(study.post("participants/P1/measurements", {"time": rating["time"], "name": "fvc", "value": 1e-300}))
    ok(study.post("participants/P1/checkins", ratings(2)[1:]))
    job = study.analyse("cosinor")
    before, source = contents(study, job), embedded

    for number, postgres in enumerate([either_postgres, None] if either_postgres else [None]):
        file = tmp_path / f"{number}.backup"
        assert source.run("backup", str(file)).returncode == 0
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        where = {
            "NEUROCOURSE_DATA_DIR": str(tmp_path / str(number)),
            "NEUROCOURSE_DATABASE_URL": postgres.new_database() if postgres else "",
        }
        source = dataclasses.replace(
            embedded, environment=embedded.environment | where, folder=tmp_path, processes={}
        )
        restored = source.run("restore", str(file))
        assert restored.returncode == 0, restored.stderr
        port = stack.free_port()
        source.url, gateway = f"http://127.0.0.1:{port}", source.start("api", "api", "--port", port)
        try:
            source.wait_until_ready()
            moved = StudyDriver(source, study.slug)
            assert contents(moved, job) == before
            other = new_study(source)
            other.enrol("new")
            assert other.items("audit")[0]["participant_id"] > erased_id
        finally:
            gateway.kill()
    assert "already holds data" in source.run("restore", str(file)).stderr


def test_a_backup_holds_every_row_of_every_table(study):
    study.enrol("P1")
    ok(study.post("participants/P1/checkins", ratings(3)))
    database, file = Database(study.service.database_url), io.BytesIO()
    saved = write_backup(database, file)
    with database.reading() as connection:  # The tables that no worker writes unasked.
        for table in ("studies", "keys", "participants", "checkins"):
            assert saved[table] == connection.scalar(sa.text(f"SELECT count(*) FROM {table}"))


def test_a_backup_replaces_neither_the_database_nor_a_pipe(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("NEUROCOURSE_DATA_DIR", str(tmp_path))
    monkeypatch.delenv("NEUROCOURSE_DATABASE_URL", raising=False)
    live, pipe = tmp_path / "neurocourse.db", tmp_path / "pipe"
    migrations.migrate(Database(f"sqlite:///{live}"))
    os.mkfifo(pipe)
    for file in (live, pipe):
        with pytest.raises(typer.Exit):
            backup(file)
        assert "would replace it" in capsys.readouterr().err
    backup(tmp_path / "backup")
    assert pipe.is_fifo() and live.read_bytes().startswith(b"SQLite")


def test_a_damaged_backup_restores_nothing(embedded, tmp_path):
    new_study(embedded).enrol("P1")
    file = tmp_path / "backup"
    embedded.run("backup", str(file))
    data = bytearray(file.read_bytes())
    data[data.index(b"participants.arrows") + 600] ^= 0xFF
    file.write_bytes(data)
    target = dataclasses.replace(
        embedded, environment=embedded.environment | {"NEUROCOURSE_DATA_DIR": str(tmp_path / "new")}
    )
    refused = target.run("restore", str(file))
    assert (refused.returncode, "not a whole" in refused.stderr) == (1, True)
    assert "holds nothing" in target.run("backup", str(tmp_path / "other")).stderr


def test_two_corrections_that_cross_leave_one_version_at_every_moment(production):
    study, runtime = new_study(production), Runtime(Settings(database_url=production.database_url))
    study.enrol("A")
    kind, rating = RECORD_KINDS["checkins"], {"time": "2024-01-01T08:00:00+00:00", "reason": "x"}
    ok(study.post("participants/A/checkins", {**rating, "pain": 1}))
    with runtime.writing() as slow:
        moments = [clock.stamp(slow), clock.now(slow)]
        ok(study.post("participants/A/checkins", {**rating, "pain": 2}))
        post_records(slow, [Post(OPERATOR, study.slug, "A", kind, [{**rating, "pain": 3}])])
    with runtime.reading() as connection:
        person = authorise_person(connection, OPERATOR, study.slug, "A", ADMIN)[1]["id"]
        stood = [
            snapshot.records_at(connection, kind.name, kind.table, [person], moment)["pain"].to_pylist()
            for moment in (*moments, clock.now(connection))
        ]
    runtime.database.engine.dispose()
    assert stood == [[1], [1], [3]]


def test_a_read_only_server_is_unavailable_and_the_addresss_options_hold(postgres):
    address = f"{postgres.new_database()}?options=-c%20default_transaction_read_only%3Don"
    database = Database(Settings(database_url=address).database_address())
    with pytest.raises(sa.exc.DBAPIError) as refused, database.writing() as connection:
        assert connection.exec_driver_sql("SHOW jit").scalar() == "off"
        connection.exec_driver_sql("CREATE TABLE t ()")
    assert is_unavailable(refused.value)
