"""The whole wait for an analysis (queue, load, compute, save, read back), beside its science alone."""

import statistics

from benchmarks.timing import seconds
from neurocourse.cosinor import analysis as cosinor
from neurocourse.cosinor.schema import CosinorParams
from neurocourse.fatigue import analysis as phenotypes
from neurocourse.fatigue.schema import PhenotypeParams
from neurocourse.fatigue.simulate import as_sent, simulate_study
from neurocourse_client import Client
from tests import stack

SCIENCE = {
    "cosinor": (cosinor.analyse, CosinorParams()),
    "fatigue-phenotypes": (phenotypes.analyse, PhenotypeParams()),
}
INPUT = ("participants", "checkins", "sleep-diary")
SIZES = {40: 5, 400: 3, 4000: 3}  # People, and how often each is timed.


def loaded(service, simulated):
    people = len(simulated.participants)
    study = Client(service.url, service.admin_key).create_study(f"n{people}", "Simulated", "Europe/Lisbon")
    tables = {"participants": simulated.participants, "sleep-diary": simulated.diary}
    for kind, frame in (tables | {"checkins": simulated.checkins}).items():
        study.import_table(kind, as_sent(frame))
    return study


def measure(stack_name, service):
    for people, rounds in SIZES.items():
        simulated = simulate_study(people, 14, seed=people)
        study = loaded(service, simulated)
        bulk_read = statistics.median(
            seconds(lambda study=study: [study.records(kind) for kind in INPUT]) for _ in range(rounds)
        )
        for name, (analyse, params) in SCIENCE.items():

            def whole(name=name, study=study):
                return study.analyze(name).table("participants")

            def science(analyse=analyse, params=params, simulated=simulated):
                return analyse(simulated.participants, simulated.checkins, simulated.wakes, params)

            first = ""
            if people == min(SIZES):
                first = f" ({seconds(whole):.2f} s as the worker's first)"
                science()
            wait, alone = (statistics.median(seconds(run) for _ in range(rounds)) for run in (whole, science))
            print(
                f"{stack_name}, {name}, {people:,} people: {wait:.2f} s{first}; the science {alone:.2f} s,"
                f" the rest {wait - alone:.2f} s; one bulk read of the input {bulk_read:.2f} s",
                flush=True,
            )


def main():
    # Refreshes are off, or they would take a core from the job being timed.
    settings = {"preload": True, "refresh_seconds": 3600}
    with stack.running(**settings) as service:
        measure("embedded", service)
    with stack.postgres_server() as postgres, stack.running(postgres, **settings) as service:
        measure("Postgres", service)


if __name__ == "__main__":
    main()
