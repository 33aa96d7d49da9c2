"""Small hand-written studies for the tests of waking, cosinor and fatigue."""

import numpy as np
import pandas as pd


def instants(name, texts):
    stamps = [pd.Timestamp(text) for text in texts]
    return {
        name: pd.to_datetime(stamps, utc=True).as_unit("us"),
        f"{name}_offset": np.array([stamp.utcoffset().total_seconds() // 60 for stamp in stamps], dtype=int),
    }


def checkins(times, fatigue=1.0, participant="A"):
    return pd.DataFrame({"participant": participant, **instants("time", times), "fatigue": fatigue})


def wakes(times=(), source="diary", onsets=None, participant="A"):
    frame = pd.DataFrame(instants("wake", times)).assign(participant=participant, source=source)
    return frame if onsets is None else frame.assign(onset=instants("onset", onsets)["onset"])


def at_hours(hours, fatigue, participant="A", start="2025-01-06"):
    """Ratings at so many hours after a Monday's midnight, UTC."""
    time = pd.Timestamp(start, tz="UTC") + pd.to_timedelta(np.asarray(hours, dtype=float), unit="h")
    return pd.DataFrame(
        {"participant": participant, "time": time.as_unit("us"), "time_offset": 0, "fatigue": fatigue}
    )


def daily(clock_hours, days=14):
    return (24 * np.arange(days)[:, None] + np.array(clock_hours)).ravel()


def enrolled(*frames):
    return pd.DataFrame({"participant": sorted(set(pd.concat(frames)["participant"]))})


def real_checkins(reference_data):
    table = pd.read_csv(reference_data / "fatigue/checkins.csv")
    return table.assign(**instants("time", table["time"]))
