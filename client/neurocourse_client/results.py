"""A job's results as a folder: job.json, report.html, a CSV file for each table, and its files."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

JOB, REPORT, MODEL = "job.json", "report.html", "model.zip"


def read_job(source: str | Path) -> dict[str, Any]:
    """From a folder of results, or from its job.json."""
    path = Path(source, JOB) if Path(source).is_dir() else Path(source)
    try:
        state = json.loads(path.read_bytes())
    except ValueError:
        state = None
    if not isinstance(state, dict) or not {"id", "kind", "tables", "result", "provenance"} <= state.keys():
        raise ValueError(f"{path} does not describe a job.")
    return state


def _file_names(state: Mapping[str, Any]) -> list[str]:
    names = [*(f"{table}.csv" for table in state["tables"]), *state.get("files", ()), REPORT, MODEL]
    if not all(re.fullmatch(r"\w[\w.-]*", name) for name in names):
        raise ValueError("The job has a table or a file whose name is not fit for a folder.")
    return names


def require_free(folder: Path, state: Mapping[str, Any] | None = None) -> list[str]:
    """Earlier results may be replaced, but never a file of the user's own. Gives the earlier ones' files."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder.")
    earlier = _file_names(read_job(folder)) if (folder / JOB).exists() else []
    for name in _file_names(state or {"tables": ["participants", "excluded"]}):
        if name not in earlier and (folder / name).exists():
            raise FileExistsError(f"The results would overwrite {folder / name}. Choose another folder.")
    return earlier


def write_folder(
    folder: Path,
    state: Mapping[str, Any],
    write_table: Callable[[str, Path], object],
    write_file: Callable[[str, Path], object],
    write_report: Callable[[Path], object],
) -> None:
    earlier = require_free(folder, state)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in earlier:
        (folder / name).unlink(missing_ok=True)
    # First, so that the files of a run that stops halfway can be replaced too.
    private(folder / JOB).write_text(json.dumps(state, indent=1), encoding="utf-8")
    for name in state["tables"]:
        write_table(name, folder / f"{name}.csv")
    for name in state["files"]:
        write_file(name, folder / name)
    if state["result"] is not None:
        write_report(folder / REPORT)


def private(file: Path) -> Path:
    """Made so that only its owner can read it."""
    file.touch(mode=0o600)
    return file


def repeat_params(state: Mapping[str, Any]) -> dict[str, Any]:
    """What repeats an analysis on the data as it then stood."""
    params = (state["provenance"] or {}).get("params", {})
    if not params.get("as_of"):
        raise ValueError("Only an analysis that has a result can be run again.")
    return dict(params)


def differences(first: Mapping[str, Any], again: Mapping[str, Any]) -> list[str]:
    """Between a job and its repeat: none, if their input and result are the same."""
    found = []
    if first["provenance"]["input_digest"] != again["provenance"]["input_digest"]:
        found.append("The input differs, as it does once someone has been erased.")
    fields = dict(first["result"] or {}) | again["result"]
    if changed := [name for name in fields if (first["result"] or {}).get(name) != again["result"].get(name)]:
        found.append(f"The result differs in: {', '.join(changed)}.")
    then, now = (each["provenance"]["software"] for each in (first, again))
    versions = [
        f"{name} was {then[name]}, and is {now[name]}."
        for name in now
        if then.get(name, now[name]) != now[name]
    ]
    return found + versions if found else []
