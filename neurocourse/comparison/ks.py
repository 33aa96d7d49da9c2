"""The two-sample Kolmogorov-Smirnov test, with a permutation p that is exact under ties."""

import numpy as np
from numpy.typing import NDArray

from neurocourse.compiled import compiled

Floats = NDArray[np.float64]
SMALLEST_P = 1e-30
_NEGLIGIBLE = 1e-45


def ks_test(first: Floats, second: Floats) -> tuple[float, float]:
    """The statistic and its two-sided p, which is given as SMALLEST_P if it is less."""
    n, m = len(first), len(second)
    pooled = np.concatenate([first, second])
    order = pooled.argsort()
    pooled = pooled[order]
    # The distribution functions can be compared only after the last of a run of equal values.
    comparable = np.append(pooled[1:] != pooled[:-1], True)
    gap = int(np.abs(np.where(order < n, m, -n).cumsum()[comparable]).max())
    return gap / (n * m), min(1.0, max(_chance_of_gap(n, m, gap, comparable), SMALLEST_P))


@compiled()
def _chance_of_gap(n: int, m: int, gap: int, comparable: NDArray[np.bool_]) -> float:
    """Deal the sorted values to the two cohorts at random, and add up the deals that reach the gap.

    `chance[i + 1]` is that of having dealt i to the first cohort without reaching it yet.
    """
    chance, following = np.zeros(n + 3), np.zeros(n + 3)
    chance[1], low, high, reached = 1.0, 0, 0, 0.0
    for dealt in range(n + m):
        high, per_value = min(high + 1, n), 1 / (n + m - dealt)
        before, same, after = (
            chance[low : high + 1],
            chance[low + 1 : high + 2],
            following[low + 1 : high + 2],
        )
        for k in range(high - low + 1):
            after[k] = (same[k] * (m - dealt + low + k) + before[k] * (n - low - k + 1)) * per_value
        chance, following = following, chance
        limit = gap if comparable[dealt] else n * m + 1
        while low <= high and ((dealt + 1) * n - low * (n + m) >= limit or chance[low + 1] < _NEGLIGIBLE):
            reached, low = reached + chance[low + 1], low + 1
        while low <= high and (high * (n + m) - (dealt + 1) * n >= limit or chance[high + 1] < _NEGLIGIBLE):
            reached, high = reached + chance[high + 1], high - 1
        if low > high:
            break
        chance[low], chance[high + 2] = 0, 0
    return reached
