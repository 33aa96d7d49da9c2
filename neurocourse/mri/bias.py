"""The smooth gain that a coil lays over a scan, found with the template's help (Van Leemput et al. 1999).

Log intensity is a mixture of white matter, grey matter, fluid and outliers such as lesions, plus a cubic in
MNI coordinates. Expectation-maximisation fits both. Knowing where each tissue is likely keeps the anatomy
out of the gain, which a method that sees only the histogram cannot do.
"""

from functools import cache
from itertools import product

import numpy as np

from neurocourse.mri.registration import brain_points
from neurocourse.mri.template import template
from neurocourse.mri.volume import Floats, Volume, apply, coarsened, reaches, resampled, values_at

_POINTS = 15_000
_DEGREE = 3
_ROUNDS = 40
_SETTLED = 2e-4
_OUTLIER_DENSITY = 0.05
_LEAST_VARIANCE = 1e-4
_RIDGE = 1e-5


def _powers(points: Floats) -> Floats:
    brain = brain_points(_POINTS)
    x, y, z = (2 * (points - brain.min(axis=0)) / np.ptp(brain, axis=0) - 1).clip(-1, 1).T
    degrees = [each for each in product(range(_DEGREE + 1), repeat=3) if sum(each) <= _DEGREE]
    return np.column_stack([x**a * y**b * z**c for a, b, c in degrees])


@cache
def _atlas() -> tuple[Floats, Floats, Floats]:
    """Each tissue's chance at each point, and the polynomial's terms there and on a coarse grid."""
    points, grid = brain_points(_POINTS), template(8).t1
    white, grey = (values_at(tissue, points) for tissue in (template().white, template().grey))
    chances = np.stack([white, grey, 1 - white - grey]).clip(0.02)
    everywhere = apply(grid.affine, np.indices(grid.data.shape).reshape(3, -1).T)
    return chances / chances.sum(axis=0), _powers(points), _powers(everywhere)


def _fit(logs: Floats, chances: Floats, terms: Floats) -> Floats:
    # Voxels that mix tissues are commoner near the surface. Terms for the mixture keep that out of the gain.
    smooth, terms = terms.shape[1], np.column_stack([terms, *chances[:2], *chances[:2] ** 2])
    coefficients, field, belief = np.zeros(terms.shape[1]), np.zeros(len(logs)), chances**4
    for _ in range(_ROUNDS):
        clean, sizes = logs - field, belief.sum(axis=1, keepdims=True) + 1e-9
        means = (belief @ clean)[:, None] / sizes
        squares = (clean - means) ** 2
        variances = ((belief * squares).sum(axis=1, keepdims=True) / sizes).clip(_LEAST_VARIANCE)
        belief = chances * np.exp(-squares / (2 * variances)) / np.sqrt(2 * np.pi * variances)
        belief /= belief.sum(axis=0) + _OUTLIER_DENSITY
        precision = belief / variances
        gram = (terms.T * precision.sum(axis=0)) @ terms
        gram += _RIDGE * gram[0, 0] * np.eye(len(gram))
        coefficients = np.linalg.solve(gram, (precision * (logs - means)).sum(axis=0) @ terms)
        field, before = terms @ coefficients, field
        if (field - before).std() < _SETTLED:
            break
    coefficients[0] -= terms[:, :smooth].mean(axis=0) @ coefficients[:smooth]
    return coefficients[:smooth]


def bias_field(scan: Volume, from_mni: Floats) -> Volume:
    """The gain, on a coarse grid in the scan's space, with a geometric mean of 1 over the brain."""
    points, grid = brain_points(_POINTS), template(8).t1
    chances, terms, terms_on_grid = _atlas()
    coarse = coarsened(scan, 2).moved(np.linalg.inv(from_mni))
    values = values_at(coarse, points)
    usable = reaches(coarse, points) & (values > max(0.1 * float(np.median(values)), 0))
    coefficients = _fit(np.log(values[usable]), chances[:, usable], terms[usable])
    field = (terms_on_grid @ coefficients).clip(-2, 2)
    return grid.holding(np.exp(field).reshape(grid.data.shape)).moved(from_mni)


def corrected(scan: Volume, gain: Volume) -> Volume:
    # Resampling gives 0 beyond the template's box, where the scan stays as it is.
    return scan.holding(scan.data * (1 + resampled(gain.holding(1 / gain.data - 1), scan).data))
