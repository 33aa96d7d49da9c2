"""Dynamic time warping between every pair of curves."""

import numpy as np

from neurocourse.compiled import compiled
from neurocourse.outcome import Progress, ignore_progress
from neurocourse.waking.clock import Floats

# Each cell of one alignment waits for its neighbour, so many alignments run abreast in vector lanes.
_LANES = 64
_CELLS_BETWEEN_REPORTS = 2e9


def dtw_distances(curves: Floats, *, absolute: bool = False, progress: Progress = ignore_progress) -> Floats:
    """The condensed distance matrix, in the order of scipy's `pdist`, for finite curves of one length.

    A distance is the root of the least sum of squared gaps along a warping path, or with `absolute`
    the least sum of absolute gaps.
    """
    count, points = curves.shape
    distances = np.empty(count * (count - 1) // 2)
    by_point = np.array(curves.T, dtype=float, order="C")
    rows, done = max(1, int(_CELLS_BETWEEN_REPORTS / max(count * points**2, 1))), 0
    for first in range(0, count - 1, rows):
        pairs = sum(count - 1 - row for row in range(first, min(first + rows, count)))
        _align(by_point, first, absolute, distances[done : done + pairs])
        done += pairs
        progress(done / len(distances))
    return distances if absolute else np.sqrt(distances, out=distances)


@compiled(fastmath={"nnan", "ninf", "nsz", "contract"})
def _align(by_point: Floats, row: int, absolute: bool, costs: Floats) -> None:
    """Fill `costs` for consecutive pairs, starting with (row, row + 1).

    Indices are unsigned so that numba adds no test for negative ones, which would stop vectorisation.
    """
    points, count = by_point.shape
    left, right = np.zeros(points * _LANES), np.zeros(points * _LANES)
    above, below = np.empty((points + 1) * _LANES), np.empty((points + 1) * _LANES)
    column = row + 1
    for done in range(0, len(costs), _LANES):
        used, filled = min(_LANES, len(costs) - done), 0
        while filled < used:
            run = min(used - filled, count - column)
            for point in range(points):
                value, source, free = by_point[point, row], by_point[point], point * _LANES + filled
                for lane in range(run):
                    left[np.uint64(free + lane)] = value
                    right[np.uint64(free + lane)] = source[np.uint64(column + lane)]
            filled, column = filled + run, column + run
            if column == count:
                row, column = row + 1, row + 2

        for cell in range(len(above)):
            above[cell] = 0.0 if cell < _LANES else 1e300
        for i in range(points):
            for lane in range(_LANES):
                below[lane] = 1e300
            mine = np.uint64(i * _LANES)
            for j in range(points):
                theirs, beside = np.uint64(j * _LANES), np.uint64((j + 1) * _LANES)
                for lane in range(_LANES):
                    at = np.uint64(lane)
                    gap = left[mine + at] - right[theirs + at]
                    best = min(min(above[theirs + at], above[beside + at]), below[theirs + at])
                    below[beside + at] = best + (abs(gap) if absolute else gap * gap)
            above, below = below, above
        for lane in range(used):
            costs[done + lane] = above[points * _LANES + lane]
