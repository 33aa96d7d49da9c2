"""Accuracy of the ALS analyses with their defaults, on simulated cohorts of 983 and on pbcseq."""

import json
import os
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score

from neurocourse.als import prediction, stratification
from neurocourse.als.clustering import find_groups
from neurocourse.als.cohort import gather
from neurocourse.als.schema import Method, PredictionParams, StratificationParams
from neurocourse.als.simulate import simulate
from tests.science.als.cohorts import PBC_FEATURES, no_visits, pbcseq

SEEDS = range(6000, 6020)
VARIANTS = {
    "plain distances": Method(distance_power=1, weighting="pattern"),
    "preset paper": StratificationParams(preset="paper").method,
}


def forecast_measures(visits, people, model, measurements=None):
    params = PredictionParams(model="job")
    checked = prediction.analyse(
        visits, people, params, model=model, measurements=measurements
    ).result.validation
    for when, accuracy in (("first window", checked.first_window), ("later visits", checked.later_visits)):
        state = accuracy.next_state
        yield f"{when}: Brier / table's", state.brier_ratio
        yield f"{when}: Brier / staying put's", state.brier / state.stay_brier
        yield f"{when}: calibration error", state.calibration_error
        for score in accuracy.score:
            yield f"{when}: coverage at {score.months} months", score.coverage
            yield f"{when}: score error at {score.months} months", score.mean_error
            yield f"{when}: linear score error at {score.months} months", score.linear_error
        for alive in accuracy.survival:
            yield (
                f"{when}: survival Brier / state's at {alive.months} months",
                alive.brier / alive.baseline_brier,
            )
            yield (
                f"{when}: predicted - observed survival at {alive.months} months",
                alive.predicted - alive.observed,
            )


def measures(visits, people, truth):
    planted = truth.set_index("participant")["group"]
    outcome = stratification.analyse(visits, people, StratificationParams())
    found = outcome.tables["participants"]
    yield "ARI", adjusted_rand_score(planted[found["participant"]], found["progression"])
    yield "stability", outcome.result.stability
    for name, method in VARIANTS.items():
        cohort = gather(visits, people, None, method)
        labels = find_groups(cohort.first.values, method).labels
        yield f"ARI, {name}", adjusted_rand_score(planted[cohort.codes[cohort.first.person]], labels)
    yield from forecast_measures(visits, people, outcome.model)


def beside_the_authors(folder):
    """A cohort from another simulator, on which their code was run."""
    names = ("visits", "participants", "truth")
    found = dict(measures(*(pd.read_csv(folder / "als" / f"{name}.csv") for name in names)))
    theirs = json.loads((folder / "als" / "expected.json").read_text())["authors"]["ari"]
    print(f"The reference cohort, where the authors' ARI is {theirs:.3f}")
    print(pd.Series(found).round(3).to_string())


def on_pbcseq(folder):
    measurements, people = pbcseq(folder)
    params = StratificationParams(features=PBC_FEATURES, k=3, step_days=180)
    outcome = stratification.analyse(no_visits(), people, params, measurements=measurements)
    survival = outcome.result.survival
    print(f"pbcseq: {outcome.result.n} patients, stability {outcome.result.stability:.2f}")
    print(f"log-rank chi2 {survival.logrank_chi2:.1f}, p {survival.logrank_p:.1e}")
    print(
        outcome.tables["survival"][["group", "n", "restricted_mean_months"]].round(1).to_string(index=False)
    )
    print(
        pd.Series(dict(forecast_measures(no_visits(), people, outcome.model, measurements)))
        .round(3)
        .to_string()
    )


if __name__ == "__main__":
    table = pd.DataFrame([dict(measures(*simulate(983, seed))) for seed in SEEDS])
    print(f"{len(table)} simulated cohorts of 983")
    print(table.agg(["mean", "min", "max"]).T.round(3).to_string())
    if reference := os.environ.get("NEUROCOURSE_REFERENCE_DATA"):
        beside_the_authors(Path(reference))
        on_pbcseq(Path(reference))
    else:
        print("The reference cohort and pbcseq skipped, as NEUROCOURSE_REFERENCE_DATA is not set")
