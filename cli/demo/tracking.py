"""Forecasts of simulated fatigue ratings, and a live alert when one person's level steps up."""

import time

from cli.demo.show import Demo
from neurocourse.tracking.simulate import simulate

TITLE = "Tracking: the next rating, and alerts"
_PATIENCE_SECONDS = 60


def run(demo: Demo) -> None:
    ratings = simulate(12, 60, seed=1, step=4, step_day=52, stepping=1).drop(columns="time_offset")
    study = demo.client.create_study("tracking", "Simulated daily ratings", "Europe/Lisbon")
    study.import_table("checkins", ratings)
    study.call("PUT", "settings/tracking", {"enabled": True, "series": ["fatigue"]})
    demo.say(f"12 simulated patients, {len(ratings):,} ratings. T0001's fatigue rises by 4 points on day 52.")
    demo.show(study.analyze("tracking"))

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        live = study.summary("T0001")["results"]["tracking"]
        if live["value"] or time.monotonic() > deadline:
            break
        time.sleep(0.1)
    if live["value"] is None:
        demo.say(f"  Live: {live['reason']}")
        return
    coming = live["value"]["fatigue"]
    demo.say(
        f"  Live: T0001's next rating should be {coming['expected']:.1f} ({coming['low']:.1f} to {coming['high']:.1f})."
    )
    for alert in study.records("alerts").itertuples():
        demo.say(
            f"  Alert for {alert.participant}: {alert.series} went from {alert.usual:.1f} to {alert.level:.1f}."
        )
