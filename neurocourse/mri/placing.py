"""Finding the brain in a scan, and telling from its tissues whether it is a T1 or a T2."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from neurocourse.mri.bias import bias_field, corrected
from neurocourse.mri.registration import between, brain_points, from_template, refined
from neurocourse.mri.template import template
from neurocourse.mri.volume import Floats, Volume, apply, coarsened, cropped, reaches, smoothed, values_at

_POINTS = 20_000
_MARGIN_MM = 12
_MATCH_BLUR_MM = 4
_MATCH_BINS = 16
_LEAST_EXTENT_MM, _THICKEST_MM = 60, 8
_LEAST_COVERAGE = 0.5
_STRETCH_LIMITS = (0.65, 1.35)


@dataclass(frozen=True)
class Placed:
    raw: Volume
    """The box around the brain."""
    clean: Volume
    """Without its bias."""
    from_mni: Floats
    bias_percent: float
    coverage: float
    match: float
    looks_like: str | None


def could_be_head(shape: list[int], voxel_mm: list[float]) -> bool:
    if len(shape) != 3 or max(voxel_mm) > _THICKEST_MM:
        return False
    return bool(np.multiply(shape, voxel_mm).min() >= _LEAST_EXTENT_MM)


def _blurred(volume: Volume, points: Floats) -> Floats:
    return values_at(smoothed(coarsened(volume, 2), _MATCH_BLUR_MM), points)


@cache
def _atlas() -> tuple[Floats, Floats, Floats]:
    points, maps = brain_points(_POINTS), template()
    return _blurred(maps.t1, points), values_at(maps.white, points), values_at(maps.grey, points)


def _correlation_ratio(given: Floats, values: Floats) -> float:
    """How well `given` predicts the ranks of `values`, by a curve of any shape."""
    ranks = np.searchsorted(np.sort(values), values).astype(float)
    bins = np.searchsorted(np.sort(given), given) * _MATCH_BINS // len(given)
    predicted = (np.bincount(bins, ranks) / np.bincount(bins).clip(1))[bins]
    return float(min(predicted.std() / (ranks.std() or 1), 1))


def _contrast(values: Floats, white: Floats, grey: Floats) -> str | None:
    """Proton density and FLAIR are neither."""
    tissues = (white > 0.8, grey > 0.8, white + grey < 0.2)
    in_white, in_grey, in_fluid = (np.median(values[each]) if each.any() else np.nan for each in tissues)
    if in_grey < 0.95 * in_white and in_fluid < 0.8 * in_white:
        return "t1"
    return "t2" if in_grey > 1.05 * in_white and in_fluid > 1.4 * in_white else None


def _is_plausible(scan: Volume, from_mni: Floats) -> bool:
    stretches, points = np.linalg.svd(from_mni[:3, :3])[1], apply(from_mni, brain_points(_POINTS))
    is_head_sized = _STRETCH_LIMITS[0] < stretches.min() and stretches.max() < _STRETCH_LIMITS[1]
    filled = reaches(scan, points) & (values_at(scan, points) > 0)
    return bool(is_head_sized and filled.mean() >= _LEAST_COVERAGE)


def _placed(scan: Volume, from_mni: Floats, like: Floats) -> Placed | None:
    """`like` is what the scan should match, at each of the brain's points."""
    if not _is_plausible(scan, from_mni):
        return None
    points = apply(from_mni, brain_points(_POINTS))
    raw, gain = cropped(scan, points, _MARGIN_MM), bias_field(scan, from_mni)
    clean, seen = corrected(raw, gain), reaches(raw, points)
    _, white, grey = _atlas()
    return Placed(
        raw,
        clean,
        from_mni,
        bias_percent=float(100 * np.log(values_at(gain, points[seen])).std()),
        coverage=float(seen.mean()),
        match=_correlation_ratio(like[seen], _blurred(clean, points[seen])),
        looks_like=_contrast(values_at(clean, points[seen]), white[seen], grey[seen]),
    )


def place(scan: Volume) -> Placed | None:
    """None if no brain is found. The bias and the transform each help to find the other."""
    coarse = coarsened(scan, 2)
    rough = from_template(coarse)
    if not _is_plausible(coarse, rough):
        return None
    return _placed(scan, refined(corrected(coarse, bias_field(coarse, rough)), rough), _atlas()[0])


def place_beside(t1: Placed, other: Placed) -> Placed | None:
    """`other` again, now by way of the T1: one head's two scans differ only by a rigid move."""
    move = between(t1.clean, other.clean, t1.from_mni, other.from_mni @ np.linalg.inv(t1.from_mni))
    return _placed(
        other.raw, move @ t1.from_mni, _blurred(t1.clean, apply(t1.from_mni, brain_points(_POINTS)))
    )
