"""Forecast errors, false alerts and the detection of steps, on simulated ratings."""

import numpy as np
import pandas as pd

from benchmarks.tracking import tracking
from neurocourse.series.select import by_person
from neurocourse.tracking.departures import Departure, find_departures
from neurocourse.tracking.schema import AlertRule
from neurocourse.tracking.simulate import simulate

PEOPLE, STEP_DAY = 500, 40


def departures(ratings: pd.DataFrame) -> list[tuple[slice, list[Departure]]]:
    values = ratings["fatigue"].to_numpy()
    return [(own, find_departures(values[own], AlertRule(), (0, 10))) for _, own in by_person(ratings)]


def main() -> None:
    for score in tracking(simulate(200, 90, seed=11)).result.models:
        print(f"{score.model}: RMSE {score.rmse:.3f}, coverage {score.coverage:.1%}")
    for day_to_day in (0, 0.6, 1.2):
        found = departures(simulate(PEOPLE, 365, seed=12, day_to_day=day_to_day))
        print(
            f"Stable, day-to-day SD {day_to_day}: {np.mean([len(each) for _, each in found]):.2f} alerts a year"
        )
    for step in (1, 2, 3, 4):
        ratings = simulate(PEOPLE, STEP_DAY + 7, seed=13, step=step, step_day=STEP_DAY)
        days = ((ratings["time"] - ratings["time"].min()) / pd.Timedelta(days=1)).to_numpy() - STEP_DAY
        delays = [
            min((days[own][each.raised] for each in found if days[own][each.raised] > 0), default=np.nan)
            for own, found in departures(ratings)
        ]
        print(
            f"A step of {step}: {np.isfinite(delays).mean():.0%} in a week, median {np.nanmedian(delays):.1f} days"
        )


if __name__ == "__main__":
    main()
