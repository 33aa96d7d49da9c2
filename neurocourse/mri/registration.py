"""Rigid and affine registration by mutual information (Mattes et al. 2003), from coarse to fine.

A transform takes a point of the fixed image to the matching point of the moving one, in millimetres.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage, optimize
from scipy.spatial.transform import Rotation

from neurocourse.compiled import compiled
from neurocourse.mri.template import template
from neurocourse.mri.volume import (
    Floats,
    Volume,
    apply,
    coarsened,
    reaches,
    smoothed,
    trilinear,
    values_at,
)

_BINS = 32
_FEWEST_POINTS = 200
# A step of 1 in any parameter moves a point this far from the centre by about 1 mm.
_RADIUS_MM = 50.0
_TURNS_DEG = ((0, 0, 0), (-25, 0, 0), (25, 0, 0), (0, -20, 0), (0, 20, 0), (0, 0, -20), (0, 0, 20))
# The template is larger than most brains.
_USUAL_SIZE = 0.94
_FLATTEN_MM = 60
_CROWN_MM = 90


@dataclass(frozen=True)
class Level:
    voxel_mm: int
    blur_mm: float
    points: int


_COARSE, _MIDDLE, _FINE = Level(4, 8, 3_000), Level(4, 0, 10_000), Level(2, 0, 40_000)


@dataclass(frozen=True)
class Samples:
    """Places in the fixed image, and its values there."""

    points: Floats
    values: Floats


@compiled()
def _to_pointwise(joint: Floats, count: int) -> float:
    """Turns each cell of a joint histogram into its information, and gives their sum over the points."""
    in_row, in_column, total = np.zeros(joint.shape[0]), np.zeros(joint.shape[1]), 0.0
    for row, column in np.ndindex(joint.shape):
        in_row[row] += joint[row, column]
        in_column[column] += joint[row, column]
    for row, column in np.ndindex(joint.shape):
        weight = float(joint[row, column])
        if weight > 0:
            joint[row, column] = np.log(weight * count / (in_row[row] * in_column[column]))
            total += weight * float(joint[row, column])
    return total


@compiled(fastmath=True)
def _information(
    data: Floats, voxels: Floats, rows: Floats, low: float, scale: float
) -> tuple[float, Floats]:
    """The mutual information, and its slope in each point's position. `rows` are the fixed values in bins."""
    count = len(voxels)
    joint, columns, slopes = np.zeros((_BINS + 1, _BINS + 3)), np.empty(count), np.empty((count, 3))
    for n in range(count):
        value, slopes[n, 0], slopes[n, 1], slopes[n, 2] = trilinear(
            data, voxels[n, 0], voxels[n, 1], voxels[n, 2]
        )
        columns[n] = (value - low) * scale
        column = min(max(columns[n], 0.0), _BINS - 1.0)
        row, at = int(rows[n]), int(column)
        t = column - at
        # A quadratic B-spline window makes the histogram, and so the measure, smooth.
        joint[row, at] += (1 - t) ** 2 / 2
        joint[row, at + 1] += 0.5 + t * (1 - t)
        joint[row, at + 2] += t * t / 2
    total = _to_pointwise(joint, count)
    for n in range(count):
        pull = 0.0
        if 0 < columns[n] < _BINS - 1:
            row, at = int(rows[n]), int(columns[n])
            t = columns[n] - at
            pull = (t - 1) * joint[row, at] + (1 - 2 * t) * joint[row, at + 1] + t * joint[row, at + 2]
        for axis in range(3):
            slopes[n, axis] *= pull * scale / count
    return total / count, slopes


def _binning(values: Floats) -> tuple[float, float]:
    low, high = np.percentile(values, [0.2, 99.8])
    return float(low), (_BINS - 1) / float(high - low) if high > low else 0.0


def _rotation(step: Floats) -> Floats:
    return np.asarray(Rotation.from_rotvec(step / _RADIUS_MM).as_matrix())


def _improve(fixed: Samples, moving: Volume, start: Floats, *, rigid: bool) -> tuple[Floats, float]:
    """The nearest optimum, and the information there, less the share of points that the image misses."""
    seen = reaches(moving, apply(start, fixed.points))
    if seen.sum() < _FEWEST_POINTS:
        return start, 0.0
    points, values = fixed.points[seen], fixed.values[seen]
    centre = points.mean(axis=0)
    offsets = np.column_stack([points - centre, np.ones(len(points))])
    low, scale = _binning(values)
    rows = np.clip((values.astype(float) - low) * scale + 0.5, 0, _BINS)
    columns = _binning(values_at(moving, apply(start, points)))
    to_voxels = np.linalg.inv(moving.affine) @ start

    def change(step: Floats) -> Floats:
        """From an offset to the point that takes its place."""
        linear = _rotation(step[3:]) if rigid else np.eye(3) + step[3:].reshape(3, 3) / _RADIUS_MM
        return np.vstack([np.column_stack([linear, centre + step[:3]]), [0, 0, 0, 1]])

    def loss(step: Floats) -> tuple[float, Floats]:
        changed = change(step)
        information, slopes = _information(moving.data, offsets @ (to_voxels @ changed)[:3].T, rows, *columns)
        slope = to_voxels[:3, :3].T @ (slopes.T @ offsets)
        linear = slope[:, :3].ravel() / _RADIUS_MM
        if rigid:
            turns = (_rotation(step[3:] + 1e-4 * np.eye(3)) - changed[:3, :3]) / 1e-4
            linear = (turns * slope[:, :3]).sum(axis=(1, 2))
        return -information, -np.concatenate([slope[:, 3], linear])

    found = optimize.minimize(
        loss, np.zeros(6 if rigid else 12), jac=True, method="L-BFGS-B", options={"maxfun": 60, "ftol": 2e-6}
    )
    return start @ change(found.x) @ _shift(-centre), float(-found.fun * seen.mean())


def _shift(by: Floats) -> Floats:
    transform = np.eye(4)
    transform[:3, 3] = by
    return transform


def _seen_at(volume: Volume, level: Level) -> Volume:
    coarse = coarsened(volume, level.voxel_mm)
    return smoothed(coarse, level.blur_mm) if level.blur_mm else coarse


@cache
def brain_points(count: int, rim: int = 0) -> Floats:
    """Random places in the template's brain, widened by `rim` voxels. A grid would favour whole-voxel shifts."""
    brain, random = template().brain, np.random.default_rng(0)
    mask = brain.data > 0.5
    voxels = np.argwhere(ndimage.binary_dilation(mask, iterations=rim) if rim else mask)
    chosen = voxels[np.sort(random.choice(len(voxels), count, replace=False))]
    return apply(brain.affine, chosen + random.uniform(-0.5, 0.5, chosen.shape))


def _samples(fixed: Volume, level: Level, rim: int) -> Samples:
    points = brain_points(level.points, rim)
    points = points[reaches(fixed, points)]
    return Samples(points, values_at(_seen_at(fixed, level), points))


@cache
def _template_samples(level: Level) -> Samples:
    return _samples(template().t1, level, rim=1)


def _crown(volume: Volume) -> Floats:
    """The middle of the top of the head. Unlike the centre of mass, it does not depend on how much neck shows."""
    bright = volume.data > volume.data.mean()
    points = apply(volume.affine, np.argwhere(bright if bright.any() else ~bright))
    return np.asarray(points[points[:, 2] > np.percentile(points[:, 2], 99.5) - _CROWN_MM].mean(axis=0))


def _best(fixed: Samples, moving: Volume, starts: Sequence[Floats], *, rigid: bool) -> list[Floats]:
    """The optimum from each start, the best first."""
    fits = [_improve(fixed, moving, start, rigid=rigid) for start in starts]
    return [transform for transform, _ in sorted(fits, key=lambda fit: -fit[1])]


def _flattened(volume: Volume) -> Volume:
    """Divided by the brightness of the head around each voxel, since a strong bias misleads a search from afar."""
    head = volume.data > volume.data.mean() / 2
    total, share = (smoothed(volume.holding(each), _FLATTEN_MM).data for each in (volume.data * head, head))
    return volume.holding(np.divide(volume.data * share, total, out=np.zeros_like(total), where=total > 0))


def from_template(head: Volume) -> Floats:
    """Roughly, the affine transform from MNI space to a head of any contrast, with or without its skull."""
    middle = _flattened(_seen_at(head, _MIDDLE))
    coarse = _seen_at(middle, _COARSE)
    there, here, starts = _crown(coarse), _crown(template(4).t1), []
    for turn in Rotation.from_euler("xyz", _TURNS_DEG, degrees=True).as_matrix():
        pose = np.eye(4)
        pose[:3, :3] = _USUAL_SIZE * turn
        starts.append(_shift(there) @ pose @ _shift(-here))
    found = _best(_template_samples(_COARSE), coarse, starts, rigid=True)
    found = _best(_template_samples(_COARSE), coarse, found[:3], rigid=False)
    return _best(_template_samples(_MIDDLE), middle, found[:2], rigid=False)[0]


def refined(head: Volume, start: Floats) -> Floats:
    """The step after `from_template`, best taken once the bias is gone."""
    return _improve(_template_samples(_FINE), _seen_at(head, _FINE), start, rigid=False)[0]


def between(fixed: Volume, moving: Volume, from_mni: Floats, guess: Floats) -> Floats:
    """The rigid transform between two scans of one head, judged over the brain, which `from_mni` finds in `fixed`.

    It starts both from the headers' positions and from the rigid part of `guess`.
    """
    in_mni, fine = _seen_at(fixed, _FINE).moved(np.linalg.inv(from_mni)), _seen_at(moving, _FINE)

    def samples(level: Level) -> Samples:
        found = _samples(in_mni, level, rim=2)
        return Samples(apply(from_mni, found.points), found.values)

    left, _, right = np.linalg.svd(guess[:3, :3])
    turn, centre = np.eye(4), apply(from_mni, brain_points(_COARSE.points).mean(axis=0))
    turn[:3, :3] = left @ right
    starts = [np.eye(4), _shift(apply(guess, centre)) @ turn @ _shift(-centre)]
    found = _best(samples(_COARSE), _seen_at(fine, _COARSE), starts, rigid=True)[0]
    for level in (_MIDDLE, _FINE):
        found = _improve(samples(level), _seen_at(fine, level), found, rigid=True)[0]
    return found
