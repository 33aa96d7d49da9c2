"""A study out of one installation and into another, and what must never travel."""

import csv
import hashlib
import io
import json
import zipfile
from datetime import datetime

import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from db import archive, studies
from db.columns import metadata
from db.engine import Database
from db.studies import HIDDEN
from neurocourse.actigraphy.simulate import simulate
from neurocourse.actigraphy.simulated_files import plain_csv
from neurocourse.blink import simulate as blink
from neurocourse_client import ApiError, Client, results
from services.catalogue import RECORD_KINDS
from tests.service.driver import StudyDriver, new_study, ok
from tests.service.test_jobs import fill, ratings
from tests.stack import until

AWKWARD = ["=1+1", "'quoted", 'a "b", c', "NA", "é"]
LISTS = ["participants", *RECORD_KINDS, "settings/waves", "active-models"]


@pytest.fixture(scope="module")
def source(embedded):
    """Its result `published` has since been overtaken by every kind of change."""
    study, first = fill(new_study(embedded)), ratings(0)
    rows = "".join(f"007,{each['time']},{each['fatigue'] / 3}\n" for each in ratings(4))
    study.send("imports/checkins", f"participant,time,fatigue\n{rows}")
    ok(
        study.put(
            "settings/waves", {"waves": [{"name": "march", "start": "2024-03-01", "end": "2024-03-15"}]}
        )
    )
    study.send(
        "participants/A/actigraphy", plain_csv(simulate(datetime.fromisoformat("2024-03-01 10:00"), 3))
    )
    study.recording = blink.simulate(blink.Settings(trials=3, interval_s=1)).edf
    study.emg = study.send("participants/B/emg", study.recording, protocol="tbr")
    study.published = study.analyse("cosinor", wave="march")

    edit = {"action": "reject", "trial": 1, "reason": "The patient spoke."}
    ok(study.post(f"participants/B/emg/{study.emg['file']}/edits", edit, wait=240))
    ok(study.post("participants/A/checkins", {**first[0], "fatigue": 9, "reason": "=slipped"}))
    ok(study.post("participants/A/checkins/void", {"time": first[1]["time"], "reason": "not theirs"}))
    ok(study.post("participants/007/checkins/void", {"time": first[1]["time"], "reason": "not theirs"}))
    study.send("imports/checkins", "participant,time,fatigue\nA,2024-03-02 03:00,9\nlate,2024-03-02 03:00,1")
    study.enrol("B", timezone="Asia/Tokyo", timezone_since="2024-04-01T00:00:00Z", group="control")
    ok(study.put("participants/C/withdrawal"))
    ok(
        study.put(
            "settings/waves", {"waves": [{"name": "march", "start": "2024-03-05", "end": "2024-03-31"}]}
        )
    )
    odd = [{"time": "2024-03-01T08:00:00.000001-03:30", "name": name, "value": 1e-300} for name in AWKWARD]
    ok(study.post("participants/A/measurements", odd))
    return study


def exported(study, **options):
    answer = study.get("archive", **options)
    assert answer.status_code == 200, answer.text
    return answer.content


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def repacked(found, changes, *, checksums=True):
    """`changes` maps a file to its new content, or to None to drop it."""
    found, packed = found | changes, io.BytesIO()
    manifest = json.loads(found["manifest.json"])
    if checksums:
        listed = {name: data for name, data in found.items() if data is not None and name != "manifest.json"}
        manifest["sha256"] = {name: hashlib.sha256(data).hexdigest() for name, data in listed.items()}
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as target:
        for name, data in (found | {"manifest.json": json.dumps(manifest)}).items():
            if data is not None:
                target.writestr(name, data)
    return packed.getvalue()


def restored(service, content):
    study = new_study(service, "UTC")
    study.job = study.send("archive", content)
    assert study.job["status"] == "succeeded", study.job["error"]
    return study


def hidden_studies(service):
    database = Database(service.database_url)
    with database.reading() as connection:
        slugs = connection.scalars(sa.select(studies.studies.c.slug)).all()
    database.engine.dispose()
    return [slug for slug in slugs if slug.startswith(HIDDEN)]


def test_a_study_is_the_same_in_another_installation(source, production):
    content = exported(source, format="csv")
    copy = restored(production, content)
    assert copy.job["warnings"] == []
    for path in (
        *LISTS,
        "participants/A/checkins/history",
        "emg",
        f"participants/B/emg/{source.emg['file']}/edits",
    ):
        here, there = (ok(each.get(path)) for each in (source, copy))
        assert here == there or [row | {"id": 0} for row in here["items"]] == [
            row | {"id": 0} for row in there["items"] if path.endswith("edits")
        ], path
    assert ok(copy.get(f"/v1/studies/{copy.slug}"))["timezone"] == "Europe/Lisbon"
    assert copy.get(f"participants/B/emg/{source.emg['file']}/original").content == source.recording
    assert ok(copy.get(f"/v1/jobs/{source.published['id']}")) == source.published | {"study": copy.slug}
    assert copy.table(source.published) == source.table(source.published)

    # Exported again, from the other kind of database, it is the same byte for byte.
    there, here = members(exported(copy, format="csv")), members(content)
    assert there.keys() == here.keys()
    assert [name for name in here if here[name] != there[name]] == ["manifest.json"]

    again = Client(production.url, production.admin_key).job(source.published["id"]).rerun()
    assert results.differences(source.published, again.state) == []
    today = copy.analyse("cosinor", wave="march")
    assert len(results.differences(source.published, today)) == 2

    # The zone's history came too, and so did the voided row that keeps a phone's retry out.
    noons = [{"time": f"2024-{day}T12:00:00Z", "pain": 1} for day in ("03-25", "04-05")]
    stored = copy.client.post("B", "checkins", noons)
    assert [each["record"]["time"][-6:] for each in stored] == ["+00:00", "+09:00"]
    assert ok(copy.post("participants/A/checkins", ratings(0)[1]))["voided"]
    assert until(lambda: ok(copy.get("participants/007/summary"))["results"]["fatigue"]["value"])


def test_a_copy_beside_the_original_gets_new_ids_and_can_be_erased(source, embedded, tmp_path):
    researcher = source.as_role("researcher")
    assert researcher.get("archive", originals=True).status_code == 403
    file = researcher.client.export(tmp_path / "study.zip")
    assert not any(name.startswith("originals/") for name in members(file.read_bytes()))
    client = Client(embedded.url, embedded.admin_key)
    with pytest.raises(ApiError, match=r"409.*no participants"):
        client.import_archive(file)
    job = client.import_archive(file, f"{source.slug}-copy")
    copy, new_ids = StudyDriver(embedded, job.state["study"]), job.result["new_ids"]
    assert len(job.state["warnings"]) == 2 and copy.items("checkins") == source.items("checkins")
    assert {night["file"] for night in copy.items("nights")} == {
        each["id"] for each in copy.items("actigraphy")
    }
    published = source.published | {"id": new_ids[source.published["id"]]}
    assert client.job(published["id"]).rerun().result == published["result"]

    # A file that came without its content can be sent again.
    emg = new_ids[source.emg["file"]]
    assert "without its content" in ok(copy.post(f"participants/B/emg/{emg}/jobs", {}, wait=240))["error"]
    assert copy.get(f"participants/B/emg/{emg}/original").status_code == 404
    again = copy.send("participants/B/emg", source.recording, protocol="tbr")
    assert (again["status"], [row["id"] for row in copy.items("emg")]) == ("succeeded", [emg])
    assert copy.get(f"participants/B/emg/{emg}/original").content == source.recording
    assert copy.items("blink-features") == source.items("blink-features")
    ok(copy.delete("participants/007"))
    assert [row["participant"] for row in copy.table(published)] == ["A", "B", "C"]
    assert len(source.table(source.published)) == 4
    for name, data in members(exported(copy)).items():
        if name.endswith(".parquet"):
            assert "'007'" not in (rows := str(pq.read_table(io.BytesIO(data)).to_pylist())), name
            assert '"007"' not in rows, name


def test_the_dictionary_describes_every_column_and_no_secret_travels(source):
    key = source.as_role("participant", participant="A").key
    found = members(exported(source, format="csv"))
    tables = {
        name: list(csv.DictReader(io.StringIO(data.decode())))
        for name, data in found.items()
        if name.endswith(".csv")
    }
    described = {(row["file"], row["column"]): row for row in tables.pop("dictionary.csv")}
    assert described.keys() == {(name, column) for name, rows in tables.items() for column in rows[0]}
    assert all(len(row["meaning"]) > 10 for row in described.values())
    assert [described["checkins.csv", "fatigue"][name] for name in ("type", "minimum", "maximum")] == [
        "number",
        "0",
        "10",
    ]
    assert (
        len(tables["checkins.csv"]) == len(source.items("checkins"))
        and len(tables["voided/checkins.csv"]) == 2
    )
    assert {"'=1+1", "''quoted"} < {row["name"] for row in tables["measurements.csv"]}
    assert hashlib.sha256(key.encode()).hexdigest().encode() not in b"".join(found.values())
    assert source.items("audit", action="export")[0]["subject"] == "archive/with-originals"


def test_every_table_either_travels_or_is_meant_to_stay():
    travels = {"studies", "participants", "history", "imports", "file_chunks", "job_parts"}
    travels |= {
        table.name for table in (*archive.OTHER_TABLES, *(kind.table for kind in RECORD_KINDS.values()))
    }
    assert metadata.tables.keys() - travels - set(archive.LEFT_BEHIND) == set()


def test_a_bad_archive_is_refused_with_its_cause_and_leaves_nothing(source, embedded):
    content = exported(source, format="csv", originals=False)
    found, target = members(content), new_study(embedded)

    def edited(name, old, new, **options):
        assert old in found[name]
        return repacked(found, {name: found[name].replace(old, new, 1)}, **options)

    first_row = found["checkins.csv"].splitlines(keepends=True)[1]
    cases = [
        (b"participant,time\n", "not a whole neurocourse archive"),
        (content[:-100], "not a whole neurocourse archive"),
        (content[100:], "not a whole neurocourse archive"),
        (edited("checkins.csv", b",9,", b",8,", checksums=False), "`checkins.csv` has changed"),
        (repacked(found, {"nights.csv": None}, checksums=False), "lacks `nights.csv`"),
        (edited("checkins.csv", b",9,", b",11,"), "column `fatigue`: a value is out of range"),
        (edited("checkins.csv", b",9,", b",nine,"), "`checkins.csv` is not a table"),
        (edited("checkins.csv", b'"A"', b'"nobody"'), "column `participant`"),
        (edited("checkins.csv", first_row, first_row * 2), "has a row twice"),
        (edited("participants.csv", b"Asia/Tokyo", b"Mars/Olympus"), "column `timezone`"),
        (edited("other/emg_edits.csv", source.emg["file"].encode(), b"0" * 32), "column `file_id`"),
        (edited("other/jobs.csv", b'"succeeded"', b'"queued"'), "has not ended"),
        (edited("other/study_settings.csv", b"2024-03-15", b"2023-03-15"), "not a valid `waves`"),
        (edited("manifest.json", b'"format": 1', b'"format": 2'), "newer neurocourse"),
        (repacked(found, {"../outside.txt": b"x"}), "not known here"),
    ]
    for bad, cause in cases:
        job = target.send("archive", bad)
        assert job["status"] == "failed" and cause in job["error"], (cause, job["error"])
    assert target.items("participants") == [] and hidden_studies(embedded) == []
    assert {job["kind"] for job in target.items("jobs")} == {"archive-import"}
    assert target.send("archive", content)["status"] == "succeeded"
