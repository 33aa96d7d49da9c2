"""From an upload to a ZIP that names nobody: dicom/, nifti/ and series.json. Later steps read only that."""

import io
import json
import math
import re
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

import dcm2niix

from neurocourse.errors import InputError
from neurocourse.mri.nifti import HEAD_BYTES, MAX_VOXELS, Image, is_nifti, nifti_bytes, read_nifti
from neurocourse.mri.profile import Pseudonym, deidentified, is_dicom, parsing, read_image
from neurocourse.tabular.archive import is_zip

MAX_UNPACKED_BYTES = 2**31
MAX_MEMBERS = 20_000
MAX_SERIES = 100
_CONVERT_SECONDS = 300
_SIGNS_OF_GAPS = (b"Missing images", b"Interslice distance varies")
_NO_IMAGE = "The file holds no MR image. Send a ZIP of DICOM files, or NIfTI (.nii, .nii.gz)."
_INDEX = "series.json"
_TOO_LARGE = (
    f"The archive unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB, {MAX_MEMBERS:,} files or "
    f"{MAX_SERIES} images. Send the structural scans alone."
)


@dataclass(frozen=True)
class Series:
    series: int
    """DICOM's series number or, if that is taken or missing, the next that is free."""
    shape: list[int]
    voxel_mm: list[float]
    repetition_ms: float | None = None
    echo_ms: float | None = None
    inversion_ms: float | None = None
    derived: bool = False
    scanner: str | None = None


@dataclass(frozen=True)
class Kept:
    path: Path

    def series(self) -> list[Series]:
        with zipfile.ZipFile(self.path) as archive:
            return [Series(**each) for each in json.loads(archive.read(_INDEX))]

    def image(self, series: int) -> Image:
        with zipfile.ZipFile(self.path) as archive:
            return read_nifti(io.BytesIO(archive.read(_member(series))))


def _member(series: int) -> str:
    return f"nifti/series-{series}.nii.gz"


def _in_order(name: str) -> list[str]:
    """So that series-2 comes before series-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


@contextmanager
def _reading_zip() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
        raise InputError("The archive is damaged, cut short or has a password. Zip it again.") from None


def _files(upload: Path) -> Iterator[IO[bytes]]:
    """zipfile stops at the size that a member states, so a false one gains nothing."""
    with upload.open("rb") as file:
        if not is_zip(file.peek(4)) or is_dicom(file.peek(132)):
            yield file
            return
        with _reading_zip(), zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if len(members) > MAX_MEMBERS or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
                raise InputError(_TOO_LARGE)
            if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
                raise InputError("The archive uses an unusual compression. Make an ordinary ZIP file.")
            for member in sorted(members, key=lambda each: _in_order(each.filename)):
                yield io.BytesIO(archive.open(member).read(member.file_size))


def _head(file: IO[bytes]) -> bytes:
    head = file.read(HEAD_BYTES)
    file.seek(0)
    return head


def _write(archive: zipfile.ZipFile, name: str, content: bytes | str) -> None:
    """With no time, so that the same upload gives the same bytes."""
    method = zipfile.ZIP_STORED if name.endswith(".gz") else zipfile.ZIP_DEFLATED
    archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)


def _keep_dicom(upload: Path, person: Pseudonym, archive: zipfile.ZipFile, originals: Path) -> int:
    """Gives the number of files that are no MR images in DICOM."""
    patients, names, others, voxels = set(), set[str](), 0, 0
    for file in _files(upload):
        with parsing():
            if not is_dicom(_head(file)) or (image := read_image(file)) is None:
                others += 1
                continue
            # Archives differ in a name's case, and in whether they write its empty parts.
            patients.add(
                (str(image.get("PatientID", "")), str(image.get("PatientName", "")).rstrip("^= ").upper())
            )
            voxels += int(image.Rows) * int(image.Columns) * int(image.get("NumberOfFrames") or 1)
            name, content = deidentified(image, person)
        if len(patients) > 1:
            raise InputError("The archive holds images of more than one patient. Send each person's alone.")
        if voxels > 8 * MAX_VOXELS:
            raise InputError(_TOO_LARGE)
        if name in names:
            continue
        names.add(name)
        _write(archive, f"dicom/{name}", content)
        # Converted as sent, since vendors keep geometry in private tags. Only voxels and numbers are taken on.
        file.seek(0)
        (originals / name).parent.mkdir(exist_ok=True)
        with (originals / name).open("wb") as copy:
            shutil.copyfileobj(file, copy)
    return others


def _milliseconds(seconds: Any) -> float | None:
    return round(1000 * seconds, 3) if isinstance(seconds, int | float) and 0 < seconds < 1e6 else None


def _described(number: int, image: Image, sidecar: dict[str, Any]) -> Series:
    tesla = sidecar.get("MagneticFieldStrength")
    parts = (sidecar.get("Manufacturer"), sidecar.get("ManufacturersModelName"), tesla and f"{tesla:.2g} T")
    scanner = "".join(filter(str.isprintable, " ".join(str(part) for part in parts if part)))[:100]
    return Series(
        number,
        list(image.stored.shape),
        [round(math.hypot(*axis), 3) for axis in image.affine[:3, :3].T],
        repetition_ms=_milliseconds(sidecar.get("RepetitionTime")),
        echo_ms=_milliseconds(sidecar.get("EchoTime")),
        inversion_ms=_milliseconds(sidecar.get("InversionTime")),
        derived="DERIVED" in sidecar.get("ImageType", ()),
        scanner=scanner or None,
    )


def _convert(series: Path) -> list[tuple[dict[str, Any], Path]]:
    """The sidecar and file of each volume in a series' folder, or nothing if it is not whole."""
    options = ["-g", "i", "-b", "y", "-ba", "y", "-z", "n", "-f", "volume", str(series)]
    try:  # What it prints can hold names, so none of it is kept.
        status = subprocess.run([dcm2niix.bin, *options], capture_output=True, timeout=_CONVERT_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(_TOO_LARGE) from None
    if status.returncode or any(sign in status.stdout + status.stderr for sign in _SIGNS_OF_GAPS):
        return []
    return [
        (json.loads(sidecar.read_text("latin-1"), strict=False), sidecar.with_suffix(".nii"))
        for sidecar in sorted(series.glob("*.json"))
    ]


def _converted(originals: Path, warnings: list[str]) -> Iterator[tuple[Series, Image]]:
    """One by one, so that a scout's uneven slices or a map in colour do not cost the scans beside it."""
    folders, volumes = list(originals.iterdir()), []
    if len(folders) > MAX_SERIES:
        raise InputError(_TOO_LARGE)
    converted = [_convert(folder) for folder in folders]
    for sidecar, path in chain(*converted):
        number = sidecar.get("SeriesNumber")
        number = number if isinstance(number, int) and 0 < number < 2**30 else 1
        # Sorting by content, since folders are named by UIDs that differ with the key.
        volumes.append((number, path.name, zlib.crc32(path.read_bytes()), path, sidecar))
    if faulty := converted.count([]):
        warnings.append(
            f"{faulty} series could not be converted, having slices missing or unevenly spaced. "
            "Export whole series again."
        )
    taken, spare = set[int](), count(max((each[0] for each in volumes), default=0) + 1)
    for number, _, _, path, sidecar in sorted(volumes, key=lambda each: each[:3]):
        number = next(spare) if number in taken else number
        taken.add(number)
        try:
            with path.open("rb") as file:
                image = read_nifti(file)
        except InputError as error:
            warnings.append(f"Series {number} was not converted. {error}")
        else:
            yield _described(number, image, sidecar), image


def _sent_as_nifti(upload: Path) -> Iterator[tuple[Series, Image]]:
    images = (read_nifti(file) for file in _files(upload) if is_nifti(_head(file)))
    return ((_described(number, image, {}), image) for number, image in enumerate(images, 1))


def take_in(upload: Path, person: Pseudonym, kept: Path) -> list[str]:
    """Writes the ZIP at `kept`, and gives warnings. Beside DICOM, NIfTI is left out."""
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder, zipfile.ZipFile(kept, "w") as archive:
        left_out = _keep_dicom(upload, person, archive, Path(folder))
        has_dicom, found, warnings, size = bool(archive.filelist), [], list[str](), 0
        for series, image in _converted(Path(folder), warnings) if has_dicom else _sent_as_nifti(upload):
            found.append(asdict(series))
            size += image.stored.nbytes
            if len(found) > MAX_SERIES or size > MAX_UNPACKED_BYTES:
                raise InputError(_TOO_LARGE)
            _write(archive, _member(series.series), nifti_bytes(image))
        if not found:
            raise InputError(warnings[0] if warnings else _NO_IMAGE)
        _write(archive, _INDEX, json.dumps(found))
    if left_out := left_out - (0 if has_dicom else len(found)):
        warnings.append(f"Not kept: {left_out} of the archive's files, which are no MR images of its format.")
    return warnings
