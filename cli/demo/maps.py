"""A tree of maps of a simulated clinic, and new patients placed on it."""

from cli.demo.show import Demo
from neurocourse.maps.simulate import simulate

TITLE = "Cohort map: who is like whom"


def run(demo: Demo) -> None:
    cohort = simulate(705, seed=1, missing=0.03)
    study = demo.client.create_study("cohort-map", "A simulated movement clinic", "Europe/Lisbon")
    study.import_table("participants", cohort.participants)
    study.import_table("measurements", cohort.measurements)
    codes = cohort.participants["participant"].tolist()
    demo.say(
        "700 simulated patients of four subtypes, with 8 measures and 3 signs. The map is not told the subtypes."
    )
    fitted = demo.show(study.analyze("cohort-map", participants=codes[:700]))
    placed = study.analyze("cohort-map", model=fitted, participants=codes[700:]).table()
    demo.say(f"  Five new patients land on {', '.join(placed['map'])}.")
