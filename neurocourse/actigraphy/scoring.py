"""Sleep or wake for each epoch, by the published rules. They take counts with NaN for missing."""

import numpy as np

from neurocourse.actigraphy.recording import Flags, Floats
from neurocourse.actigraphy.series import covered, runs, weighted

# In hundredths, from the centre outwards: sums land exactly on the threshold, so they must be exact.
OAKLEY_WEIGHTS = {
    15: [400, 20, 20, 20, 20, 4, 4, 4, 4],
    30: [200, 20, 20, 4, 4],
    60: [100, 20, 4],
    120: [50, 12],
}
_COLE_KRIPKE_WEIGHTS = [106, 54, 58, 76, 230, 74, 67]
_POSTURE_DEGREES = 5
_POSTURE_SECONDS = 300


def oakley(counts: Floats, epoch_seconds: int, threshold: float = 40) -> Flags:
    """Oakley (1997) as Actiware applies it, for epochs of 15, 30, 60 or 120 s."""
    side = OAKLEY_WEIGHTS[epoch_seconds]
    return weighted(np.nan_to_num(counts), side[:0:-1] + side, len(side) - 1) <= 100 * threshold


def cole_kripke(per_minute: Floats) -> Flags:
    """Cole et al. (1992) as ActiLife applies it, without rescoring."""
    return weighted(np.minimum(np.nan_to_num(per_minute), 30_000), _COLE_KRIPKE_WEIGHTS, 4) < 100_000


def sadeh(per_minute: Floats) -> Flags:
    """Sadeh et al. (1994) as ActiLife applies it."""
    capped = np.minimum(np.nan_to_num(per_minute), 300)
    mean = weighted(capped, [1] * 11, 5) / 11
    moderate = weighted(((capped >= 50) & (capped < 100)).astype(float), [1] * 11, 5)
    squares = weighted(capped**2, [1] * 6, 5) - weighted(capped, [1] * 6, 5) ** 2 / 6
    deviation = np.sqrt(np.maximum(squares, 0) / 5)
    score = 7.601 - 0.065 * mean - 1.08 * moderate - 0.056 * deviation - 0.703 * np.log1p(capped)
    return np.asarray(score > -4)


def van_hees(angle: Floats, epoch_seconds: int) -> Flags:
    """Van Hees et al. (2015): the arm's angle changes by no more than 5 degrees for 5 minutes or more."""
    steady = np.abs(np.diff(angle, prepend=angle[:1])) <= _POSTURE_DEGREES
    return covered(runs(steady, _POSTURE_SECONDS // epoch_seconds), len(angle))
