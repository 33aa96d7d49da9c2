"""The `mri-group-map` analysis. It works on logarithms, so a difference is a percentage."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from neurocourse.errors import InputError
from neurocourse.mri.design import Design, make_design
from neurocourse.mri.nifti import packed
from neurocourse.mri.permutation import VoxelTest, compare_voxels
from neurocourse.mri.schema import GroupMapParams, GroupMapResult
from neurocourse.mri.slices import backdrop
from neurocourse.mri.template import template
from neurocourse.mri.volume import Floats, Mask, Volume, apply, coarsened, smoothed
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress

_LEAST_COVERAGE = 0.8
_CLUSTERS_BY_PERSON = 20

Load = Callable[[str, str], Volume | None]
"""From a code and a job's id to that person's image on the template's 2 mm grid, 0 where it is missing."""


class _Smoother:
    """Within tissue only, so that fluid and the unscanned do not bleed in."""

    def __init__(self, params: GroupMapParams) -> None:
        self.params, self.tissue = params, template().tissue
        self.mask = template(params.voxel_mm).tissue
        self.usual_weight = self._blurred(self.tissue)

    def _on_grid(self, data: NDArray[Any]) -> Volume:
        return coarsened(template().t1.holding(data), self.params.voxel_mm)

    def _blurred(self, data: NDArray[Any]) -> Floats:
        return smoothed(self._on_grid(data), self.params.smoothing_mm).data[self.mask]

    def __call__(self, image: Volume) -> Floats:
        """The logarithm at each voxel of the mask, or NaN."""
        filled = self.tissue & (image.data > 0)
        total = self._blurred(np.log(image.data, out=np.zeros_like(image.data), where=filled))
        weight = self.usual_weight if filled.sum() == self.tissue.sum() else self._blurred(filled)
        return np.where(weight > 0.75 * self.usual_weight, total / weight.clip(1e-6), np.float32("nan"))


def _read_images(
    people: pd.DataFrame, load: Load, smooth: _Smoother, left_out: dict[str, str], progress: Progress
) -> dict[str, Floats]:
    rows = {}
    for done, (code, job) in enumerate(zip(people["participant"], people["job"], strict=True)):
        if (image := load(code, job)) is None:
            left_out[code] = "the image is no longer stored"
        elif np.isfinite(row := smooth(image)).mean() < _LEAST_COVERAGE:
            left_out[code] = f"the scans reach less than {_LEAST_COVERAGE:.0%} of the brain"
        else:
            rows[code] = row
        progress(done / len(people))
    return rows


def _percent(log_difference: Any) -> Any:
    return 100 * np.expm1(log_difference)


def _difference(test: VoxelTest, design: Design, voxel: int) -> tuple[Any, ...]:
    """The highest and lowest group, and the percentage between them with its interval.

    The interval holds for all voxels and pairs of groups at once, so picking the peak does not spoil it.
    """
    means = np.concatenate([[0], test.coefficients[:, voxel]])
    high, low = int(means.argmax()), int(means.argmin())
    contrast = (np.eye(len(means))[high] - np.eye(len(means))[low])[1:]
    variance = contrast @ test.unscaled_covariance @ contrast * test.residual_variance[voxel]
    difference, margin = means[high] - means[low], np.sqrt(test.degrees[0] * test.threshold * variance)
    return design.levels[high], design.levels[low], *_percent(difference + margin * np.array([0, -1, 1]))


def _clusters(grid: Volume, mask: Mask, signs: Floats, f: Floats) -> list[NDArray[np.intp]]:
    """Significant voxels of one sign that touch, even at a corner, the highest peak first."""
    found, spread = [], np.zeros(grid.data.shape, bool)
    for sign in (1, -1):
        spread[mask] = signs == sign
        labels = ndimage.label(spread, np.ones((3, 3, 3)))[0][mask]
        found += [voxels for (voxels,) in ndimage.value_indices(labels, ignore_value=0).values()]
    return sorted(found, key=lambda voxels: -f[voxels].max())


_CLUSTER_COLUMNS = {
    **dict.fromkeys(("cluster", "voxels"), int),
    **dict.fromkeys(("volume_ml", "x", "y", "z", "statistic", "p_corrected"), float),
    **dict.fromkeys(("higher", "lower"), "str"),
    **dict.fromkeys(("percent", "percent_low", "percent_high"), float),
}


def _finding(result: GroupMapResult, clusters: pd.DataFrame, image: str) -> str:
    groups = ", ".join(f"{count} {name}" for name, count in result.groups.items())
    if clusters.empty:
        return f"No voxel's {image.upper()} differs ({groups}; smallest corrected p = {result.p_value:.2g})."
    top = clusters.iloc[0]
    return (
        f"{image.upper()} differs in {len(clusters)} cluster{'s' * (len(clusters) > 1)} ({groups}). At the peak, "
        f"MNI ({top.x:.0f}, {top.y:.0f}, {top.z:.0f}), {top.higher} is {top.percent:.1f}% above {top.lower} "
        f"({top.percent_low:.1f} to {top.percent_high:.1f}; corrected p = {top.p_corrected:.2g})."
    )


def _warnings(result: GroupMapResult, mask: Mask) -> list[str]:
    share = result.voxels / mask.sum()
    return (
        [f"Only {share:.0%} of the brain is in every scan; the rest was not tested."] if share < 0.95 else []
    )


def analyse(
    people: pd.DataFrame, load: Load, params: GroupMapParams, progress: Progress = ignore_progress
) -> Outcome[GroupMapResult]:
    """`people` is from `describe_people`."""
    lacking = "no T1 image" if params.image == "t1" else "no ratio image"
    left_out, smooth = dict.fromkeys(people["participant"][people["job"].isna()], lacking), _Smoother(params)
    # Once before the images are read, so that a model that cannot be fitted is refused at once.
    design = make_design(people, params, left_out)
    rows = _read_images(design.people, load, smooth, left_out, lambda done: progress(done / 2))
    design = make_design(people, params, left_out)
    values = np.stack([rows.pop(code) for code in design.people["participant"]])
    shared, mask = np.isfinite(values).all(axis=0), smooth.mask.copy()
    if not shared.any():
        raise InputError("No part of the brain is in every scan.")
    mask[mask], values = shared, values[:, shared]
    test = compare_voxels(
        values,
        design.tested,
        design.nuisance,
        permutations=params.permutations,
        alpha=params.alpha,
        seed=params.seed,
        progress=lambda done: progress(0.5 + done / 2),
    )
    return _outcome(test, design, values, mask, params, left_out)


def _outcome(
    test: VoxelTest,
    design: Design,
    values: Floats,
    mask: Mask,
    params: GroupMapParams,
    left_out: dict[str, str],
) -> Outcome[GroupMapResult]:
    maps, is_t = template(params.voxel_mm), len(design.levels) == 2
    statistic = np.sign(test.coefficients[0]) * np.sqrt(test.f) if is_t else test.f
    significant = test.f > test.threshold
    clusters = _clusters(maps.t1, mask, np.sign(statistic) * significant, test.f)
    places, labels, rows = apply(maps.t1.affine, np.argwhere(mask)), np.zeros(len(statistic)), []
    people = design.people.rename(columns={"compared": params.compare})
    for number, voxels in enumerate(clusters, 1):
        peak, labels[voxels] = voxels[test.f[voxels].argmax()], number
        sizes = (number, len(voxels), len(voxels) * params.voxel_mm**3 / 1000)
        at_peak = (*places[peak], statistic[peak], test.p_corrected[peak])
        rows.append((*sizes, *at_peak, *_difference(test, design, peak)))
        if number <= _CLUSTERS_BY_PERSON:
            people[f"cluster_{number}"] = np.exp(values[:, voxels].mean(axis=1, dtype=float))
    table = pd.DataFrame(rows, columns=list(_CLUSTER_COLUMNS)).astype(_CLUSTER_COLUMNS)
    p_value = float(test.p_corrected.min())
    result = GroupMapResult(
        finding="",
        groups={level: int((design.people["compared"] == level).sum()) for level in design.levels},
        relative_sd=dict(zip(design.people["compared"], test.spreads, strict=True)),
        covariates=design.covariates,
        statistic="t" if is_t else "F",
        degrees_of_freedom=list(test.degrees[is_t:]),
        voxels=len(statistic),
        threshold=np.sqrt(test.threshold) if is_t else test.threshold,
        significant_voxels=int(significant.sum()),
        clusters=len(clusters),
        p_value=p_value,
        p_value_se=np.sqrt(p_value * (1 - p_value) / params.permutations),
    )
    result.finding = _finding(result, table, params.image)

    def image(inside: Floats, outside: float = 0) -> Volume:
        data = np.full(mask.shape, outside, np.float32)
        data[mask] = inside
        return maps.t1.holding(data)

    intent = ("t test" if is_t else "f test", tuple(result.degrees_of_freedom))
    files = {
        "statistic.nii.gz": packed(image(statistic), "mni", intent),
        "p-corrected.nii.gz": packed(image(test.p_corrected, 1), "mni", ("p value",)),
        "clusters.nii.gz": packed(image(labels), "mni", ("label",)),
    }
    if is_t:
        files["percent.nii.gz"] = packed(image(_percent(test.coefficients[0])), "mni")
    people["date"] = people["date"].dt.date
    return Outcome(
        result,
        {"clusters": table, "participants": people, "excluded": excluded_table(left_out.items())},
        ["slices", "clusters"] if clusters else ["slices"],
        _warnings(result, maps.tissue),
        model={"statistic": image(statistic).data, **backdrop(maps)},
        files=files,
    )
