"""The researcher's commands. tests/faults has the slow ones: every analysis, and the whole walk-through."""

import json
import shutil
from datetime import datetime

import pandas as pd
import pytest

from cli.research.options import Parameters, from_pairs, new_parser
from cli.research.own_files import add_sources
from neurocourse.actigraphy.simulate import simulate
from neurocourse.actigraphy.simulated_files import plain_csv
from neurocourse.tabular.schema import ImportOptions
from services.catalogue import ANALYSES, UPLOADS
from tests.service.commands import environment, neurocourse, run_shell_blocks
from tests.service.driver import new_study, ok
from tests.service.test_jobs import ratings


def parsed(schema, words):
    parser = new_parser("test", "")
    parameters = Parameters(parser, schema)
    return parameters.values(parser.parse_args(words))


@pytest.mark.parametrize("kind", [*ANALYSES.values(), *UPLOADS.values()], ids=lambda kind: kind.name)
def test_every_default_can_be_typed_as_an_option(kind):
    words, defaults = [], {}
    for name, described in kind.request.model_json_schema()["properties"].items():
        flag, default = f"--{name.replace('_', '-')}", described.get("default")
        if isinstance(default, bool):
            words.append(flag if default else f"--no-{flag[2:]}")
        elif default not in (None, []):
            items = default if isinstance(default, list) else [default]
            words += [flag, *(item if isinstance(item, str) else json.dumps(item) for item in items)]
        else:
            continue
        defaults[name] = default
    assert parsed(kind.request, words) == defaults
    parser = new_parser("test", "")
    add_sources(parser)
    Parameters(parser, kind.request)
    assert "--seed" in parser.format_help() or "seed" not in defaults


def test_text_stays_text():
    words = [
        "--only",
        "007",
        "--group",
        "1",
        "--site",
        "a, b",
        "2",
        "--lags",
        "3",
        "--params",
        '{"lags": 9, "seed": 1}',
    ]
    expected = {"participants": ["007"], "group": "1", "site": ["a, b", "2"], "lags": 3, "seed": 1}
    assert parsed(ANALYSES["tracking"].request, words) == expected
    pairs = ["sheet=2", "recode=sex:1=M", "recode=sex:2=F", "dry-run=true"]
    assert from_pairs(ImportOptions, pairs) == {
        "sheet": "2",
        "recode": ["sex:1=M", "sex:2=F"],
        "dry_run": True,
    }


def test_a_server_and_no_server_give_the_same_result(embedded, tmp_path):
    study = new_study(embedded)
    rows = [
        {"participant": code, **each} for level, code in enumerate(["007", "B"]) for each in ratings(level)
    ]
    pd.DataFrame(rows).assign(fatigue=lambda frame: frame["fatigue"] * 10).to_csv(
        tmp_path / "my.csv", index=False
    )
    (tmp_path / "watches").mkdir()
    for code, content in (
        ("007", plain_csv(simulate(datetime.fromisoformat("2024-03-01 10:00"), 3))),
        ("X", b"?"),
    ):
        (tmp_path / "watches" / f"{code}.csv").write_bytes(content)

    assert "`scale=0-100`" in neurocourse("import checkins my.csv --on-error skip", tmp_path, study, 1)[1]
    said, complained = neurocourse("import checkins my.csv scale=0-100", tmp_path, study)
    assert "160 new records" in said and "New codes: 007, B" in complained
    (tmp_path / "slip.csv").write_text("id,time,fatigue\nB,2024-01-01 08:00,11\n")
    assert "  row 2, column fatigue: " in neurocourse("import checkins slip.csv", tmp_path, study, 1)[1]
    assert "give --model" in neurocourse("analyze als-prediction", tmp_path, study, 2)[1]
    with pytest.raises(ValueError, match="not enrolled: X"):
        study.client.upload_folder("actigraphy", tmp_path / "watches")
    assert study.items("actigraphy") == []
    said, complained = neurocourse("upload actigraphy watches --enrol", tmp_path, study, 1)
    assert "007.csv (007): " in said and "X.csv (X): " in complained and "1 of 2 files" in complained
    ok(study.delete("participants/X"))

    neurocourse("analyze cosinor --harmonics 2 --out served", tmp_path, study)
    # The settings name a server, which must hear nothing of an analysis of files.
    files = "--checkins my.csv scale=0-100 --actigraphy watches/007.csv --timezone Europe/Lisbon"
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    neurocourse(f"analyze cosinor --harmonics 2 {files}", tmp_path, study, TMPDIR=str(scratch))
    assert list(scratch.iterdir()) == []
    served, local = (
        {each.name: each.read_text() for each in (tmp_path / name).iterdir()}
        for name in ("served", "results")
    )
    assert served.keys() == local.keys() and "Plotly.newPlot" in local["report.html"]
    assert {name for name in served if served[name] != local[name]} == {"job.json", "report.html"}
    job = json.loads(served["job.json"])
    assert job["result"] == json.loads(local["job.json"])["result"] and job["params"]["harmonics"] == 2

    listed = neurocourse("jobs --kind cosinor", tmp_path, study)[0].splitlines()
    assert len(listed) == 2 and listed[1].startswith(job["id"])
    neurocourse("export checkins --participant 007 --out own.parquet", tmp_path, study)
    assert pd.read_parquet(tmp_path / "own.parquet")["participant"].tolist() == ["007"] * 80


@pytest.mark.skipif(not all(map(shutil.which, ["bash", "curl", "jq"])), reason="needs bash, curl and jq")
def test_the_app_walk_through_runs_as_written(embedded, tmp_path):
    study = new_study(embedded)
    study.enrol("P001")
    code = ok(study.post("participants/P001/enrolment-codes"))["code"]
    zone, wake, opens, *rest = run_shell_blocks(
        "app.md", tmp_path, environment(SERVER=embedded.url, CODE=code)
    )
    assert (zone, wake, opens[-6:]) == ("Asia/Tokyo", "2026-03-01T07:10:00+09:00", "+09:00")
    assert rest == ["[201,200,422]", "4.5"]
