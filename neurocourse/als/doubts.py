"""ALSFRS-R forms that are valid, and kept, but deserve a second look."""

import numpy as np
import pandas as pd

from neurocourse.als.scale import SUBSCORES, score

IMPLAUSIBLE_RISE = 8
"""Points of the total from one visit to the next: well beyond what raters and good days account for."""


def doubts(visits: pd.DataFrame) -> list[tuple[int, str]]:
    """Each warning, with the position of its row.

    Recovery is judged within each `participant` by `date`, so pass the earlier visits too.
    """
    scores = score(visits)
    both_forms = visits["q5a"].notna() & visits["q5b"].notna()
    found = [(both_forms, "q5b", "both forms of item 5 are answered; q5b counts and q5a does not")]
    for name in ("total", *SUBSCORES):
        disagrees = visits[name].notna() & (visits[name] != scores[name])
        found.append((disagrees, name, f"the stated {name} disagrees with its items; their sum counts"))

    totals = visits[["participant", "date"]].assign(total=scores["total"]).dropna().sort_values("date")
    rise = totals.groupby("participant")["total"].diff().reindex(visits.index)
    recovery = f"implausible recovery: the total is {IMPLAUSIBLE_RISE} or more points above the visit before"
    found.append((rise >= IMPLAUSIBLE_RISE, "total", recovery))
    return [(int(row), f"{name}: {message}") for rows, name, message in found for row in np.flatnonzero(rows)]
