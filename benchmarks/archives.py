"""A study's archive out and in, at two sizes, to show how the time grows."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.stored import store_checkins
from benchmarks.timing import seconds
from neurocourse_client import Client
from tests import stack

EACH = 1000


def main():
    with tempfile.TemporaryDirectory() as folder, stack.running(refresh_seconds=3600) as service:
        client, file = Client(service.url, service.admin_key), Path(folder, "study.zip")
        for people in (1, 100, 1000):
            study = client.create_study(f"of-{people}", "Simulated", "UTC")
            store_checkins(service, study.slug, range(people), EACH)
            out = seconds(partial(study.export, file))
            back = seconds(partial(client.import_archive, file, f"copy-of-{people}"))
            if people > 1:  # The first only loads the libraries.
                size = f"{people * EACH:,} check-ins, {file.stat().st_size / 2**20:.1f} MB"
                print(f"Archive of {size}: export {out:.2f} s, import {back:.2f} s", flush=True)


if __name__ == "__main__":
    main()
