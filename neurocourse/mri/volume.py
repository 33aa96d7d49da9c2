"""An image with its place in space, and ways to sample it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from neurocourse.compiled import compiled

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
FWHM_PER_SD = float(np.sqrt(8 * np.log(2)))


@dataclass(frozen=True)
class Volume:
    data: Floats
    """Three axes, float32 in C order."""
    affine: Floats
    """From voxel indices to millimetres right, anterior and superior."""

    @property
    def spacing(self) -> Floats:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    def holding(self, data: NDArray[Any]) -> "Volume":
        """Other values on the same grid."""
        return Volume(np.ascontiguousarray(data, np.float32), self.affine)

    def moved(self, transform: Floats) -> "Volume":
        """The same voxels in another space, with no resampling."""
        return Volume(self.data, transform @ self.affine)


def apply(transform: Floats, points: NDArray[Any]) -> Floats:
    return np.asarray(points @ transform[:3, :3].T + transform[:3, 3])


@compiled(fastmath=True, forceinline=True)
def _cell(position: float, size: int) -> tuple[int, int, float]:
    position = min(max(position, 0.0), size - 1.0)
    low = int(position)
    return low, min(low + 1, size - 1), position - low


@compiled(fastmath=True, forceinline=True)
def trilinear(data: Floats, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """The value at a voxel position and its three slopes. Beyond an edge, the edge's value."""
    i, i1, a = _cell(x, data.shape[0])
    j, j1, b = _cell(y, data.shape[1])
    k, k1, c = _cell(z, data.shape[2])
    d00, d01 = data[i, j, k1] - data[i, j, k], data[i, j1, k1] - data[i, j1, k]
    d10, d11 = data[i1, j, k1] - data[i1, j, k], data[i1, j1, k1] - data[i1, j1, k]
    v00, v01 = data[i, j, k] + c * d00, data[i, j1, k] + c * d01
    v10, v11 = data[i1, j, k] + c * d10, data[i1, j1, k] + c * d11
    near, far = v00 + b * (v01 - v00), v10 + b * (v11 - v10)
    along_y = (1 - a) * (v01 - v00) + a * (v11 - v10)
    along_z = (1 - a) * (d00 + b * (d01 - d00)) + a * (d10 + b * (d11 - d10))
    return near + a * (far - near), (far - near) * (x > 0), along_y * (y > 0), along_z * (z > 0)


@compiled(fastmath=True)
def _resample(data: Floats, to: Floats, out: Floats) -> None:
    nx, ny, nz = data.shape
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                x = to[0, 0] * i + to[0, 1] * j + to[0, 2] * k + to[0, 3]
                y = to[1, 0] * i + to[1, 1] * j + to[1, 2] * k + to[1, 3]
                z = to[2, 0] * i + to[2, 1] * j + to[2, 2] * k + to[2, 3]
                if -0.5 <= x <= nx - 0.5 and -0.5 <= y <= ny - 0.5 and -0.5 <= z <= nz - 0.5:
                    out[i, j, k] = trilinear(data, x, y, z)[0]


def resampled(source: Volume, onto: Volume) -> Volume:
    """Trilinear, and 0 where the source does not reach."""
    out = np.zeros(onto.data.shape, np.float32)
    _resample(source.data, np.ascontiguousarray(np.linalg.inv(source.affine) @ onto.affine), out)
    return Volume(out, onto.affine)


def values_at(volume: Volume, points: Floats) -> Floats:
    voxels = apply(np.linalg.inv(volume.affine), points)
    return np.asarray(ndimage.map_coordinates(volume.data, voxels.T, order=1, mode="nearest"))


def reaches(volume: Volume, points: Floats) -> Mask:
    voxels = apply(np.linalg.inv(volume.affine), points)
    return np.asarray(((voxels >= 0) & (voxels <= np.subtract(volume.data.shape, 1))).all(axis=1))


def coarsened(volume: Volume, mm: float) -> Volume:
    """Means of blocks of whole voxels, about `mm` wide."""
    factors = np.clip(np.floor(mm / volume.spacing + 0.3).astype(int), 1, volume.data.shape)
    data = volume.data
    for axis, factor in enumerate(factors):
        whole = data.shape[axis] // factor * factor
        first, *rest = (data[(slice(None),) * axis + (slice(at, whole, factor),)] for at in range(factor))
        data = sum(rest, first)
    blocks = np.diag([*factors, 1.0])
    blocks[:3, 3] = (factors - 1) / 2
    return Volume(np.ascontiguousarray(data / np.float32(factors.prod())), volume.affine @ blocks)


def smoothed(volume: Volume, fwhm_mm: float) -> Volume:
    widths = fwhm_mm / FWHM_PER_SD / volume.spacing
    return volume.holding(ndimage.gaussian_filter(volume.data, widths, truncate=3))


def cropped(volume: Volume, points: Floats, margin_mm: float) -> Volume:
    """The box of voxels around these points."""
    voxels, margin = apply(np.linalg.inv(volume.affine), points), margin_mm / volume.spacing
    low = np.clip(voxels.min(axis=0) - margin, 0, np.subtract(volume.data.shape, 1)).astype(int)
    high = np.maximum(np.ceil(voxels.max(axis=0) + margin).astype(int), low) + 1
    shift = np.eye(4)
    shift[:3, 3] = low
    return Volume(np.ascontiguousarray(volume.data[tuple(map(slice, low, high))]), volume.affine @ shift)
