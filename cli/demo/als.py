"""An ALS clinic: progression groups, transitions, and a prediction for a visit that has just been posted."""

from cli.demo.show import Demo
from neurocourse.als.scale import ITEMS
from neurocourse.als.simulate import simulate

TITLE = "ALS: progression groups and a patient's prediction"
_PATIENTS = 300
_NEW_PATIENT = {
    "2025-01-06": {"q1": 3, "q3": 3},
    "2025-04-07": {"q1": 2, "q2": 3, "q3": 3, "q9": 3},
    "2025-07-07": {"q1": 2, "q2": 2, "q3": 2, "q4": 3, "q6": 3, "q9": 3, "q10": 3},
}


def run(demo: Demo) -> None:
    study = demo.client.create_study("als", "Simulated ALS clinic", "Europe/Lisbon")
    cohort = simulate(_PATIENTS, seed=1)
    study.import_table("participants", cohort.participants)
    study.import_table("alsfrs", cohort.visits)
    demo.say(f"Imported {len(cohort.visits):,} simulated ALSFRS-R visits of {_PATIENTS} patients.")
    groups = demo.show(study.analyze("als-stratification", stability_runs=2))
    demo.show(study.analyze("als-transitions", model=groups, folds=2))

    study.activate("als-prediction", groups)
    study.enrol("NEW01", onset_date="2024-02-01", birth_year=1959)
    normal = {item: 4 for item in ITEMS if item != "q5b"}
    answers = study.post(
        "NEW01", "alsfrs", [{"date": day, **normal, **lost} for day, lost in _NEW_PATIENT.items()]
    )
    demo.client.job(answers[-1]["record"]["job"]).wait()
    latest = study.summary("NEW01")["results"]["als-prediction"]["value"]
    demo.say("With those groups as the active model, a hospital posts three visits of a new patient:")
    demo.say(
        f"  Group {latest['progression']}, total {latest['score']:.0f}. In 6 months, if alive: "
        f"{latest['score_6m']:.0f} (90% interval {latest['score_6m_low']:.0f} to {latest['score_6m_high']:.0f}). "
        f"Alive in a year: {latest['survival_12m']:.0%}."
    )
