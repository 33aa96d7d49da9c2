"""The researcher's walk-through, every analysis with no server, and the client installed alone."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from neurocourse.als import simulate as als
from neurocourse.blink import simulate as blink
from neurocourse.dynamics import levodopa
from neurocourse.fatigue import simulate as fatigue
from neurocourse.maps import simulate as maps
from neurocourse.parkinson import simulate as parkinson
from services.catalogue import ANALYSES
from tests.service.commands import blocks, environment, neurocourse, run, run_shell_blocks
from tests.service.driver import new_study

ROOT = Path(__file__).parents[2]
SAME = "The input and the result are the same as the first time."


@pytest.fixture(scope="module")
def walked(embedded, tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("walk"), new_study(embedded).as_role("researcher")
    said = run_shell_blocks("researcher.md", folder, environment(study))
    script = blocks("researcher.md", "python") + "print(phenotypes['phenotype'].notna().sum())"
    return folder, study, said, run([sys.executable, "-c", script], folder, environment(study))[0]


def test_the_walk_through_runs_as_written(walked):
    folder, study, said, from_python = walked
    assert said.count(SAME) == 2 and from_python == "24\n"
    assert pd.read_csv(folder / "results/participants.csv")["phenotype"].nunique() == 6
    assert "input differs" in neurocourse("rerun published --checkins my.csv later.csv", folder, status=1)[1]
    assert SAME in neurocourse("rerun results --checkins my.csv", folder)[0]
    job = neurocourse("analyze cosinor --no-wait", folder, study)[0].strip()
    assert (
        json.loads(neurocourse(f"jobs {job} --out later --json", folder, study)[0])["status"] == "succeeded"
    )
    assert SAME in neurocourse(f"rerun {job}", folder, study)[0]
    admin = {"NEUROCOURSE_KEY": study.service.admin_key}
    assert (
        "25 participants" in neurocourse("import archive study.zip --study moved", folder, study, **admin)[0]
    )


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_its_lines_of_r_read_the_result(walked):
    folder, study, *_ = walked
    (folder / "read.R").write_text(blocks("researcher.md", "r") + "print(sum(phenotypes$phenotype != ''))")
    said = run(["Rscript", "read.R"], folder, environment(study))[0]
    assert "upper-middle-rising" in said and said.endswith("[1] 24\n")


def tables(folder, **frames):
    for kind, frame in frames.items():
        frame.to_csv(folder / f"{kind}.csv", index=False)
    return [word for kind in frames for word in (f"--{kind}", f"{kind}.csv")]


def recordings(folder, kind, count, content):
    """Half of them patients'."""
    (folder / kind).mkdir()
    codes = [f"P{number:02}" for number in range(count)]
    for number, code in enumerate(codes):
        (folder / kind / f"{code}_visit.dat").write_bytes(content(number, number % 2 == 1))
    people = pd.DataFrame({"participant": codes, "group": ["control", "ms"] * (count // 2)})
    return [*tables(folder, participants=people), f"--{kind}", kind, "pattern={code}_*"]


def ratings(folder):
    return tables(folder, checkins=fatigue.as_sent(fatigue.simulate_study(people=12, days=21).checkins))


def visits(folder):
    cohort = als.simulate(150, seed=3)
    return tables(folder, participants=cohort.participants, alsfrs=cohort.visits)


def updrs(folder):
    cohort = parkinson.simulate()
    return tables(folder, participants=cohort.participants, updrs=cohort.updrs)


def reflexes(folder):
    def recording(seed, ill):
        lesion = {"lesion": "medullary" if ill else "none", "lesion_delay_ms": 10}
        return blink.simulate(blink.Settings(seed=seed, trials=6, interval_s=1, **lesion)).edf

    return [*recordings(folder, "emg", 16, recording), "protocol=tbr"]


def meg(folder):
    from neurocourse.meg.simulate import as_file, averages

    def recording(seed, ill):
        return as_file([averages(seed, marker_ft=400 * ill)[0].pick("mag")])

    return [*recordings(folder, "meg", 12, recording), "--regions", "left-occipital", "--permutations", "100"]


def scans(folder):
    from neurocourse.mri.simulate import dicom_series, simulate, zip_of

    def session(seed, ill):
        head = simulate(seed, effect=0.3 * ill, voxel_mm=4).scans
        slices = [*dicom_series(head["t1"], "t1", 1), *dicom_series(head["t2"], "t2", 2)]
        return zip_of({str(number): content for number, content in enumerate(slices)})

    return [
        *recordings(folder, "mri", 10, session),
        "date=2024-03-01",
        "--voxel-mm",
        "4",
        "--permutations",
        "99",
    ]


def doses(folder):
    return [*tables(folder, measurements=levodopa.simulate(2)[0]), "--params", json.dumps(levodopa.MODEL)]


CASES = {
    "cosinor": ratings,
    "fatigue-phenotypes": ratings,
    "tracking": ratings,
    "als-stratification": visits,
    "als-transitions": visits,
    "als-prediction": visits,
    "als-mogp": lambda folder: [*visits(folder), "--sweeps", "10"],
    "pd-dynamics": updrs,
    "cohort-comparison": lambda folder: [*visits(folder), "--series", "alsfrs.total", "--compare", "sex"],
    "blink-classifier": lambda folder: [*reflexes(folder), "--features", "tbr", "--permutations", "0"],
    "blink-score": reflexes,
    "cohort-map": lambda folder: tables(folder, measurements=maps.simulate(120, seed=1).measurements),
    "dynamic-model": doses,
    "meg-classifier": meg,
    "mri-group-map": scans,
}


@pytest.mark.parametrize("analysis", ANALYSES)
def test_every_analysis_runs_with_no_server(analysis, tmp_path):
    neurocourse(["analyze", analysis, *CASES[analysis](tmp_path), "--out", "out"], tmp_path)
    job = json.loads((tmp_path / "out/job.json").read_text())
    assert (job["kind"], job["status"]) == (analysis, "succeeded")
    written = {name: pd.read_csv(tmp_path / f"out/{name}.csv") for name in job["tables"]}
    assert len(written["participants"]) > len(written["excluded"])
    assert all((tmp_path / "out" / name).stat().st_size for name in [*job["files"], "report.html"])


def test_a_saved_model_scores_new_people(tmp_path):
    cohort = als.simulate(160, seed=3)
    is_new = cohort.visits["participant"].isin(cohort.participants["participant"][150:])
    files = tables(tmp_path, participants=cohort.participants, alsfrs=cohort.visits[~is_new])
    neurocourse(
        ["analyze", "als-stratification", *files, "--stability-runs", "0", "--out", "groups"], tmp_path
    )
    trained = json.loads((tmp_path / "groups/job.json").read_text())
    files = tables(tmp_path, participants=cohort.participants[150:], alsfrs=cohort.visits[is_new])
    neurocourse(["analyze", "als-prediction", *files, "--model", "groups", "--out", "new"], tmp_path)
    assert json.loads((tmp_path / "new/job.json").read_text())["params"]["model"] == trained["id"]
    scored = set(pd.read_csv(tmp_path / "new/participants.csv")["participant"])
    assert scored and scored <= set(cohort.participants["participant"][150:])
    shutil.rmtree(tmp_path / "groups")
    assert SAME in neurocourse(["rerun", "new", *files], tmp_path)[0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--checkins absent.csv", "absent.csv: No such file"),
        ("--checkins my.csv scal=0-100", "scal: no such name"),
        ("--checkins my.csv --harmonics 99", "harmonics: "),
        ("--checkins my.csv --sleep-diary participants.csv", "Give --timezone"),
        ("--checkins my.csv --out .", "would overwrite participants.csv"),
    ],
)
def test_a_slip_is_told_in_a_line(words, cause, tmp_path):
    (tmp_path / "my.csv").write_text("participant,time,fatigue\nA,2024-07-01T12:00+02:00,3")
    (tmp_path / "participants.csv").write_text("participant,wake\nA,2024-07-01 07:00")
    assert cause in neurocourse(f"analyze cosinor {words}", tmp_path, status=1)[1]
    assert not (tmp_path / "results").exists()


def test_the_client_installs_alone(walked, tmp_path):
    folder, study, *_ = walked
    variables, python = environment(study), tmp_path / "env/bin/python"
    run([sys.executable, "-m", "venv", tmp_path / "env"], tmp_path, variables)
    run(
        [python, "-m", "pip", "install", "-c", ROOT / "constraints.txt", ROOT / "client"], tmp_path, variables
    )
    checks = (
        "import importlib.util as u; print(len(phenotypes), bool(job.figure().data), u.find_spec('services'))"
    )
    assert (
        run([python, "-c", blocks("researcher.md", "python") + checks], folder, variables)[0]
        == "24 True None\n"
    )
