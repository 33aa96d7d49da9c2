"""The mixture of Gaussian processes, beside ClusTric, on a simulated ALS clinic."""

from cli.demo.show import Demo
from neurocourse.als.simulate import simulate

TITLE = "ALS: trajectory clusters, beside the progression groups"


def run(demo: Demo) -> None:
    cohort = simulate(200, seed=2)
    study = demo.client.create_study("als-mogp", "A simulated ALS clinic", "Europe/Lisbon")
    study.import_table("participants", cohort.participants)
    study.import_table("alsfrs", cohort.visits)
    demo.say(f"{len(cohort.participants)} simulated patients, {len(cohort.visits):,} ALSFRS-R visits.")
    demo.show(study.analyze("als-mogp", sweeps=30))
