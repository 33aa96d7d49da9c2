"""The filters against filterpy and river, and whole jobs."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.costs import ask_peer, cpu_seconds, print_growth
from benchmarks.timing import compare, seconds
from neurocourse.outcome import Outcome
from neurocourse.series.select import select
from neurocourse.tracking.analysis import analyse
from neurocourse.tracking.schema import TrackerOptions, TrackingParams, TrackingResult
from neurocourse.tracking.simulate import simulate
from neurocourse.tracking.tracker import Floats, Forecasts, Tracker, lagged_changes, linear_filter
from neurocourse_client import Client
from tests.stack import running, until

REFERENCE_LAGS = {
    "load_england_wales_2000": [1, 2, 3, 47, 48, 49, 336],
    "fx_usd_per_dem_1980_1987": [1, 2, 3, 4, 5],
}


def streams() -> Iterator[tuple[str, Floats, list[int]]]:
    for days in (60, 10_000):
        yield (
            f"{days:,} days of simulated ratings",
            simulate(1, days, seed=3)["fatigue"].to_numpy(),
            [1, 2, 3, 4, 5],
        )
    if not (folder := os.environ.get("NEUROCOURSE_REFERENCE_DATA")):
        print("Load and exchange rate: skipped, as NEUROCOURSE_REFERENCE_DATA is not set")
        return
    for name, lags in REFERENCE_LAGS.items():
        yield name, pd.read_csv(Path(folder) / f"tracking/{name}.csv")["value"].to_numpy(float), lags


def track(values: Floats, options: TrackerOptions) -> tuple[Tracker, Forecasts]:
    times, warmup = np.arange(len(values), dtype=float), len(values) // 4
    tracker = Tracker.start(times[:warmup], values[:warmup], options)
    return tracker, tracker.advance(times[warmup:], values[warmup:])


def beside_peers(name: str, values: Floats, lags: list[int]) -> None:
    options = TrackerOptions(lags=lags)
    tracker, forecasts = track(values, options)
    (scale, noise, _, _), drift, scored = (
        tracker.state["scalars"],
        tracker.state["drifts"][0],
        len(forecasts.used),
    )
    inputs, targets = lagged_changes(values, scale, lags)
    request = {"inputs": inputs.tolist(), "targets": targets.tolist(), "noise": noise, "drift": drift}
    peers = ask_peer("filters", "filters_run.py", request)

    linear = partial(linear_filter, inputs, targets, noise, np.full(len(targets), drift))
    compare(
        f"Linear filter, {name}", cpu_seconds(linear), "filterpy", peers["filterpy"]["seconds"], target=10
    )
    print(
        f"  largest difference of a scaled forecast: {np.abs(linear()[0] - peers['filterpy']['means']).max():.1e}"
    )
    for model, peer in (("kalman", "river LinearRegression"), ("auto", "river BayesianLinearRegression")):
        ours = cpu_seconds(partial(track, values, options.model_copy(update={"model": model})))
        compare(f"  {model}, with its warm-up, baselines and intervals", ours, peer, peers[peer]["seconds"])
    errors = {"auto": forecasts.chosen()[0], **dict(zip(forecasts.models, forecasts.mean, strict=True))}
    errors = {model: mean - values[-scored:] for model, mean in errors.items()}
    errors |= {peer: scale * (answer["means"] - targets)[-scored:] for peer, answer in peers.items()}
    print("  RMSE:", "; ".join(f"{model} {np.sqrt(np.mean(each**2)):.6g}" for model, each in errors.items()))


def tracking(ratings: pd.DataFrame) -> Outcome[TrackingResult]:
    return analyse(select(ratings, "fatigue"), ratings[["participant"]].drop_duplicates(), TrackingParams())


def through_http() -> None:
    ratings = simulate(300, 90, seed=4)
    with running(refresh_seconds=0.2) as service:
        study = Client(service.url, service.admin_key).create_study("tracking", "Simulated", "UTC")
        study.import_table("checkins", ratings)
        for model in ("kalman", "auto"):
            job = partial(study.analyze, "tracking", model=model)
            job()
            print(f"tracking ({model}) of {len(ratings):,} ratings through HTTP: {seconds(job):.3g} s")
        study.call("PUT", "settings/tracking", {"enabled": True, "series": ["fatigue"]})
        started = seconds(lambda: until(lambda: study.summary("T0300")["results"]["tracking"]["value"]))
        print(f"Starting 300 live trackers: {started:.3g} s")


def main() -> None:
    for stream in streams():
        beside_peers(*stream)
    for people in (200, 2000):
        print_growth(f"tracking of {people:,} people for 60 days", partial(tracking, simulate(people)))
    through_http()


if __name__ == "__main__":
    main()
