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
    deaths, due, sizes = (np.bincount(group, counts * each) for each in (died, expected, 1))
    if due.min() >= _ENOUGH_EXPECTED:
        return np.nan
    # A person is one complex number: whether they died, and the deaths expected over their follow-up.
    people = np.sort(np.repeat(died + 1j * expected, counts.astype(int)))
    observed = float(((deaths - due) ** 2 / due).sum()) * (1 - 1e-9)
    reached = _count_as_extreme(people, np.sort(sizes).astype(np.int64), observed, np.random.default_rng(0))
    return (1 + reached) / (1 + _SHUFFLES)


@compiled()
def _count_as_extreme(
    people: NDArray[np.complex128], sizes: NDArray[np.int64], observed: float, rng: np.random.Generator
) -> int:
    """By Peto's sum of (O - E)² / E. The last and largest group is whoever is left."""
    reached, everybody = 0, people.sum()
    for _ in range(_SHUFFLES):
        dealt, rest, statistic = 0, everybody, 0.0
        for size in sizes[:-1]:
            total = 0j
            for place in range(dealt, dealt + size):
                other = place + int(rng.random() * (len(people) - place))
                people[place], people[other] = people[other], people[place]
                total += people[place]
            statistic += (total.real - total.imag) ** 2 / max(total.imag, 1e-12)
            dealt, rest = dealt + size, rest - total
        reached += statistic + (rest.real - rest.imag) ** 2 / max(rest.imag, 1e-12) >= observed
    return reached
