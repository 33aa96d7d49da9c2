"""The log-rank test by permutation, for groups that expect too few deaths for the chi-square distribution."""

import numpy as np
from numpy.typing import NDArray

from neurocourse.compiled import compiled
from neurocourse.groups.tables import Floats

_SHUFFLES = 9_999
_ENOUGH_EXPECTED = 5


def small_sample_p(months: Floats, died: Floats, counts: Floats, group: NDArray[np.intp]) -> float:
    """From rows that each stand for `counts` people. NaN if every group expects enough deaths."""
    _, time = np.unique(months, return_inverse=True)
    at_risk = np.cumsum(np.bincount(time, counts)[::-1])[::-1]
    expected = np.cumsum(np.bincount(time, counts * died) / at_risk)[time]
    if np.bincount(group, counts * expected).min() >= _ENOUGH_EXPECTED:
        return np.nan
    sizes, excess = np.bincount(group, counts), np.bincount(group, counts * (died - expected))
    scores = np.sort(np.repeat(died - expected, counts.astype(int)))
    observed = float((excess**2 / sizes).sum()) * (1 - 1e-9)
    reached = _count_as_extreme(scores, np.sort(sizes).astype(np.int64), observed, np.random.default_rng(0))
    return (1 + reached) / (1 + _SHUFFLES)


@compiled()
def _count_as_extreme(
    scores: Floats, sizes: NDArray[np.int64], observed: float, rng: np.random.Generator
) -> int:
    """The scores sum to zero, so the last and largest group need not be dealt."""
    reached = 0
    for _ in range(_SHUFFLES):
        dealt, rest, statistic = 0, 0.0, 0.0
        for size in sizes[:-1]:
            total = 0.0
            for place in range(dealt, dealt + size):
                other = place + int(rng.random() * (len(scores) - place))
                scores[place], scores[other] = scores[other], scores[place]
                total += scores[place]
            dealt, rest, statistic = dealt + size, rest - total, statistic + total**2 / size
        reached += statistic + rest**2 / sizes[-1] >= observed
    return reached
