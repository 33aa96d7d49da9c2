import io
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from neurocourse.actigraphy import simulated_files as files
from neurocourse.actigraphy.simulate import simulate
from neurocourse.errors import InputError

START = datetime.fromisoformat("2026-03-04 22:00")
SHORT = simulate(START, 0.2, epoch_seconds=30)
WRITERS = {
    "motionware_mtn": files.mtn,
    "camntech_awd": files.awd,
    "actiware_csv": files.actiware,
    "condor_txt": files.condor,
    "actilife_csv": files.actilife,
    "plain_csv": files.plain_csv,
    "actigraph_agd": files.agd,
}
TEXTS = [name for name in WRITERS if name not in ("actigraph_agd", "motionware_mtn")]
LANGUAGES = {
    "fr": (
        "Date,Heure,Activité,Marqueur,Hors,Sommeil/Éveil,Statut de l’intervalle",
        "REPOS,SOMMEIL,NAN,EXCLU",
    ),
    "de": (
        "Datum,Zeit,Aktivität,Markierung,Status „Nicht am Handgelenk“,Schlaf/Wach,Intervallstatus",
        "RUHE,SCHLAF,kZ,AUSGESCHLOSSEN",
    ),
    "nl": (
        "Datum,Tijd,Activiteit,Markering,Status niet-om-pols,Slapen/waken,Intervalstatus",
        "RUST,SLAAP,NaN,UITGEZONDERD",
    ),
}


def assert_same(found, recording=SHORT):
    assert (found.start, found.epoch_seconds) == (recording.start, recording.epoch_seconds)
    np.testing.assert_array_equal(found.counts, recording.counts)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("start", [START, START.replace(hour=0)])
def test_each_format_reads_back(read, name, start):
    recording = simulate(start, 1.1)
    found = read(WRITERS[name](recording))
    assert found.format == name
    assert_same(found, recording)


@pytest.mark.parametrize("name", TEXTS)
def test_line_ends_encodings_and_pieces_change_nothing(read, name, monkeypatch):
    text = WRITERS[name](SHORT).decode("utf-8-sig")
    for content in (
        text.replace("\r\n", "\r"),
        text.encode("utf-16"),
        f"\ufeff{text}\r\n\r\n",
        text.rstrip(),
    ):
        assert_same(read(content))
    monkeypatch.setattr("neurocourse.actigraphy.formats.text.PIECE_CHARACTERS", 900)
    monkeypatch.setattr("neurocourse.actigraphy.formats.stamps._ROWS_PAST_MIDNIGHT", 300)
    assert_same(read(text))


@pytest.mark.parametrize("date", ["%d/%m/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%Y-%m-%d", "%-d-%-m-%Y"])
@pytest.mark.parametrize("clock", ["%-H:%M:%S", "%-I:%M:%S %p"])
def test_actiware_dates_are_read_in_the_order_that_advances(read, date, clock):
    recording = simulate(START, 0.5)
    found = read(files.actiware(recording, date, clock))
    assert_same(found, recording)
    assert [(sleep.onset, sleep.wake) for sleep in found.vendor_sleeps] == recording.sleeps


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("saving", ["exported", "cp1252", "spreadsheet"])
def test_actiware_in_other_languages(read, language, saving):
    names, (rest, sleep, missing, excluded) = (each.split(",") for each in LANGUAGES[language])
    rows = [
        ["Actiware-Export (Version 05.00)"],
        [rest, "1", "24.01.2020", "Fr", "23:58:00", "25.01.2020", "Sa", "0:04:00"],
        [sleep, "1", "24.01.2020", "Fr", "23:58:00", "25.01.2020", "Sa", "0:02:00"],
        [sleep, "2", *[missing] * 6],
        [names[0], names[1], names[3]],
        ["24.01.2020", "23:58:00", "!"],
        [*names, ""],
        ["24.01.2020", "23:58:00", "2,35E+02", "1", "0", "1", rest],
        ["25.01.2020", "0:00:00", missing, "0", "1", missing, excluded, ""],
        ["25.01.2020", "0:02:00", "7", "0", "0", "0", rest],
    ]
    if saving == "spreadsheet":
        text = "".join(";".join((row + [""] * 9)[:9]) + "\n" for row in rows)
    else:
        text = "".join(",".join(f'"{cell}"' if cell else "" for cell in row) + "\r\n" for row in rows)
    found = read(text.encode("cp1252" if saving == "cp1252" else "utf-8"))
    assert (found.format, found.epoch_seconds, str(found.start)) == (
        "actiware_csv",
        120,
        "2020-01-24 23:58:00",
    )
    np.testing.assert_array_equal(found.counts, [235, np.nan, 7])
    assert found.buttons.tolist() == [True, False, False]
    assert found.vendor_excluded.tolist() == [False, True, False]
    assert language == "fr" or found.off_wrist.tolist() == [False, True, False]
    assert [(s.wake.minute, s.got_up.minute) for s in found.vendor_sleeps] == [(2, 4)]


def test_motionware_export_as_csv_and_as_a_workbook(read):
    header = ["Date", "Time", "Activity (MW counts)", "Light (lux)"]
    pairs = list(zip(SHORT.times(), SHORT.counts.tolist(), strict=True))
    lines = [
        "UserID;x",
        "",
        "Raw data:",
        ";".join(header),
        *(f"{t:%d/%m/%Y;%H:%M:%S};{n};0,5" for t, n in pairs),
    ]
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in [["UserID", "x"], [], header, *([t.date(), t.time(), n, 0.5] for t, n in pairs)]:
        book.active.append(row)
    book.save(saved)
    for content in ("\n".join(lines), saved.getvalue()):
        assert read(content).format == "motionware_csv"
        assert_same(read(content))


def test_an_mtn_log_is_applied_in_order(read):
    def prop(name, value):
        return f"<property><name>{name}</name><content>{value}</content></property>"

    changes = [
        prop("=TimeZoneAdjusted", 120),
        prop("=TimeZoneAdjusted", -60),
        '<channel edit="true"><name>motion</name><epoch>30</epoch><offset>60</offset><data>9,-1,</data></channel>',
        "<channel><name>Light</name><epoch>60</epoch><offset>0</offset><data>1.5,</data></channel>",
        '<ann type="sleep" id="2" delete="yes"/>',
    ]
    scored = "".join(
        files.mtn_sleep(number, "2026-03-05", "23:00", "23:10", woke, "02:30")
        for number, woke in ((1, "01:00"), (1, "02:20"), (2, "02:00"), (3, "never"))
    )
    found = read(files.mtn(SHORT, scored + "".join(f"<change>{change}</change>" for change in changes)))
    assert found.start == START - timedelta(hours=1)
    np.testing.assert_array_equal(found.counts, [*SHORT.counts[:2], 9, np.nan, *SHORT.counts[4:]])
    assert [(str(s.onset), str(s.wake)) for s in found.vendor_sleeps] == [
        ("2026-03-04 23:10:00", "2026-03-05 02:20:00")
    ]


def test_awd_with_a_second_column_a_foreign_month_and_a_12_hour_clock(read):
    found = read("id\n02-déc.-2019\n09:38:00 PM\n C1 \n30\nD123\nM\n498 , 0,00 M\n0 , 12,50\n 7 M\n")
    assert (str(found.start), found.epoch_seconds) == ("2019-12-02 21:38:00", 5)
    assert (found.counts.tolist(), found.buttons.tolist()) == ([498, 0, 7], [True, False, True])


def test_actilife_dialects(read):
    lines = files.actilife(SHORT).decode().splitlines()
    assert_same(read("\n".join(f"{line},,," for line in lines)))
    assert_same(read("\n".join([*lines[:10], "Axis1,Axis2,Axis3,Steps", *lines[10:]])))
    assert_same(read("\n".join(["sep=,", *lines[:10], f"{SHORT.counts[0]}E0,0,0,0", *lines[11:]])))
    stamped = [f"{t:%Y-%m-%dT%H:%M:%S}Z,{row}" for t, row in zip(SHORT.times(), lines[10:], strict=True)]
    found = read("\n".join([*lines[:10], "TimeStamp,axis1,axis2,axis3,steps", *stamped]), "Asia/Tokyo")
    assert_same(found)
    assert found.offset is None
    contradicted = [*lines[:3], "Start Date 4/3/2026", *lines[4:6], "Download Date 13/3/2026", *lines[7:]]
    assert_same(read("\n".join(contradicted)))
    scored = [f"{t:%m/%d/%Y,%H:%M:%S},{row}" for t, row in zip(SHORT.times(), lines[10:], strict=True)]
    for header in (lines[:10], []):
        assert_same(read("\n".join([*header, "date,epoch,axis1,axis2,axis3,steps", *scored])))
    with pytest.raises(InputError, match="no column Axis1"):
        read("\n".join([*lines[:10], "Date,Time,Vector Magnitude,Axis2,Axis3,Steps", *scored]))
    with pytest.raises(InputError, match="raw acceleration"):
        read("\n".join(lines).replace("00:00:30", "00:00:00"))


def test_condor_with_late_timestamps_and_no_interval(read):
    text = files.condor(SHORT).decode().replace(":01:00;", ":01:26;").replace("INTERVAL : 30", "INTERVAL : -")
    assert_same(read(f"#ActLogModel=2.0.0\r\n{text}"))


def test_restarts_that_shift_the_epochs_phase_keep_rows_at_their_times(read):
    seconds = np.arange(600) * 60 + np.arange(600) // 50 * 325
    found = read("time,counts\n" + "".join(f"{START + timedelta(seconds=s)},1\n" for s in seconds.tolist()))
    assert np.abs(np.flatnonzero(found.counts == 1) * 60 - seconds).max() <= 30


def test_geneactiv_from_a_computer_with_decimal_commas_and_a_typed_note(read):
    samples = np.random.default_rng(0).normal(0.6, 0.1, (3000, 3))
    content = files.geneactiv(START, samples)
    found = read(content.replace(b":25.0", b":25,0").replace(b"Code:Sim", b"Notes:caf\xe9\r\nSim"))
    assert (found.start, found.header_offset, found.warnings) == (START, 0, [])
    enmo = np.maximum(np.linalg.norm(np.rint(samples * 256) / 256, axis=1) - 1, 0)
    np.testing.assert_allclose(found.counts, 1000 * enmo.reshape(-1, 125).mean(axis=1), atol=0.02)
    for old, new in ((b"y gain:25600", b"y gain:"), (b"Frequency:25.0", b"Frequency:fast")):
        with pytest.raises(InputError, match="Download it"):
            read(content.replace(old, new))


def test_a_damaged_geneactiv_page_is_missing_and_reaches_no_log(read, capfd):
    pages = files.geneactiv(START, np.ones((3000, 3))).split(b"Recorded Data")
    pages[3] = pages[3].replace(b"100100100000", "1é100100000".encode(), 1)
    pages[6] = pages[6].replace(b"Unassigned:\r\n", b"")
    found = read(b"Recorded Data".join(pages))
    assert (found.acceleration.samples, len(found.counts), len(found.warnings)) == (2400, 24, 1)
    assert not capfd.readouterr().err


def test_a_cut_geneactiv_file_fails_unless_it_is_too_short_for_a_night(read):
    content = files.geneactiv(START, np.ones((900, 3)))
    long = content.replace(b"22:00:12", b"23:50:00").replace(b"2026-03-04 22:00:24", b"2026-03-05 02:00:00")
    assert read(long).warnings == []
    for cut in (long[:-1000], long.replace(b"Pages:3", b"Pages:4")):
        with pytest.raises(InputError, match="truncated"):
            read(cut)
    for size in (-1000, -3700):
        assert ["truncated" in text for text in read(content[:size]).warnings] == [True]


@pytest.mark.parametrize("start", ["2026-03-28 22:00", "2026-10-24 22:00"])
@pytest.mark.parametrize("style", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S%z", "Z"])
def test_a_table_that_follows_daylight_saving_is_unbroken(analysed, start, style):
    times = pd.date_range(start, periods=400, freq="min", tz="Europe/Berlin")
    texts = times.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M:%SZ") if style == "Z" else times.strftime(style)
    found = analysed("time,counts\n" + "".join(f"{t},{n}\n" for n, t in enumerate(texts)), "Europe/Berlin")
    assert found.result.start == times[0].isoformat()
    assert found.tables["epochs"]["time"].tolist() == times.tolist()


def test_gaps_are_missing_and_repeated_or_unordered_rows_do_no_harm(analysed):
    header, *rows = files.plain_csv(SHORT).decode().splitlines()
    found = analysed("\n".join([header, *reversed(rows[:100] + rows[150:]), rows[3]]))
    assert found.result.epochs == len(rows) - 50
    assert found.result.total_counts == SHORT.counts.sum() - SHORT.counts[100:150].sum()
    assert np.flatnonzero(found.tables["epochs"]["counts"].isna()).tolist() == list(range(100, 150))


def test_an_ambiguous_date_is_asked_about(read):
    text = "time,counts\n03/04/2026 10:00,1\n03/04/2026 10:01,2\n"
    with pytest.raises(InputError, match="date_order"):
        read(text)
    assert read(text, order="mdy").start.month == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not in a known"),
        (b"name,age\nA,3\n", "not in a known"),
        (b"time,counts\n", "before its first epoch"),
        (b"time,counts\n2026-01-01 10:00,1\n2026-01-01 10:01,x\n", "row 3 is not a number"),
        (b"time;counts\n2026-01-01 10:00;870\n2026-01-01 10:01;1.204\n", "thousands separator"),
        (b"time,counts\n2026-01-01 10:00,1\nsoon,2\n", "time in row 3"),
        (b"time,counts\n2026-01-01 10:00,1\n2026-01-01 10:01,-9\n", "epoch 2 is negative"),
        (b"time,counts\n2026-01-01 10:00,1\n2026-01-01 10:00,2\n2026-01-01 10:01,2\n", "same time"),
        (b"time,counts\n2026-01-01 10:00,1\n2026-01-01 10:01,2\n2126-01-01 10:01,2\n", "spans more"),
        (b"participant,time,counts\nA,2026-01-01 10:00,1\nB,2026-01-01 10:01,2\n", "more than one person"),
        (b'<!DOCTYPE m [<!ENTITY a "b">]><motionfile>&a;</motionfile>', "damaged"),
        (files.mtn(SHORT)[:-200], "truncated"),
        (files.agd(SHORT)[:-5000], "truncated"),
        (files.actiware(SHORT)[:-14], "truncated"),
        (files.actiware(SHORT)[:300], "truncated"),
        (files.condor(SHORT)[:-14], "truncated"),
        (files.actilife(SHORT)[:-4], "truncated"),
        (files.awd(SHORT)[:42], "truncated"),
        (files.cwa(START, np.ones((300, 3)))[:-100], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_fails_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)
