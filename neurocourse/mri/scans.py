"""From an upload's series to the ratio image in MNI space."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.errors import InputError
from neurocourse.mri.intake import Kept, Series
from neurocourse.mri.nifti import packed
from neurocourse.mri.placing import Placed, could_be_head, place, place_beside
from neurocourse.mri.schema import Fit, MriParams, MriResult
from neurocourse.mri.slices import as_grey, backdrop
from neurocourse.mri.template import template
from neurocourse.mri.volume import Mask, Volume, coarsened, resampled
from neurocourse.outcome import Outcome

CONTRASTS = ("t1", "t2")
# Below these a fit has failed. Real heads score about 0.75 as a T1 and 0.55 as a T2; upside down, 0.2.
LEAST_MATCH = {"t1": 0.45, "t2": 0.3, "pair": 0.3}
_FLOOR = 0.1
"""Of white matter's brightness. It bounds the ratio where either scan is nearly black."""

Earlier = Callable[[str], tuple[Kept, int] | None]
"""For `t1` or `t2`: the series that an earlier upload gave for the same visit."""


@dataclass(frozen=True)
class _Scan:
    placed: Placed
    series: int | None


def _recognised(kept: Kept, series: Series) -> Placed | None:
    is_head = could_be_head(series.shape, series.voxel_mm)
    return place(kept.image(series.series).volume()) if is_head else None


def _choose(kept: Kept, params: MriParams, warnings: list[str]) -> tuple[dict[str, _Scan], pd.DataFrame]:
    listed, asked = kept.series(), {"t1": params.t1_series, "t2": params.t2_series}
    for contrast, number in asked.items():
        if number and number not in (numbers := [each.series for each in listed]):
            raise InputError(f"{contrast}_series: there is no series {number}. The file has {numbers}.")
    chosen, rivals, rows = dict[str, _Scan](), dict[str, list[Series]](), []
    for series in sorted(listed, key=lambda each: each.derived):  # A reformat yields to its original.
        placed = _recognised(kept, series)
        fits = placed and placed.looks_like and placed.match >= LEAST_MATCH[placed.looks_like]
        looks_like = placed.looks_like if placed and fits else None
        rows.append(asdict(series) | {"looks_like": looks_like, "match": placed.match if placed else np.nan})
        named = next((contrast for contrast, number in asked.items() if number == series.series), None)
        if named and not placed:
            raise InputError(f"{named}_series: no whole brain was found in series {series.series}.")
        if named and looks_like not in (None, named):
            raise InputError(f"{named}_series: series {series.series} is a {str(looks_like).upper()}.")
        role = named or (looks_like if looks_like and not asked[looks_like] else None)
        if role and placed:
            chosen.setdefault(role, _Scan(placed, series.series))
            rivals.setdefault(role, []).append(series)
    for role, (first, *others) in rivals.items():
        if equals := [each.series for each in others if each.derived == first.derived]:
            del chosen[role]
            warnings.append(
                f"Series {sorted([first.series, *equals])} each look like a {role.upper()}. "
                f"Read the file again with `{role}_series`."
            )
    used = {scan.series: role for role, scan in chosen.items()}
    return chosen, _series_table(rows, used)


def _series_table(rows: list[dict[str, Any]], used: Mapping[int | None, str]) -> pd.DataFrame:
    table = pd.DataFrame(rows).sort_values("series", ignore_index=True)
    for column in ("shape", "voxel_mm"):
        table[column] = [" x ".join(f"{each:g}" for each in sizes) for sizes in table[column]]
    table.insert(1, "used_as", table["series"].map(used))
    texts = dict.fromkeys(("used_as", "looks_like", "scanner"), "str")
    return table.astype(texts | dict.fromkeys(("repetition_ms", "echo_ms", "inversion_ms"), float))


def _to_mni(volume: Volume, t1: Placed) -> Volume:
    """The geometric mean of the positive values in each voxel, so that either ratio is the other's inverse."""
    filled = volume.data > 0
    logs = np.log(volume.data, out=np.zeros_like(volume.data), where=filled)
    total, share = (
        resampled(coarsened(volume.holding(each), 2).moved(np.linalg.inv(t1.from_mni)), template().t1).data
        for each in (logs, filled)
    )
    inside = (share > 0.5) & (template().brain.data > 0.5)
    return template().t1.holding(np.exp(total / share.clip(0.5)) * inside)


def _native_images(t1: Placed, t2: Placed | None, direction: str) -> dict[str, Volume]:
    """On the T1's grid, the brain alone, each scaled so that white matter's median is 1."""
    maps = template()
    brain, white = (resampled(each.moved(t1.from_mni), t1.clean).data for each in (maps.brain, maps.white))
    scans = {"t1": t1.clean.data}
    if t2:
        scans["t2"] = resampled(t2.clean.moved(t1.from_mni @ np.linalg.inv(t2.from_mni)), t1.clean).data

    def calibrated(data: NDArray[Any], inside: Mask) -> NDArray[Any]:
        reference = data[inside & (white > 0.9)]
        if not len(reference):
            raise InputError("The scans share no white matter. Send scans of the whole brain.")
        return np.asarray(data * inside / np.median(reference))

    images = {name: calibrated(data, (brain > 0.5) & (data > 0)) for name, data in scans.items()}
    if t2:
        above, below = (images[name].clip(_FLOOR) for name in direction.split("/"))
        images["ratio"] = calibrated(above / below, (images["t1"] > 0) & (images["t2"] > 0))
    return {name: t1.clean.holding(data) for name, data in images.items()}


def _is_shifted(scan: Volume) -> bool:
    """Interpolation leaves a few values just under 0; a shift leaves the whole background well under it."""
    low, high = np.percentile(scan.data[::3, ::3, ::3], [5, 99])
    return bool(low < -0.05 * high)


def _fit(scan: _Scan) -> Fit:
    placed = scan.placed
    return Fit(
        series=scan.series,
        match=placed.match,
        coverage=placed.coverage,
        bias_percent=placed.bias_percent,
        from_mni=placed.from_mni.round(6).tolist(),
    )


def _finding(result: MriResult, series: int) -> str:
    if result.ratio:
        return f"The {result.ratio.upper()} ratio is in MNI space. Check the overlays by eye."
    if result.t1 and result.t2:
        return "There is no ratio, since the T2 does not line up with the T1."
    if result.t1 or result.t2:
        has, lacks = ("T1", "T2") if result.t1 else ("T2", "T1")
        return f"The {has} is stored. The ratio follows when a {lacks} of {result.date} is sent."
    return f"{series} series de-identified and stored; none was taken as a T1 or T2 of a whole brain."


def process(
    kept: Kept, params: MriParams, day: date, earlier: Earlier = lambda _: None
) -> Outcome[MriResult]:
    warnings: list[str] = []
    scans, table = _choose(kept, params, warnings)
    if "t1" in scans and scans["t1"].placed.match < LEAST_MATCH["t1"]:
        raise InputError("t1_series: this series does not fit the template as a T1 would.")
    for contrast in CONTRASTS if len(scans) == 1 and not warnings else ():
        source = None if contrast in scans else earlier(contrast)
        if source and (placed := place(source[0].image(source[1]).volume())):
            scans[contrast] = _Scan(placed, None)
    warnings += [
        f"The {name.upper()} has negative values, as after standardising, so its ratios mean little. "
        "Send the scanner's magnitude image."
        for name, scan in scans.items()
        if _is_shifted(scan.placed.raw)
    ]
    t1, t2 = scans["t1"].placed if "t1" in scans else None, None
    if t1 and "t2" in scans:
        if t2 := place_beside(t1, scans["t2"].placed):
            scans["t2"] = _Scan(t2, scans["t2"].series)
        if not t2 or t2.match < LEAST_MATCH["pair"]:
            t2 = None
            warnings.append("The T1 and T2 could not be lined up. See the figure `coregistration`.")

    files = {}
    shown = {
        name: resampled(
            coarsened(scan.placed.clean, 2).moved(np.linalg.inv(scan.placed.from_mni)), template().t1
        )
        for name, scan in scans.items()
    }
    if t1:
        for name, volume in _native_images(t1, t2, params.ratio).items():
            in_mni = _to_mni(volume, t1)
            files[f"{name}.nii.gz"] = packed(volume, "scanner", short=True)
            files[f"{name}-mni.nii.gz"] = packed(in_mni, "mni")
            shown.setdefault(name, in_mni)
    fits: dict[str, Any] = {name: _fit(scan) for name, scan in scans.items()}
    result = MriResult(finding="", date=day, ratio=params.ratio if t2 else None, **fits)
    result.finding = _finding(result, len(table))
    figures = {"mni": bool(scans), "coregistration": len(scans) == 2, "ratio": bool(t2)}
    arrays = {name: as_grey(volume) for name, volume in shown.items() if name != "ratio"}
    if t2:
        arrays["ratio"] = shown["ratio"].data.astype(np.float16)
    return Outcome(
        result,
        {"series": table},
        [name for name, is_drawn in figures.items() if is_drawn],
        warnings,
        model=arrays | backdrop(template()) if scans else {},
        files=files,
    )
