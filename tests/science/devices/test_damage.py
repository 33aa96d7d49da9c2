import re
import sqlite3
import struct
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from neurocourse.actigraphy import simulated_files as files
from tests.science.devices.fuzzing import FORMATS, WORN, answer, check, intact, repacked
from tests.science.emg.files import acq_bytes, edf_bytes


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_a_damaged_file_is_read_or_refused(name, data):
    check(name, data)


def markers_in_a_circle():
    """Two thousand million markers, and the first one's length leads back to itself."""
    return intact("acq").replace(
        struct.pack("<iiihhhh", 0, 1, 40, 0, 0, 0, 4), struct.pack("<iiihhhh", 0, 2**31 - 1, 40, 0, 0, 0, -13)
    )


def agd_with(definition):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(intact("agd"))
        database.executescript(f"ALTER TABLE data RENAME TO epochs; {definition}")
        return database.serialize()


def mtn_with_entities():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(7))
    return f'<!DOCTYPE m [<!ENTITY e0 "0,">{entities}]><motionfile>&e7;</motionfile>'.encode()


def edf_with_annotations(count):
    content = edf_bytes({"left": WORN.counts[:1].repeat(1000)}, notes=[(0, "x" * 2 * count)])
    return content.replace(b"xx" * count, b"x\x14" * count)


def csv_with_events(count):
    return b"time_ms,left,event\n" + b"".join(b"%d,1,%c\n" % (ms, b"ab"[ms % 2]) for ms in range(count))


def workbook_with(old, new):
    return repacked(intact("workbook"), lambda _, xml: xml.replace(old, new))


EDIT = "<change><channel><name>motion</name><offset>{}</offset><data>1</data></channel></change>"
ENDLESS = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) dataTimestamp, 1 axis1 FROM n"
)
COMPUTED = "CREATE TABLE data (dataTimestamp, axis1 AS (length(hex(zeroblob(dataTimestamp * 1e7)))))"
EXPLOSIVE = {
    "acq: endless markers": (markers_in_a_circle, "damaged"),
    "acq: a thousandfold": (
        lambda: acq_bytes([("left", [0] * 10**6, 1)], compressed=True),
        "far more samples",
    ),
    "acq: long cycle": (lambda: acq_bytes([("trigger", [1], n) for n in (1, 32749, 32719)]), "damaged"),
    "acqknowledge text: slow": (lambda: intact("acqknowledge text").replace(b"0.5 ms", b"1e308 ms"), "rate"),
    "edf: many markers": (lambda: edf_with_annotations(100_001), "more than 100,000 markers"),
    "csv: many markers": (
        lambda: b"time_ms,left,event\n" + b"".join(b"%d,1,%c\n" % (n, 97 + n % 2) for n in range(100_001)),
        "100,000 markers",
    ),
    "agd: endless view": (lambda: agd_with(f"CREATE VIEW data AS {ENDLESS}"), "not an ActiGraph"),
    "agd: computed column": (
        lambda: agd_with(f"{COMPUTED}; INSERT INTO data VALUES (1)"),
        "not an ActiGraph",
    ),
    "mtn: entities": (mtn_with_entities, "damaged"),
    "mtn: many tags": (lambda: files.mtn(WORN, "<a/>" * 10**6), "too long"),
    "mtn: many edits": (lambda: files.mtn(WORN, EDIT.format(60) * 1000), "too long"),
    "mtn: far offset": (lambda: files.mtn(WORN, EDIT.format(10**11)), "spans more"),
    "table: long preamble": (lambda: (b"a" * 60_000 + b"\n") * 80 + intact("table"), "not in a known"),
    "workbook: far cell": (lambda: workbook_with(b'r="C3"', b'r="XFD1048576"'), "spans more"),
    "workbook: absurd date": (
        lambda: repacked(intact("workbook"), lambda _, xml: re.sub(rb'(r="A4".*?<v>)\d+', rb"\1-1e17", xml)),
        "damaged",
    ),
    "geneactiv: many pages": (
        lambda: re.sub(rb"Pages:\d+", b"Pages:" + b"9" * 14, intact("geneactiv")),
        "truncated",
    ),
}


@pytest.mark.parametrize("case", EXPLOSIVE)
def test_a_small_file_cannot_ask_for_endless_work(case):
    make, cause = EXPLOSIVE[case]
    assert re.search(cause, answer(case.partition(":")[0], make()))
