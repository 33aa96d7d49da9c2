"""From a hospital's export to the ratio image. Cohorts and failures are in tests/faults/test_mri.py."""

import pytest

from neurocourse.mri.nifti import unpacked
from neurocourse.mri.simulate import dicom_series, simulate, zip_of
from tests.science.mri.planted import identified, identified_nifti, mosaic, names_patient
from tests.service.driver import new_study, ok

MRI = "participants/P1/mri"


def exported(files):
    return zip_of({str(number): identified(each) for number, each in enumerate(files)})


def test_a_mosaic_is_stored_once_and_only_without_its_identifiers(study):
    study.enrol("P1")
    first, second = (study.send(MRI, exported(mosaic().values())) for _ in range(2))
    assert study.table(first, "series")[0]["shape"] == "36 x 36 x 48 x 2"
    assert [row["id"] for row in study.items(MRI)] == [first["file"]] == [second["file"]]
    original = study.get(f"{MRI}/{first['file']}/original").content
    assert original.startswith(b"PK") and not names_patient(original)


def test_two_uploads_of_one_date_give_a_ratio(embedded):
    study, head = new_study(embedded), simulate(2, voxel_mm=4)
    study.enrol("P1", site="north")
    hospital = study.as_role("hospital", site="north")
    t2 = hospital.send(MRI, identified_nifti(head.scans["t2"]), date="2024-03-01")
    assert "follows when a T1 of 2024-03-01" in t2["result"]["finding"] and t2["files"] == []
    t1 = hospital.send(MRI, exported(dicom_series(head.scans["t1"], "t1", 5)), date="2024-03-01")
    assert (t1["result"]["ratio"], t1["result"]["t1"]["series"], t1["warnings"]) == ("t2/t1", 5, [])

    def images():
        return {(row["date"], row["image"]): row["job"] for row in study.items("mri-images")}

    assert images() == {
        ("2024-03-01", name): job["id"] for name, job in (("t1", t1), ("t2", t2), ("ratio", t1))
    }
    download = f"/v1/jobs/{t1['id']}/files/ratio-mni.nii.gz"
    ratio = unpacked(hospital.get(download).content).data
    assert ratio.shape == (94, 116, 98) and ratio[53, 61, 62] == pytest.approx(1, abs=0.15)
    for stranger in (study.as_role("hospital", site="south"), study.as_role("participant", participant="P1")):
        assert stranger.get(download).status_code == 404
    assert study.get(f"/v1/jobs/{t1['id']}/files/other.nii").status_code == 404
    assert "mri/ratio-mni.nii.gz" in [row["subject"] for row in study.items("audit", action="export")]

    for name in t1["figures"]:
        figure = ok(study.get(f"/v1/jobs/{t1['id']}/figures/{name}", view="coronal"))
        assert (
            figure["data"][0]["type"] == "heatmap" and figure["layout"]["annotations"][0]["text"] == "y = -84"
        )

    # A copy without the device files has no T1 to pair a T2 with.
    copy = new_study(embedded)
    copy.send("archive", study.get("archive", originals=False).content)
    alone = copy.send(MRI, identified_nifti(head.scans["t2"]), date="2024-03-01")
    assert (alone["status"], len(copy.items(MRI))) == ("succeeded", 2)
    image = {"date": "2024-03-01", "image": "t2", "job": alone["id"]}
    assert (
        ok(copy.post("participants/P1/mri-images/void", image | {"reason": "Motion"}))["job"] == alone["id"]
    )

    moved = ok(study.post(f"{MRI}/{t1['file']}/jobs", {"date": "2024-04-01"}, wait=240))
    assert images() == {("2024-03-01", "t2"): t2["id"], ("2024-04-01", "t1"): moved["id"]}
