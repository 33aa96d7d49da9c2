"""Simulated T1 and T2 scans, made from the MNI template with known transforms, bias and effects."""

import io
import zipfile
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurocourse.mri.nifti import packed
from neurocourse.mri.template import read_map, template
from neurocourse.mri.volume import Floats, Volume, apply, coarsened, resampled, smoothed

EFFECT_AT = np.array([26.0, -12.0, 34.0])
"""In the right centrum semiovale. The template is symmetric, so only an effect shows a left-right flip."""
EFFECT_RADIUS_MM = 10
_FIELD_MM = np.array([208, 256, 192])
# Grey matter, white matter, fluid, bone, scalp.
_BRIGHTNESS = {"t1": (0.62, 0.9, 0.2, 0.06, 1.0), "t2": (0.5, 0.34, 1.0, 0.05, 0.45)}
_TIMING_MS = {"t1": (2300, 3, 900), "t2": (5000, 100, None)}


@dataclass(frozen=True)
class Head:
    scans: dict[str, Volume]
    from_mni: dict[str, Floats]
    bias: dict[str, Volume]
    """Each by contrast, `t1` or `t2`."""

    def zipped(self) -> bytes:
        return zip_of({f"{name}.nii.gz": packed(scan, "scanner") for name, scan in self.scans.items()})


@cache
def _anatomy(fine: bool) -> dict[str, Volume]:
    """The template's tissues inside shells of fluid, bone and scalp."""
    coarse = template().brain
    distance = ndimage.distance_transform_edt(coarse.data < 0.5, 2)
    grey, white = (read_map("gm"), read_map("wm")) if fine else (template().grey, template().white)
    away = resampled(coarse.holding(distance - 99), grey).data + 99  # Far away, where resampling gives 0.
    fluid, bone, scalp = ((edge - away).clip(0, 2) / 2 for edge in (4, 10, 16))
    shares = (grey.data, white.data, (fluid - grey.data - white.data).clip(0), bone - fluid, scalp - bone)
    return {
        name: grey.holding(np.tensordot(np.array(levels, np.float32), shares, 1))
        for name, levels in _BRIGHTNESS.items()
    }


def _pose(random: np.random.Generator, degrees: float, mm: float, stretch: float = 0) -> Floats:
    pose = np.eye(4)
    shape = np.diag(1 + random.uniform(-stretch, stretch, 3)) + np.triu(
        random.normal(0, stretch / 6, (3, 3)), 1
    )
    turn = Rotation.from_euler("xyz", random.uniform(-degrees, degrees, 3), degrees=True)
    pose[:3, :3], pose[:3, 3] = turn.as_matrix() @ shape, random.uniform(-mm, mm, 3)
    return pose


def _ripple(like: Volume, random: np.random.Generator, fwhm_mm: float, sd: float) -> Floats:
    """A smooth random gain."""
    grid = template(8).t1
    noise = smoothed(grid.holding(random.normal(size=grid.data.shape)), fwhm_mm).data
    return np.exp(resampled(grid.holding((noise - noise.mean()) * sd / noise.std()), like).data)


def _coil(grid: Volume, random: np.random.Generator, bias: float) -> Volume:
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, size) for size in grid.data.shape), indexing="ij", sparse=True)
    a, b, c, d, e = random.uniform(-bias, bias, 5)
    return grid.holding(np.exp(a * x + b * y + c * z + d * x * y + e * (x * x + y * y + z * z)))


def _varied(image: Volume, random: np.random.Generator, effect: float) -> Volume:
    """One person's own version of an image in MNI space."""
    gain = _ripple(image, random, 12, 0.02)
    centre = apply(np.linalg.inv(image.affine), EFFECT_AT)
    x, y, z = (np.arange(size) - at for size, at in zip(gain.shape, centre, strict=True))
    squares = x[:, None, None] ** 2 + y[:, None] ** 2 + z**2
    gain[squares <= (EFFECT_RADIUS_MM / image.spacing[0]) ** 2] *= 1 + effect
    return image.holding(image.data * gain)


def ratio_in_mni(seed: int, *, effect: float = 0) -> Volume:
    """The T2/T1 that a person's scans would give if they had no noise and were registered exactly."""
    t1, t2 = _anatomy(False).values()
    return _varied(t2.holding(t2.data / t1.data.clip(0.1)), np.random.default_rng(seed), effect)


def simulate(
    seed: int, *, effect: float = 0, voxel_mm: float = 2, bias: float = 0.2, noise: float = 0.02
) -> Head:
    """One person, who moves between the scans. Around EFFECT_AT, T2 is higher by the share `effect`."""
    random, anatomy = np.random.default_rng(seed), _anatomy(voxel_mm < 2)
    tissues = {"t1": anatomy["t1"], "t2": _varied(anatomy["t2"], random, effect)}

    affine = np.diag([voxel_mm, voxel_mm, voxel_mm, 1.0])
    affine[:3, 3] = np.array([0, -18, 10]) - _FIELD_MM / 2
    grid = Volume(
        np.zeros(np.rint(_FIELD_MM / voxel_mm).astype(int)[::-1], np.float32), affine[:, [2, 1, 0, 3]]
    )
    pose, table = _pose(random, 12, 8, stretch=0.08), _pose(random, 0, 40)
    head = Head({}, {}, {})
    for name, placed in (("t1", pose), ("t2", _pose(random, 5, 5) @ pose)):
        coil = _coil(grid, random, bias)
        signal = resampled(coarsened(tissues[name], voxel_mm).moved(placed), grid).data * coil.data
        real, imaginary = noise * random.standard_normal((2, *signal.shape), np.float32)
        scan = np.rint(np.hypot(signal + real, imaginary) * random.uniform(500, 2000))
        head.scans[name], head.bias[name] = grid.holding(scan).moved(table), coil.moved(table)
        head.from_mni[name] = table @ placed
    return head


def dicom_series(scan: Volume, contrast: str, number: int, **attributes: Any) -> list[bytes]:
    """A file for each slice of a simulated scan. `attributes` are added to each, by keyword."""
    to_patient = np.diag([-1, -1, 1, 1]) @ scan.affine  # DICOM counts towards the left and the back.
    repetition, echo, inversion = _TIMING_MS[contrast]
    shared = {
        "SOPClassUID": MRImageStorage,
        "Modality": "MR",
        "Manufacturer": "Simulated",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "PatientID": "simulated",
        "StudyInstanceUID": generate_uid(entropy_srcs=["study"]),
        "SeriesInstanceUID": generate_uid(entropy_srcs=["series", str(number)]),
        "SeriesNumber": number,
        "RepetitionTime": repetition,
        "EchoTime": echo,
        "InversionTime": inversion,
        "ImageOrientationPatient": (to_patient[:3, :3] / scan.spacing).T[[2, 1]].ravel().round(6).tolist(),
        "PixelSpacing": scan.spacing[1:].round(6).tolist(),
        "SliceThickness": round(scan.spacing[0], 6),
    }
    files = []
    for index, pixels in enumerate(scan.data):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        image.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)
        for keyword, value in (shared | attributes).items():
            setattr(image, keyword, value)
        image.SOPInstanceUID = generate_uid(entropy_srcs=[image.SeriesInstanceUID, str(index)])
        image.InstanceNumber = index + 1
        image.ImagePositionPatient = apply(to_patient, np.array([index, 0, 0])).round(4).tolist()
        pydicom.dcmwrite(file := io.BytesIO(), image, enforce_file_format=True)
        files.append(file.getvalue())
    return files


def zip_of(members: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()
