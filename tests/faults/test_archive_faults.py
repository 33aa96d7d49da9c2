"""Archives that are too big, and exports and imports that something interrupts."""

import io
import os

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.stored import store_checkins
from tests.service.driver import new_study, ok
from tests.service.test_archive import exported, hidden_studies, members, repacked
from tests.service.test_erasure import tables_holding
from tests.service.test_jobs import fill
from tests.stack import until


def test_what_unpacks_past_the_limit_is_refused(embedded):
    study, target = fill(new_study(embedded)), new_study(embedded)
    job, found = study.analyse("cosinor"), members(exported(study))
    rows, repeated = pa.table({"text": pa.repeat("x" * 1000, 50_000)}), io.BytesIO()
    with pq.ParquetWriter(repeated, rows.schema) as writer:
        for _ in range(8):
            writer.write_table(rows)
    assert repeated.tell() < 2**17
    for name, content in (("model.npz", bytes(400 * 2**20)), ("more.parquet", repeated.getvalue())):
        refused = target.send("archive", repacked(found, {f"results/{job['id']}/{name}": content}))
        assert "unpacks to more than its limit" in refused["error"]
    assert target.items("participants") == [] and hidden_studies(embedded) == []


def test_an_erasure_cuts_off_an_export(service):
    study = fill(new_study(service))
    study.send("participants/A/actigraphy", os.urandom(48 * 2**20))
    with study.http.stream("GET", f"/v1/studies/{study.slug}/archive") as answer:
        chunks = answer.iter_bytes()
        next(chunks)
        ok(study.delete("participants/A"))
        with pytest.raises(httpx.RemoteProtocolError):
            list(chunks)
    assert len(exported(study)) < 2**20


@pytest.mark.parametrize("fault", ["cancelled", "killed", "enrolled"])
def test_an_interrupted_import_is_all_or_nothing(service, fault):
    study, target, marker = new_study(service), new_study(service), f"M{os.urandom(8).hex()}"
    store_checkins(service, study.slug, range(300), 1000)
    study.enrol(marker)
    content = exported(study)
    ok(study.delete(f"participants/{marker}"))

    computing = service.computing_process("cohort")
    job = ok(target.post("archive", content=content))
    until(lambda: hidden_studies(service))
    assert target.items("participants") == []
    assert not [each for each in target.items("/v1/studies") if each["slug"].startswith("~")]
    if fault == "killed":
        computing.kill()
    elif fault == "cancelled":
        ok(target.post(f"/v1/jobs/{job['id']}/cancel"))
    else:
        target.enrol("first")
    job = ok(target.get(f"/v1/jobs/{job['id']}", wait=240))
    until(lambda: not hidden_studies(service), what="the hidden study to go")
    if fault == "killed":
        assert (job["status"], job["attempts"]) == ("succeeded", 2)
        assert target.client.records("checkins").equals(study.client.records("checkins"))
    else:
        assert job["status"] == ("failed" if fault == "enrolled" else "cancelled")
        assert target.items("checkins") == [] and tables_holding(service, marker) == set()
