"""Reading NIfTI, and writing it with a new header that holds geometry and nothing else."""

import gzip
import io
import math
import zlib
from dataclasses import dataclass
from typing import IO, Any

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from neurocourse.errors import InputError
from neurocourse.mri.volume import Floats, Volume

MAX_VOXELS = 2**27
HEAD_BYTES = 4096
_MAX_HEADER_BYTES = 2**24
_LARGEST_VALUE = 1e30
"""Beyond it sums overflow, so like NaN it counts as missing."""
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_DAMAGED = "A NIfTI file is damaged or cut short. Export it again."


@dataclass(frozen=True)
class Image:
    """Voxels as the file stores them, in three or more dimensions."""

    stored: NDArray[Any]
    affine: Floats
    slope: float = 1
    intercept: float = 0

    def volume(self) -> Volume:
        """With its axes reversed, since a file's first axis runs fastest and an array's last."""
        data = np.array(self.stored.T, np.float32, order="C")
        data *= self.slope
        data += self.intercept
        data[~(np.abs(data) < _LARGEST_VALUE)] = 0
        return Volume(data, self.affine[:, [2, 1, 0, 3]])


def _header_type(head: bytes) -> Any:
    if head[344:348] == b"n+1\0":
        return nibabel.Nifti1Header
    return nibabel.Nifti2Header if head[4:8] == b"n+2\0" else None


def _is_gzip(head: bytes) -> bool:
    return head.startswith(b"\x1f\x8b")


def is_nifti(head: bytes) -> bool:
    """From a file's first HEAD_BYTES."""
    try:
        plain = zlib.decompressobj(wbits=31).decompress(head, 540) if _is_gzip(head) else head
    except zlib.error:
        return False
    return _header_type(plain) is not None


def read_nifti(file: IO[bytes]) -> Image:
    """The size is checked before any voxel is unpacked. Text fields and extensions are never parsed."""
    is_packed = _is_gzip(file.read(2))
    file.seek(0)
    source = gzip.GzipFile(fileobj=file) if is_packed else file
    try:
        head = source.read(540)
        kind = _header_type(head)
        header = kind(head[: kind.sizeof_hdr], check=False)
        shape, dtype, offset = _layout(header)
        source.seek(offset)
        size = math.prod(shape) * dtype.itemsize
        stored = np.ndarray(shape, dtype, source.read(size), order="F")
        if is_packed:
            source.read(1)  # At the end of the stream, this verifies its checksum.
        slope, intercept = header.get_slope_inter()
        return Image(stored, _affine(header), slope or 1, intercept or 0)
    except InputError:
        raise
    except (HeaderDataError, OSError, EOFError, zlib.error, KeyError, TypeError, ValueError, OverflowError):
        raise InputError(_DAMAGED) from None


def _layout(header: Any) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    shape, dtype = (*header.get_data_shape(), 1, 1), header.get_data_dtype()
    shape = (*shape[:3], *(size for size in shape[3:] if size != 1))
    if min(shape) < 1 or not header.single_vox_offset <= header.get_data_offset() <= _MAX_HEADER_BYTES:
        raise InputError(_DAMAGED)
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"An image has more than {MAX_VOXELS:,} voxels. Send the structural scans alone.")
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise InputError("An image holds colour or complex voxels. Send magnitude images.")
    return shape, dtype, header.get_data_offset()


def _affine(header: Any) -> Floats:
    if not (header["sform_code"] or header["qform_code"]):
        raise InputError(
            "An image has no orientation (in NIfTI, sform or qform), so its left cannot be told from its right. "
            "Send the scanner's own DICOM."
        )
    affine: Floats = np.array(header.get_best_affine(), float)
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1)
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-6:
        raise InputError(_DAMAGED)
    return affine


def nifti_bytes(image: Image, space: str = "scanner", intent: tuple[Any, ...] = ("none",)) -> bytes:
    """As .nii.gz. Voxels are noise and runs of 0, so looking for longer repeats would only cost time."""
    header = nibabel.Nifti1Header()
    header.set_data_shape(image.stored.shape)
    header.set_data_dtype(image.stored.dtype.newbyteorder("="))
    header.set_qform(image.affine, space)
    header.set_sform(image.affine, space)
    header.set_xyzt_units("mm")
    header.set_slope_inter(image.slope, image.intercept)
    header.set_intent(*intent)
    header.set_data_offset(header.single_vox_offset)
    voxels = image.stored.astype(header.get_data_dtype(), copy=False).tobytes("F")
    packer = zlib.compressobj(level=1, wbits=31, strategy=zlib.Z_RLE)
    return packer.compress(header.binaryblock + bytes(4)) + packer.compress(voxels) + packer.flush()


def packed(volume: Volume, space: str, intent: tuple[Any, ...] = ("none",), *, short: bool = False) -> bytes:
    """A .nii.gz file that `unpacked` gives back. `short` rounds to 16 bits, which halves a large image."""
    data, slope = volume.data, 1.0
    if short:
        slope = float(np.abs(data).max()) / 32767 or 1.0
        data = np.rint(data / slope).astype(np.int16)
    image = Image(data.T, volume.affine[:, [2, 1, 0, 3]], slope)
    return nifti_bytes(image, space, intent)


def unpacked(content: bytes) -> Volume:
    return read_nifti(io.BytesIO(content)).volume()
