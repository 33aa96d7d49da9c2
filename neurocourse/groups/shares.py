"""The interval of a share."""

import numpy as np
from numpy.typing import ArrayLike

from neurocourse.groups.tables import Z_95, Floats


def wilson(share: ArrayLike, count: ArrayLike) -> tuple[Floats, Floats]:
    """Wilson's 95% interval. `count` may be an effective one, and need not be whole."""
    share, pull = np.asarray(share, dtype=float), Z_95**2 / np.asarray(count, dtype=float)
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return np.where(share == 0, 0.0, centre - half), np.where(share == 1, 1.0, centre + half)
