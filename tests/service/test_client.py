"""The client against the real service, and against a server of the test's own that misbehaves."""

import json
import threading
import tracemalloc
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from neurocourse_client import ApiError, Client, JobFailed, JobState, Unreachable
from neurocourse_client.devices import device_files
from services.jobs import AnyJob
from tests.service.driver import new_study
from tests.service.test_jobs import fill

ENDED = {"id": "j", "kind": "import", "status": "succeeded"}


@contextmanager
def misbehaving(*faults, patience=30):
    """Each call meets the next fault: a status, `lost` or `cut`. Gives a study, and each call's body size."""
    faults, calls = list(faults), []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            calls.append(size := int(self.headers.get("content-length", 0)))
            while size:
                size -= len(self.rfile.read(min(size, 2**16)))
            fault, body = faults.pop(0) if faults else 200, json.dumps(ENDED).encode()
            if fault == "lost":
                return
            self.send_response(200 if fault == "cut" else fault)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body[:9] if fault == "cut" else body)

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{server.server_port}", "key", patience=patience) as client:
            yield client.study("s"), calls
        server.shutdown()


def test_an_upload_is_sent_whole_again_and_never_held_in_memory(tmp_path):
    file, size = tmp_path / "big", 40 * 2**20
    with file.open("wb") as content:
        content.truncate(size)
    with misbehaving("lost", 503) as (study, calls):
        tracemalloc.start()
        job = study.upload("A", "emg", file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert job.status == "succeeded" and calls == [size] * 3 and peak < size / 4


@pytest.mark.parametrize(("fault", "error"), [("lost", Unreachable), (503, ApiError), (307, ApiError)])
def test_an_analysis_that_may_have_started_is_not_sent_twice(fault, error):
    with misbehaving(429, fault) as (study, calls), pytest.raises(error):
        study.analyze("cosinor")
    assert len(calls) == 2


def test_a_download_is_whole_or_absent(tmp_path):
    file = tmp_path / "study.zip"
    with misbehaving("cut") as (study, _):
        assert json.loads(study.export(file).read_text()) == ENDED
    with misbehaving("cut", patience=0) as (study, _), pytest.raises(Unreachable):
        study.export(file)
    assert json.loads(file.read_text()) == ENDED and list(tmp_path.iterdir()) == [file]
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_file_is_not_saved_under_another_format_s_name(tmp_path):
    with misbehaving() as (study, calls):
        with pytest.raises(ValueError, match="as csv, not xlsx"):
            study.save_records("checkins", tmp_path / "ratings.xlsx")
        with pytest.raises(ValueError, match="as zip, not csv"):
            study.export(tmp_path / "study.csv", format="csv")
    assert calls == []


def test_a_key_is_never_quoted():
    with pytest.raises(ValueError, match="Copy it again") as refused:
        Client("http://127.0.0.1", "sec\nret")
    assert "sec" not in str(refused.value)


def test_frames_in_and_out_figures_and_a_folder(embedded, tmp_path, capsys):
    driver = fill(new_study(embedded))
    study = Client(embedded.url, driver.as_role("researcher").key, progress=True).study()
    times = pd.date_range("2024-03-30 12:00", periods=3, freq="D", tz="Europe/Berlin")
    frame = pd.DataFrame({"participant": "007", "time": times, "fatigue": [1.234, 2.345, np.nan], "pain": 1})
    study.import_table("checkins", frame.set_index("participant"))
    stored = study.records("checkins", "007", start=times[0].date())
    assert stored["time"].tolist() == [time.isoformat() for time in times]
    np.testing.assert_array_equal(stored["fatigue"], frame["fatigue"])
    own = frame.drop(columns="participant")
    for records, count in ((own, 3), (own.to_dict("records"), 3), (own.iloc[0].to_dict(), 1)):
        assert [answer["status"] for answer in study.post("007", "checkins", records)] == [200] * count
    renamed = study.import_table("checkins", frame.rename(columns={"pain": "ache"}), map={"pain": "ache"})
    assert renamed.result["repeats"] == 3

    with pytest.raises(JobFailed, match="row 2") as failed:
        study.import_table("checkins", frame.assign(pain=11))
    assert failed.value.job.table("errors")["row"].tolist() == [2, 3, 4]
    with pytest.raises(ApiError, match="422: harmonics"):
        study.analyze("cosinor", harmonics=99)

    job = study.analyze("cosinor", participants=np.array(["A", "B"]), wait=False)
    assert job.table()["participant"].tolist() == ["A", "B"] and "100%" in capsys.readouterr().err
    assert job.state.keys() == JobState.__annotations__.keys() == AnyJob.model_fields.keys()
    assert job.figure().data and job.finding in repr(job) and "Figures: " in job._repr_html_()

    (tmp_path / "excluded.csv").write_text("mine")
    with pytest.raises(FileExistsError):
        job.save(tmp_path)
    folder = job.save(tmp_path / "out")
    assert pd.read_csv(folder / "participants.csv")["mesor"].tolist() == pytest.approx(
        job.table()["mesor"].tolist()
    )
    assert study.rerun(folder).result == job.result


def test_a_file_goes_only_to_the_person_that_it_names(tmp_path):
    for name in ("P.1.awd", "P2.csv.gz", "P2_b.edf", "P3/week/x.mtn", ".DS_Store", "__MACOSX/P2.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [code for code, _ in device_files(tmp_path)] == ["P.1", "P2", "P2_b", "P3"]
    assert device_files(tmp_path, "{code}_*.EDF") == [("P2", tmp_path / "P2_b.edf")]
    with pytest.raises(FileNotFoundError, match="no file like"):
        device_files(tmp_path, "{code}.agd")
