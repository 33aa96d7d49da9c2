"""De-identification against dicom-anonymizer, the ratio against ANTsPy, and group maps against nilearn."""

import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from nilearn.mass_univariate import permuted_ols

from benchmarks.timing import compare, paired, peer_python, seconds
from neurocourse.mri.nifti import packed
from neurocourse.mri.permutation import compare_voxels
from neurocourse.mri.registration import brain_points
from neurocourse.mri.simulate import dicom_series, simulate
from neurocourse.mri.template import template
from neurocourse_client import Client
from tests.science.mri.planted import NAME, identified
from tests.stack import COMMAND, running

ONE_THREAD = ["env", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS=1"]


def timed(*command):
    return seconds(partial(subprocess.run, command, check=True, capture_output=True))


def deidentifying(folder, scan, copies):
    (source := folder / f"in-{copies}").mkdir()
    (folder / "peer").mkdir(exist_ok=True)
    (folder / "lookup.csv").write_text(f"patient_id,participant\n{NAME},P1\n")
    files = [identified(each) for number in range(copies) for each in dicom_series(scan, "t1", number + 1)]
    for number, content in enumerate(files):
        (source / f"{number}.dcm").write_bytes(content)
    ours = timed(*COMMAND, "deidentify", source, "--lookup", folder / "lookup.csv", "--out", folder / "ours")
    peer = timed(peer_python("dicom-anonymizer").with_name("dicom-anonymizer"), source, folder / "peer")
    compare(f"neurocourse deidentify, {len(files):,} files", ours, "dicom-anonymizer", peer)


def by_ants(head):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for name, volume in {"template": template().t1, **head.scans}.items():
            (folder / f"{name}.nii.gz").write_bytes(packed(volume, "scanner", short=True))
        np.save(folder / "points.npy", brain_points(3000))
        command = [*ONE_THREAD, peer_python("ants"), Path(__file__).parent / "peers" / "mri_run.py", folder]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def by_nilearn(values, group, covariates, permutations):
    with warnings.catch_warnings(action="ignore"):
        return permuted_ols(group, values, covariates, n_perm=permutations, random_state=0)


def cohort(people, voxels):
    random = np.random.default_rng(people)
    values = random.standard_normal((people, voxels), np.float32)
    return values, (np.arange(people) % 2)[:, None] * 1.0, random.normal(size=(people, 2))


def permuting(people, voxels, permutations):
    data = cohort(people, voxels)
    ours = partial(compare_voxels, *data, permutations=permutations, alpha=0.05, seed=0)
    ours()
    peer = partial(by_nilearn, *data, permutations)
    times = paired(partial(seconds, ours), partial(seconds, peer), rounds=1)
    compare(f"{permutations} permutations, {people} people, {voxels:,} voxels", times[0], "nilearn", times[1])


def through_the_service(fine):
    """Ours includes the upload, de-identifying, storing and the figures' arrays; ANTs's only the images."""
    with running() as service:
        study = Client(service.url, service.admin_key).create_study("mri", "Simulated heads", "UTC")
        heads = [simulate(seed, voxel_mm=4) for seed in range(8)]
        for number, head in enumerate(heads):
            study.enrol(f"P{number}", group="ab"[number % 2], birth_year=1950 + number**2)
            study.upload(f"P{number}", "mri", head.zipped())
        study.enrol("timed")
        for size, head in ((2, simulate(8)), (1, fine)):
            ours = seconds(partial(study.upload, "timed", "mri", head.zipped()))
            what = f"POST P/mri, T1 and T2 at {size} mm"
            if size == 2 or "--long" in sys.argv:
                compare(what, ours, "ANTsPy", by_ants(head)["seconds"])
            else:
                print(f"{what}: {ours:.3g} s (`python -m benchmarks.mri --long` times ANTsPy too)")
        voxels = study.analyze("mri-group-map", permutations=99).result["voxels"]
        ours = seconds(partial(study.analyze, "mri-group-map", permutations=300))
        values, group, covariates = cohort(len(heads), voxels)
        peer = seconds(partial(by_nilearn, values, group, covariates[:, :1], 300))
        compare("mri-group-map job, 8 people, 300 permutations", ours, "nilearn's permutations alone", peer)


if __name__ == "__main__":
    head = simulate(9, voxel_mm=1)
    with tempfile.TemporaryDirectory() as scratch:
        for copies in (1, 4):
            deidentifying(Path(scratch), head.scans["t1"], copies)
    permuting(40, 216_000, 100)
    permuting(400, 27_000, 200)
    through_the_service(head)
