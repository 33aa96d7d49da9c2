"""Small cohorts written out by hand, and the public ones as the service would hand them over."""

import numpy as np
import pandas as pd

DAY_0 = pd.Timestamp("2020-01-01")
PBC_FEATURES = ["bili", "albumin", "ast", "protime", "edema", "stage", "platelet"]


def on(days):
    return DAY_0 + pd.to_timedelta(days, unit="D")


def totals(**courses):
    """Visits and participants from {code: {day: total}}."""
    rows = [(code, on(day), total) for code, course in courses.items() for day, total in course.items()]
    return pd.DataFrame(rows, columns=["participant", "date", "total"]), pd.DataFrame(
        {"participant": list(courses)}
    )


def measured(rows, unit=None):
    """Measurements from (code, day, name, value)."""
    table = pd.DataFrame(rows, columns=["participant", "day", "name", "value"])
    time = on(table.pop("day") + 0.5).dt.tz_localize("UTC")
    return table.assign(time=time, time_offset=0, unit=pd.Series(unit, table.index, dtype="str"))


def no_visits():
    return totals()[0]


def pbcseq(folder):
    """Measurements and participants. A transplant counts as censoring."""
    table = pd.read_csv(folder / "pbcseq" / "pbcseq.csv")
    table["participant"] = table["id"].map("P{:03d}".format)
    long = table.melt(["participant", "day"], PBC_FEATURES, var_name="name").dropna()
    people = table.drop_duplicates("participant")
    end = on(people["futime"] - np.int64(20 * 365))
    participants = pd.DataFrame(
        {
            "participant": people["participant"],
            "last_seen_date": end,
            "death_date": end.where(people["status"] == 2),
        }
    )
    return measured(long.assign(day=long["day"] - 20 * 365).to_numpy().tolist()), participants
