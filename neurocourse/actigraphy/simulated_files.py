"""Simulated recordings in the layouts of the devices' files, with a made-up name in each header."""

import sqlite3
import struct
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np

from neurocourse.actigraphy.recording import Floats
from neurocourse.actigraphy.simulate import Simulated

NAME, BIRTH_YEAR = "Simulated Wearer", "1961"
RAW_RATE_HZ = 25


def _text(*lines: str) -> bytes:
    return "".join(f"{line}\r\n" for line in lines).encode()


def plain_csv(recording: Simulated) -> bytes:
    rows = zip(recording.times(), recording.counts.tolist(), strict=True)
    return _text("time,counts", *(f"{time},{count}" for time, count in rows))


def mtn(recording: Simulated, later_changes: str = "") -> bytes:
    properties = {"+UserName": NAME, "+DOB": f"{BIRTH_YEAR}-05-17", "=StartTime": recording.start}
    properties |= {"+UserID": "simulated", "=Device": "MW8", "=SerialNo": "000001"}
    counts = recording.counts.tolist()
    data = "\r\n".join(",".join(map(str, counts[at : at + 10])) + "," for at in range(0, len(counts), 10))
    return _text(
        '\ufeff<?xml version="1.0" encoding="UTF-8"?><motionfile><log2 major="2" minor="1">',
        *(
            f"<change><property><name>{name}</name><content>{value}</content></property></change>"
            for name, value in properties.items()
        ),
        "<change><channel><name>motion</name><units>Counts</units>"
        f'<epoch>{recording.epoch_seconds}</epoch><offset>0</offset><data encoding="text">{data}</data>'
        f"</channel></change>{later_changes}</log2></motionfile>",
    )


def mtn_sleep(number: int, day: str, lights_out: str, asleep: str, woke: str, got_up: str) -> str:
    """The change that scoring a night in MotionWare adds to the log."""
    fields = {"EndDay": day, "LightsOut": lights_out, "Asleep": asleep, "Woke": woke, "GotUp": got_up}
    properties = "".join(
        f"<property><name>SleepRep:{name}:SpreadSheetFriendlyValue</name><content>{value}</content></property>"
        for name, value in fields.items()
    )
    return f'<change><ann type="sleep" id="{number}">{properties}</ann></change>'


def awd(recording: Simulated, presses: frozenset[int] = frozenset()) -> bytes:
    code = {15: 1, 30: 2, 60: 4, 120: 8}[recording.epoch_seconds]
    start = recording.start
    rows = (
        f"{count} M" if at in presses else str(count) for at, count in enumerate(recording.counts.tolist())
    )
    return _text(NAME, f"{start:%d-%b-%Y}", f"{start:%H:%M}", f" {code} ", "60", "V000001", "M", *rows)


def actiware(recording: Simulated, date: str = "%d/%m/%Y", clock: str = "%H:%M:%S") -> bytes:
    """The English export. Its scored intervals are the true sleeps."""

    def row(*values: object) -> str:
        return "".join(f'"{value}",' for value in values)

    stamp = f'{date}","{clock}'
    times = recording.times()
    intervals = [
        row(kind, number, f"{onset - timedelta(minutes=early):{stamp}}", f"{wake:{stamp}}")
        for kind, early in (("REST", 10), ("SLEEP", 0))
        for number, (onset, wake) in enumerate(recording.sleeps, 1)
    ]
    properties = {
        "Identity": "simulated",
        "Full Name": NAME,
        "Date of Birth": f"01/01/{BIRTH_YEAR}",
        "Data Collection Start Date": f"{times[0]:{date}}",
        "Data Collection Start Time": f"{times[0]:{clock}}",
        "Epoch Length": f'{recording.epoch_seconds}","seconds","',
        "Number of Data Samples": f'{len(times)}","samples',
        "Actiwatch Serial Number": "A00001",
    }
    rows = zip(times, recording.counts.tolist(), strict=True)
    return _text(
        '\ufeff"Actiware Export File  (Version 05.00 )"',
        *(f'"{name}:","{value}"' for name, value in properties.items()),
        '"------------------------ Statistics ------------------------"',
        row("Interval Type", "Interval#", "Start Date", "Start Time", "End Date", "End Time"),
        *intervals,
        '"--------------------- Marker/Score List --------------------"',
        row("Line", "Date", "Time", "Marker", "Interval Status"),
        '"-------------------- Epoch-by-Epoch Data -------------------"',
        "",
        row("Line", "Date", "Time", "Activity", "Marker", "White Light", "Interval Status"),
        "",
        *(f'"{at}","{time:{stamp}}","{n}","0","12.50","ACTIVE",' for at, (time, n) in enumerate(rows, 1)),
    )


def condor(recording: Simulated) -> bytes:
    rows = zip(recording.times(), recording.counts.tolist(), strict=True)
    return _text(
        "+-------------+ Condor Instruments Report +-------------+",
        f"SUBJECT_NAME : {NAME}",
        "DEVICE_ID : 1",
        "MODE : PIM/TAT/ZCM",
        f"INTERVAL : {recording.epoch_seconds}",
        "+-------------------------------------------------------+",
        "DATE/TIME;MS;EVENT;TEMPERATURE;PIM;PIMn;TAT;ZCM;LIGHT",
        *(f"{time:%d/%m/%Y %H:%M:%S};0;0;30.10;{count};{count / 60:.3f};0;0;12.50" for time, count in rows),
    )


def actilife(recording: Simulated) -> bytes:
    start = recording.start
    end = start + timedelta(seconds=recording.epoch_seconds * len(recording.counts))
    return _text(
        "------------ Data File Created By ActiGraph GT3X+ ActiLife v6.13.3 date format M/d/yyyy -----------",
        "Serial Number: SIM000001",
        f"Start Time {start:%H:%M:%S}",
        f"Start Date {start.month}/{start.day}/{start.year}",
        f"Epoch Period (hh:mm:ss) 0{timedelta(seconds=recording.epoch_seconds)}",
        f"Download Time {end:%H:%M:%S}",
        f"Download Date {end.month}/{end.day}/{end.year}",
        "Current Memory Address: 0",
        "Current Battery Voltage: 4.03     Mode = 13",
        "-" * 50,
        *(f"{count},{count // 2},{count // 3},0" for count in recording.counts.tolist()),
    )


def agd(recording: Simulated) -> bytes:
    first = (recording.start - datetime.fromisoformat("0001-01-01")) // timedelta(seconds=1) * 10**7
    step = recording.epoch_seconds * 10**7
    settings = {"epochlength": recording.epoch_seconds, "startdatetime": first, "subjectname": NAME}
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(
            "CREATE TABLE settings (settingID INTEGER PRIMARY KEY, settingName TEXT, settingValue TEXT);"
            "CREATE TABLE data (dataTimestamp INTEGER, axis1 REAL, axis2 REAL, axis3 REAL, steps, lux);"
            "CREATE TABLE capsense (timeStamp INTEGER, state INTEGER);"
        )
        rows = [*settings.items(), ("deviceserial", "SIM000001"), ("devicename", "GT3XPlus")]
        database.executemany("INSERT INTO settings VALUES (NULL, ?, ?)", rows)
        epochs = ((first + at * step, count) for at, count in enumerate(recording.counts.tolist()))
        database.executemany("INSERT INTO data VALUES (?, ?, 0, 0, 0, 0)", epochs)
        database.commit()
        return database.serialize()


def acceleration(recording: Simulated, seed: int = 0) -> Floats:
    """Samples in g: an epoch with counts shakes the arm and turns it every 5 seconds."""
    rng = np.random.default_rng(seed)
    moving = np.repeat(recording.counts > 0, recording.epoch_seconds // 5)
    postures = rng.normal(size=(int(moving.sum()) + 1, 3))
    gravity = (postures / np.linalg.norm(postures, axis=1, keepdims=True))[np.cumsum(moving)]
    noise = rng.standard_normal((len(moving), 5 * RAW_RATE_HZ, 3), dtype=np.float32)
    samples: Floats = gravity[:, None] + noise * np.where(moving, 0.1, 0.003)[:, None, None]
    return samples.reshape(-1, 3)


def cwa(start: datetime, samples: Floats) -> bytes:
    """An AX3 file with unpacked samples, 75 to a block."""
    rate_code, per_block = 8, 75  # 10 stands for 100 Hz, and each step down halves it
    header = bytearray(1024)
    header[:4], header[36] = b"MD\xfc\x03", rate_code | 0x40
    blocks = [bytes(header)]
    whole = samples[: len(samples) // per_block * per_block]
    for number, values in enumerate(np.rint(whole * 256).astype("<i2").reshape(-1, per_block * 3)):
        t = start + timedelta(seconds=number * per_block // RAW_RATE_HZ)
        stamp = (t.year - 2000) << 26 | t.month << 22 | t.day << 17 | t.hour << 12 | t.minute << 6 | t.second
        fields = (b"AX", 508, 0, 1, number, stamp, 0, 250, 0, 200, rate_code | 0x40, 0x32, 0, per_block)
        block = (struct.pack("<2sHHIIIHHBBBBhH", *fields) + values.tobytes()).ljust(510, b"\0")
        blocks.append(block + struct.pack("<H", -int(np.frombuffer(block, "<u2").sum()) % 2**16))
    return b"".join(blocks)


def geneactiv(start: datetime, samples: Floats) -> bytes:
    """Pages of 300 samples, each three 12-bit axes in hexadecimal, then light and the button."""
    pages = np.rint(samples[: len(samples) // 300 * 300] * 256).astype(int).reshape(-1, 300, 3) % 4096
    calibration = [f"{axis} {term}" for axis in "xyz" for term in ("gain:25600", "offset:0")]
    lines = ["Device Identity", "Time Zone:GMT +00:00", f"Subject Code:{NAME}", *[""] * 43]
    lines += ["Calibration Data", *calibration, "Volts:300", "Lux:800", ""]
    lines += ["Memory Status", f"Number of Pages:{len(pages)}", ""]
    for number, page in enumerate(pages.tolist()):
        time = start + timedelta(seconds=number * 300 // RAW_RATE_HZ)
        lines += ["Recorded Data", "Device Unique Serial Code:000001", f"Sequence Number:{number}"]
        lines += [f"Page Time:{time}:000", "Unassigned:", "Temperature:30.1", "Battery voltage:4.1"]
        lines += ["Device Status:Recording", f"Measurement Frequency:{RAW_RATE_HZ}.0"]
        lines.append("".join(f"{x:03X}{y:03X}{z:03X}000" for x, y, z in page))
    return _text(*lines)
