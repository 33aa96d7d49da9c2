"""Kill, freeze and restart every part under steady traffic, then check every promise that was made."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import httpx
import psutil

from db.engine import Database
from tests import stack
from tests.faults.traffic import IMPORT_ROWS, PEOPLE, Traffic
from tests.service.driver import new_study

FAULTS = int(os.environ.get("NEUROCOURSE_TEST_FAULTS", "24"))
SEED = int(os.environ.get("NEUROCOURSE_TEST_SEED", "0"))
SETTINGS = {"job_lease_seconds": 3, "refresh_seconds": 5}

# The database itself notes each time that a job's status is set to an ending.
_ENDS = "NEW.status IN ('succeeded', 'failed', 'cancelled')"
_NOTE = "INSERT INTO endings VALUES (NEW.id)"
_WITNESS = {
    "sqlite": [f"CREATE TRIGGER witness AFTER UPDATE OF status ON jobs WHEN {_ENDS} BEGIN {_NOTE}; END"],
    "postgresql": [
        f"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {_NOTE}; RETURN NULL; END $$",
        f"CREATE TRIGGER witness AFTER UPDATE OF status ON jobs FOR EACH ROW WHEN ({_ENDS}) EXECUTE FUNCTION note()",
    ],
}


def signal_all(members, number):
    for member in members:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(number)


def inject(fault, process, chance):
    """A killed program is started again, as Docker would. A killed child is its parent's to replace."""
    if fault == "freeze":
        family = process.family()
        frozen = family if chance.random() < 0.7 else [chance.choice(family)]
        signal_all(frozen, signal.SIGSTOP)
        time.sleep(chance.uniform(0.5, 6))
        signal_all(frozen, signal.SIGCONT)
    elif fault == "kill a child" and len(process.family()) > 1:
        signal_all([chance.choice(process.family()[1:])], signal.SIGKILL)
    else:
        if fault == "restart" and isinstance(process, stack.Postgres):
            # Its way to stop without waiting for clients, which it can miss while it is starting up.
            process.popen.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.popen.wait(10)
        elif fault == "restart":
            process.popen.terminate()
            process.popen.wait(120)
        process.kill()
        time.sleep(chance.uniform(0, 1.5))
        process.start()


def run_chaos(service, urls, targets, faults):
    study, chance, database = new_study(service, "UTC"), random.Random(SEED), Database(service.database_url)
    for code in PEOPLE:
        study.enrol(code)
    with database.writing() as connection:
        for statement in ["CREATE TABLE endings (job TEXT)", *_WITNESS[connection.dialect.name]]:
            connection.exec_driver_sql(statement)

    traffic = Traffic(urls, service.admin_key, study.slug, SEED)
    for _ in range(400):  # Enough for an analysis to have something to fit.
        traffic.post_rating()
    every = [(name, fault) for name in targets for fault in ("kill", "freeze", "restart", "kill a child")]
    plan = [pair for _ in range(faults) for pair in chance.sample(every, len(every))][:faults]
    with traffic.flowing():
        for name, fault in plan:
            time.sleep(chance.uniform(0.5, 2) + 3 * (len(targets) == 1))
            inject(fault, targets[name], chance)
            revive(targets)
        stack.until(lambda: revive(targets) and all(httpx.get(f"{url}/readyz").is_success for url in urls))

    assert not traffic.errors
    stack.until(
        lambda: (
            revive(targets)
            and not study.items("jobs", status="queued") + study.items("jobs", status="running")
        ),
        600,
    )
    assert not [line for line in service.logs().splitlines() if ' crashed"' in line]
    check_promises(study, traffic, database)
    print(
        f"{faults} faults; {len(traffic.ratings)} ratings, {len(traffic.jobs)} jobs; answers {dict(traffic.statuses)}"
    )


def revive(targets):
    """A program that starts while the database is down exits, and is started again."""
    for process in targets.values():
        if process.popen.poll() is not None:
            process.start()
    return True


def check_promises(study, traffic, database):
    stored = study.client.records("checkins")
    assert (
        dict(zip(zip(stored["participant"], stored["time"], strict=True), stored["fatigue"], strict=True))
        == traffic.ratings
    )
    assert len(stored) == len(traffic.ratings) > 0 and max(traffic.created.values()) == 1
    assert study.client.records("audit", action="create").query("subject == 'checkins'")[
        "count"
    ].sum() == len(stored)
    assert sorted((row["participant"], row["sha256"]) for row in study.items("actigraphy")) == sorted(
        traffic.uploads
    )

    jobs = study.client.records("jobs").set_index("id")
    with database.reading() as connection:
        endings = Counter(connection.exec_driver_sql("SELECT job FROM endings").scalars())
    ended = jobs[jobs["finished_at"].notna()]
    assert traffic.jobs <= set(ended.index) and {endings[job] for job in ended.index} == {1}
    # A job may be given up, but only when a fault struck each of its tries.
    unsuccessful = ended[ended["status"] != "succeeded"]
    assert unsuccessful["error"].str.startswith("Given up after").all(), unsuccessful["error"].tolist()
    assert len(unsuccessful) <= 0.05 * len(ended)

    imported = Counter(study.client.records("measurements")["name"])
    assert set(imported.values()) == {IMPORT_ROWS}
    assert all(
        name in imported for job, name in traffic.imports.items() if jobs["status"][job] == "succeeded"
    )
    for job in ended.query("kind == 'cosinor' and status == 'succeeded'").index:
        named = [
            row["participant"]
            for table in ("participants", "excluded")
            for row in study.items(f"/v1/jobs/{job}/tables/{table}")
        ]
        assert sorted(named) == PEOPLE
    print(f"jobs ended: {ended['status'].value_counts().to_dict()}")


def test_two_gateways_two_workers_redis_and_postgres():
    if missing := stack.missing_servers():
        stack.skip_without(" or ".join(missing))
    with stack.postgres_server() as postgres, stack.running(postgres, workers=False, **SETTINGS) as service:
        port = stack.free_port()
        service.start("second api", "api", "--port", port)
        for name in ("worker", "second worker"):
            service.start(name, "worker")
        targets = {**service.processes, "redis": service.redis, "postgres": postgres}
        run_chaos(service, [service.url, f"http://127.0.0.1:{port}"], targets, FAULTS)


def test_the_embedded_service():
    with stack.running(**SETTINGS) as service:
        run_chaos(service, [service.url], service.processes, max(FAULTS // 5, 4))
