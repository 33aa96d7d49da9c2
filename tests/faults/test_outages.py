"""One fault at a time, and exactly what callers see of it."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from db.engine import Database
from tests import stack
from tests.faults.test_chaos import signal_all
from tests.service.driver import new_study, ok
from tests.service.test_jobs import fill, state, stuck_job
from tests.stack import has_ended

RATING = {"time": "2023-01-01T08:00:00Z", "pain": 1}


def test_with_redis_down_records_and_jobs_are_still_taken(postgres):
    with stack.running(postgres) as service:
        study = fill(new_study(service))
        service.redis.kill()
        assert study.post("participants/A/checkins", RATING).status_code == 201
        job = ok(study.post("analyses/cosinor", {}))
        assert study.get("/readyz").is_success and state(study, job, wait=2)["status"] == "queued"
        service.redis.start()
        assert (state(study, job, wait=120)["status"], state(study, job)["attempts"]) == ("succeeded", 1)


@pytest.mark.parametrize("frozen", [False, True], ids=["killed", "frozen"])
def test_with_postgres_down_callers_get_503_and_it_recovers(postgres, frozen):
    with stack.running(postgres, workers=False) as service:
        study = fill(new_study(service))
        study.http.timeout = 15  # Far short of every deadline but the one that notices a dead database.
        signal_all(postgres.family(), signal.SIGSTOP) if frozen else postgres.kill()
        try:
            for answer in (
                study.post("participants/A/checkins", RATING),
                study.get("checkins"),
                study.get("/readyz"),
            ):
                assert (answer.status_code, answer.headers["retry-after"]) == (503, "2")
            assert study.get("/healthz").is_success
        finally:
            signal_all(postgres.family(), signal.SIGCONT) if frozen else postgres.start()
        stack.until(lambda: study.post("participants/A/checkins", RATING).is_success)
        assert len(study.items("participants/A/checkins", end="2023-12-31")) == 1


def test_a_job_that_was_queued_is_named_though_postgres_dies_during_the_wait(postgres):
    with stack.running(postgres, workers=False) as service, ThreadPoolExecutor(1) as thread:
        study = fill(new_study(service))
        answer = thread.submit(study.post, "analyses/cosinor", {}, wait=8)
        (job,) = stack.until(lambda: study.items("jobs"))
        time.sleep(0.5)  # For the commit's answer to reach the gateway.
        postgres.kill()
        try:
            assert (answer.result().status_code, answer.result().json()["id"]) == (202, job["id"])
        finally:
            postgres.start()
            stack.until(lambda: postgres.run("SELECT 1") is None)


def test_the_service_works_though_its_log_cannot_be_written():
    with stack.running(job_lease_seconds=3) as service:
        serve = service.processes["serve"]
        serve.kill()
        serve.command = ["sh", "-c", 'exec "$@" 2>/dev/full', "sh", *serve.command]
        serve.start()
        service.wait_until_ready()
        study = fill(new_study(service))
        with stuck_job(study) as (job, process):
            process.parent().kill()
        assert state(study, job, wait=120)["status"] == "succeeded"


def test_closing_the_terminal_leaves_no_worker_behind(request):
    # Under nohup, the service would inherit that the signal is ignored.
    request.addfinalizer(partial(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_DFL)))
    with stack.running() as service:
        assert fill(new_study(service)).analyse("cosinor")["status"] == "succeeded"
        serve, *others = family = service.processes["serve"].family()
        try:
            signal_all([*serve.children(), serve], signal.SIGHUP)
            stack.until(lambda: all(map(has_ended, others)))
        finally:
            signal_all(family, signal.SIGKILL)


def test_a_job_that_keeps_crashing_fails_alone_after_three_tries(embedded):
    study = fill(new_study(embedded))
    with stuck_job(study) as (job, process):
        process.kill()
        for attempt in (2, 3):
            # Its replacement needs far longer to load than this needs to freeze it.
            process = stack.until(
                lambda old=process: (new := embedded.computing_process("cohort")) != old and new
            )
            process.suspend()
            stack.until(lambda: state(study, job)["attempts"] == attempt and embedded.has_job(process))  # noqa: B023
            process.kill()
    job = state(study, job, wait=120)
    assert (job["status"], job["error"]) == (
        "failed",
        "Given up after 3 tries: its process crashed or was killed.",
    )
    assert study.analyse("cosinor")["status"] == "succeeded"


def test_a_job_is_run_again_when_its_worker_dies_while_its_process_is_still_loading():
    with stack.running(job_lease_seconds=5) as service:
        study, old = fill(new_study(service)), service.computing_process("short")
        worker = old.parent()
        old.kill()
        stack.until(lambda: has_ended(old))
        job = ok(study.post("imports/checkins", content="participant,time,pain\nA,2020-01-01 08:00,1"))
        (scratch,) = stack.until(lambda: list(service.folder.glob(f"data/scratch/*/{worker.pid}")))
        stack.until(lambda: service.computing_process("short") != old)
        time.sleep(0.1)  # Long enough to hand the job over, and far too short to load the libraries.
        worker.kill()
        shutil.rmtree(scratch, ignore_errors=True)  # As another worker's sweeper would.
        job = state(study, job, wait=120)
        assert (job["status"], job["error"]) == ("succeeded", None)


def test_a_hung_job_fails_at_its_time_limit():
    with stack.running(job_time_limit_seconds=25) as service:
        study = fill(new_study(service))
        with stuck_job(study) as (job, _):
            job = state(study, job, wait=120)
        assert (job["status"], job["attempts"], "time limit of 25 s" in job["error"]) == ("failed", 1, True)
        assert study.analyse("cosinor")["status"] == "succeeded"


def test_a_job_fails_at_its_memory_limit():
    with stack.running(job_memory_limit_mb=700) as service:
        study = fill(new_study(service))
        rows = (f"A,{1_400_000_000 + 60 * n},{n % 11}\n" for n in range(5_000_000))
        job = study.send("imports/checkins", "".join(["participant,time,fatigue\n", *rows]))
        assert (job["status"], job["error"]) == ("failed", "The job went past the memory limit of 700 MB.")
        assert (
            study.send("imports/checkins", "participant,time,pain\nA,2020-01-01 08:00,1")["status"]
            == "succeeded"
        )
        assert len(study.items("participants/A/checkins")) == 81


def test_sigterm_lets_the_running_job_finish():
    with stack.running() as service:
        study, serve = fill(new_study(service)), service.processes["serve"]
        with stuck_job(study) as (job, process):
            family = serve.family()
            gateway = next(member for member in family if "api" in member.cmdline())
            serve.popen.terminate()
            stack.until(lambda: has_ended(gateway))
            process.resume()
            assert serve.popen.wait(120) == 0
        assert not any(member.is_running() for member in family)
        serve.start()
        service.wait_until_ready()
        assert (state(study, job)["status"], state(study, job)["attempts"]) == ("succeeded", 1)


def test_studies_take_turns(service):
    busy, other = fill(new_study(service)), fill(new_study(service))
    with stuck_job(busy):
        backlog = [ok(busy.post("analyses/cosinor", {})) for _ in range(5)]
        newcomer = ok(other.post("analyses/cosinor", {}))
    assert state(other, newcomer, wait=120)["started_at"] < state(busy, backlog[0], wait=120)["started_at"]


@pytest.fixture
def small_disk(tmp_path):
    if (
        os.geteuid()
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", tmp_path]).returncode
    ):
        pytest.skip("mounting a small disk takes root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_gives_an_error_and_corrupts_nothing(small_disk):
    with stack.running(data_dir=small_disk) as service:
        study = fill(new_study(service))
        refused = study.post("participants/A/actigraphy", content=os.urandom(16 * 2**20))
        assert (refused.status_code, "full" in refused.json()["detail"]) == (503, True)

        subprocess.run(["mount", "-o", "remount,size=64m", small_disk], check=True)
        assert study.post("participants/A/checkins", RATING).status_code == 201
        assert len(study.items("checkins")) == 241 and study.items("actigraphy") == []
        assert study.analyse("cosinor")["status"] == "succeeded"
        with Database(f"sqlite:///{small_disk}/neurocourse.db").reading() as connection:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
