"""Abrupt changes in a person's level, and spells in which their reports scatter around their trend."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from neurocourse.parkinson.schema import ABRUPT, UNSTABLE, ImportantDifference

Floats = NDArray[np.float64]
_REACHES = (5, 15)
_FEWEST_A_SIDE = 3
_FALSE_STEPS_A_PERSON = 0.05
_LONGEST_ABRUPT_GAP_DAYS = 90
_SPELL_WINDOW, _SPELL_REPORTS = 5, 3
_CHANCE_SPELLS = 0.015  # A person. Estimating their usual fluctuation adds to it.
_MEAN_OVER_MEDIAN = 1.183  # Of the absolute value of a normal variable.


class Event(NamedTuple):
    kind: str
    first: int
    last: int
    size: float


def beyond(changes: Floats, important: ImportantDifference, floor: float = 0) -> NDArray[np.bool_]:
    return (changes > max(important.rise, floor)) | (-changes > max(important.fall, floor))


def grade(size: float, important: ImportantDifference) -> str:
    for name, limit in (("large", important.large), ("moderate", important.moderate)):
        if limit and abs(size) > limit:
            return name
    return "minimal" if important.moderate else "important"


def find_events(
    days: Floats,
    values: Floats,
    residuals: Floats,
    important: ImportantDifference,
    noise_multiple: float | None,
) -> list[Event]:
    """`first` and `last` are positions. The size is the step, or the spell's mean fluctuation."""
    steps = _abrupt_changes(days, values, important)
    residuals = residuals.copy()
    sizes = np.sort(np.abs(residuals[~np.isnan(residuals)]))
    # The median, so that the events themselves do not raise the bar.
    usual = _MEAN_OVER_MEDIAN * (sizes[len(sizes) // 2] + sizes[(len(sizes) - 1) // 2]) / 2
    for step in steps:
        # A trend has no steps, so it misses the reports beside one.
        residuals[step.first - 1 : step.last + 2] = 0

    if noise_multiple is None:
        # If a share p of residuals are far, a spell starts by chance at about 6p³ of the reports.
        far_share = (_CHANCE_SPELLS / (6 * len(days))) ** (1 / 3)
        noise_multiple = -special.ndtri(far_share / 2) * np.sqrt(np.pi / 2)
    far = np.flatnonzero(beyond(residuals, important, noise_multiple * usual)).tolist()
    spans: list[list[int]] = []
    for first, last in zip(far, far[_SPELL_REPORTS - 1 :], strict=False):
        if last - first >= _SPELL_WINDOW:
            continue
        if spans and first <= spans[-1][1] + 1:
            spans[-1][1] = last
        else:
            spans.append([first, last])
    spells = [
        Event(UNSTABLE, first, last, np.abs(residuals[first : last + 1]).mean()) for first, last in spans
    ]
    return sorted(steps + spells, key=lambda event: event.first)


def _abrupt_changes(days: Floats, values: Floats, important: ImportantDifference) -> list[Event]:
    """Steps between neighbouring reports that are both important and beyond chance.

    The trend itself is a poor witness: it smears a real step over months, and sometimes follows noise.
    """
    after = np.arange(_FEWEST_A_SIDE, len(days) - _FEWEST_A_SIDE + 1)
    across, apart = ((v[after] + v[after + 1] - v[after - 1] - v[after - 2]) / 2 for v in (values, days))
    possible = (days[after] - days[after - 1] <= _LONGEST_ABRUPT_GAP_DAYS) & beyond(2 * across, important)
    after, across, apart = after[possible], across[possible], apart[possible]
    candidates = []
    for reach in _REACHES:
        size, slope, p = _steps(days, values, after, reach)
        # Half of a step must show at once; otherwise it is a gradual bend.
        found = beyond(size, important) & ((across - slope * apart) * size > size**2 / 2)
        found &= p < _FALSE_STEPS_A_PERSON / len(days) / len(_REACHES)
        candidates += list(zip(p[found].tolist(), after[found].tolist(), size[found].tolist(), strict=True))
    events, taken = [], np.zeros(len(days), dtype=bool)
    for _, place, step in sorted(candidates):
        if not taken[place]:
            events.append(Event(ABRUPT, place - 1, place, step))
            taken[max(0, place - _REACHES[0] + 1) : place + _REACHES[0]] = True
    return events


def _steps(
    days: Floats, values: Floats, after: NDArray[np.int64], reach: int
) -> tuple[Floats, Floats, Floats]:
    """Fit a line with a step before each of `after`, to `reach` reports a side. Gives step, slope and p."""
    window = (after[:, None] + np.arange(-reach, reach)).reshape(-1, 2, reach)
    inside = (window >= 0) & (window < len(days))
    counts = inside.sum(axis=2)
    points = np.stack([days, values]).take(window, axis=1, mode="clip") * inside
    means = points.sum(axis=3) / counts
    t, y = ((points - means[..., None]) * inside).reshape(2, -1, 2 * reach)
    spread = (t * t).sum(axis=1)
    slope = (t * y).sum(axis=1) / spread
    apart, rise = means[..., 1] - means[..., 0]
    size, freedom = rise - slope * apart, counts.sum(axis=1) - 3
    variance = (
        ((y - slope[:, None] * t) ** 2).sum(axis=1) / freedom * ((1 / counts).sum(axis=1) + apart**2 / spread)
    )
    return size, slope, 2 * special.stdtr(freedom, -np.abs(size) / np.sqrt(variance + 1e-200))
