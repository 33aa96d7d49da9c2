"""The DICOM basic confidentiality profile (PS3.15 annex E), for MR images.

The standard lists what must go, so whatever it has not foreseen stays. This lists what may stay: numbers,
coded terms and a few texts, in the groups that describe the acquisition and the pixels.
"""

import hmac
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import IO, Any

import pydicom
from pydicom import uid
from pydicom.datadict import dictionary_has_tag, dictionary_VR, keyword_for_tag
from pydicom.dataset import Dataset
from pydicom.tag import Tag

from neurocourse.errors import InputError
from neurocourse.mri.encoding import UNDEFINED_LENGTH, Encoding, file_start, joined
from neurocourse.mri.vendors import safe_private

_MR_IMAGES = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
_GROUPS = (0x0008, 0x0018, 0x0020, 0x0028, 0x5200, 0x7FE0)
_NUMBERS = ("AT", "DS", "FD", "FL", "IS", "SL", "SS", "SV", "UL", "US", "US or SS", "UV")
_DAMAGED = "A DICOM file is damaged or cut short. Export it again."
_STANDARD_SCHEMES = ("DCM", "SCT", "SRT", "UCUM", "LN")
_MAX_DEPTH = 16
_MAX_SHIFT_DAYS = 3650
_DECIMALS = re.compile(r"[-+0-9.eE \\]*")
_SPELLING = {"CS": re.compile(r"[A-Z0-9_ \\]*"), "DS": _DECIMALS, "IS": _DECIMALS}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KEPT = _names("""
    PixelData ExtendedOffsetTable ExtendedOffsetTableLengths Manufacturer ManufacturerModelName
    SoftwareVersions SequenceName PulseSequenceName ImagedNucleus RescaleType StackID
""")
_CODED = _names("CodeValue CodingSchemeDesignator CodeMeaning")
# Of group 0008's sequences only these stay; the rest are about people, places and orders.
_SEQUENCES = _names("""
    ReferencedImageSequence SourceImageSequence DerivationImageSequence DerivationCodeSequence
    PurposeOfReferenceCodeSequence ReferencedImageEvidenceSequence SourceImageEvidenceSequence
    ReferencedSeriesSequence ReferencedSOPSequence AnatomicRegionSequence
""")
_DEVICE_IDENTITY = _names("""
    ModifyingDeviceID UDISequence TransducerIdentificationSequence ContributingEquipmentSequence
""")
_SCALING = _names("""
    RealWorldValueMappingSequence RealWorldValueSlope RealWorldValueIntercept MeasurementUnitsCodeSequence
    RealWorldValueFirstValueMapped RealWorldValueLastValueMapped
""")
# An MR image must have these, if only empty.
_EMPTIED = _names("""
    PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber ReferringPhysicianName
    PositionReferenceIndicator ContrastBolusAgent AcquisitionContextSequence
""")
# And where these are present they must have a value.
_DUMMIES = {
    "ContentDate": "19000101",
    "ContentTime": "000000",
    "AcquisitionDateTime": "19000101000000",
    "FrameAcquisitionDateTime": "19000101000000",
    "FrameReferenceDateTime": "19000101000000",
    "DeviceSerialNumber": "0",
}
_SHIFTED = _names("StudyDate SeriesDate AcquisitionDate ContentDate")
_METHODS = {
    "113100": "Basic Application Confidentiality Profile",
    "113111": "Retain Safe Private Option",
    "113107": "Retain Longitudinal Temporal Information Modified Dates Option",
}


@dataclass(frozen=True)
class Pseudonym:
    code: str
    key: bytes
    """Secret. With the same key, a UID always becomes the same new one."""
    shift_dates: bool = False

    def _hash(self, text: str) -> int:
        return int.from_bytes(hmac.digest(self.key, text.encode(), "sha256")[:16])

    def uid(self, old: str) -> str:
        if not old or (old.startswith("1.2.840.10008.") and uid.UID(old).type):  # The standard's own.
            return old
        # The root 2.25 takes a UUID; these bits mark it as version 8, whose content is ours to choose.
        return f"2.25.{self._hash(old) & ~(0xF << 76 | 3 << 62) | 8 << 76 | 2 << 62}"

    def shifted(self, day: str) -> str:
        back = timedelta(1 + self._hash(f"days {self.code}") % _MAX_SHIFT_DAYS)
        try:
            return f"{date.fromisoformat(day) - back:%Y%m%d}"
        except (ValueError, OverflowError):
            return ""


def is_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def read_image(file: IO[bytes]) -> Dataset | None:
    """None for any other DICOM object. Reports and screenshots can show names, and are never passed on."""
    # pydicom would unpack it with no limit.
    if uid.DeflatedExplicitVRLittleEndian.encode() in file.read(2048):
        raise InputError("An image has the deflated transfer syntax. Export it uncompressed.")
    file.seek(0)
    image = pydicom.dcmread(file)
    if image.get("SOPClassUID", image.file_meta.get("MediaStorageSOPClassUID")) not in _MR_IMAGES:
        if image.file_meta.get("MediaStorageSOPClassUID") is None:
            raise InputError(_DAMAGED)
        return None
    pixels: Any = image.get_item("PixelData")
    if pixels is None or not pixels.value or len(pixels.value) < pixels.length < UNDEFINED_LENGTH:
        raise InputError(_DAMAGED)
    if str(image.get("BurnedInAnnotation")).upper() == "YES":
        raise InputError("An image has text burned into its pixels, which cannot be removed. Leave it out.")
    return image


@contextmanager
def parsing() -> Iterator[None]:
    """pydicom parses lazily, and its errors and warnings quote the values that they are about."""
    logging.getLogger("pydicom").disabled = True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception:
        raise InputError(_DAMAGED) from None


@lru_cache(maxsize=2**14)
def _rule(tag: int) -> tuple[str, str, str]:
    """What to do with an attribute, its keyword, and the VR that the standard gives it."""
    if not dictionary_has_tag(tag):
        return "remove", "", ""
    keyword, vr = keyword_for_tag(tag), dictionary_VR(tag)
    action = "remove"
    if keyword in _EMPTIED or keyword in _DUMMIES:
        action = "replace"
    elif keyword in _KEPT:
        action = "keep"
    elif keyword in _DEVICE_IDENTITY or (tag >> 16 not in _GROUPS and keyword not in _SCALING):
        pass
    elif vr == "SQ":
        action = "descend" if tag >> 16 != 0x0008 or keyword in _SEQUENCES else "remove"
    elif keyword in _CODED:
        action = "code"
    elif vr in (*_NUMBERS, "CS", "UI"):
        action = "uid" if vr == "UI" else "keep"
    return action, keyword, vr


def _text(element: Any) -> str:
    """Without having pydicom parse it, which is slow."""
    if element.is_raw:
        return str((element.value or b"").decode("latin-1").strip(" \0"))
    return "\\".join(map(str, element.value if element.VM != 1 else [element.value])) if element.VM else ""


def _is_well_formed(element: Any, vr: str) -> bool:
    """Text can hide under a tag that should hold a number or a term."""
    if element.VR not in (None, "UN") and element.VR not in vr:
        return False
    return vr not in _SPELLING or bool(_SPELLING[vr].fullmatch(_text(element)))


def _cleaned(source: Dataset, person: Pseudonym, write: Encoding, depth: int = 0) -> dict[int, bytes]:
    """The elements that stay or take others' places, encoded."""
    if depth > _MAX_DEPTH:
        raise InputError(f"An image nests sequences more than {_MAX_DEPTH} deep.")
    kept = {int(each.tag): write.copied(each, each.VR) for each in safe_private(source)}
    for tag, element in [(int(tag), element) for tag, element in source.items()]:
        action, keyword, vr = _rule(tag)
        if person.shift_dates and keyword in _SHIFTED:
            kept[tag] = write.text(tag, vr, person.shifted(_text(element)))
        elif action == "replace":
            kept[tag] = write.text(tag, vr, _DUMMIES.get(keyword, ""))
        elif action == "remove" or not _is_well_formed(element, vr):
            continue
        elif action == "descend":
            items = (joined(_cleaned(item, person, write, depth + 1)) for item in source[tag].value)
            kept[tag] = write.sequence(tag, items)
        elif action == "uid":
            kept[tag] = write.text(tag, vr, "\\".join(map(person.uid, _text(element).split("\\"))))
        elif action == "keep" or source.get("CodingSchemeDesignator") in _STANDARD_SCHEMES:
            kept[tag] = write.copied(element, vr)
    return kept


def _texts(write: Encoding, **values: str) -> dict[int, bytes]:
    tags = {int(Tag(keyword)): value for keyword, value in values.items()}
    return {tag: write.text(tag, dictionary_VR(tag), value) for tag, value in tags.items()}


@lru_cache(maxsize=16)
def _declaration(code: str, shift_dates: bool, write: Encoding) -> dict[int, bytes]:
    """Whose image it now is, and what was done to it."""
    methods = [
        joined(_texts(write, CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning))
        for value, meaning in list(_METHODS.items())[: 2 + shift_dates]
    ]
    tag = int(Tag("DeidentificationMethodCodeSequence"))
    return {tag: write.sequence(tag, methods)} | _texts(
        write,
        PatientName=code,
        PatientID=code,
        PatientIdentityRemoved="YES",
        LongitudinalTemporalInformationModified="MODIFIED" if shift_dates else "REMOVED",
    )


def deidentified(image: Dataset, person: Pseudonym) -> tuple[str, bytes]:
    """A file name made of the new UIDs, and the new file."""
    syntax = image.file_meta.TransferSyntaxUID
    write = Encoding.of(syntax)
    series, instance, sop_class = (
        person.uid(_text(image.get_item(f"{name}UID")))
        for name in ("SeriesInstance", "SOPInstance", "SOPClass")
    )
    if not (series and instance):
        raise InputError(_DAMAGED)
    elements = _cleaned(image, person, write) | _declaration(person.code, person.shift_dates, write)
    return f"{series}/{instance}.dcm", file_start(sop_class, instance, syntax) + joined(elements)
