"""Files that bend their format, as real recorders write them."""

import struct

import numpy as np
import pytest

from neurocourse.blink.schema import EmgParams
from neurocourse.blink.scoring import score
from neurocourse.errors import InputError
from tests.science.emg.files import acq_bytes, acqknowledge_text, edf_bytes, without_records

NOISE = np.random.default_rng(0).normal(size=6000)
ACQ = acq_bytes([("emg", list(range(100)), 1)], [(40, "stim")])


def edf_with(lists):
    """Six records of a second, with these as their annotations."""
    content = edf_bytes({"a": NOISE}, notes=[(0, "x" * 80)])
    size = (len(content) - 768) // 6
    samples = (content[768 + size * i :][:2000] for i in range(6))
    return content[:768] + b"".join((a + b).ljust(size, b"\0") for a, b in zip(samples, lists, strict=True))


def stamps(seconds):
    return [b"+%g\x14\x14\0" % at for at in seconds]


def shown(recording):
    return [(marker.time_s, marker.text) for marker in recording.markers]


def test_an_event_is_not_taken_for_a_missing_stamp(read):
    recording = read(edf_with([b"+0.5\x14stim\x14", b"+3.25\x150.1\x14stim\x14left\x14", *[b""] * 4]))
    assert shown(recording) == [(0.5, "stim"), (3.25, "stim"), (3.25, "left")]
    assert list(recording.starts_s) == [0]


def test_nihon_kohdens_unended_stamps_and_named_segments(read):
    lists = [
        b"+0.000000\x14\x14+0.000000\x14Segment: REC START SMITH E\x14",
        b"+1.000000\x14\x14+1.640000\x14stim\x14",
        b"+2\x14\x14click\x14",
    ]
    assert shown(read(edf_with(lists + stamps([3, 4, 5])))) == [
        (0, "Segment: REC START [removed]"),
        (1.64, "stim"),
        (2, "click"),
    ]


@pytest.mark.parametrize(
    ("seconds", "starts"), [([0, 1, 2, 13, 14, 15], [0, 13]), ([0] * 6, [0]), (range(0, 12, 2), [0])]
)
def test_a_file_called_continuous_keeps_its_pauses_but_not_senseless_stamps(read, seconds, starts):
    assert list(read(edf_with(stamps(seconds))).starts_s) == starts


def test_a_file_with_gaps_needs_every_stamp(read):
    with pytest.raises(InputError, match="time-keeping"):
        read(without_records(edf_with([*stamps(range(5)), b""]), {1}))


def test_a_recording_that_was_never_closed_is_read_only_if_its_records_are_whole(read):
    content = edf_bytes({"a": NOISE})
    content = content[:236] + b"-1      " + content[244:]
    recording = read(content)
    assert (recording.channels[0].sample_count, len(recording.warnings)) == (6000, 1)
    with pytest.raises(InputError, match="cut short"):
        read(content[:-1])


def test_a_file_of_annotations_alone_is_named_as_such(read):
    with pytest.raises(InputError, match="only annotations"):
        read(edf_bytes({}, notes=[(1, "stim")]))


def test_an_acq_marker_before_the_start_is_warned_of(read):
    recording = read(acq_bytes([("emg", list(range(100)), 1)], [(-40, "stim")]))
    assert shown(recording) == [(-0.04, "stim")]
    assert "1 of 1 markers lie outside" in recording.warnings[0]


def test_no_sweep_runs_across_the_join_of_appended_segments(read, reference_data):
    before, _, after = (
        (reference_data / "emg" / "physio-5.0.1-c.acq").read_bytes().rpartition(b"\xff\xffflag")
    )
    params = EmgParams(protocol="evoked", channel="#2", window_ms="15-50", stimuli="19.62,30")
    responses = score(read(before + b"\xff\xffapnd" + after), params).tables["responses"]
    assert [str(reason).startswith("cut by") for reason in responses["reason"]] == [True, False]


def test_a_text_exports_channels_may_stop_a_few_samples_apart_but_not_differ_in_rate(read):
    def export(count):
        content = acqknowledge_text({"a": [1] * count + [""] * (8 - count), "b": [2] * 8})
        return content.replace(b"\t8\t8", b"\t%d\t8" % count)

    assert [channel.sample_count for channel in read(export(6)).channels] == [6, 8]
    with pytest.raises(InputError, match="differ in rate"):
        read(export(4))


@pytest.mark.parametrize("rows", [50, 9000])
@pytest.mark.parametrize("value", ["1e200", "-1e40"])
def test_an_absurd_value_in_text_fails_at_its_row(read, rows, value):
    text = "time_ms,emg\n" + "".join(f"{ms},{value if ms == 20 else 0.25}\n" for ms in range(rows))
    with pytest.raises(InputError, match="Row 22, column 2 is beyond"):
        read(text)


def test_an_absurd_gain_is_damage(read):
    edf = edf_bytes({"a": NOISE})
    for content in (
        edf[:480] + b"1e200   " + edf[488:],
        ACQ.replace(struct.pack("<d", 0.5), struct.pack("<d", 1e200)),
    ):
        with pytest.raises(InputError, match="damaged"):
            read(content).channels[0].samples()
