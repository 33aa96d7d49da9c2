"""A linear model at every voxel, with the family-wise error controlled by the permuted maximum.

Permutations follow Freedman and Lane (Winkler et al. 2014): what is shuffled is what the covariates leave
unexplained. With those residuals scaled to length 1, F depends only on their projections on an orthonormal
basis of the design, so many permutations are one matrix product.

Shuffling assumes that everyone varies alike, and finds false voxels in most maps if a small group varies
more than a large one, as patients often do. Flipping the residuals' signs assumes only that each person's
error is symmetric. So both are done, and a voxel gets the larger of its two p-values.
"""

from dataclasses import dataclass

import numpy as np

from neurocourse.compiled import compiled
from neurocourse.mri.volume import Floats
from neurocourse.outcome import Progress, ignore_progress

# A block's products stay in the processor's cache.
_VOXELS_A_BLOCK, _ROWS_A_BLOCK = 512, 256
# Rounding must not break a tie between a voxel and the same arrangement drawn again.
_TIE = 1 - 1e-5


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
    """Sorted, and at each rank the larger of what shuffling and flipping give."""
    random, people = np.random.default_rng(seed), len(basis)
    orders = random.permuted(np.tile(np.arange(people), (draws, 1)), axis=1)
    signs = random.choice(np.array([-1, 1], np.int8), (draws, people))
    maxima, step = np.empty((2, draws)), max(_ROWS_A_BLOCK // basis.shape[1], 64)
    for block in (slice(first, first + step) for first in range(0, draws, step)):
        # A shuffle keeps the mean at 0, so the intercept's column is left out.
        maxima[0, block] = _largest_shares(units, basis[orders[block], 1:], tested)
        maxima[1, block] = _largest_shares(units, signs[block, :, None] * basis, tested)
        progress(block.start / draws)
    return np.asarray(np.sort(maxima).max(axis=0) / _TIE)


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
    """`values` is (people, voxels). The model also has an intercept, and must be of full rank."""
    people, voxels = values.shape
    basis, triangle = np.linalg.qr(np.column_stack([np.ones(people), covariates, tested]))
    count = tested.shape[1]
    degrees = (count, people - basis.shape[1])
    nuisance, effect = basis[:, :-count], basis[:, -count:]
    units, squares = np.empty((voxels, people), np.float32), np.empty(voxels)
    projections = np.empty((count, voxels))
    for block in (slice(at, at + 8192) for at in range(0, voxels, 8192)):
        given = values[:, block].astype(float)
        residuals = given - nuisance @ (nuisance.T @ given)
        # Where everyone has the same value, all that is left is rounding.
        residuals *= (residuals**2).sum(axis=0) > 1e-12 * (given**2).sum(axis=0)
        squares[block], projections[:, block] = (residuals**2).sum(axis=0), effect.T @ residuals
        units[block] = (residuals / np.sqrt(squares[block].clip(1e-300))).T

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
    )
