import json
from datetime import date

from neurocourse.meg import simulate
from neurocourse.meg.figures import FIGURES
from tests.service.driver import StudyDriver, ok
from tests.service.manual import run_examples

HEADER = {
    "first_name": "Zelda",
    "middle_name": "Meg",
    "last_name": "Quixwell",
    "his_id": "MRN-77310",
    "birthday": date(1961, 7, 23),
}
SECRETS = ("zelda", "quixwell", "mrn-77310", "1961-07-23", "23.07.1961", "19610723", "yarrowby")


def test_the_manuals_example_finds_the_planted_difference(embedded, monkeypatch):
    made = run_examples("meg.md", embedded, monkeypatch)
    job, study = made["job"], StudyDriver(embedded, made["study"].slug)
    assert "best at left-occipital, 500-750 ms, neutral" in job.result["finding"]
    assert job.result["permutation_p"] < 0.05 and job.result["people"] == {"bipolar": 7, "control": 7}
    drawn = {name: each.figure(name) for each in (made["upload"], job) for name in each.state["figures"]}
    assert drawn.keys() == FIGURES.keys() and all(figure.data for figure in drawn.values())

    ok(study.delete("participants/M00"))
    assert all("M00" not in job.table(name).to_csv() for name in job.state["tables"])
    assert "Greenhouse" in study.get(f"/v1/jobs/{job.id}/report").text


def test_a_file_is_read_again_and_its_header_reaches_nothing(study):
    averages = [each.pick("mag") for each in simulate.averages(0)]
    for each in averages:
        each.info.update(
            subject_info=HEADER, experimenter="Dr Yarrowby", description="Zelda Quixwell, 1961-07-23"
        )
        each.comment += " QUIXWELL_zelda 23.07.1961 mrn-77310"
    study.enrol("A")
    file = simulate.as_file(averages)
    job = study.send("participants/A/meg", file, date="2025-02-01")
    assert job["result"]["trials"] == {"happy *_* * *": 60, "neutral *_* * *": 60}
    stored = study.items("participants/A/meg-means")
    assert sorted(row["value"] for row in stored) == sorted(row["value"] for row in study.table(job, "means"))
    assert len(stored) == 102 * 6 and {row["date"] for row in stored} == {"2025-02-01"}

    assert stored[0]["channel"] == "MEG0111" and "shown as *" in job["warnings"][0]

    def again(**params):
        return ok(study.post(f"participants/A/meg/{job['file']}/jobs", params, wait=240))

    failures = [
        again(date="2199-01-01"),
        again(conditions="1:sad"),
        study.send("participants/A/meg", file[:-400]),
    ]
    assert [each["status"] for each in failures] == ["failed"] * 3
    assert len(study.items("participants/A/meg-means")) == len(stored)
    shown = [
        study.get(f"/v1/jobs/{job['id']}/{path}").text for path in ("figures/waveforms", "tables/waveforms")
    ]
    everything = "".join([json.dumps([job, failures, stored]), *shown, study.service.logs()]).lower()
    assert [secret for secret in SECRETS if secret in everything] == []

    again(windows_ms="100-200")
    assert {(row["date"], row["window"]) for row in study.items("meg-means")} == {("2025-02-01", "100-200")}
    again(in_cohort=False)
    assert study.items("participants/A/meg-means") == []
    assert study.post("participants/A/meg", content=file, windows_ms="9-1").status_code == 422
