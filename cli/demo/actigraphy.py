"""One simulated person's fortnight with a MotionWatch and the phone app, across a change of clocks."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from cli.demo.show import Demo
from neurocourse.actigraphy.simulate import simulate
from neurocourse.actigraphy.simulated_files import mtn

TITLE = "Actigraphy and the phone app"

# Lisbon keeps UTC until 30 March, so that is the watch's clock throughout.
_ZONE = ZoneInfo("Europe/Lisbon")
_START = datetime.fromisoformat("2025-03-24 10:00")
_CODE, _DAYS = "W01", 14


def run(demo: Demo) -> None:
    rng = np.random.default_rng(0)
    unworn = (_START + timedelta(days=9, hours=3), _START + timedelta(days=10, hours=2))
    recording = simulate(_START, _DAYS, epoch_seconds=30, unworn=[unworn])
    wakes = [wake.replace(tzinfo=UTC) for _, wake in recording.sleeps]
    study = demo.client.create_study("actigraphy", "Wrist actigraphy (simulated)", _ZONE.key)
    study.enrol(_CODE, start_date=wakes[0].date())

    diary = [(wake + timedelta(minutes=round(rng.normal(8, 8)))).astimezone(_ZONE) for wake in wakes]
    study.post(_CODE, "sleep-diary", [{"wake": wake} for wake in diary])
    ratings = [
        {
            "time": (wake + timedelta(hours=hours, minutes=int(rng.integers(60)))).astimezone(_ZONE),
            "fatigue": round(float(np.clip(2.5 + hours / 3 + rng.normal(0, 0.8), 0, 10)), 1),
        }
        for wake in diary
        for hours in (0, 4, 8, 12)
        if rng.random() < 0.85
    ]
    study.post(_CODE, "checkins", ratings)

    nights = demo.show(study.upload(_CODE, "actigraphy", mtn(recording))).table("nights")
    apart = [min(abs(found - true) for true in wakes) for found in pd.to_datetime(nights["wake"], utc=True)]
    median = pd.Series(apart).median().total_seconds() / 60
    demo.say(f"  The wake times are a median of {median:.0f} minutes from the simulated ones.")

    totals = study.call("GET", "adherence", by="participant", end=wakes[-1].date().isoformat())["items"][0]
    demo.say(f"  {totals['answered']} of {totals['due']} prompts were answered in time.")
    prompts = study.call("GET", f"participants/{_CODE}/schedule")["prompts"]
    demo.say(f"  The phone holds {len(prompts)} prompts for the next two weeks, from {prompts[0]['opens']}.")
