import json
from datetime import date

import edfio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocourse.blink.schema import EmgParams
from neurocourse.blink.scoring import score
from neurocourse.emg.plain_numbers import read_plain
from neurocourse.emg.read import read_recording
from neurocourse.emg.triggers import trigger_events
from neurocourse.errors import InputError
from tests.science.emg.files import BORN, NAME, acq_bytes, acqknowledge_text, edf_bytes, without_records

NOISE = np.random.default_rng(0).normal(size=(2, 4000))
EDF = edf_bytes({"a": NOISE[0], "b": NOISE[1]}, notes=[(0.5, "stim"), (3.25, "stim é")])
ACQ_CHANNELS = [
    ("Débit", list(range(-50, 53)), 1),
    ("slow", list(range(25)), 4),
    ("half", list(range(52)), 2),
]
COLUMNS = {"EMG, left": [0.25, -1.5, 3.0, 0.125], "EMG right": [1.0, 2.0, 3.0, 4.0]}
FILES = {
    "edf": EDF,
    "bdf": edf_bytes({"a": NOISE[0]}, bdf=True),
    "acq": acq_bytes(ACQ_CHANNELS, [(40, "stim left")]),
    "compressed acq": acq_bytes(ACQ_CHANNELS, compressed=True),
    "text": acqknowledge_text(COLUMNS),
}


def test_public_files_match_their_reference_values(reference_data):
    expected = json.loads((reference_data / "emg" / "expected.json").read_text())
    assert len(expected) >= 12
    for name, truth in expected.items():
        recording = read_recording(reference_data / "emg" / name)
        codes = [11, 12, 21, 22] if name.endswith(".bdf") else None
        outcome = score(recording, EmgParams(trigger_codes=codes))
        listed = zip(outcome.result.channels, recording.channels, truth["channels"], strict=True)
        for described, channel, wanted in listed:
            assert dict(described).items() <= wanted.items()
            values = channel.samples()
            assert values.size == wanted["sample_count"]
            assert [*values[:3], values.mean()] == pytest.approx(
                [*wanted["first_values"], wanted["mean"]], 1e-6
            )
        assert list(outcome.tables["stimuli"]["time_s"]) == pytest.approx(truth["stimulus_times_s"], abs=1e-6)
        markers = truth.get("markers", [])
        assert [m.text for m in recording.markers] == [m["text"] for m in markers]
        # bioread reads a negative sample number as one near 2 ** 32.
        lap_s = 2**32 / recording.channels[0].sampling_rate_hz
        signed = [m["time_s"] - lap_s * (m["time_s"] > lap_s / 2) for m in markers]
        assert [m.time_s for m in recording.markers] == pytest.approx(signed, abs=1e-6)
        assert any("outside" in text for text in outcome.warnings) == (min(signed, default=0) < 0)


@pytest.mark.parametrize(("kind", "oracle"), [("edf", edfio.read_edf), ("bdf", edfio.read_bdf)])
def test_edf_and_bdf_samples_match_edfio(read, kind, oracle):
    recording = read(FILES[kind])
    for channel, signal in zip(recording.channels, oracle(FILES[kind]).signals, strict=True):
        assert (channel.name, channel.unit, channel.sampling_rate_hz) == (signal.label, "mV", 1000)
        np.testing.assert_allclose(channel.samples(), signal.data, atol=1e-12)
    assert recording.day == date(2024, 5, 6)


def test_annotations_are_read_in_utf8_or_latin1(read):
    for content in (EDF, EDF.replace("stim é\x14".encode(), b"stim \xe9\x14\0")):
        assert [(m.time_s, m.text) for m in read(content).markers] == [(0.5, "stim"), (3.25, "stim é")]


def test_a_condition_in_the_patient_field_stays_in_the_annotations(read):
    content = edf_bytes({"a": NOISE[0]}, notes=[(1, "stim left near, Ada")])
    content = content.replace(NAME.encode(), b"Left_NEAR".ljust(len(NAME)))
    assert read(content).markers[0].text == "stim left near, [removed]"


def test_times_after_a_gap_find_their_own_samples(read):
    whole, gapped = read(EDF), read(without_records(EDF, {1, 2}))
    (index,), (first,), (end,) = gapped.locate(gapped.channels[0], np.array([3.25]))
    assert (gapped.format, index, first, end) == ("EDF+D", 1250, 1000, 2000)
    assert gapped.channels[0].samples()[1250] == whole.channels[0].samples()[3250]
    assert list(gapped.times_of(gapped.channels[0], np.array([999, 1250]))) == [0.999, 3.25]


@pytest.mark.parametrize("kind", ["acq", "compressed acq"])
def test_acq_channels_keep_their_own_rates(read, kind):
    for channel, (name, counts, divider) in zip(read(FILES[kind]).channels, ACQ_CHANNELS, strict=True):
        assert (channel.name, channel.sampling_rate_hz) == (name, 1000 / divider)
        assert list(channel.samples()) == [count / 2 + 1 for count in counts]


@pytest.mark.parametrize(("separator", "timed"), [("\t", True), (",", True), ("\t", False)])
def test_acqknowledge_text_skips_its_row_of_counts(read, separator, timed):
    channels = read(acqknowledge_text(COLUMNS, separator, timed)).channels
    assert {channel.name: list(channel.samples()) for channel in channels} == COLUMNS
    assert {(channel.unit, channel.sampling_rate_hz) for channel in channels} == {("Volts", 2000)}


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_file_is_an_error(read, kind):
    content = FILES[kind]
    # The journal that ends an uncompressed .acq, and a last line's ending, hold no data.
    spare = {"acq": 81, "text": 4}.get(kind, 1)
    for size in np.linspace(1, len(content) - spare, 40).astype(int):
        with pytest.raises(InputError) as caught:
            read(content[:size])
        assert NAME not in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        edf_bytes({"a": NOISE[0]}, notes=[(1, f"Recording of {NAME.upper()}, born 02-AUG-{BORN}")]),
        FILES["acq"],
        FILES["text"],
        f"Patient,{NAME}\nBorn,{BORN}-08-02\ntime_s,emg,patient\n"
        + "".join(f"0.00{i},1,{NAME}\n" for i in range(9)),
    ],
    ids=["edf", "acq", "text", "csv"],
)
def test_no_name_or_birth_date_reaches_the_outcome(read, content):
    outcome = score(read(content), EmgParams())
    shown = f"{outcome.result} {outcome.warnings} {[table.to_csv() for table in outcome.tables.values()]}"
    assert NAME.lower() not in shown.lower()
    assert BORN not in shown


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time_s,emg_uV", "{s:.7f},{v}"),
        ("Time (ms);EMG (µV)", "{ms};{v}"),
        ("Time\tEMG [uV]", "{s:.4f}\t{v}"),
    ],
)
def test_csv_rate_and_unit_come_from_rounded_times_and_the_header(read, header, row):
    lines = [row.format(s=i / 3000, ms=f"{i / 3:.4f}", v=i % 7 / 4) for i in range(3000)]
    text = "\n".join([header, *lines])
    (channel,) = read(text.replace(".", ",") if ";" in header else text).channels
    assert (channel.sampling_rate_hz, channel.sample_count, channel.unit[1:]) == (3000, 3000, "V")
    assert list(channel.samples()[:3]) == [0, 0.25, 0.5]


def test_csv_gaps_and_event_columns(read):
    times = [*range(500), *range(9000, 9500)]
    rows = [f"{ms},{ms % 5},{'stim left' if ms == 9100 else ''}" for ms in times]
    recording = read("\n".join(["time_ms,emg,event", *rows]))
    assert list(recording.starts_s) == [0, 9]
    assert [(m.time_s, m.text) for m in recording.markers] == [(9.1, "stim left")]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("emg\n1\n2\n3\n", {}, "sampling_rate_hz"),
        ("time,emg\n0,1\n1,2\n2,3\n3,1\n", {}, "time_s or time_ms"),
        ("time_ms,emg\n0,1\n1,2\n1,3\n3,1\n", {}, "Row 4"),
        ("time_ms,emg\n,1\n1,2\n2,3\n3,1\n", {}, "Row 2"),
        ("time_ms,emg\n0,1\n1,2-\n2,3-\n3,1-\n", {}, "Row 3, column 2"),
        ("time_ms,emg\n0,1\n1,2\n2,oops\n3,1\n", {}, "Row 4, column 2"),
        ("time_ms,emg,trigger\n0,1,0\n1,2,0\n2,3,0\n3,1", {}, "cut short"),
        ("time_ms,emg\n0,1\n1,2\n2,3\n", {"sampling_rate_hz": 2000}, "gives 1000 Hz"),
        ("0.5,1\n0.25,2\n0.5,3\n", {"sampling_rate_hz": 2000}, "no header"),
    ],
)
def test_a_doubtful_csv_names_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("rest", "height", "noise"), [(0, 1, 0), (5, -5, 0), (0, 4.7, 0.02), (0.3, -0.08, 0.0005), (0, 5, 0.005)]
)
def test_triggers_of_either_polarity_digital_or_analogue(read, rest, height, noise):
    line = rest + noise * NOISE[0]
    for first in (500, 503, 2200):  # The second is a bounce.
        line[first : first + 2] += height
    recording = read(edf_bytes({"trigger": line, "noise": NOISE[1] / 100}))
    assert [event.time_s for event in trigger_events(recording, recording.channels[0])] == [0.5, 2.2]
    assert trigger_events(recording, recording.channels[1]) == []


DIGITS = st.text("0123456789", max_size=20)
EXPONENTS = st.sampled_from(["", "", "e", "e5", "E-07", "e+12", "e-", "e-40", "e999"])
SPELLINGS = st.tuples(st.sampled_from(["", "-"]), DIGITS, st.sampled_from([".", ""]), DIGITS, EXPONENTS)


@given(st.lists(st.tuples(*[SPELLINGS.map("".join)] * 2), min_size=1, max_size=3))
def test_the_shortcut_for_plain_numbers_agrees_with_python_or_gives_up(rows):
    text = "time_s,emg\r\n" + "1,2\r\n" * 1000 + "".join(f"{a},{b}\r\n" for a, b in rows)
    if table := read_plain(np.frombuffer(text.encode(), np.uint8), lambda name: name == "emg"):
        found = np.array([cells.to_numpy(zero_copy_only=False)[1000:] for cells in table.columns]).T
        np.testing.assert_allclose(found, [[float(cell or "nan") for cell in row] for row in rows], 1e-14)


def test_a_long_csv_reads_alike_with_and_without_the_shortcut(read):
    values = NOISE[0] * 10.0 ** np.random.default_rng(1).integers(-20, 20, 4000)
    text = "title\n\ntime_ms,emg,trigger\n" + "".join(
        f"{i},{v},{'' if i % 900 else 1}\n" for i, v in enumerate(values)
    )
    assert read_plain(np.frombuffer(text.encode(), np.uint8), lambda name: name == "emg").rows[-1] == 4003
    for content in (text, text + "\n\n"):
        recording = read(content)
        np.testing.assert_allclose(recording.channels[0].samples(), values, 1e-14)
        assert [event.time_s for event in trigger_events(recording, recording.channels[1])] == [
            0.9,
            1.8,
            2.7,
            3.6,
        ]
    with pytest.raises(InputError, match="Row 3004, column 2"):
        read(text.replace("\n3000,", "\n3000,x"))
