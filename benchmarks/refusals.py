"""How soon input past a limit is refused, and how much memory the gateway spends on it. There is no peer."""

import json
import statistics

import psutil

from benchmarks.timing import seconds
from tests import stack
from tests.service.driver import new_study

RATING = {"time": "2024-01-01T08:00:00Z", "pain": 1}
MODEL = {"initial": {"y": 1}, "parameters": {}}
BODIES = {
    "JSON of 5 MB": ("participants/P1/checkins", " " * 5 * 2**20),
    "a list of 50,000 records": ("participants/P1/checkins", json.dumps([RATING] * 50_000)),
    "JSON nested a million deep": ("analyses/cosinor", "[" * 1_000_000),
    "a billion harmonics": ("analyses/cosinor", json.dumps({"harmonics": 10**9})),
    "an equation of a million terms": (
        "analyses/dynamic-model",
        json.dumps(MODEL | {"equations": ["y' = " + "y+" * 1_000_000 + "y"]}),
    ),
    "an equation nested 500 deep": (
        "analyses/dynamic-model",
        json.dumps(MODEL | {"equations": ["y' = " + "(" * 500 + "y" + ")" * 500]}),
    ),
}


def main():
    with stack.running(workers=False) as service:
        study, gateway = new_study(service), psutil.Process(service.processes["api"].popen.pid)
        study.enrol("P1")
        before = gateway.memory_info().rss
        for name, (path, body) in BODIES.items():

            def send(path=path, body=body):
                assert study.post(path, content=body).status_code in (400, 413, 422)

            print(f"{name}: refused in {1000 * statistics.median(seconds(send) for _ in range(5)):.0f} ms")
        print(f"The gateway holds {(gateway.memory_info().rss - before) / 2**20:.0f} MB more afterwards.")


if __name__ == "__main__":
    main()
