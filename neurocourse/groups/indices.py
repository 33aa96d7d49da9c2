"""Silhouette, Calinski-Harabasz and Davies-Bouldin indices, in time linear in the number of people."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurocourse.groups.schema import Indices
from neurocourse.groups.tables import Floats

SILHOUETTE_SAMPLE = 2000
_BLOCK = 192  # A square of distances this wide stays in the processor's cache.
_UNDEFINED = Indices(silhouette=np.nan, silhouette_se=np.nan, calinski_harabasz=np.nan, davies_bouldin=np.nan)

Codes = NDArray[np.intp]


def cluster_indices(points: ArrayLike, labelings: Sequence[ArrayLike], *, seed: int = 0) -> list[Indices]:
    """The three indices for each labelling of the same people, by Euclidean distance.

    Beyond SILHOUETTE_SAMPLE people the silhouette is the mean of a seeded sample. Each sampled person is
    still measured against everybody, so the estimate is unbiased and small groups keep all their members.
    """
    rows = np.asarray(points, dtype=float)
    if len(rows) < 3 or not rows.size or not len(labelings):
        return [_UNDEFINED] * len(labelings)
    codes = [np.unique(np.asarray(labels), return_inverse=True)[1] for labels in labelings]
    # Ordering by content makes the sample, and every rounding, independent of the order of the rows.
    content = np.ascontiguousarray(np.column_stack([rows, *codes]))
    order = np.argsort(content.view(f"V{content[0].nbytes}").ravel())
    rows, codes = rows[order], [code[order] for code in codes]
    rows -= rows.mean(axis=0)
    sample = np.arange(len(rows))
    if len(rows) > SILHOUETTE_SAMPLE:
        sample = np.random.default_rng(seed).choice(len(rows), SILHOUETTE_SAMPLE, replace=False)
    sums = _distance_sums(rows, sample, codes)
    return [_indices(rows, code, sample, summed) for code, summed in zip(codes, sums, strict=True)]


def _blocks(n: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, n, _BLOCK))


def _distance_sums(rows: Floats, sample: Codes, codes: Sequence[Codes]) -> list[Floats]:
    """For each labelling, every sampled person's summed distance to each group."""
    edges = np.cumsum([0, *(code.max() + 1 for code in codes)])
    columns = np.column_stack(codes) + edges[:-1]

    def members_of(people: Codes | slice) -> Floats:
        members = np.zeros((len(columns[people]), edges[-1]))
        np.put_along_axis(members, columns[people], 1, axis=1)
        return members

    squares, ones = np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))
    # With these two extra columns, one matrix product gives |a|^2 - 2ab + |b|^2.
    sampled = np.column_stack([-2 * rows[sample], squares[sample], ones[sample]])
    rounding = 1e-13 * squares.max()
    sums = np.zeros((len(sample), edges[-1]))
    # With everybody sampled, the distances below the diagonal mirror those above it.
    mirrored = len(sample) == len(rows)
    sampled_members = members_of(sample)
    for others in _blocks(len(rows)):
        block, members = np.column_stack([rows[others], ones[others], squares[others]]), members_of(others)
        for own in _blocks(others.stop if mirrored else len(sample)):
            distances = sampled[own] @ block.T
            distances[distances < rounding] = 0
            sums[own] += np.sqrt(distances, out=distances) @ members
            if mirrored and own != others:
                sums[others] += distances.T @ sampled_members[own]
    return np.split(sums, edges[1:-1], axis=1)


def _silhouettes(sums: Floats, own: Codes, sizes: Codes) -> Floats:
    people = np.arange(len(own))
    within = sums[people, own] / np.maximum(sizes[own] - 1, 1)
    means = sums / sizes
    means[people, own] = np.inf
    nearest = means.min(axis=1)
    scale = np.maximum(within, nearest)
    widths = np.zeros(len(own))
    np.divide(nearest - within, scale, out=widths, where=(sizes[own] > 1) & (scale > 0))
    return widths


def _indices(rows: Floats, code: Codes, sample: Codes, sums: Floats) -> Indices:
    sizes = np.bincount(code)
    n, k = len(rows), len(sizes)
    if not 1 < k < n:
        return _UNDEFINED
    widths = _silhouettes(sums, code[sample], sizes)
    centres = np.column_stack([np.bincount(code, column) for column in rows.T]) / sizes[:, None]
    residuals = rows - centres[code]
    squares = np.einsum("ij,ij->i", residuals, residuals)
    between, within = sizes @ (centres**2).sum(axis=1), squares.sum()
    spread = np.bincount(code, np.sqrt(squares)) / sizes
    apart = np.array([np.linalg.norm(centres - centre, axis=1) for centre in centres])
    np.fill_diagonal(apart, np.inf)
    return Indices(
        silhouette=widths.mean(),
        silhouette_se=np.sqrt(widths.var(ddof=1) * (1 / len(sample) - 1 / n)),
        # Both are infinite for groups without spread or on one centre, which JSON cannot say.
        calinski_harabasz=between * (n - k) / (within * (k - 1)) if within > 1e-20 * between else np.nan,
        davies_bouldin=((spread[:, None] + spread) / apart).max(axis=1).mean() if apart.all() else np.nan,
    )
