"""People as sufficient statistics, in which every node's log density is linear."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from neurocourse.maps.grid import Floats, Rows


@dataclass(frozen=True)
class Data:
    """A missing value adds nothing to a row's statistics, so it is integrated out and never imputed."""

    statistics: Floats
    """Continuous values, an indicator for each level, the sum of squares, then the flags of `seen_at`."""
    weights: Floats
    """How far each person belongs to the map that is being fitted."""
    seen_at: Rows
    """For each continuous column, which flag says that it was measured. Flag 0 is always set."""
    sizes: Rows
    """How many levels each discrete column has."""

    @property
    def continuous(self) -> int:
        return len(self.seen_at)

    @cached_property
    def outputs(self) -> int:
        """Continuous columns and levels."""
        return self.continuous + int(self.sizes.sum())

    @cached_property
    def flagged(self) -> Floats:
        """`seen_at` as a matrix, by column and flag."""
        return np.eye(self.statistics.shape[1] - self.outputs - 1)[self.seen_at]

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Rows, weights: Floats | None = None) -> Self:
        kept = self.weights[rows] if weights is None else weights
        return replace(self, statistics=self.statistics[rows], weights=kept)

    def by_column(self, levels: Floats, combine: np.ufunc = np.add) -> Floats:
        """Reduce a last axis of levels to one of discrete columns."""
        return combine.reduceat(levels, np.cumsum(self.sizes) - self.sizes, axis=-1)

    def pooled(self, levels: Floats, combine: np.ufunc = np.add) -> Floats:
        """`by_column`, repeated for each level."""
        return np.repeat(self.by_column(levels, combine), self.sizes, axis=-1)

    def log_softmax(self, logits: Floats) -> Floats:
        shifted = logits - self.pooled(logits, np.maximum)
        return shifted - np.log(self.pooled(np.exp(shifted)))

    def values(self) -> tuple[Floats, Floats]:
        """Each person's outputs, and 1 where they were measured."""
        values, flags = self.statistics[:, : self.outputs], self.statistics[:, self.outputs + 1 :]
        return values, np.hstack([flags[:, self.seen_at], self.pooled(values[:, self.continuous :])])

    def centred(self) -> tuple[Floats, Floats]:
        """The outputs' means, and departures from them. For a start only, a missing value departs by 0."""
        values, seen = self.values()
        mean = self.weights @ values / np.maximum(self.weights @ seen, 1e-9)
        return mean, (values - mean) * seen


def from_arrays(values: Floats, codes: Rows | None = None, sizes: Rows | None = None) -> Data:
    """From standardised values (NaN if missing), and level numbers (-1 if missing) out of `sizes`."""
    if codes is None or sizes is None:
        codes, sizes = np.empty((len(values), 0), np.intp), np.empty(0, np.intp)
    seen = ~np.isnan(values)
    gappy, known = ~seen.all(axis=0), np.where(seen, values, 0)
    levels = [column[:, None] == np.arange(size) for column, size in zip(codes.T, sizes, strict=True)]
    ones = np.ones(len(values))
    statistics = np.column_stack([known, *levels, (known**2).sum(axis=1), ones, seen[:, gappy]])
    return Data(np.ascontiguousarray(statistics), ones, np.where(gappy, np.cumsum(gappy), 0), sizes)
