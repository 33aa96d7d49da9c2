"""What a 1,000-entry Bundle costs beside the same records as a native list, and how a bulk export scales."""

import itertools
import json
import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks.timing import paired, seconds
from tests import stack
from tests.service.driver import StudyDriver, new_study, ok
from tests.service.fhir_driver import FULL_VISIT, entry, form, observation

Json = dict[str, Any]
ENTRIES = 1000
LIMIT = 3
SYMPTOMS = ("fatigue", "depression", "anxiety", "pain")
_chance = random.Random(0)
_codes = (f"p{number}" for number in itertools.count())


def _time(step: int) -> str:
    return (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=4 * step)).isoformat()


def _checkins(count: int) -> list[Json]:
    return [{"time": _time(n), **{name: _chance.randint(0, 10) for name in SYMPTOMS}} for n in range(count)]


def checkin_responses(code: str) -> tuple[list[Json], list[Json]]:
    records = _checkins(ENTRIES)
    return records, [
        form(code, "checkins", row["time"], {name: row[name] for name in SYMPTOMS}) for row in records
    ]


def visit_responses(code: str) -> tuple[list[Json], list[Json]]:
    scores = [dict.fromkeys(FULL_VISIT, 4 - 5 * n // ENTRIES) for n in range(ENTRIES)]
    records = [{"date": _time(6 * n)[:10], **items} for n, items in enumerate(scores)]
    return records, [
        form(code, "alsfrs", row["date"], items) for row, items in zip(records, scores, strict=True)
    ]


def measurement_observations(code: str) -> tuple[list[Json], list[Json]]:
    records = [{"time": _time(n), "name": "fvc", "value": _chance.uniform(40, 100)} for n in range(ENTRIES)]
    return records, [
        observation(code, "urn:neurocourse:measurements|fvc", row["value"], row["time"]) for row in records
    ]


def pain_observations(code: str) -> tuple[list[Json], list[Json]]:
    records = [{"time": _time(n), "pain": _chance.randint(0, 10)} for n in range(ENTRIES)]
    return records, [observation(code, "72514-3", row["pain"], row["time"]) for row in records]


def split_checkins(code: str) -> tuple[list[Json], list[Json]]:
    records = _checkins(ENTRIES // len(SYMPTOMS))
    return records, [
        observation(code, f"urn:neurocourse:checkins|{name}", row[name], row["time"])
        for row in records
        for name in SYMPTOMS
    ]


Case = Callable[[str], tuple[list[Json], list[Json]]]
CASES: list[tuple[str, str, Case]] = [
    ("1,000 check-ins as QuestionnaireResponses", "checkins", checkin_responses),
    ("1,000 ALSFRS-R visits as QuestionnaireResponses", "alsfrs", visit_responses),
    ("1,000 measurements as Observations", "measurements", measurement_observations),
    ("1,000 pain ratings as Observations", "checkins", pain_observations),
    ("250 check-ins as 1,000 Observations", "checkins", split_checkins),
]


def _timed_post(study: StudyDriver, kind: str, case: Case, *, as_bundle: bool) -> float:
    code = next(_codes)
    study.enrol(code)
    records, resources = case(code)
    bundle = {"resourceType": "Bundle", "type": "transaction", "entry": [entry(each) for each in resources]}
    path, body = (
        ("fhir", json.dumps(bundle)) if as_bundle else (f"participants/{code}/{kind}", json.dumps(records))
    )
    taken = seconds(lambda: study.post(path, content=body).raise_for_status())
    assert len(study.items(f"participants/{code}/{kind}")) == len(records)
    return taken


def bundles(service: stack.Service, name: str) -> None:
    study = new_study(service)
    for what, kind, case in CASES:
        bundle, native = paired(
            lambda kind=kind, case=case: _timed_post(study, kind, case, as_bundle=True),
            lambda kind=kind, case=case: _timed_post(study, kind, case, as_bundle=False),
            rounds=9,
        )
        verdict = "met" if bundle <= LIMIT * native else "MISSED"
        print(
            f"{name}, {what}: Bundle {bundle:.3g} s; native list {native:.3g} s; "
            f"{bundle / native:.1f}x the cost (at most {LIMIT}x, {verdict})",
            flush=True,
        )


def exports(service: stack.Service, name: str) -> None:
    study, held = new_study(service), 0
    for size in (5_000, 50_000):
        while held < size:
            code, held = next(_codes), held + 5000
            study.enrol(code)
            ok(study.post(f"participants/{code}/checkins", _checkins(5000)))
        status = study.get("fhir/$export", _type="QuestionnaireResponse").headers["content-location"]
        address = ok(study.http.get(status))["output"][0]["url"]

        def download(address: str = address, size: int = size) -> None:
            with study.http.stream("GET", address) as file:
                assert sum(chunk.count(b"\n") for chunk in file.iter_bytes()) == size

        print(f"{name}, $export of {size:,} check-ins: {seconds(download):.3g} s", flush=True)


def main() -> None:
    with stack.running(workers=False) as service:
        bundles(service, "SQLite")
        exports(service, "SQLite")
    if missing := stack.missing_servers():
        print(f"Postgres: skipped, as {' and '.join(missing)} not installed")
        return
    with stack.postgres_server() as postgres, stack.running(postgres, workers=False) as service:
        bundles(service, "Postgres")
        exports(service, "Postgres")


if __name__ == "__main__":
    main()
