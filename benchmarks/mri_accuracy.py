"""MRI against known truth, on heads simulated from the template, and against the profile's own table."""

import io
import json
import subprocess
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from scipy import stats
from statsmodels.regression.linear_model import WLS

from benchmarks.timing import peer_python
from neurocourse.mri.bias import bias_field
from neurocourse.mri.group_map import analyse
from neurocourse.mri.intake import Kept, take_in
from neurocourse.mri.nifti import unpacked
from neurocourse.mri.permutation import compare_voxels
from neurocourse.mri.profile import Pseudonym, deidentified, parsing, read_image
from neurocourse.mri.registration import brain_points
from neurocourse.mri.scans import process
from neurocourse.mri.schema import GroupMapParams, MriParams
from neurocourse.mri.simulate import EFFECT_AT, EFFECT_RADIUS_MM, simulate
from neurocourse.mri.template import template
from neurocourse.mri.volume import apply, coarsened, smoothed, values_at
from tests.science.mri.planted import NAME, item, mosaic, written

EFFECT, WITH_EFFECT, WITHOUT, COHORTS = 0.1, 12, 30, 4000
PERSON = Pseudonym("P", b"key")
LIST_TAGS = (
    "from dicomanonymizer.dicom_anonymization_databases.dicomfields_2026c import ALL_TAGS;"
    "print([tag[0] << 16 | tag[1] for tag in ALL_TAGS if len(tag) == 2])"
)


def profile():
    """Table E.1-1 of PS3.15 (2026c), as dicom-anonymizer lists it: none may keep the value that it had."""
    listed = subprocess.run(
        [peer_python("dicom-anonymizer"), "-c", LIST_TAGS], capture_output=True, check=True
    )
    tags = [tag for tag in json.loads(listed.stdout) if tag >> 16 > 4 and dictionary_has_tag(tag)]
    values = {"SQ": [item(CodeValue=NAME, CodingSchemeDesignator="DCM")], "US": 7, "OB": b"77", "UN": b"77"}
    image = pydicom.dcmread(io.BytesIO(mosaic()["0.dcm"]))
    with parsing():
        for tag in tags:
            image.add_new(tag, dictionary_VR(tag), values.get(dictionary_VR(tag), "7"))
        clean = pydicom.dcmread(io.BytesIO(deidentified(read_image(io.BytesIO(written(image))), PERSON)[1]))
        left = [clean[tag].keyword for tag in tags if tag in clean and clean[tag].value == image[tag].value]
    print(
        f"Of {len(tags)} attributes in the profile's table, these stay (sequences are cleaned inside): {left}"
    )


def processed(seed, voxel_mm, effect=0):
    """The ratio in MNI space; then for each scan, the worst error in mm and the bias before and after."""
    head, points, errors = simulate(seed, effect=effect, voxel_mm=voxel_mm), brain_points(3000), []
    with tempfile.TemporaryDirectory() as folder:
        upload, kept = Path(folder, "upload"), Path(folder, "kept")
        upload.write_bytes(head.zipped())
        take_in(upload, PERSON, kept)
        outcome = process(Kept(kept), MriParams(), date(2024, 1, 1))
    for name, scan in head.scans.items():
        found, true = np.array(getattr(outcome.result, name).from_mni), apply(head.from_mni[name], points)
        planted, gain = (np.log(values_at(each, true)) for each in (head.bias[name], bias_field(scan, found)))
        worst = np.linalg.norm(apply(found, points) - true, axis=1).max()
        errors.append([worst, planted.std(), (gain - planted).std()])
    return unpacked(outcome.files["ratio-mni.nii.gz"]), errors


def report_errors(what, heads):
    mm, before, after = np.concatenate([errors for _, errors in heads]).T
    print(
        f"{len(heads)} heads at {what}: worst point {np.median(mm):.2f} mm off (median), at most {mm.max():.2f}; "
        f"bias SD {before.mean():.1%} before and {after.mean():.1%} after"
    )


def planted_effect(images):
    codes = [f"P{number:02}" for number in range(2 * WITH_EFFECT)]
    people = pd.DataFrame(
        {"participant": codes, "job": codes, "compared": np.repeat(["b", "a"], WITH_EFFECT)}
    )
    people = people.assign(date=pd.Timestamp(2024, 1, 1))
    outcome = analyse(people, lambda code, _: images[codes.index(code)], GroupMapParams(covariates=[]))
    found = unpacked(outcome.files["clusters.nii.gz"])
    away = np.linalg.norm(apply(found.affine, np.argwhere(found.data)) - EFFECT_AT, axis=1)
    print(f"Planted {EFFECT:.0%} within {EFFECT_RADIUS_MM} mm of {EFFECT_AT}: {outcome.result.finding}")
    print(f"  {len(away)} significant voxels, the farthest {away.max():.0f} mm from its centre")


def error_rates(images):
    tissue, random = template(4).tissue, np.random.default_rng(0)
    pool = np.stack([smoothed(coarsened(each, 4), 6).data[tissue][::8] for each in images])
    pool = np.log(pool) - np.log(pool).mean(axis=0)
    in_a_fifth = np.where(np.arange(pool.shape[1]) < pool.shape[1] / 5, 2, 1)
    for what, first, aged, spread in (
        ("12 against 12", 12, 0, 1),
        ("8 against 16, who are older, with an effect of age", 8, 1, 1),
        ("8 against 16, the 8 varying 1.5 times as much", 8, 0, 1.5),
        ("8 against 16, the 8 varying 3 times as much", 8, 0, 3),
        ("8 against 16, the 8 varying half as much", 8, 0, 0.5),
        ("8 against 16, the 8 varying twice as much in a fifth of the brain", 8, 0, in_a_fifth),
    ):
        group, false = (np.arange(24) >= first)[:, None] * 1.0, 0
        for seed in range(COHORTS):
            age = random.normal(size=(24, 1)) + aged * group
            values = pool[random.permutation(len(pool))[:24]] * np.where(group, 1, spread) + 0.05 * aged * age
            test = compare_voxels(values, group, age, permutations=199, alpha=0.05, seed=seed)
            false += int(test.p_corrected.min() <= 0.05)
        low, high = stats.binomtest(false, COHORTS).proportion_ci()
        print(f"Null cohorts, {what}: {false / COHORTS:.1%} with a false voxel ({low:.1%} to {high:.1%})")
    design = np.column_stack([np.ones(24), age, group])
    t = np.array([WLS(voxel, design, test.spreads**-2).fit().tvalues[-1] for voxel in values.T])
    print(f"statsmodels's |t| differs from ours by at most {np.abs(np.abs(t) - np.sqrt(test.f)).max():.0e}")


if __name__ == "__main__":
    profile()
    report_errors("1 mm", [processed(100 + seed, 1) for seed in range(2)])
    heads = [processed(200 + n, 2, EFFECT * (n < WITH_EFFECT)) for n in range(WITH_EFFECT + WITHOUT)]
    report_errors("2 mm", heads)
    planted_effect([image for image, _ in heads])
    error_rates([image for image, _ in heads[WITH_EFFECT:]])
