import gzip
import io
import json
import struct
import zipfile
from datetime import date

import mne
import numpy as np
import pytest

from neurocourse.errors import InputError
from neurocourse.meg import simulate
from neurocourse.meg.cleaning import keep_inner_signals
from neurocourse.meg.fif import opened
from neurocourse.meg.recording import read_recording
from neurocourse.meg.schema import MegParams
from neurocourse.meg.sensors import describe_channels

AVERAGES = simulate.averages(3, rate=100)
FILE = simulate.as_file(AVERAGES)


@pytest.fixture
def read(tmp_path):
    def run(recording, **params):
        path = tmp_path / "upload"
        path.write_bytes(recording if isinstance(recording, bytes) else simulate.as_file(recording))
        return read_recording(path, MegParams(**params))

    return run


def means(outcome, condition, window):
    return outcome.tables["means"].query("condition == @condition and window == @window")["value"].to_numpy()


def by_mne(evoked, start, end, baseline=(None, 0)):
    own = evoked.copy().apply_baseline(baseline, verbose="error").crop(start, end, include_tmax=False)
    return own.get_data("meg", units={"mag": "fT", "grad": "fT/cm"}).mean(axis=1)


def test_window_means_of_a_real_recording_equal_mnes(reference_data):
    outcome = read_recording(reference_data / "meg/neuromag-ave.fif.gz", MegParams())
    found = outcome.tables["means"].query("sensor == 'mag'").groupby(["condition", "window"])["value"]
    rms = found.apply(lambda values: np.sqrt((values**2).mean()))
    for condition, values in json.loads((reference_data / "meg/expected.json").read_text())["values"].items():
        assert rms[condition].tolist() == pytest.approx(list(values.values()), abs=5e-4)
    assert outcome.result.date == date(2002, 12, 3) and "do not cover 500-750 ms" in outcome.warnings[-1]


def test_windows_are_half_open_and_follow_the_baseline(read):
    outcome = read(gzip.compress(FILE, 1), windows_ms="250-500,0-250", baseline_ms=100)
    assert outcome.result.windows == ["0-250", "250-500"]
    assert means(outcome, "happy", "250-500") == pytest.approx(
        by_mne(AVERAGES[1], 0.25, 0.5, (-0.1, 0)), abs=1e-3
    )
    own = outcome.tables["means"].query("region == 'left-occipital' and sensor == 'mag'")
    own = own.query("condition == 'happy' and window == '0-250'")["value"]
    region = outcome.tables["regions"].set_index(["region", "sensor", "condition", "window"])["rms"]
    assert len(own) == 12 and region["left-occipital", "mag", "happy", "0-250"] == pytest.approx(
        np.sqrt((own**2).mean())
    )


def test_epochs_are_averaged_renamed_and_pooled_without_their_bad_channels(read):
    data = np.array([AVERAGES[0].data * size for size in (1, 2, 3, 10)])
    data[:, 5], data[0, 6, 3] = 0, np.nan
    events = np.array([[100 * at, 0, code] for at, code in enumerate((1, 1, 2, 3))])
    epochs = mne.EpochsArray(
        data, AVERAGES[0].info, events, -0.2, {"a": 1, "a/b": 2, "c": 3}, verbose="error"
    )
    epochs.info["bads"] = ["MEG 0113"]
    outcome = read(epochs, conditions="a:faces,a/b:faces")
    assert (outcome.result.content, outcome.result.trials) == ("epochs", {"faces": 3})
    assert outcome.result.bad_channels == ["MEG0113", "MEG0121", "MEG0132"]
    expected = np.delete(2 * by_mne(AVERAGES[0], 0.5, 0.75), [0, 5, 6])
    assert means(outcome, "faces", "500-750") == pytest.approx(expected, abs=1e-3)


def test_another_systems_sensors_get_regions_by_position():
    channels = describe_channels(info := mne.channels.read_meg_canonical_info("ctf275"))
    assert channels["channel"].str.fullmatch(r"M[LRZ][CFOPT]\d\d").all() and channels["region"].nunique() == 8
    for start, side, lobe in (
        ("MLT", "left", "temporal"),
        ("MRO", "right", "occipital"),
        ("MLF", "left", "frontal"),
    ):
        own = channels["region"][channels["channel"].str.startswith(start)]
        assert own.str.startswith(side).mean() > 0.85 and own.mode()[0] == f"{side}-{lobe}"
    assert len(channels) == len(info["chs"])


def test_raw_data_are_cleaned_of_the_room_the_eyes_the_heart_and_a_noisy_sensor(read):
    raw = simulate.raw(1, seconds=24, rate=100)
    raw[7] = raw[7][0] + np.random.default_rng(0).normal(0, 2e-10, raw.n_times)
    raw.info["bads"] = ["STI101"]  # Which is no sensor to rebuild.
    file, true = (
        simulate.as_file(raw),
        simulate.responses(np.arange(75) / 100, 1)[0].reshape(306, 3, 25).mean(axis=2),
    )
    units = np.where(describe_channels(raw.info)["sensor"] == "mag", 1e15, 1e13)
    true = (true * units[:, None]).ravel()

    def error(outcome):
        return outcome.tables["means"].query("condition == 'neutral'")["value"].to_numpy() - true

    def from_blinks(outcome):
        eye = simulate.pattern(simulate.EYE, [1, 0, 0], 1) * units
        return np.linalg.norm(eye @ error(outcome).reshape(306, 3))

    cleaned = read(file, conditions="1:neutral,2:happy")
    assert cleaned.result.trials == {"happy": 10, "neutral": 10}
    assert dict(cleaned.result.cleaning) == {
        "sss": "applied",
        "removed": ["blinks", "heartbeats"],
        "rejected_trials": 0,
        "rebuilt_channels": 1,
    }
    assert np.linalg.norm(error(cleaned)) < 0.45 * np.linalg.norm(true)
    assert from_blinks(cleaned) < 0.5 * from_blinks(read(file, conditions="1:neutral", artefacts=False))
    with pytest.raises(InputError, match="Every trial was rejected"):
        read(file, sss=False, artefacts=False)


def test_annotations_serve_as_triggers_and_artefacts_that_are_absent_cost_no_signal(read):
    random, response = np.random.default_rng(4), simulate.responses(np.arange(100) / 100, 1)[0]
    raw = simulate.raw(1, seconds=16, rate=100).drop_channels("STI101")
    raw[:306] = np.tile(response, 16) + random.normal(0, 1, (306, 1600)) * np.abs(response).max(
        axis=1, keepdims=True
    )
    raw[306:] = random.normal(0, 1e-5, (2, 1600))
    outcome = read(raw.set_annotations(mne.Annotations(np.arange(1, 15), 0, "faces")), sss=False)
    assert outcome.result.trials == {"faces": 14} and outcome.result.cleaning.removed == []


def with_lines(**lines):
    """Four seconds of a few sensors, and lines that hold these levels in turn for 0.2 s each."""
    raw = SHORT.copy().pick([*range(6), 306])
    info = mne.create_info(list(lines), 100, "stim")
    levels = [np.resize(np.repeat(each, 20), 400) for each in lines.values()]
    return raw.add_channels([mne.io.RawArray(levels, info, verbose="error")], force_update_info=True)


SHORT, LOOSE = (
    simulate.raw(1, seconds=4, rate=100),
    {"sss": False, "reject_mag_ft": 1e9, "windows_ms": "0-100"},
)


@pytest.mark.parametrize(
    ("levels", "trials"),
    [
        ([0, 0, 0, 1, 0, 0, 0, 65537, 0, 0], {"1": 2, "65537": 2}),
        ([0, 0, 0, -32767, 0, 0, 0, 0, 0, 0], {"32769": 2}),
        ([0, 0, 0, 4.99, 5.01, 0, 0, 0, 0, 0], {"5": 2}),
    ],
    ids=["over 16 bits", "signed", "analogue"],
)
def test_trigger_codes_are_kept_apart_and_counted_once(read, levels, trials):
    assert read(with_lines(A=levels, B=[0]), artefacts=False, **LOOSE).result.trials == trials


def test_doubtful_triggers_and_a_dead_eog_are_named(read):
    with pytest.raises(InputError, match="Several channels have triggers: A, B"):
        read(with_lines(A=[0, 0, 1], B=[0, 1, 0]))
    inverted = with_lines(A=[5, 5, 5, 0, 5])
    inverted[6] = 0
    warnings = " ".join(read(inverted, **LOOSE).warnings)
    assert "does not rest at 0" in warnings and "no EOG signal" in warnings


def test_an_anonymised_file_is_not_dated_to_the_year_2000(read):
    evoked = AVERAGES[0].copy().set_meas_date(1.6e9).anonymize(verbose="error")
    assert read([evoked]).result.date.year > 2020


@pytest.mark.parametrize("head", [True, False], ids=["head position", "none"])
def test_the_separation_equals_maxwell_filter(head):
    raw = simulate.raw(2, seconds=3, rate=1000)
    raw.info["bads"], raw.info["dev_head_t"] = ["MEG 0113", "MEG 2641"], None
    frame = {"origin": (0, 0, 0), "coord_frame": "meg"}
    if head:
        raw.info["dev_head_t"] = mne.Transform("meg", "head", mne.transforms.translation(0.002, 0.01, 0.05))
        frame = {"origin": (0, 0, 0.04)}
    raw.add_proj(mne.compute_proj_raw(raw, n_grad=0, n_mag=1, duration=None, verbose="error"))
    expected = mne.preprocessing.maxwell_filter(raw, **frame, verbose="error")
    keep_inner_signals(raw)
    assert (np.abs(raw[:][0] - expected[:][0]).max(axis=1) <= 1e-9 * np.abs(expected[:][0]).max(axis=1)).all()
    assert (
        (raw.info["bads"], raw.info["projs"]) == (expected.info["bads"], expected.info["projs"]) == ([], [])
    )


def test_actively_shielded_data_are_taken_only_with_the_separation(read):
    raw = simulate.raw(1, seconds=6, rate=100)
    with raw.info._unlock():
        raw.info["maxshield"] = True
    file = simulate.as_file(raw)
    assert read(file, artefacts=False).result.cleaning.sss == "applied"
    with pytest.raises(InputError, match="active shielding"):
        read(file, sss=False, artefacts=False, reject_mag_ft=1e6, reject_grad_ft_cm=1e6)


def zipped(paths):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in paths:
            archive.write(path, f"visit/{path.name}")
            archive.writestr(f"__MACOSX/visit/._{path.name}", "")
    return content.getvalue()


@pytest.mark.parametrize("day", [None, 1e9])
def test_a_split_recording_is_read_whole_from_a_zip_of_its_parts(read, tmp_path, day):
    raw = simulate.raw(1, seconds=12, rate=200).set_meas_date(day).crop(1)
    raw.set_annotations(mne.Annotations([0.5, 2, 9.5], [0, 7, 0], ["a", "BAD_moved", "b"]))
    parts = raw.save(tmp_path / "split_raw.fif", split_size="2.2MB", verbose="error")
    (tmp_path / "zip").write_bytes(zipped(parts[::-1]))
    expected = mne.io.read_raw_fif(parts[0], verbose="error")
    with opened(tmp_path / "zip") as (_, whole):
        assert len(parts) == 3 and np.array_equal(whole[:][0], expected[:][0])
        marks = whole.annotations
        assert marks.onset[marks.description != "BAD_moved"] == pytest.approx([1.5, 10.5])
        assert np.array_equal(
            *(np.isnan(each.get_data(0, reject_by_annotation="nan")) for each in (whole, expected))
        )
    for content in (parts[0].read_bytes(), zipped(parts[:2]), zipped(parts[::2])):
        with pytest.raises(InputError, match="a ZIP of all its parts"):
            read(content)


def tag(kind, value, following=0):
    return struct.pack(">iiiii", kind, 3, 4, following, value)


@pytest.mark.parametrize(
    ("content", "params", "message"),
    [
        (lambda: b"", {}, "not a FIF file"),
        (lambda: b"time,value\n" * 9, {}, "not a FIF file"),
        (lambda: FILE[: len(FILE) // 2], {}, "damaged or cut short"),
        (lambda: gzip.compress(FILE, 1)[:-500], {}, "damaged or cut short"),
        (lambda: FILE[:56] + tag(108, 0, following=36), {}, "damaged or cut short"),
        (lambda: FILE[:56] + tag(104, 104) + tag(105, 104), {}, "damaged or cut short"),
        (lambda: FILE[:56] + tag(108, 0, following=-1), {}, "holds no raw data"),
        (lambda: FILE[:56] + tag(104, 118) + tag(115, 2) + tag(105, 118) + FILE[56:], {}, "in several files"),
        (lambda: gzip.compress(FILE[:56] + bytes(2**22)) * 1000, {}, "unpacks to over"),
        (lambda: b"PK\3\4" + FILE, {}, "damaged or cut short"),
        (lambda: FILE, {"windows_ms": "500-900"}, "do not cover 500-900 ms"),
        (lambda: FILE, {"baseline_ms": 300}, "the epochs start at -200 ms"),
        (lambda: FILE, {"conditions": "7:sad"}, "It has happy, neutral"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, params, message):
    with pytest.raises(InputError, match=message):
        read(content(), **params)
