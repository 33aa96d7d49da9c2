"""De-identifying a folder before it leaves a hospital."""

import re
import secrets
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from neurocourse.errors import InputError
from neurocourse.mri.profile import Pseudonym, deidentified, is_dicom, parsing, read_image
from neurocourse.records.base import CODE_PATTERN
from neurocourse.tabular.table import read_table, simplified

_COLUMNS = {
    "patient_id": ("patientid", "patient", "mrn", "hospitalid", "hospitalnumber"),
    "participant": ("participant", "participantid", "participantcode", "code", "pseudonym"),
}
_KEY_BYTES = 32


@dataclass
class Summary:
    written: Counter[str] = field(default_factory=Counter)
    """Images, by participant."""
    skipped: list[Path] = field(default_factory=list)
    """Files that are no MR images."""
    refused: dict[Path, str] = field(default_factory=dict)


def read_lookup(data: bytes) -> dict[str, str]:
    """From a hospital's patient ID to the participant's code. IDs are text, and must match exactly."""
    table = read_table(data, lambda name: any(simplified(name) in known for known in _COLUMNS.values()))
    if table.ragged:
        raise InputError(f"Row {min(table.ragged)} of the lookup table has the wrong number of cells.")
    columns = []
    for column, spellings in _COLUMNS.items():
        found = [at for name in spellings for at, each in enumerate(table.names) if simplified(each) == name]
        if not found:
            raise InputError(f"The lookup table needs a column `{column}`.")
        columns.append(table.columns[found[0]].to_pylist())
    codes: dict[str, str] = {}
    patients: dict[str, str] = {}
    ids = set(columns[0])
    for row, patient, code in zip(table.rows, *columns, strict=True):
        if not patient or not code:
            raise InputError(f"Row {row} of the lookup table lacks a patient_id or a participant.")
        if not re.fullmatch(CODE_PATTERN, code):
            raise InputError(f"Row {row} of the lookup table: a code is letters, digits, dots, - and _.")
        if code in ids:
            raise InputError(f"Row {row} of the lookup table: a patient ID cannot serve as a code.")
        if codes.setdefault(patient, code) != code:
            raise InputError(f"Row {row} of the lookup table gives a patient a second code.")
        if patients.setdefault(code.lower(), patient) != patient:
            raise InputError(f"Row {row} of the lookup table gives a code to a second patient.")
    return codes


def key_at(path: Path) -> bytes:
    """Made on first use, for its owner's eyes only."""
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(_KEY_BYTES))
    key = path.read_bytes().strip()
    if len(key) < _KEY_BYTES:
        raise InputError(f"The key in {path} is shorter than {_KEY_BYTES} bytes.")
    return key


def _copy(path: Path, codes: dict[str, str], key: bytes, shift_dates: bool) -> tuple[str, str, bytes] | None:
    with path.open("rb") as file:
        if not is_dicom(file.read(132)):
            return None
        file.seek(0)
        with parsing():
            if (image := read_image(file)) is None:
                return None
            code = codes.get(str(image.get("PatientID", "")).strip())
            if code is None:
                raise InputError("Its patient ID is not in the lookup table.")
            return code, *deidentified(image, Pseudonym(code, key, shift_dates))


def deidentify_folder(
    folder: Path, out: Path, codes: dict[str, str], key: bytes, *, shift_dates: bool = False
) -> Summary:
    """Copies each MR image to OUT/CODE/SERIES/IMAGE.dcm. Nothing else is copied, and `folder` stays as it is."""
    if out.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(out.resolve()):
        raise InputError("The output folder must lie apart from the input, so that the two are never mixed.")
    summary, seen = Summary(), dict[Path, int]()
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        try:
            copy = _copy(path, codes, key, shift_dates)
        except (InputError, OSError) as error:
            summary.refused[path] = str(error)
            continue
        if copy is None:
            summary.skipped.append(path)
            continue
        code, name, content = copy
        target = out / code / name
        if target not in seen:
            seen[target] = hash(content)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
            summary.written[code] += 1
        elif seen[target] != hash(content):
            summary.refused[path] = "A different image has the same SOP Instance UID."
    return summary
