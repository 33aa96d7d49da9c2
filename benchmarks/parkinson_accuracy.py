"""How well `pd-dynamics` recovers simulated fluctuation and events, and what it finds in interpolated scores."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.parkinson import dynamics
from neurocourse.parkinson.analysis import analyse
from neurocourse.parkinson.schema import DynamicsParams
from neurocourse.parkinson.simulate import simulate
from neurocourse.series.select import select

TRUTH = np.array([2.6, 5.9])


def recovery(cohorts: int = 60) -> None:
    rows: dict[str, list[np.ndarray]] = {"held-out": [], "fitted": []}
    slopes = []
    for seed in range(cohorts):
        cohort = simulate(seed=seed)
        for residuals, found in rows.items():
            glm = dynamics(cohort, residuals=residuals).result.glm
            found.append(np.exp(glm.intercept.value + glm.slope.value * np.array([0, 16])))
            if residuals == "held-out":
                slopes.append(glm.slope.low < np.log(TRUTH[1] / TRUTH[0]) / 16 < glm.slope.high)
    for residuals, found in rows.items():
        within = (np.abs(found / TRUTH - 1) < 0.1).all(axis=1).sum()
        print(f"{residuals}: {np.mean(found, axis=0).round(2)}, SD {np.std(found, axis=0).round(2)}")
        print(f"  both ends within 10% in {within} of {cohorts} cohorts")
    print(f"The slope's interval holds the truth in {sum(slopes)} of {cohorts}")


def events() -> None:
    cohort = simulate(2000, seed=100, with_step=0.25, with_spell=0.25)
    people = dynamics(cohort).tables["participants"].merge(cohort.truth)
    truth = np.select([people["step"].notna(), people["spell"].notna()], ["a step", "a spell"], "neither")
    print("Share of people flagged:")
    print((people[["abrupt_changes", "unstable_spells"]] > 0).groupby(truth).mean().round(2))


def telemonitoring(folder: Path) -> None:
    voices = pd.read_csv(folder / "parkinson/telemonitoring.csv")
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(voices["test_time"], unit="D")
    records = pd.DataFrame(
        {"participant": voices["subject#"].astype(str), "time": time, "name": "total_UPDRS"}
    )
    series = select(records.assign(value=voices["total_UPDRS"]), "total_UPDRS")
    outcome = analyse(series, records[["participant"]].drop_duplicates(), DynamicsParams(series=series.name))
    print(
        f"Telemonitoring: fluctuation {outcome.result.mean_fluctuation}; {len(outcome.tables['events'])} events"
    )


if __name__ == "__main__":
    recovery()
    events()
    if reference := os.environ.get("NEUROCOURSE_REFERENCE_DATA"):
        telemonitoring(Path(reference))
    else:
        print("Telemonitoring: skipped, as NEUROCOURSE_REFERENCE_DATA is not set")
