"""A marker is planted wherever a person's data can end up, found there, and then found nowhere."""

import io
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from db.engine import Database
from services.access import OPERATOR
from services.erasure import erase_participant
from services.runtime import Runtime
from services.settings import Settings
from tests import stack
from tests.service.driver import new_study, ok
from tests.service.test_jobs import fill, ratings, state, stuck_job
from workers.supervisor import Supervisor


def decoded(value):
    if isinstance(value, bytes) and value.startswith(b"PAR1"):
        return str(pq.read_table(io.BytesIO(value)).to_pydict())
    if isinstance(value, bytes) and value.startswith(b"PK"):
        return str({name: array.tolist() for name, array in np.load(io.BytesIO(value)).items()})
    return str(value)


def tables_holding(service, marker):
    database, found = Database(service.database_url), sa.MetaData()
    with database.reading() as connection:
        found.reflect(connection)
        holding = {
            name
            for name, table in found.tables.items()
            if any(marker in decoded(value) for row in connection.execute(sa.select(table)) for value in row)
        }
    database.engine.dispose()
    return holding


def files_holding(service, marker):
    holding = []
    for folder, _, names in os.walk(service.folder / "data"):
        for name in names:
            with suppress(FileNotFoundError):  # Messages and scratch files come and go.
                holding += [name] * (marker.encode() in Path(folder, name).read_bytes())
    return holding


@pytest.fixture
def own_service(either_postgres):
    """Of its own, because every byte that it stores is searched."""
    with stack.running(either_postgres, refresh_seconds=1) as service:
        yield service


def test_nothing_of_an_erased_person_is_left(own_service):
    service, marker = own_service, f"M{uuid.uuid4().hex}"
    study, person = fill(new_study(service)), f"participants/{marker}"
    rows = "".join(f"{marker},{each['time']},{each['fatigue']}\n" for each in ratings(3))
    imported = study.send("imports/checkins", f"participant,time,fatigue\n{rows}")
    refused = study.send("imports/checkins", f"participant,time,fatigue\n{marker},never,1\nA,never,1")
    assert (imported["status"], refused["status"]) == ("succeeded", "failed")
    for file, option in (
        ("time,pain\n2024-02-01 08:00,1", {"set": f"participant:{marker}"}),
        ("participant,time,pain\n7,2024-02-02 08:00,1", {"recode": f"participant:7={marker}"}),
    ):
        assert study.send("imports/checkins", file, **option)["result"]["created"] == 1
    study.enrol(marker, onset_site=f"{marker}-old", timezone="Asia/Tokyo")
    study.enrol(marker, onset_site=f"{marker}-new", timezone="UTC")
    phone = study.as_role("participant", participant=marker)
    ok(phone.post(f"{person}/checkins", {**ratings(3)[0], "pain": 1, "reason": f"{marker} slipped"}))
    ok(study.post(f"{person}/measurements", {"time": "2024-03-01T08:00:00Z", "name": marker, "value": 1}))
    upload = study.send(
        f"{person}/actigraphy", f"{marker}\ntime,counts\n2024-03-01 08:00,1\n2024-03-01 08:01,2\n"
    )
    cohort = study.analyse("cosinor", participants=["A", "B", marker])
    alone = study.analyse("cosinor", participants=[marker])
    stack.until(lambda: ok(study.get(f"{person}/summary"))["results"]["fatigue"]["value"])
    internal_id = study.items("audit", participant=marker)[0]["participant_id"]

    # An import that waits behind a frozen worker still has its body, and an analysis is under way.
    with stuck_job(study) as (running, _), service.frozen("short"):
        pending = ok(
            study.post("imports/checkins", content=f"participant,time,pain\n{marker},2020-01-01 08:00,1")
        )
        assert tables_holding(service, marker) >= {
            "participants",
            "history",
            "measurements",
            "file_chunks",
            "jobs",
            "job_parts",
        }
        assert bool(files_holding(service, marker)) == service.database_url.startswith("sqlite")
        assert study.delete(person).status_code == 204

    running = state(study, running, wait=240)
    assert [row["participant"] for row in study.table(running)] == ["A", "B", "C"]
    assert state(study, pending)["status"] == "cancelled"
    assert tables_holding(service, marker) == set()
    assert files_holding(service, marker) == [] and marker not in service.logs()

    assert phone.get(person).status_code == 401
    assert study.get(person).status_code == study.get(f"/v1/jobs/{upload['id']}").status_code == 404
    assert [row["participant"] for row in study.table(cohort)] == ["A", "B"]
    assert (state(study, cohort)["erased_participants"], state(study, cohort)["params"]["participants"]) == (
        1,
        ["A", "B"],
    )
    assert "erased" in study.get(f"/v1/jobs/{cohort['id']}/report").text
    assert (state(study, alone)["result"], state(study, alone)["tables"]) == (None, [])
    assert [row["participant_id"] for row in study.items("audit", action="erase")] == [internal_id]
    assert len(study.items("checkins")) == 240


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "participants/A/checkins", {"time": "2024-01-01T08:00:00Z", "pain": 1}, 404),
        ("POST", "keys", {"role": "participant", "participant": "A"}, 404),
        ("PUT", "participants/A/withdrawal", None, 404),
        ("POST", "analyses/cosinor", {"participants": ["A"]}, 422),
    ],
)
def test_a_request_that_meets_an_erasure_under_way_finds_nobody(production, method, path, body, status):
    study, runtime = new_study(production), Runtime(Settings(database_url=production.database_url))
    study.enrol("A")
    held_up = sa.text("SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
    with ThreadPoolExecutor(1) as thread:
        with runtime.writing() as connection:
            erase_participant(connection, OPERATOR, study.slug, "A")
            answer = thread.submit(study.http.request, method, f"/v1/studies/{study.slug}/{path}", json=body)
            stack.until(lambda: connection.scalar(held_up))
        assert answer.result().status_code == status
    runtime.database.engine.dispose()
    assert study.items("jobs") == []


def test_a_worker_that_comes_back_under_its_old_pid_deletes_the_upload_that_it_left(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROCOURSE_DATA_DIR", str(tmp_path))
    runtime = Runtime(Settings())
    killed = Supervisor(runtime, "short", stopping=lambda: False)
    killed.stop()
    killed.scratch.mkdir()
    (upload := killed.scratch / "upload").touch()
    restarted = Supervisor(runtime, "short", stopping=lambda: False)
    is_left = upload.exists()
    restarted.stop()
    assert not is_left
