"""How much larger the hand blink reflex is with the hand near the face."""

import numpy as np
import pandas as pd

from neurocourse.blink.conditions import MOVEMENTS
from neurocourse.blink.schema import Gain
from neurocourse.emg.recording import Floats

RESPONDER_RATE = 0.4
_RESAMPLES = 1000


def _gain(cells: list[tuple[Floats, Floats]], rng: np.random.Generator) -> Gain | None:
    """The ratio of summed mean sizes, with an interval from resampling the trials within each condition."""
    near, far = (sum(cell[which].mean() for cell in cells) for which in (0, 1))
    if not cells or far <= 0 or near <= 0:
        return None
    low = high = None
    if min(sizes.size for cell in cells for sizes in cell) >= 2:
        nears, fars = (
            np.sum([_resampled_means(cell[which], rng) for cell in cells], axis=0) for which in (0, 1)
        )
        if (fars > 0).mean() > 0.99:
            low, high = np.quantile(nears[fars > 0] / fars[fars > 0], [0.025, 0.975]).round(3).tolist()
    return Gain(value=round(float(near / far), 3), low=low, high=high)


def _resampled_means(sizes: Floats, rng: np.random.Generator) -> Floats:
    # Drawing one fewer than there are undoes the bootstrap's narrowness in small samples.
    return np.asarray(sizes[rng.integers(sizes.size, size=(_RESAMPLES, sizes.size - 1))].mean(axis=1))


def near_far_gains(responses: pd.DataFrame, seed: int) -> dict[str, Gain | None]:
    """For each movement and for `all`. A trial's size is its mean over the eyes, in a fixed window.

    Only conditions that were recorded in both positions count, and without a far response there is no ratio.
    """
    kept = responses[~responses["rejected"]]
    trials = kept.groupby(["movement", "side", "position", "trial"])[["size", "present"]].mean()
    sizes: dict[tuple[str, ...], list[float]] = {}
    responding = set()
    for (movement, side, position, _), size, present in trials.itertuples():
        sizes.setdefault((movement, side, position), []).append(size)
        if present and position == "far":
            responding.add(movement)
    rng, gains = np.random.default_rng(seed), {}
    for name in (*MOVEMENTS, "all"):
        cells = [
            (np.array(near), np.array(sizes[movement, side, "far"]))
            for (movement, side, position), near in sizes.items()
            if position == "near" and name in (movement, "all") and (movement, side, "far") in sizes
        ]
        gains[name] = _gain(cells, rng) if name in responding or (name == "all" and responding) else None
    return gains


def is_responder(responses: pd.DataFrame) -> bool | None:
    near = responses[~responses["rejected"] & (responses["position"] == "near")]
    return bool(near.groupby("trial")["present"].any().mean() >= RESPONDER_RATE) if len(near) else None
