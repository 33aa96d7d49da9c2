"""What a job keeps so that later jobs can place people on its maps."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurocourse.maps.columns import Column
from neurocourse.maps.grid import Floats, Grid
from neurocourse.maps.schema import Summary
from neurocourse.maps.sheet import Sheet
from neurocourse.maps.tree import Tree


@dataclass(frozen=True)
class Model:
    columns: list[Column]
    summary: Summary
    tree: Tree
    occupancy: dict[str, Floats]
    """By map, how many of the people that it was trained on each node holds."""
    fences: dict[str, float]
    """By leaf, the log density a column below which a person is unusual."""


def to_arrays(model: Model) -> dict[str, NDArray[Any]]:
    sheets = model.tree.sheets
    description = {
        "columns": [asdict(column) for column in model.columns],
        "summary": model.summary,
        "grid": asdict(model.tree.grid),
        "maps": {name: {"variance": sheet.variance, "share": sheet.share} for name, sheet in sheets.items()},
        "fences": model.fences,
    }
    return {
        "description": np.array(json.dumps(description)),
        "weights": np.stack([sheet.weights for sheet in sheets.values()]),
        "occupancy": np.stack([model.occupancy[name] for name in sheets]),
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Model:
    stored = json.loads(arrays["description"].item())
    maps = stored["maps"]
    sheets = {name: Sheet(each, **maps[name]) for name, each in zip(maps, arrays["weights"], strict=True)}
    return Model(
        [Column(**column) for column in stored["columns"]],
        stored["summary"],
        Tree(Grid(**stored["grid"]), sheets),
        dict(zip(maps, arrays["occupancy"], strict=True)),
        stored["fences"],
    )
