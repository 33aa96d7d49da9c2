"""Posts under a mixed load, and what a second worker gains."""

import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.phones import enrol_phones, post_checkins
from benchmarks.stored import store_checkins
from benchmarks.timing import paired, seconds
from tests import stack
from tests.service.driver import new_study, ok

SECONDS = 20
JOBS, JOB_PEOPLE = 8, 600


def paced_upload(study, megabytes):
    block, start = os.urandom(10**6), time.perf_counter()

    def content():
        for sent in range(megabytes):
            time.sleep(max(start + sent / 20 - time.perf_counter(), 0))
            yield block

    ok(study.post("participants/p00000/actigraphy", content=content()))
    return megabytes / (time.perf_counter() - start)


def under_mixed_load(name, service):
    study, stop = new_study(service, "UTC"), threading.Event()
    store_checkins(service, study.slug, range(3000), 56)
    phones = enrol_phones(study.client, 200)

    def keep_analysing():
        statuses = []
        while not stop.is_set():
            statuses.append(study.analyse("fatigue-phenotypes")["status"])
        return statuses

    study.analyse("fatigue-phenotypes")
    # The phones get a process of their own, so that the uploading thread does not delay their clocks.
    with multiprocessing.get_context("spawn").Pool(1) as phones_process, ThreadPoolExecutor(2) as threads:
        phones_process.apply(time.sleep, [0])
        analyses, upload = threads.submit(keep_analysing), threads.submit(paced_upload, study, 20 * SECONDS)
        load = phones_process.apply(post_checkins, [service.url, phones, SECONDS], {"per_second": 200})
        stop.set()
    assert set(analyses.result()) == {"succeeded"}
    median, p99 = np.percentile(load.latencies, [50, 99]) * 1e3
    print(
        f"{name}, 200 posts/s beside {len(analyses.result())} cohort jobs and an upload at {upload.result():.1f} MB/s:"
        f" statuses {dict(load.statuses)}, median {median:.1f} ms, p99 {p99:.0f} ms (around 100 ms at most)",
        flush=True,
    )


def bare_job(seed):
    from neurocourse.fatigue.analysis import analyse
    from neurocourse.fatigue.schema import PhenotypeParams
    from neurocourse.fatigue.simulate import simulate_study

    simulated = simulate_study(JOB_PEOPLE, seed=seed)
    analyse(simulated.participants, simulated.checkins, simulated.wakes, PhenotypeParams())


def two_workers(service):
    study = new_study(service, "UTC")
    store_checkins(service, study.slug, range(JOB_PEOPLE), 56)
    second = service.start("second", "worker", "--queue", "cohort")

    def through_workers():
        jobs = [ok(study.post("analyses/fatigue-phenotypes", {})) for _ in range(JOBS)]
        assert {ok(study.get(f"/v1/jobs/{job['id']}", wait=600))["status"] for job in jobs} == {"succeeded"}

    spawn = multiprocessing.get_context("spawn")
    with spawn.Pool(1) as one, spawn.Pool(2) as two:
        runs = {
            "one": lambda: one.map(bare_job, range(JOBS), 1),
            "two": lambda: two.map(bare_job, range(JOBS), 1),
        }
        for warm_up in (*runs.values(), through_workers, through_workers):
            warm_up()
        with_two, bare_two = paired(lambda: seconds(through_workers), lambda: seconds(runs["two"]), rounds=3)
        second.popen.terminate()
        second.popen.wait()
        with_one, bare_one = paired(lambda: seconds(through_workers), lambda: seconds(runs["one"]), rounds=3)
    ours, bare = with_one / with_two, bare_one / bare_two
    verdict = "met" if ours >= 0.9 * bare else "MISSED"
    print(
        f"two workers: {ours:.2f}x one ({with_one:.1f} s to {with_two:.1f} s);"
        f" two bare processes {bare:.2f}x; {ours / bare:.0%} (at least 90%, {verdict})"
    )


def main():
    with stack.running() as service:
        under_mixed_load("embedded", service)
    with stack.postgres_server() as postgres:
        with stack.running(postgres) as service:
            under_mixed_load("Postgres", service)
        with stack.running(postgres) as service:
            two_workers(service)


if __name__ == "__main__":
    main()
