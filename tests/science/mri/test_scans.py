"""Simulated heads with known transforms, bias and effects."""

from datetime import date

import nibabel
import numpy as np
import pytest

from neurocourse.errors import InputError
from neurocourse.mri.intake import Kept, take_in
from neurocourse.mri.nifti import packed, unpacked
from neurocourse.mri.placing import place
from neurocourse.mri.profile import Pseudonym
from neurocourse.mri.registration import brain_points
from neurocourse.mri.scans import process
from neurocourse.mri.schema import MriParams
from neurocourse.mri.simulate import EFFECT_AT, simulate, zip_of
from neurocourse.mri.volume import Volume, apply, values_at

DAY = date(2024, 3, 1)


def worst_mm(found, truth):
    points = brain_points(3000)
    return np.linalg.norm(apply(np.array(found), points) - apply(truth, points), axis=1).max()


@pytest.fixture(scope="module")
def head():
    return simulate(1, effect=0.3, voxel_mm=3)


@pytest.fixture
def run(tmp_path):
    def run(*scans, **params):
        (tmp_path / "upload").write_bytes(
            zip_of({str(n): packed(each, "scanner") for n, each in enumerate(scans)})
        )
        take_in(tmp_path / "upload", Pseudonym("P", b"key"), tmp_path / "kept")
        return process(Kept(tmp_path / "kept"), MriParams(**params), DAY)

    return run


def test_transforms_bias_and_a_planted_patch_are_recovered(head, run, tmp_path):
    outcome = run(head.scans["t2"], head.scans["t1"])
    assert outcome.tables["series"]["used_as"].tolist() == ["t2", "t1"]
    for name, fit in (("t1", outcome.result.t1), ("t2", outcome.result.t2)):
        assert worst_mm(fit.from_mni, head.from_mni[name]) < 1
        planted = np.log(values_at(head.bias[name], apply(head.from_mni[name], brain_points(3000)))).std()
        assert fit.bias_percent == pytest.approx(100 * planted, abs=1.5)

    (tmp_path / "ratio.nii.gz").write_bytes(outcome.files["ratio-mni.nii.gz"])
    image = nibabel.load(tmp_path / "ratio.nii.gz")
    assert nibabel.aff2axcodes(image.affine) == ("R", "A", "S") and image.header["sform_code"] == 4
    around = np.random.default_rng(0).uniform(-4, 4, (200, 3)) + EFFECT_AT
    ratio = Volume(image.get_fdata(), image.affine)
    right, left = (values_at(ratio, around * [side, 1, 1]).mean() for side in (1, -1))
    assert right / left == pytest.approx(1.3, abs=0.05)

    # The scalp and face are in no download.
    t1 = unpacked(outcome.files["t1.nii.gz"])
    assert (t1.data > 0).sum() * 27 / abs(np.linalg.det(head.from_mni["t1"])) == pytest.approx(
        1.89e6, rel=0.02
    )


def test_a_flipped_thick_sliced_t2_from_another_session_is_aligned(head, run):
    t2, elsewhere = head.scans["t2"], np.eye(4)
    elsewhere[:3, 3] = 70, -90, 40
    reordered = np.array([[0, 0, 2, 0], [0, -1, 0, t2.data.shape[1] - 1], [1, 0, 0, 0], [0, 0, 0, 1]])
    other = Volume(np.ascontiguousarray(t2.data[::2, ::-1].T), elsewhere @ t2.affine @ reordered)
    outcome = run(head.scans["t1"], other, ratio="t1/t2")
    assert not outcome.warnings
    assert worst_mm(outcome.result.t2.from_mni, elsewhere @ head.from_mni["t2"]) < 1
    assert values_at(unpacked(outcome.files["ratio-mni.nii.gz"]), EFFECT_AT[None]) < 0.8


def test_two_t1s_need_a_choice_and_a_wrong_choice_is_refused(head, run):
    t1 = head.scans["t1"]
    undecided = run(t1, t1)
    assert undecided.result.t1 is None and "t1_series" in undecided.warnings[0] and not undecided.files
    standardised = run(t1, t1.holding(t1.data - t1.data.mean()), t1_series=2)
    assert standardised.result.t1.series == 2 and "negative values" in standardised.warnings[0]
    with pytest.raises(InputError, match="series 1 is a T1"):
        run(t1, t2_series=1)
    with pytest.raises(InputError, match=r"no series 5. The file has \[1\]"):
        run(t1, t1_series=5)


@pytest.mark.parametrize("spoil", [np.zeros_like, np.ones_like, np.flipud, np.random.default_rng(0).permuted])
def test_what_is_no_upright_brain_is_not_taken_for_one(head, run, spoil):
    t1 = head.scans["t1"]
    outcome = run(t1.holding(spoil(t1.data)))
    assert (outcome.result.t1, outcome.result.t2, outcome.files) == (None, None, {})


def test_the_bias_is_removed(head):
    placed, points = place(head.scans["t1"]), apply(head.from_mni["t1"], brain_points(3000))
    removed = np.log(values_at(placed.raw, points) / values_at(placed.clean, points))
    planted = np.log(values_at(head.bias["t1"], points))
    assert (removed - planted).std() < 0.02 < planted.std() / 3
