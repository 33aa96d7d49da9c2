"""A linear model at every voxel, with the family-wise error controlled by the permuted maximum.

Permutations follow Freedman and Lane (Winkler et al. 2014): what is shuffled is what the covariates leave
unexplained. With those residuals scaled to length 1, F depends only on their projections on an orthonormal
basis of the design, so many permutations are one matrix product.

Patients often vary more than controls, and are fewer. So each group is weighted by its variance, which the whole
map gives almost without error. Shuffling then assumes that the ratio of variances is the same at every voxel.
Flipping the residuals' signs assumes only that each person's error is symmetric. So both are done, and a voxel
gets the larger of its two p-values. Welch's statistic, with a ratio for each voxel, finds less and lets more
false voxels through when errors are skewed.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from neurocourse.compiled import compiled
from neurocourse.mri.volume import Floats
from neurocourse.outcome import Progress, ignore_progress

# A block's products stay in the processor's cache.
_VOXELS_A_BLOCK, _ROWS_A_BLOCK = 512, 256
# Rounding must not break a tie between a voxel and the same arrangement drawn again.
_TIE = 1 - 1e-5
_VOXELS_FOR_SPREADS = 10_000


@dataclass(frozen=True)
class VoxelTest:
    f: Floats
    p_corrected: Floats
    threshold: float
    """The F that chance passes anywhere with probability alpha."""
    coefficients: Floats
    """Of the tested columns: (columns, voxels)."""
    unscaled_covariance: Floats
    residual_variance: Floats
    degrees: tuple[int, int]
    spreads: Floats
    """Each person's standard deviation, which is their group's, as a multiple of the least."""


@compiled(fastmath=True)
def _raise_maxima(products: Floats, tested: int, maxima: Floats) -> None:
    """`products` is (basis column, voxel, permutation), with the tested columns last."""
    columns, voxels, count = products.shape
    left, explained = np.empty(count, np.float32), np.empty(count, np.float32)
    for voxel in range(voxels):
        left[:] = 1
        explained[:] = 0
        for column in range(columns - tested):
            for n in range(count):
                left[n] -= products[column, voxel, n] * products[column, voxel, n]
        for column in range(columns - tested, columns):
            for n in range(count):
                explained[n] += products[column, voxel, n] * products[column, voxel, n]
        for n in range(count):
            maxima[n] = max(maxima[n], explained[n] / max(left[n], np.float32(1e-6)))


def _largest_shares(units: Floats, bases: Floats, tested: int) -> Floats:
    """For each of `bases` (draw, person, column), the largest partial R² of any voxel."""
    maxima, columns = np.zeros(len(bases), np.float32), np.ascontiguousarray(bases.T, np.float32)
    for start in range(0, len(units), _VOXELS_A_BLOCK):
        _raise_maxima(units[start : start + _VOXELS_A_BLOCK] @ columns, tested, maxima)
    return maxima


def _chance_maxima(
    units: Floats, basis: Floats, tested: int, draws: int, seed: int, progress: Progress
) -> Floats:
    """Sorted, and at each rank the larger of what shuffling `units[0]` and flipping `units[1]` give."""
    random, people = np.random.default_rng(seed), len(basis)
    orders = random.permuted(np.tile(np.arange(people), (draws, 1)), axis=1)
    signs = random.choice(np.array([-1, 1], np.int8), (draws, people))
    maxima, step = np.empty((2, draws)), max(_ROWS_A_BLOCK // basis.shape[1], 64)
    for block in (slice(first, first + step) for first in range(0, draws, step)):
        maxima[0, block] = _largest_shares(units[0], basis[orders[block]], tested)
        maxima[1, block] = _largest_shares(units[1], signs[block, :, None] * basis, tested)
        progress(block.start / draws)
    return np.asarray(np.sort(maxima).max(axis=0) / _TIE)


def _squares(values: Floats) -> Floats:
    return np.asarray(np.einsum("pv,pv->v", values, values))


def _spreads(values: Floats, design: Floats, groups: NDArray[np.intp]) -> Floats:
    """From the mean logarithm of each group's residual variance, so that a few wild voxels count for little."""
    basis, members = np.linalg.qr(design)[0], np.eye(groups.max() + 1)[groups].T
    given = values[:, :: -(-values.shape[1] // _VOXELS_FOR_SPREADS)].astype(float)
    squares, degrees = (
        members @ (given - basis @ (basis.T @ given)) ** 2,
        members @ (1 - (basis**2).sum(axis=1)),
    )
    squares = squares[:, squares.sum(axis=0) > 1e-12 * _squares(given)]
    if not squares.size or degrees.min() < 0.5:  # Nothing varies, or the covariates use up a whole group.
        return np.ones(len(groups))
    # The logarithm of a sum of squares has the mean log(2 * variance) + digamma(degrees / 2).
    logs = np.log(squares + 1e-9 * squares.sum(axis=0)).mean(axis=1) - digamma(degrees / 2)
    return np.asarray(np.exp((logs - logs.min()) / 2)[groups])


def compare_voxels(
    values: Floats,
    tested: Floats,
    covariates: Floats,
    *,
    permutations: int,
    alpha: float,
    seed: int,
    progress: Progress = ignore_progress,
) -> VoxelTest:
    """`values` is (people, voxels), and `tested` marks groups. The model has an intercept, and is of full rank."""
    (people, voxels), count = values.shape, tested.shape[1]
    design = np.column_stack([np.ones(people), covariates, tested])
    _, groups, sizes = np.unique(tested, axis=0, return_inverse=True, return_counts=True)
    spreads = _spreads(values, design, groups)
    basis, triangle = np.linalg.qr(design / spreads[:, None])
    degrees = (count, people - basis.shape[1])
    nuisance, effect = basis[:, :-count], basis[:, -count:]
    # What is flipped comes from a fit that leans on the large groups. An even fit would pass some of a small
    # group's chance offset to everyone else, and flips of what is left would seldom reach it again.
    leaning = nuisance.T * sizes[groups]
    refit = np.linalg.solve(leaning @ nuisance, leaning)
    units, squares = np.empty((2, voxels, people), np.float32), np.empty(voxels)
    projections = np.empty((count, voxels))
    for block in (slice(at, at + 2048) for at in range(0, voxels, 2048)):
        given = values[:, block] / spreads[:, None]
        residuals = given - nuisance @ (nuisance.T @ given)
        # Where everyone has the same value, all that is left is rounding.
        residuals *= _squares(residuals) > 1e-12 * _squares(given)
        squares[block], projections[:, block] = _squares(residuals), effect.T @ residuals
        for own, each in zip(units, (residuals, residuals - nuisance @ (refit @ residuals)), strict=True):
            own[block] = (each / np.sqrt(_squares(each).clip(1e-300))).T

    def to_f(shares: Floats) -> Floats:
        return np.asarray(shares / (1 - shares).clip(1e-12) * degrees[1] / degrees[0])

    shares = (projections**2).sum(axis=0) / squares.clip(1e-300)
    maxima = _chance_maxima(units, basis, count, permutations, seed, progress)
    reached = permutations - np.searchsorted(maxima, shares)
    inverse = np.linalg.inv(triangle[-count:, -count:])
    return VoxelTest(
        f=to_f(shares),
        p_corrected=(1 + reached) / (1 + permutations),
        threshold=float(to_f(maxima[-int(alpha * (permutations + 1) + 1e-9)])),
        coefficients=inverse @ projections,
        unscaled_covariance=inverse @ inverse.T,
        residual_variance=squares * (1 - shares).clip(0) / degrees[1],
        degrees=degrees,
        spreads=spreads,
    )
