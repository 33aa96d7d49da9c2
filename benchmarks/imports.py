"""Reading a file beside pandas and pydantic, and importing it over HTTP beside a bare COPY into the same table."""

import io
import statistics
import time

import numpy as np
import pandas as pd
import psycopg
from pydantic import TypeAdapter

from benchmarks.timing import compare, paired, seconds
from neurocourse.records.symptoms import SYMPTOMS, CheckIn
from neurocourse.tabular.records import read_records
from tests import stack
from tests.service.driver import new_study, ok

TARGET = 4
_CHECKINS = TypeAdapter(list[CheckIn])


def simulated_checkins(rows):
    """100 a person, in the order of time, so that people's rows are mixed."""
    random = np.random.default_rng(rows)
    person, prompt = np.arange(rows) % (rows // 100), np.arange(rows) // (rows // 100)
    clock = np.datetime64("2024-01-01T00:00:00") + (prompt * 14_400 + random.integers(0, 3600, rows))
    ratings = {symptom: random.integers(0, 101, rows) / 10 for symptom in SYMPTOMS}
    return pd.DataFrame({"participant": person, "time": clock, **ratings})


def as_file(frame):
    written = frame.assign(participant="P" + frame["participant"].astype(str))
    return (
        written.assign(time=np.char.add(frame["time"].to_numpy().astype(str), "+01:00"))
        .to_csv(index=False)
        .encode()
    )


def read_with_pydantic(data):
    _CHECKINS.validate_python(pd.read_csv(io.BytesIO(data)).drop(columns="participant").to_dict("records"))


def time_reading(rows):
    data = as_file(simulated_checkins(rows))
    ours, peer = paired(
        lambda: seconds(lambda: read_records(data, CheckIn)),
        lambda: seconds(lambda: read_with_pydantic(data)),
        rounds=1 if rows > 100_000 else 5,
    )
    compare(f"reading and checking {rows:,} rows", ours, "pandas + pydantic", peer)


def time_import(service, data, rows):
    """From the first byte sent to the job's end, enrolment included."""
    study = new_study(service)
    began = time.perf_counter()
    job = study.send("imports/checkins", data)
    took = time.perf_counter() - began
    assert job["result"]["created"] == rows, job["error"]
    return took


def time_copy(service, frame):
    """The same rows, already as they are stored and in key order, for people who are already enrolled."""
    study = new_study(service)
    study.send(
        "imports/participants", ("id\n" + "".join(f"P{i}\n" for i in range(len(frame) // 100))).encode()
    )
    with psycopg.connect(service.database_url) as connection:
        query = "SELECT p.id FROM participants p JOIN studies s ON s.id = study_id WHERE slug = %s ORDER BY 1"
        ids = np.array([row[0] for row in connection.execute(query, [study.slug])])
        micros = frame["time"].to_numpy().astype("datetime64[us]").astype(np.int64)
        stored = frame.assign(
            participant=ids[frame["participant"]], time=micros, time_offset=60, received_at=micros
        )
        stored = stored.sort_values(["participant", "time"]).rename(columns={"participant": "participant_id"})
        text = stored.to_csv(index=False, header=False).encode()
        began = time.perf_counter()
        with connection.cursor().copy(f"COPY checkins ({', '.join(stored)}) FROM STDIN (FORMAT csv)") as copy:
            copy.write(text)
        connection.commit()
        return time.perf_counter() - began


def compare_with_copy(service, rows, rounds=3):
    frame = simulated_checkins(rows)
    data = as_file(frame)
    ours, copy = paired(
        lambda: time_import(service, data, rows), lambda: time_copy(service, frame), rounds=rounds
    )
    verdict = "met" if ours <= TARGET * copy else "MISSED"
    print(
        f"importing {rows:,} rows into Postgres: {ours:.3g} s; COPY {copy:.3g} s; "
        f"{ours / copy:.2f} times as long (at most {TARGET}, {verdict})",
        flush=True,
    )


def time_posts_during_import(service, data):
    study = new_study(service)
    study.enrol("phone")
    job, waits = ok(study.post("imports/checkins", content=data)), []
    began = time.perf_counter()
    while job["status"] in ("queued", "running"):
        rating = {"time": f"{np.datetime64('2024-01-01T00:00:00') + len(waits)}Z", "pain": 1}
        waits.append(seconds(lambda rating=rating: ok(study.post("participants/phone/checkins", rating))))
        job = ok(study.get(f"/v1/jobs/{job['id']}", wait=0.05))
    assert job["status"] == "succeeded", job["error"]
    print(
        f"the same on SQLite: {time.perf_counter() - began:.3g} s after the upload; {len(waits)} posts meanwhile took "
        f"{statistics.median(waits) * 1000:.0f} ms at the median and {max(waits) * 1000:.0f} ms at most"
    )


def main():
    for rows in (1000, 20_000, 1_000_000):
        time_reading(rows)
    with stack.postgres_server() as postgres, stack.running(postgres) as service:
        time_import(service, as_file(simulated_checkins(100)), 100)
        for rows in (100_000, 1_000_000):
            compare_with_copy(service, rows)
    with stack.running() as service:
        time_posts_during_import(service, as_file(simulated_checkins(1_000_000)))


if __name__ == "__main__":
    main()
