"""Each fold's kernel. Scaling and PCA never see the groups, so one set of kernels serves every permutation."""

import numpy as np
from numpy.typing import NDArray

from neurocourse.meg.sample import Floats

Places = NDArray[np.int64]


def leave_one_out(count: int) -> Places:
    """For each fold, everyone in order, but with the one held out last."""
    folds, places = np.indices((count, count))
    return np.asarray(np.where(places == count - 1, folds, places + (places >= folds)), np.int64)


def kernels(features: Floats, orders: Places, trained: int, variance: float) -> Floats:
    """By fold, person and training person. The first `trained` of each order are all that is learnt from.

    Channels are standardised, which also puts the two kinds of sensor on one scale; a missing value is the mean.
    """
    missing = np.isnan(features)
    values, present = np.where(missing, 0, features)[orders], ~missing[orders]
    values -= values[:, :trained].sum(axis=1, keepdims=True) / np.maximum(
        present[:, :trained].sum(axis=1, keepdims=True), 1
    )
    values *= present
    spread = np.sqrt((values[:, :trained] ** 2).mean(axis=1, keepdims=True))
    values /= np.where(spread > 1e-9 * np.abs(features[~missing]).max(initial=0), spread, np.inf)

    train = values[:, :trained]
    if trained < features.shape[1]:  # Decompose whichever product is the smaller.
        products = values @ train.swapaxes(1, 2)
        sizes, vectors = np.linalg.eigh(products[:, :trained])
        scores = products @ vectors / np.sqrt(np.maximum(sizes, 1e-300))[:, None]
    else:
        sizes, vectors = np.linalg.eigh(train.swapaxes(1, 2) @ train)
        scores = values @ vectors
    # Sizes ascend. A component is kept while the larger ones have not yet passed the share.
    total = sizes.sum(axis=1, keepdims=True)
    kept = (total - sizes.cumsum(axis=1) <= variance * total) & (sizes > 1e-12 * total)
    scores = np.where(kept[:, None], scores, 0)
    gamma = trained / np.maximum((sizes * kept).sum(axis=1), 1e-300)
    return np.asarray((gamma[:, None, None] * (scores @ scores[:, :trained].swapaxes(1, 2)) + 1) ** 2)
