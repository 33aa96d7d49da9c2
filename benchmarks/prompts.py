"""The schedule and adherence routes in a large study. They have no peer."""

from functools import partial

from benchmarks.timing import seconds
from neurocourse.fatigue.simulate import as_sent, simulate_study
from tests.service.driver import StudyDriver, new_study, ok
from tests.stack import running


def app_routes(study: StudyDriver, people: int = 10_000) -> None:
    simulated = simulate_study(people=people, days=14)
    ok(study.put("settings/schedule", {"days": 14}))
    for kind, frame in (
        ("participants", simulated.participants),
        ("sleep-diary", simulated.diary),
        ("checkins", simulated.checkins),
    ):
        study.client.import_table(kind, as_sent(frame))
    for what, path, query in (
        (f"Adherence of {people:,} people over 14 days, as CSV", "adherence", {"format": "csv"}),
        ("One page of it", "adherence", {}),
        ("One person's schedule", "participants/F00001/schedule", {}),
    ):
        fetch = partial(study.get, path, **query)
        fetch().raise_for_status()
        print(f"{what}: {seconds(fetch):.3g} s", flush=True)


if __name__ == "__main__":
    with running(refresh_seconds=3600) as service:
        app_routes(new_study(service))
