"""How far a map is stretched and folded at each node."""

from dataclasses import dataclass

import numpy as np

from neurocourse.maps.data import Data
from neurocourse.maps.grid import Floats, Grid
from neurocourse.maps.sheet import Sheet, expected_values

_ANGLES = np.arange(16) * 180 / 16


@dataclass(frozen=True)
class Geometry:
    magnification: Floats
    """Area in the data for a unit of area on the map."""
    curvature: Floats
    """The largest of 16 directions."""
    angle: Floats
    """That direction, in degrees anticlockwise from the x axis."""


def geometry(sheet: Sheet, data: Data, grid: Grid) -> Geometry:
    """Lengths are in SDs along continuous columns, and by the Fisher metric along discrete ones."""
    split = data.continuous
    chances = expected_values(sheet, data, grid.phi)[:, None, split:]

    def measured(derivatives: Floats) -> Floats:
        vectors = derivatives @ sheet.weights[:-1]
        logits = vectors[..., split:]
        vectors[..., split:] = np.sqrt(chances) * (logits - data.pooled(chances * logits))
        return vectors

    first, second = grid.derivatives()
    directions = np.column_stack([np.cos(np.radians(_ANGLES)), np.sin(np.radians(_ANGLES))])
    tangents = measured(first)
    bends = measured(np.einsum("hr,hs,krsm->khm", directions, directions, second, optimize=True))
    normal = np.linalg.norm(bends - bends @ np.linalg.pinv(tangents) @ tangents, axis=2)
    area = np.sqrt(np.maximum(np.linalg.det(tangents @ tangents.transpose(0, 2, 1)), 0))
    return Geometry(area, normal.max(axis=1), _ANGLES[normal.argmax(axis=1)])
