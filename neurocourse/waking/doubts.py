"""Diary entries that are stored, but deserve a second look."""

import numpy as np
import pandas as pd

LONGEST_NIGHT_H = 16
_TOO_LONG = (
    f"`bedtime` is more than {LONGEST_NIGHT_H} hours before `wake`; "
    "check its date, and that 11:00 is not meant for 23:00"
)


def doubts(diary: pd.DataFrame) -> list[tuple[int, str]]:
    """(row position, message)."""
    too_long = diary["wake"] - diary["bedtime"] > pd.Timedelta(hours=LONGEST_NIGHT_H)
    return [(position, _TOO_LONG) for position in np.flatnonzero(too_long).tolist()]
