"""The client's read of a million rows against paging JSON, and the commands' whole wait."""

import os
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.stored import store_checkins
from benchmarks.timing import compare, seconds
from neurocourse.fatigue.simulate import as_sent, simulate_study
from neurocourse_client import Client
from tests import stack

PEOPLE, EACH = 1000, 1000


def paged(service, path, **query):
    """What a caller without the client writes."""
    rows = []
    with service.http() as http:
        while True:
            page = http.get(path, params=query).raise_for_status().json()
            rows += page["items"]
            if not page["next"]:
                return pd.DataFrame(rows)
            query["cursor"] = page["next"]


def tables(service, study, name):
    frames = []
    ours = min(seconds(lambda: frames.append(len(study.records("checkins")))) for _ in range(2))
    for pages, query in (("default pages", {}), ("largest pages", {"limit": 10_000})):
        peer = seconds(
            lambda query=query: frames.append(len(paged(service, f"{study.path}/checkins", **query)))
        )
        compare(
            f"{name}: {PEOPLE * EACH:,} check-ins as a DataFrame", ours, f"JSON in {pages}", peer, target=5
        )
    assert set(frames) == {PEOPLE * EACH}


def commands(service, folder):
    file = folder / "checkins.csv"
    as_sent(simulate_study(people=60, days=14).checkins).to_csv(file, index=False)
    environment = os.environ | {"NEUROCOURSE_URL": service.url, "NEUROCOURSE_KEY": service.admin_key}
    warm = Client(service.url, service.admin_key).create_study("warm", "Simulated", "UTC")
    warm.import_table("checkins", file)
    warm.analyze("fatigue-phenotypes").save(folder / "warm")  # A running service has its libraries loaded.
    for words in (
        "--help",
        "import checkins checkins.csv --study small --create UTC",
        "analyze fatigue-phenotypes --study small --out served",
        "jobs --study small",
        "export --study small",
        "analyze fatigue-phenotypes --checkins checkins.csv --out results",
    ):
        command = [*stack.COMMAND, *words.split()]
        options = {"env": environment, "cwd": folder, "check": True, "capture_output": True}
        print(
            f"neurocourse {words}: {seconds(lambda c=command, o=options: subprocess.run(c, **o)):.2f} s",
            flush=True,
        )


def main():
    with tempfile.TemporaryDirectory() as folder, stack.postgres_server() as postgres:
        for name, server in (("SQLite", None), ("Postgres", postgres)):
            with stack.running(server, refresh_seconds=3600) as service:
                study = Client(service.url, service.admin_key).create_study("big", "Simulated", "UTC")
                store_checkins(service, study.slug, range(PEOPLE), EACH)
                tables(service, study, name)
                (place := Path(folder, name)).mkdir()
                commands(service, place)


if __name__ == "__main__":
    main()
