"""MRI cohorts through the service, and every way in which an upload's job can end."""

import gzip
import zipfile

import nibabel
import numpy as np
import psutil
import pyarrow as pa
import pytest
import sqlalchemy as sa

from db.engine import Database
from neurocourse.fatigue.simulate import as_sent, simulate_study
from neurocourse.mri.simulate import EFFECT_AT, EFFECT_RADIUS_MM, dicom_series, simulate
from services.endings import MAX_LOSSES
from tests import stack
from tests.science.mri.planted import NAME, identified_nifti, mosaic, names_patient
from tests.service.driver import new_study, ok
from tests.service.manual import run_examples
from tests.service.test_erasure import files_holding
from tests.service.test_jobs import state
from tests.service.test_mri import MRI, exported


def stored(service):
    """Every value in the database, with the chunks of a file joined up."""
    database, found = Database(service.database_url), sa.MetaData()
    with database.reading() as connection:
        found.reflect(connection)
        rows = {
            name: connection.execute(sa.select(table).order_by(*table.primary_key)).mappings().all()
            for name, table in found.tables.items()
        }
    database.engine.dispose()
    whole = {}
    for row in [*rows.pop("file_chunks"), *rows.pop("job_parts")]:
        key = (row.get("file_id"), row.get("job_id"), row.get("name"))
        whole[key] = whole.get(key, b"") + row["data"]
    return [str(rows).encode(), *whole.values()]


def test_no_identifier_is_kept_however_the_job_ends(either_postgres, tmp_path):
    with stack.running(either_postgres) as service:
        study, scans = new_study(service), simulate(3, voxel_mm=4).scans
        study.enrol("P1")

        def assert_gone():
            assert not any(map(names_patient, stored(service)))
            stack.until(lambda: not files_holding(service, NAME), 10)
            assert NAME not in service.logs()

        both = exported([*dicom_series(scans["t1"], "t1", 2), *dicom_series(scans["t2"], "t2", 3)])
        assert study.send(MRI, both)["result"]["ratio"] == "t2/t1"
        replaced = study.send(MRI, identified_nifti(scans["t1"]))
        assert replaced["result"]["ratio"] and "replaces the T1" in replaced["warnings"][-1]
        assert_gone()

        assert "damaged" in study.send(MRI, both[:-50])["error"]
        assert "no series 9" in study.send(MRI, exported(mosaic().values()), t1_series=9)["error"]
        assert_gone()

        with service.frozen("short"):
            job = ok(study.post(MRI, content=both))
            assert any(map(names_patient, stored(service)))
            assert study.get(f"{MRI}/{job['file']}/original").status_code == 404
            assert service.run("backup", str(tmp_path / "backup")).returncode == 0
            ok(study.post(f"/v1/jobs/{job['id']}/cancel"))
        assert_gone()
        assert_backup_is_clean(tmp_path / "backup")

        # Killed each time with the upload copied to its scratch folder, until the job is given up.
        job, scratch = ok(study.post(MRI, content=both)), service.folder / "data" / "scratch"
        for attempt in range(1, MAX_LOSSES + 1):
            stack.until(lambda: state(study, job)["attempts"] == attempt and any(scratch.rglob(job["file"])))  # noqa: B023
            process = service.computing_process("short")
            process.kill()
            psutil.wait_procs([process], 30)
        assert "Given up" in state(study, job, wait=240)["error"]
        assert_gone()
        assert len(study.items(MRI)) == 2


def assert_backup_is_clean(path):
    chunks = pa.ipc.open_stream(zipfile.ZipFile(path).read("file_chunks.arrows")).read_all()
    assert chunks.num_rows and not any(NAME.encode() in each for each in chunks["data"].to_pylist())


@pytest.fixture(scope="module")
def cohort(embedded):
    """Six people of each of two fatigue phenotypes. Those of the second have the planted patch."""
    study, ratings = new_study(embedded), simulate_study(48, seed=1)
    study.client.import_table("checkins", as_sent(ratings.checkins))
    model = study.analyse("fatigue-phenotypes")
    people = study.client.client.job(model["id"]).table().dropna(subset="phenotype")
    kinds = people["phenotype"].value_counts().index[:2].tolist()
    codes = [code for kind in kinds for code in people["participant"][people["phenotype"] == kind][:6]]
    for number, code in enumerate(codes):
        study.enrol(code, group="ab"[number % 2], birth_year=1950 + number * 7 % 30)
        scans = simulate(number, effect=0.25 * (number >= 6), voxel_mm=4).zipped()
        ratio = "t1/t2" if number % 3 else "t2/t1"
        ok(study.post(f"participants/{code}/mri", content=scans, date="2024-03-01", ratio=ratio))
    stack.until(lambda: len(study.items("mri-images")) == 36, 600)
    return study, codes, kinds, model["id"]


def test_a_planted_effect_is_found_between_phenotypes_and_none_between_mixed_groups(cohort):
    study, codes, kinds, model = cohort
    job = study.analyse("mri-group-map", model=model, between=kinds)
    top = study.table(job, "clusters")[0]
    assert (job["result"]["groups"], job["result"]["covariates"]) == (dict.fromkeys(kinds, 6), ["age"])
    assert np.linalg.norm([top[axis] for axis in "xyz"] - EFFECT_AT) < EFFECT_RADIUS_MM
    assert top["higher"] == kinds[1] and 0 < top["percent_low"] < 25 < top["percent_high"] + 5
    assert {row["reason"] for row in study.table(job, "excluded")} == {"no ratio image"}

    content = study.get(f"/v1/jobs/{job['id']}/files/statistic.nii.gz").content
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(content))
    peak = np.unravel_index(image.get_fdata().argmax(), image.shape)
    assert nibabel.affines.apply_affine(image.affine, peak).tolist() == [top[axis] for axis in "xyz"]
    assert image.header.get_intent()[:2] == ("t test", (9,))
    assert study.get(f"/v1/jobs/{job['id']}/report").status_code == 200
    assert study.as_role("hospital").get(f"/v1/jobs/{job['id']}/files/statistic.nii.gz").status_code == 404

    from_ratings = study.analyse(
        "mri-group-map", compare="phenotype", between=kinds, participants=codes[::-1]
    )
    assert from_ratings["result"] == job["result"]
    assert study.analyse("mri-group-map", voxel_mm=4)["result"]["clusters"] == 0


def test_voided_and_erased_people_leave_the_map(cohort):
    study, codes, kinds, model = cohort
    asked = {"model": model, "between": kinds, "voxel_mm": 4, "participants": codes}
    job = study.analyse("mri-group-map", **asked)
    record = next(
        row for row in study.items(f"participants/{codes[0]}/mri-images") if row["image"] == "ratio"
    )
    key = {name: record[name] for name in ("date", "image", "job")}
    ok(study.post(f"participants/{codes[0]}/mri-images/void", {**key, "reason": "Moved in the scanner"}))
    later = study.analyse("mri-group-map", **asked)
    assert study.table(later, "excluded") == [{"participant": codes[0], "reason": "no ratio image"}]
    repeated = study.analyse("mri-group-map", **job["provenance"]["params"])
    assert repeated["result"] == job["result"]

    download = f"/v1/jobs/{job['id']}/files/statistic.nii.gz"
    ok(study.delete(f"participants/{codes[0]}"))
    assert study.get(f"/v1/jobs/{record['job']}/files/ratio.nii.gz").status_code == 404
    assert [row["participant"] for row in study.table(job)] == sorted(codes[1:])
    assert state(study, job)["erased_participants"] == 1 and study.get(download).status_code == 200
    for code in codes[1:]:
        ok(study.delete(f"participants/{code}"))
    assert state(study, job)["files"] == [] and study.get(download).status_code == 404


def test_the_manual_works_as_written(embedded, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    job = run_examples("mri.md", embedded, monkeypatch)["job"]
    assert job.table("clusters")["higher"][0] == "tired"
    assert nibabel.load("statistic.nii.gz").get_fdata().max() > job.result["threshold"]
