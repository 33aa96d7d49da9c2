"""A model written as equations, fitted to simulated motor ratings."""

from cli.demo.show import Demo
from neurocourse.dynamics.levodopa import MODEL, simulate

TITLE = "Dynamic model: the response to levodopa"


def run(demo: Demo) -> None:
    if demo.lacks("models", "casadi"):
        return
    ratings, truth = simulate(5)
    study = demo.client.create_study("levodopa", "Simulated levodopa responses", "UTC")
    study.import_table("measurements", ratings)
    demo.say(f"{len(truth)} simulated patients, rated every 15 minutes after a dose. No dosing advice.")
    fit = demo.show(study.analyze("dynamic-model", **MODEL))
    benefit = fit.table("parameters", participant="L002").set_index("parameter").loc["benefit"]
    demo.say(
        f"  L002's benefit: {benefit.estimate:.1f} points ({benefit.low:.1f} to {benefit.high:.1f}); "
        f"simulated as {truth.benefit['L002']:.1f}."
    )
