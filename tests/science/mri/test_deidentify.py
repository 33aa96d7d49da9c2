import gzip
import io
import subprocess
import zipfile
from pathlib import Path

import dcm2niix
import nibabel
import numpy as np
import pydicom
import pytest
from typer.testing import CliRunner

from cli.main import app
from neurocourse.errors import InputError
from neurocourse.mri import intake
from neurocourse.mri.folders import read_lookup
from neurocourse.mri.profile import Pseudonym, deidentified, parsing, read_image
from neurocourse.mri.simulate import dicom_series, zip_of
from neurocourse.mri.volume import Volume, apply
from tests.science.mri import planted
from tests.science.mri.planted import NAME, identified, item, names_patient, written

PERSON = Pseudonym("P1", b"k" * 32)
OBLIQUE = np.array([[0, 0, 2, -9], [0, 2, 0, 4], [3, 0, 0, 1], [0, 0, 0, 1.0]])
OBLIQUE[:2] = [[0.8, -0.6], [0.6, 0.8]] @ OBLIQUE[:2]
SMALL = Volume(np.random.default_rng(0).integers(1, 999, (5, 6, 7)).astype(np.float32), OBLIQUE)


def series(number=2, **attributes):
    return dicom_series(SMALL, "t1", number, **attributes)


def read(content):
    return pydicom.dcmread(io.BytesIO(content))


def cleaned(content, person=PERSON):
    with parsing():
        return deidentified(read_image(io.BytesIO(content)), person)[1]


def in_zip(files):
    return zip_of({f"{NAME}/{number}": each for number, each in enumerate(files)})


@pytest.fixture
def take_in(tmp_path):
    def run(content):
        (tmp_path / "upload").write_bytes(content)
        intake.take_in(tmp_path / "upload", PERSON, tmp_path / "kept")
        return intake.Kept(tmp_path / "kept")

    return run


def assert_same_place_and_values(found, truth):
    voxels = np.argwhere(np.ones(truth.data.shape))
    there = apply(np.linalg.inv(found.affine) @ truth.affine, voxels)
    assert np.abs(there - there.round()).max() < 1e-3
    assert np.array_equal(found.data[tuple(there.round().astype(int).T)], truth.data.ravel())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("syntax", [pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.ExplicitVRLittleEndian])
def test_no_attribute_of_the_standard_lets_an_identifier_through(syntax):
    image, everywhere = read(identified(series()[0])), planted.everywhere()
    image.update({name: value for name, value in everywhere.items() if name != "SOPClassUID"})
    image.SharedFunctionalGroupsSequence = [
        item(PixelMeasuresSequence=[item(SliceThickness=3, **everywhere)])
    ]
    image.ModifyingDeviceID = NAME
    image.add_new("BodyPartExamined", "CS", f"Mrs {NAME}")
    image.file_meta.TransferSyntaxUID = syntax
    assert len(everywhere) > 900 and names_patient(written(image))

    content = cleaned(written(image))
    clean = read(content)
    assert not names_patient(content)
    assert (clean.PatientID, clean.PatientName, clean.PatientIdentityRemoved) == ("P1", "P1", "YES")
    assert (clean.StudyDate, clean.PatientBirthDate, clean.EchoTime) == ("", "", 3)
    assert clean.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness == 3
    assert np.array_equal(clean.pixel_array, SMALL.data[0])


@pytest.mark.parametrize("name", ["MR_small_RLE.dcm", "MR_small_bigendian.dcm", "MR_small_implicit.dcm"])
def test_real_files_in_other_encodings_keep_their_pixels(name):
    content = (Path(pydicom.__file__).parent / "data" / "test_files" / name).read_bytes()
    source, clean = read(content), read(cleaned(content))
    assert np.array_equal(clean.pixel_array, source.pixel_array)
    assert clean.ImagePositionPatient == source.ImagePositionPatient and clean.PatientName == "P1"


def test_new_uids_keep_their_relations_and_depend_on_the_key():
    files = [identified(each) for each in series()[:2]]
    first, second = (read(cleaned(each)) for each in files)
    assert first.SeriesInstanceUID == second.SeriesInstanceUID != first.StudyInstanceUID
    assert first.file_meta.MediaStorageSOPInstanceUID == first.SOPInstanceUID != second.SOPInstanceUID
    assert (
        first.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        == first.SOPInstanceUID
    )
    assert first.SOPInstanceUID.is_valid and first.SOPClassUID == pydicom.uid.MRImageStorage
    assert read(cleaned(files[0], Pseudonym("P1", b"other"))).SOPInstanceUID != first.SOPInstanceUID


def test_shifted_dates_keep_their_gaps():
    shifting = Pseudonym("P1", b"k", shift_dates=True)
    days = [read(cleaned(series(StudyDate=day)[0], shifting)).StudyDate for day in ("20200101", "20200301")]
    assert days[0] < "20200101"
    assert (pydicom.valuerep.DA(days[1]) - pydicom.valuerep.DA(days[0])).days == 60


def test_dicom_becomes_the_volume_that_it_was_made_from(take_in):
    files = [identified(each) for each in series(7)]
    report = series(9, SOPClassUID=pydicom.uid.SecondaryCaptureImageStorage)[0]
    kept = take_in(in_zip([*files[::-1], files[0], identified(report), NAME.encode()]))
    assert [(each.series, each.echo_ms, each.inversion_ms) for each in kept.series()] == [(7, 3, 900)]
    assert_same_place_and_values(kept.image(7).volume(), SMALL)
    assert not names_patient(kept.path.read_bytes())
    assert len(zipfile.ZipFile(kept.path).namelist()) == len(files) + 2


def test_a_series_with_a_gap_or_a_taken_number_does_not_cost_the_others(take_in):
    twin = series(2, SeriesInstanceUID="1.2.3")
    kept = take_in(in_zip([*series(1)[:2], *series(1)[3:], *series(2), *twin, *series(3)]))
    assert sorted(each.series for each in kept.series()) == [2, 3, 4]


def test_a_map_in_colour_or_a_name_spelt_anew_does_not_cost_the_scans(take_in):
    colour, nowhere = read(series(8)[0]), read(series(9)[0])
    colour.set_pixel_data(np.ones((6, 7, 3), np.uint8), "RGB", 8)
    del nowhere.ImagePositionPatient, nowhere.ImageOrientationPatient
    colour.PatientName = nowhere.PatientName = "DOE^JANE^^^"
    kept = take_in(in_zip([*series(2, PatientName="Doe^Jane"), written(colour), written(nowhere)]))
    assert [each.series for each in kept.series()] == [2]


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda each: zip_of({NAME: gzip.compress(each)})])
def test_nifti_keeps_its_voxels_and_loses_its_text(take_in, kind, pack):
    sent = pack(planted.identified_nifti(SMALL, kind))
    kept = take_in(sent)
    assert names_patient(sent) and not names_patient(kept.path.read_bytes())
    assert_same_place_and_values(kept.image(1).volume(), SMALL)
    member = zipfile.ZipFile(kept.path).read("nifti/series-1.nii.gz")
    by_nibabel = nibabel.Nifti1Image.from_bytes(gzip.decompress(member))
    assert_same_place_and_values(Volume(by_nibabel.get_fdata(), by_nibabel.affine), SMALL)


@pytest.mark.parametrize("before", [bytes, cleaned], ids=["as exported", "de-identified at the hospital"])
def test_a_siemens_mosaic_converts_as_the_untouched_files_do(take_in, tmp_path, before):
    for name, content in planted.mosaic().items():
        (tmp_path / name).write_bytes(content)
    subprocess.run([dcm2niix.bin, "-g", "i", "-f", "truth", tmp_path], check=True, capture_output=True)
    truth = nibabel.load(tmp_path / "truth.nii")
    kept = take_in(in_zip(before(identified(each)) for each in planted.mosaic().values()))
    found = kept.image(12)
    assert found.stored.shape == (36, 36, 48, 2)
    assert np.array_equal(found.stored, truth.dataobj) and np.allclose(found.affine, truth.affine, atol=1e-4)
    # The real files' own dates, serial number and protocol, which Siemens repeats in its private headers.
    stored = b"".join(planted.opened(kept.path.read_bytes()))
    assert not any(mark in stored for mark in (b"20100114", b"1107.5.2.32.35119", b"CBU_DTI", NAME.encode()))


def nifti_with(**fields):
    header = nibabel.Nifti1Header(planted.identified_nifti(SMALL)[:348])
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + planted.identified_nifti(SMALL)[348:]


def claiming_3_gb():
    content = bytearray(zip_of({"a": b"a"}))
    at = content.index(b"PK\1\2") + 24
    content[at : at + 4] = (3 * 2**30).to_bytes(4, "little")
    return bytes(content)


def nested(depth):
    return [item(SourceImageSequence=nested(depth - 1))] if depth else []


REFUSED = {
    "holds no MR image": lambda: b"name,value\n",
    "no MR image. Send": lambda: b"",
    "more than one patient": lambda: in_zip([*series(1), *series(2, PatientID=NAME)]),
    "text burned": lambda: in_zip(series(BurnedInAnnotation="YES")),
    "slices missing": lambda: in_zip(series()[:2] + series()[3:]),
    "DICOM file is damaged": lambda: identified(series()[0])[:-10],
    "nests sequences": lambda: series(SourceImageSequence=nested(20))[0],
    "archive is damaged": lambda: in_zip(series())[:-40],
    "more than 2 GB": claiming_3_gb,
    "100 images": lambda: in_zip([nifti_with()] * 101),
    "voxels. Send": lambda: gzip.compress(nifti_with(dim=[3, 30000, 30000, 30000, 1, 1, 1, 1])),
    "left cannot be told": lambda: nifti_with(sform_code=0, qform_code=0),
    "NIfTI file is damaged": lambda: nifti_with()[:-100],
    "damaged or cut": lambda: nifti_with(srow_x=[np.nan] * 4),
    "colour or complex": lambda: nifti_with(datatype=32),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_used_is_refused_without_naming_anyone(take_in, message):
    with pytest.raises(InputError, match=message) as refusal:
        take_in(REFUSED[message]())
    assert NAME not in str(refusal.value)


def test_the_command_copies_only_clean_images_of_listed_patients(tmp_path):
    folder, out, lookup = tmp_path / "in" / NAME, tmp_path / "out", tmp_path / "lookup.csv"
    folder.mkdir(parents=True)
    for number, content in enumerate([*map(identified, series()), NAME.encode()]):
        (folder / f"{NAME}{number}").write_bytes(content)
    lookup.write_text(f"Our list\n\nPatient ID;Code\n{NAME};P7\n")

    def run(target):
        return CliRunner().invoke(
            app, ["deidentify", str(folder), "--lookup", str(lookup), "--out", str(target)]
        )

    def copies():
        return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}

    assert run(out).exit_code == 0
    first = copies()
    assert len(first) == 5 and {path.parts[0] for path in first} == {"P7"}
    assert not any(names_patient(bytes(path) + content) for path, content in first.items())
    assert (tmp_path / "lookup.csv.key").stat().st_mode & 0o077 == 0

    (folder / "stranger").write_bytes(series(3)[0])
    again = run(out)
    assert again.exit_code == 1 and "stranger: Its patient ID is not in the lookup table" in again.output
    assert copies() == first
    assert "apart from the input" in run(folder / "inside").output
    assert "must stay out of the output" in run(tmp_path).output


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,participant\n1,A", "needs a column `patient_id`"),
        ("patient_id,participant\n1,A\n1,B", "Row 3 .* second code"),
        ("patient_id,participant\n1,A\n2,A", "Row 3 .* second patient"),
        ("patient_id,participant\n1,../A", "Row 2 .* a code is"),
        ("patient_id,participant\n1,1", "cannot serve as a code"),
        ("patient_id,participant\n1,A\n2,", "Row 3 .* lacks"),
    ],
)
def test_a_doubtful_lookup_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        read_lookup(table.encode())
