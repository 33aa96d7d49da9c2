"""The few private numbers without which an image converts wrongly. Each is parsed and written anew."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress

from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset

_CSA = "SIEMENS CSA HEADER"
# By group and creator: each element's offset in the block, and its VR.
_SAFE = {
    # Slices in a mosaic, b-value, gradient direction, slice times.
    (0x0019, "SIEMENS MR HEADER"): {0x0A: "US", 0x0C: "IS", 0x0E: "FD", 0x29: "FD"},
    (0x0029, _CSA): {0x10: "OB"},
    # Scale intercept and slope.
    (0x2005, "Philips MR Imaging DD 001"): {0x0D: "FL", 0x0E: "FL"},
}
_GROUPS = {group for group, _ in _SAFE}
_CSA_NUMBERS = {
    b"NumberOfImagesInMosaic": b"US",
    b"SliceNormalVector": b"FD",
    b"ProtocolSliceNumber": b"IS",
    b"MosaicRefAcqTimes": b"FD",
    b"B_value": b"IS",
    b"DiffusionGradientDirection": b"FD",
    b"PhaseEncodingDirectionPositive": b"IS",
}
_CSA_START = struct.Struct("<8sII")
_CSA_ENTRY = struct.Struct("<64si4siii")
_CSA_ITEM = struct.Struct("<4i")
_CSA_MAGIC = b"SV10\4\3\2\1"


def _csa_numbers(header: bytes) -> Iterator[tuple[bytes, int, list[float]]]:
    """Name, type code and values of the wanted entries. Siemens's header also holds dates, names and UIDs."""
    magic, entries, _ = _CSA_START.unpack_from(header)
    at = _CSA_START.size
    for _ in range(entries if magic == _CSA_MAGIC else 0):
        padded, _, _, type_code, items, _ = _CSA_ENTRY.unpack_from(header, at)
        name, texts, at = padded.partition(b"\0")[0], [], at + _CSA_ENTRY.size
        for _ in range(items):
            length = max(_CSA_ITEM.unpack_from(header, at)[1], 0)
            at += _CSA_ITEM.size
            if length and name in _CSA_NUMBERS:
                texts.append(header[at : at + length].partition(b"\0")[0])
            at += length + -length % 4
        if numbers := [float(text) for text in texts if text.strip()]:
            yield name, type_code, numbers


def _rebuilt_csa(header: bytes) -> bytes:
    entries = list(_csa_numbers(header))
    parts = [_CSA_START.pack(_CSA_MAGIC, len(entries), 77)]
    for name, type_code, numbers in entries:
        parts.append(_CSA_ENTRY.pack(name, len(numbers), _CSA_NUMBERS[name], type_code, len(numbers), 77))
        for text in (f"{number:.12g}\0".encode() for number in numbers):
            parts += [_CSA_ITEM.pack(len(text), len(text), 77, len(text)), text, bytes(-len(text) % 4)]
    return b"".join(parts) if entries else b""


def _value(element: DataElement, vr: str) -> object:
    if vr == "OB":
        return _rebuilt_csa(element.value)
    numbers = [float(each) for each in (element.value if element.VM > 1 else [element.value])]
    if vr != element.VR or not all(map(math.isfinite, numbers)):
        return None
    return [int(each) for each in numbers] if vr in ("US", "IS") else numbers


def safe_private(source: Dataset) -> Iterator[DataElement]:
    creators = [tag for tag in source.keys() if tag >> 16 in _GROUPS and 0x10 <= tag & 0xFFFF <= 0xFF]  # noqa: SIM118
    for creator in creators:
        name = str(source[creator].value).strip()
        for offset, vr in _SAFE.get((creator.group, name), {}).items():
            tag = creator.group << 16 | creator.element << 8 | offset
            # What cannot be parsed is not known to be safe.
            with suppress(TypeError, ValueError, struct.error):
                if tag in source and (value := _value(source[tag], vr)):
                    yield from (DataElement(creator, "LO", name), DataElement(tag, vr, value))
