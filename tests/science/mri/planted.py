"""Files with an identifier wherever one can hide, and a search that unpacks whatever it meets."""

import gzip
import io
import zipfile
from importlib.util import find_spec
from pathlib import Path

import nibabel
import numpy as np
import pyarrow.parquet as pq
import pydicom
from pydicom.datadict import DicomDictionary
from pydicom.dataset import Dataset

NAME, DAY, UID_ROOT = "ZELDAQUIMBY", "19870623", "1.3.6.1.4.1.99887766"
MARKS = [each.encode() for each in (NAME, DAY, UID_ROOT, "1987-06-23")]
_BY_VR = {
    **dict.fromkeys(("AE", "LO", "LT", "PN", "SH", "ST", "UC", "UR", "UT"), NAME),
    **dict.fromkeys(("OB", "UN"), f"{NAME} ".encode()),
    "DA": DAY,
    "DT": f"{DAY}101500",
    "UI": f"{UID_ROOT}.7",
}
# What describes the scanner is no identifier, and the profile keeps it.
_TECHNICAL = """
    Manufacturer ManufacturerModelName SoftwareVersions SequenceName PulseSequenceName ImagedNucleus RescaleType
    StackID
"""


def everywhere():
    """An identifier in every attribute of the standard that can hold text, a date, a UID or bytes."""
    return {
        keyword: _BY_VR[vr]
        for tag, (vr, _, _, _, keyword) in DicomDictionary.items()
        if vr in _BY_VR and keyword and tag >> 16 > 4 and keyword not in _TECHNICAL.split()
    }


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def written(image):
    pydicom.dcmwrite(file := io.BytesIO(), image)
    return file.getvalue()


def identified(content):
    """The same image, naming its patient at the top, three sequences down, in private tags and in the preamble."""
    image = pydicom.dcmread(io.BytesIO(content))
    texts = "PatientName PatientID InstitutionName SeriesDescription ProtocolName ImageComments OperatorsName"
    image.update(dict.fromkeys(texts.split(), NAME) | {"PatientBirthDate": DAY, "StudyDate": DAY})
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        image[keyword].value = f"{UID_ROOT}.{image[keyword].value[-30:].replace('.', '').lstrip('0')}"
    deepest = item(CodeValue=NAME, CodingSchemeDesignator="99LOCAL", CodeMeaning=NAME, PersonName=NAME)
    inner = item(ReferencedSOPInstanceUID=image.SOPInstanceUID, PurposeOfReferenceCodeSequence=[deepest])
    for each in (image, inner):
        block = each.private_block(0x0077, f"{NAME} LTD", create=True)
        block.add_new(1, "LO", NAME)
        block.add_new(2, "SQ", [item(PatientName=NAME)])
    image.DerivationImageSequence = [item(SourceImageSequence=[inner], DerivationDescription=NAME)]
    image.OtherPatientIDsSequence = [item(PatientID=NAME)]
    image.add_new(0x60004000, "LT", NAME)
    image.preamble = NAME.encode().ljust(128, b"\0")
    image.file_meta.SourceApplicationEntityTitle = NAME
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    return written(image)


def identified_nifti(volume, kind=nibabel.Nifti1Image):
    image = kind(volume.data.T.astype(np.int16), volume.affine[:, [2, 1, 0, 3]])
    for field in {"descrip", "aux_file", "intent_name", "db_name", "unused_str"} & set(image.header):
        image.header[field] = NAME
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", f"{NAME} {DAY}".encode()))
    return image.to_bytes() + NAME.encode()


def mosaic():
    """Two volumes of a real Siemens diffusion series, which nibabel ships."""
    folder = Path(find_spec("nibabel").origin).parent / "nicom" / "tests" / "data"
    return {name: (folder / name).read_bytes() for name in ("0.dcm", "1.dcm")}


def opened(content):
    """The bytes, and those of everything packed inside them."""
    yield content
    if content.startswith(b"\x1f\x8b"):
        yield from opened(gzip.decompress(content))
    elif content.startswith(b"PAR1"):
        yield str(pq.read_table(io.BytesIO(content)).to_pydict()).encode()
    elif content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from opened(archive.read(name))


def names_patient(content):
    return any(mark in each for each in opened(content) for mark in MARKS)
