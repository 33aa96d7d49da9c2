"""Fluctuation of self-rated symptoms, and two cohorts side by side, in a simulated Parkinson's study."""

from cli.demo.show import Demo
from neurocourse.parkinson.simulate import simulate

TITLE = "Parkinson's disease: short-term dynamics"


def run(demo: Demo) -> None:
    cohort = simulate(120, with_step=0.05, with_spell=0.03)
    study = demo.client.create_study("parkinson", "A simulated Parkinson's cohort", "Europe/London")
    study.import_table("participants", cohort.participants)
    study.import_table("updrs", cohort.updrs)
    demo.say(
        f"{len(cohort.participants)} simulated patients, {len(cohort.updrs):,} UPDRS self-ratings. Their noise "
        "grows from 2.6 to 5.9 points over 16 years, and a few have a step or an unstable spell on top."
    )
    demo.show(study.analyze("pd-dynamics"))
    demo.show(study.analyze("cohort-comparison", series="age_at_diagnosis"))
