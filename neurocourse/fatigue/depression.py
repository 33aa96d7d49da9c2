"""Depression by phenotype."""

import numpy as np
import pandas as pd
from scipy import special, stats

from neurocourse.fatigue.rule import DEPRESSION_CLASSES, PHENOTYPES
from neurocourse.fatigue.schema import Depression
from neurocourse.groups.tables import text
from neurocourse.waking.clock import Integers

_RANDOM_TABLES = 19_999


def depression_columns(checkins: pd.DataFrame, codes: pd.Series) -> dict[str, object]:
    """Each person's median rating and its class: none below 1, slight to 3, depressed above."""
    ratings = checkins["depression"] if "depression" in checkins else pd.Series(np.nan, checkins.index)
    median = ratings.astype(float).groupby(checkins["participant"]).median().reindex(codes).to_numpy()
    number = np.select([median.round(9) < 1, median.round(9) <= 3, median > 3], [0, 1, 2], -1)
    return {"depression_median": median, "depression_class": text(DEPRESSION_CLASSES, number)}


def depression_by_phenotype(people: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, Depression | None]:
    counts = people.groupby(["phenotype", "depression_class"]).size().unstack(fill_value=0)
    counts = counts.reindex(index=PHENOTYPES, columns=DEPRESSION_CLASSES, fill_value=0).astype(np.int64)
    table = counts.rename_axis(columns=None).reset_index().astype({"phenotype": "str"})
    if not counts.to_numpy().any():
        return table, None

    depressed = counts["depressed"][["upper-middle-falling", "upper-middle-rising"]]
    contrast = np.column_stack([depressed, counts.sum(axis=1)[depressed.index] - depressed])
    ratio = low = high = p_value = np.nan
    if contrast.sum(axis=0).all() and contrast.sum(axis=1).all():
        odds = stats.contingency.odds_ratio(contrast)
        ratio, (low, high), p_value = (
            odds.statistic,
            odds.confidence_interval(),
            stats.fisher_exact(contrast).pvalue,
        )
    found = {"odds_ratio": ratio, "low": low, "high": high, "p_value": p_value}
    paper = {f"upper_middle_{name}": value if np.isfinite(value) else None for name, value in found.items()}
    return table, Depression(
        people=counts.sum(axis=None), p_value=exact_test(counts.to_numpy(), seed), **paper
    )


def exact_test(counts: Integers, seed: int) -> float | None:
    """Fisher's test. Beyond 2 x 2, its p value is estimated from random tables with the same margins."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return None
    if counts.shape == (2, 2):
        return float(stats.fisher_exact(counts).pvalue)
    tables = stats.random_table.rvs(
        counts.sum(axis=1), counts.sum(axis=0), size=_RANDOM_TABLES, random_state=seed
    )
    rarity = special.gammaln(np.concatenate([counts[None], tables]) + 1).sum(axis=(1, 2))
    return float(np.mean(rarity >= rarity[0] - 1e-7))
