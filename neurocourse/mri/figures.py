"""Slices in MNI space, with the subject's left on the left."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from neurocourse.errors import InputError
from neurocourse.plotting import PALETTE, Draw, Stored, plain, styled

# The array's axis that each view cuts, that axis's name, and where it cuts by default.
_VIEWS = {
    "axial": (0, "z", (-36, -20, -4, 10, 22, 34, 46, 60)),
    "coronal": (1, "y", (-84, -64, -44, -26, -10, 8, 28, 48)),
    "sagittal": (2, "x", (-52, -36, -20, -4, 4, 20, 36, 52)),
}
_ACROSS = 4
_GREY = [[0, "black"], [1, "white"]]
_RISING = ["rgba(128,128,128,0)", "#D55E00", "#FFF3A0"]
_SIGNED = ["#C8F0FF", "#0072B2", *_RISING]
_MOST_CLUSTERS = 20
# Where these tissues lie in the template's brightness, in steps of 25.
_GREY_AND_WHITE = (6, 8)


class _Montage:
    """The same cuts through any volume, side by side in one picture."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], cuts: Sequence[tuple[str, float]]) -> None:
        self.arrays, self.cuts = arrays, cuts
        self.tile = [max(self._cut(arrays["template"], *cut).shape[axis] for cut in cuts) for axis in (0, 1)]
        self.across = min(_ACROSS, len(cuts))
        self.down = -(-len(cuts) // self.across)

    def _cut(self, volume: NDArray[Any], view: str, mm: float) -> NDArray[Any]:
        axis, affine = _VIEWS[view][0], self.arrays["affine"]
        index = round((mm - affine[2 - axis, 3]) / affine[2 - axis, axis])
        return np.asarray(volume.take(index, axis, mode="clip"))

    def _corner(self, number: int) -> tuple[int, int]:
        row, column = divmod(number, self.across)
        return (self.down - 1 - row) * self.tile[0], column * self.tile[1]

    def of(self, volume: NDArray[Any]) -> NDArray[Any]:
        picture = np.zeros((self.down * self.tile[0], self.across * self.tile[1]), volume.dtype)
        for number, cut in enumerate(self.cuts):
            piece = self._cut(volume, *cut)
            y, x = np.add(self._corner(number), np.subtract(self.tile, piece.shape) // 2)
            picture[y : y + piece.shape[0], x : x + piece.shape[1]] = piece
        return picture

    def grey(self, name: str) -> go.Heatmap:
        look = {"colorscale": _GREY, "zmin": 0, "zmax": 255, "zsmooth": "fast"}
        return go.Heatmap(z=self.of(self.arrays[name]), showscale=False, hoverinfo="skip", **look)

    def edges(self, name: str, level: float, colour: str) -> go.Contour:
        return go.Contour(
            z=self.of(self.arrays[name]),
            contours={"start": level, "end": level, "size": 1, "coloring": "none"},
            line={"color": colour, "width": 1.2},
            hoverinfo="skip",
        )

    def figure(self, traces: Iterable[Any], title: str, meta: dict[str, Any]) -> go.Figure:
        figure = styled(go.Figure(list(traces)), title, x="Cuts in MNI millimetres; left is on the left")
        for number, (view, mm) in enumerate(self.cuts):
            y, x = self._corner(number)
            label = {"text": f"{_VIEWS[view][1]} = {mm:.0f}", "font": {"color": "white"}, "showarrow": False}
            figure.add_annotation(x=x + 1, y=y + self.tile[0] - 1, xanchor="left", yanchor="top", **label)
        bare = {"showticklabels": False, "showgrid": False, "showline": False, "constrain": "domain"}
        figure.update_layout(xaxis=bare, yaxis={**bare, "scaleanchor": "x"}, meta=meta, showlegend=False)
        return figure.update_layout(height=130 + 270 * self.down, plot_bgcolor="black", margin_l=20)


def _choices(stored: Stored, **offered: Sequence[str]) -> tuple[dict[str, str], dict[str, Any]]:
    chosen = {name: stored.options.get(name, values[0]) for name, values in offered.items()}
    for name, value in chosen.items():
        if value not in offered[name]:
            raise InputError(f"{name}: choose one of {', '.join(offered[name])}.")
    return chosen, {"choices": offered, "options": chosen}


def _montage(stored: Stored, view: str) -> _Montage:
    if view in _VIEWS:
        return _Montage(stored.arrays(), [(view, mm) for mm in _VIEWS[view][2]])
    return _Montage(stored.arrays(), [("axial", 4), ("axial", 26), ("coronal", -14), ("sagittal", -10)])


def mni(stored: Stored) -> go.Figure:
    scans = [name for name in ("t1", "t2") if stored.result[name]]
    chosen, meta = _choices(stored, view=["overview", *_VIEWS], scan=scans)
    montage = _montage(stored, chosen["view"])
    title = f"The {chosen['scan'].upper()} in MNI space, under the template's outline"
    return montage.figure(
        [montage.grey(chosen["scan"]), montage.edges("template", 105, PALETTE[1])], title, meta
    )


def coregistration(stored: Stored) -> go.Figure:
    chosen, meta = _choices(stored, view=["overview", *_VIEWS])
    montage, arrays = _montage(stored, chosen["view"]), stored.arrays()
    level = np.mean([np.median(arrays["t1"][arrays["template"] // 25 == band]) for band in _GREY_AND_WHITE])
    traces = [montage.grey("t2"), montage.edges("t1", level, PALETTE[1])]
    return montage.figure(traces, "The T2, under the outline of the T1's white matter", meta)


def ratio(stored: Stored) -> go.Figure:
    chosen, meta = _choices(stored, view=["overview", *_VIEWS])
    montage = _montage(stored, chosen["view"])
    name, values = stored.result["ratio"].upper(), montage.of(stored.arrays()["ratio"]).astype(np.float32)
    image = go.Heatmap(
        z=np.where(values > 0, values, np.float32("nan")),
        colorscale="Viridis",
        zmin=0,
        zmax=3.5 if name == "T2/T1" else 1.3,
        hovertemplate="%{z:.2f}<extra></extra>",
    )
    return montage.figure([image], f"{name}, with white matter at 1", meta)


def slices(stored: Stored) -> go.Figure:
    result, peaks = stored.result, stored.table("clusters").head(_MOST_CLUSTERS)
    views = [*(f"cluster {number}" for number in peaks["cluster"]), *_VIEWS]
    shown = ["significant", "all"] if len(peaks) else ["all"]
    chosen, meta = _choices(stored, view=views, voxels=shown)
    if chosen["view"] in _VIEWS:
        montage = _montage(stored, chosen["view"])
    else:
        peak = peaks.iloc[views.index(chosen["view"])]
        montage = _Montage(stored.arrays(), [(view, peak[name]) for view, (_, name, _) in _VIEWS.items()])
    values, name = montage.of(stored.arrays()["statistic"]), result["statistic"]
    least = result["threshold"] if chosen["voxels"] == "significant" else 0
    most = max(float(np.abs(values).max()), 1.01 * result["threshold"])
    overlay = go.Heatmap(
        z=np.where(np.abs(values) > least, values, np.float32("nan")),
        colorscale=_SIGNED if name == "t" else _RISING,
        zmin=-most if name == "t" else 0,
        zmax=most,
        colorbar_title_text=name,
        hovertemplate=f"{name} = %{{z:.2f}}<extra></extra>",
    )
    groups = [plain(group) for group in result["groups"]]
    compared = f"{groups[1]} against {groups[0]}" if name == "t" else f"{len(groups)} groups"
    which = "voxels beyond" if least else "every voxel; significant only beyond"
    title = f"{stored.params['image'].upper()}, {compared}: {which} {name} = {result['threshold']:.2f}"
    return montage.figure([montage.grey("template"), overlay], title, meta)


def clusters(stored: Stored) -> go.Figure:
    people, compared = stored.table("participants"), stored.params["compare"]
    chosen, meta = _choices(
        stored, cluster=[str(n) for n in stored.table("clusters")["cluster"][:_MOST_CLUSTERS]]
    )
    figure = go.Figure(layout={"meta": meta, "showlegend": False, "xaxis": {"type": "category"}})
    for group in stored.result["groups"]:
        rows = people[people[compared] == group]
        values, codes = rows[f"cluster_{chosen['cluster']}"], rows["participant"]
        figure.add_box(y=values, name=plain(group), text=codes, boxpoints="all", pointpos=0, jitter=0.5)
    title = f"Cluster {chosen['cluster']}, by person (picked for its difference, so it overstates it)"
    return styled(figure, title, x=compared, y=f"{stored.params['image'].upper()}, with white matter at 1")


FIGURES: dict[str, Draw] = {each.__name__: each for each in (mni, coregistration, ratio, slices, clusters)}
