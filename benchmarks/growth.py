"""Whether posts and pages slow down as the table grows from 10,000 check-ins to 10 million, on both stacks."""

import statistics
import sys
import threading

import psutil

from benchmarks.phones import post_checkins
from benchmarks.stored import store_checkins
from benchmarks.timing import paired, seconds
from services.paging import cursor_at
from tests import stack
from tests.service.driver import new_study, ok

RATINGS_EACH = 1000


def filled(service, rows):
    study = new_study(service, "UTC")
    people = rows // RATINGS_EACH
    store_checkins(service, study.slug, range(people), RATINGS_EACH)
    late = f"p{people * 9 // 10 - 1:05}"
    phones = [
        (f"/v1/studies/{study.slug}/participants/p{people * n // 10:05}/checkins", study.key)
        for n in range(8)
    ]

    def median_get(path, **query):
        assert len(ok(study.get(path, limit=200, **query))["items"]) == 200
        return statistics.median(seconds(lambda: study.get(path, limit=200, **query)) for _ in range(20))

    return study, {
        "a post": lambda: statistics.median(post_checkins(service.url, phones, 0.3, connections=1).latencies),
        "a person's page": lambda: median_get(f"participants/{late}/checkins"),
        "a page nine tenths into the list": lambda: median_get("checkins", cursor=cursor_at([late, 0])),
    }


def export(study, file_format):
    """Bytes sent, and the most that the gateway's memory rose meanwhile."""
    gateway, done = psutil.Process(study.service.processes["api"].popen.pid), threading.Event()
    sizes = [gateway.memory_info().rss]

    def watch():
        while not done.wait(0.05):
            sizes.append(gateway.memory_info().rss)

    threading.Thread(target=watch).start()
    with study.http.stream(
        "GET", f"/v1/studies/{study.slug}/checkins", params={"format": file_format}
    ) as answer:
        sent = sum(map(len, answer.iter_raw()))
    done.set()
    return sent, max(sizes) - sizes[0]


def main(rows=10_000_000):
    with stack.postgres_server() as postgres:
        for name, server in (("Postgres", postgres), ("SQLite", None)):
            with stack.running(server, workers=False) as small, stack.running(server, workers=False) as large:
                (_, at_small), (study, at_large) = filled(small, 10_000), filled(large, rows)
                for what in at_small:
                    few, many = paired(at_small[what], at_large[what], rounds=7)
                    verdict = "met" if many <= 1.5 * few else "MISSED"
                    print(
                        f"{name}, {what}: {few * 1e3:.2f} ms at 10,000; {many * 1e3:.2f} ms at {rows:,};"
                        f" {many / few:.2f}x (at most 1.5x, {verdict})"
                    )
                measured = []
                took = seconds(lambda study=study, measured=measured: measured.extend(export(study, "csv")))
                print(
                    f"{name}, CSV export of {rows:,}: {took:.1f} s, {measured[0] / 1e6:.0f} MB sent,"
                    f" memory rose {measured[1] / 1e6:.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
