"""Writing a DICOM file from elements that are mostly bytes already, several times as fast as `dcmwrite`."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.uid import PYDICOM_IMPLEMENTATION_UID, UID
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _SEQUENCE_END = 0xE000, 0xE0DD


@dataclass(frozen=True)
class Encoding:
    """Each method gives one whole element."""

    is_implicit: bool
    order: str
    """As `struct` spells it."""

    @classmethod
    def of(cls, syntax: UID) -> "Encoding":
        return cls(syntax.is_implicit_VR, "<" if syntax.is_little_endian else ">")

    def _start(self, tag: int, vr: str, length: int) -> bytes:
        if self.is_implicit:
            return struct.pack(f"{self.order}HHI", tag >> 16, tag & 0xFFFF, length)
        size = "2xI" if vr in EXPLICIT_VR_LENGTH_32 else "H"
        return struct.pack(f"{self.order}HH2s{size}", tag >> 16, tag & 0xFFFF, vr.encode(), length)

    def _marker(self, element: int, length: int) -> bytes:
        return struct.pack(f"{self.order}HHI", 0xFFFE, element, length)

    def raw(self, tag: int, vr: str, value: bytes) -> bytes:
        padding = (b"\0" if vr in ("UI", "OB", "OW") else b" ") * (len(value) % 2)
        return self._start(tag, vr, len(value) + len(padding)) + value + padding

    def text(self, tag: int, vr: str, value: str) -> bytes:
        return self.raw(tag, vr, value.encode("ascii"))

    def sequence(self, tag: int, items: Iterable[bytes]) -> bytes:
        return self.raw(tag, "SQ", b"".join(self._marker(_ITEM, len(item)) + item for item in items))

    def copied(self, element: Any, standard_vr: str) -> bytes:
        """An element as pydicom holds it: as bytes, until someone asks for its value."""
        if not element.is_raw:
            file = DicomBytesIO()
            file.is_implicit_VR, file.is_little_endian = self.is_implicit, self.order == "<"
            write_data_element(file, element)
            return file.getvalue()
        vr = standard_vr.replace("OB or ", "")[:2] if element.VR in (None, "UN") else element.VR
        if element.length == UNDEFINED_LENGTH:  # Compressed pixels.
            start = self._start(element.tag, vr, UNDEFINED_LENGTH)
            return b"".join((start, element.value, self._marker(_SEQUENCE_END, 0)))
        return self.raw(element.tag, vr, element.value or b"")


def joined(elements: Mapping[int, bytes]) -> bytes:
    return b"".join(elements[tag] for tag in sorted(elements, key=int))


def file_start(sop_class: str, sop_instance: str, syntax: str) -> bytes:
    """An empty preamble, and the file meta information."""
    explicit = Encoding(is_implicit=False, order="<")
    uids = {0x02: sop_class, 0x03: sop_instance, 0x10: syntax, 0x12: PYDICOM_IMPLEMENTATION_UID}
    meta = explicit.raw(0x0002_0001, "OB", b"\0\1")
    meta += b"".join(explicit.text(0x0002_0000 | element, "UI", uid) for element, uid in uids.items())
    return bytes(128) + b"DICM" + explicit.raw(0x0002_0000, "UL", struct.pack("<I", len(meta))) + meta
