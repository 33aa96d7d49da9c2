"""Two weeks of simulated check-ins at four sites, each across its change of clocks."""

from cli.demo.show import Demo
from neurocourse.fatigue.simulate import as_sent, simulate_study

TITLE = "Fatigue phenotypes"


def run(demo: Demo) -> None:
    simulated = simulate_study(people=60, days=14)
    study = demo.client.create_study("fatigue", "Fatigue in MS (simulated)", "Europe/Lisbon")
    study.import_table("participants", as_sent(simulated.participants))
    study.import_table("sleep-diary", as_sent(simulated.diary))

    # One person's ratings come as their phone sends them, and everyone else's as a file.
    checkins = as_sent(simulated.checkins)
    code = checkins["participant"][0]
    by_phone = checkins["participant"] == code
    study.post(code, "checkins", checkins[by_phone].drop(columns="participant").to_dict("records"))
    study.import_table("checkins", checkins[~by_phone])
    demo.say(
        f"  {len(checkins):,} simulated check-ins from {len(simulated.participants)} people in four time zones."
    )

    demo.show(study.analyze("cosinor", compare="group", covariates=["age", "sex"]))
    found = demo.show(study.analyze("fatigue-phenotypes")).table("participants")
    both = found.merge(simulated.truth, on="participant", suffixes=("", "_planted"))
    right = (both["phenotype"] == both["phenotype_planted"]).sum()
    demo.say(f"  {right} of {len(simulated.truth)} got the phenotype that the simulation planted.")
