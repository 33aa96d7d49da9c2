"""The options that name a user's own files, and loading those into a study that needs no server."""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from cli.failures import stop
from cli.research.options import Parser, from_pairs, json_object
from cli.research.telling import MOST_BAD_ROWS, tell, warn
from neurocourse.records.base import CODE_PATTERN
from neurocourse.tabular.schema import ImportOptions
from neurocourse_client import results
from neurocourse_client.devices import device_files
from services.catalogue import SETTINGS, UPLOADS
from services.imports import IMPORTABLE
from services.kinds import Analysis

if TYPE_CHECKING:
    from cli.research.local import LocalStudy

_SOURCE = "source:"


def add_sources(parser: Parser) -> None:
    group = parser.add_argument_group(
        "your own files, with no server",
        "After its files, each takes the options of `import` or `upload` as NAME=VALUE, such as scale=0-100, "
        "protocol=tbr or pattern={code}_*.edf. Repeat it for files with other options.",
    )
    for kind in (*IMPORTABLE, *UPLOADS):
        what = "FOLDER" if kind in UPLOADS else "FILE"
        group.add_argument(f"--{kind}", dest=_SOURCE + kind, nargs="+", action="append", metavar=what)
    group.add_argument(
        "--archive", type=Path, metavar="FILE", help="A whole study, from `neurocourse export`."
    )
    group.add_argument(
        "--timezone", metavar="ZONE", help="Of people who have none of their own. Default: UTC."
    )
    group.add_argument(
        "--setting",
        action="append",
        metavar="NAME=JSON",
        help=f"JSON or its file, for: {', '.join(SETTINGS)}.",
    )


def _sources(given: Namespace) -> list[tuple[str, list[str]]]:
    """People first, as their zones date the records, and device files last, as they are read beside the records."""
    return [
        (kind, words) for kind in (*IMPORTABLE, *UPLOADS) for words in getattr(given, _SOURCE + kind) or ()
    ]


def has_sources(parser: Parser, given: Namespace) -> bool:
    found = bool(given.archive or _sources(given))
    if found and (given.study or given.url):
        parser.error("files are analysed here, with no server. To use a study, `import` them first")
    if not found and (given.timezone or given.setting):
        parser.error("--timezone and --setting go with files. A server's study has its own")
    if given.archive and given.timezone:
        parser.error("an archive has its own time zone")
    return found


@contextmanager
def loaded(given: Namespace, model: Path | None) -> Iterator["LocalStudy"]:
    """`model` is a folder of results, or its job.json."""
    from cli.research.local import local_study

    with local_study(given.timezone or "UTC") as study:
        kept = model and (model if model.is_dir() else model.parent) / results.MODEL
        if kept and kept.exists():
            _require(study.restore(kept), kept, quietly=True)
        elif kept and not given.archive:
            stop(f"There is no {kept}. For a server's model, export its study and give --archive too.")
        if given.archive:
            _require(study.restore(given.archive), given.archive)
        for name, _, text in (each.partition("=") for each in given.setting or ()):
            if name not in SETTINGS:
                stop(f"--setting takes NAME=JSON, where NAME is one of {', '.join(SETTINGS)}.")
            study.set(name, json_object(text, f"--setting {name}"))
        for kind, words in _sources(given):
            pairs = [word for word in words if re.match(r"[\w-]+=", word) and not Path(word).exists()]
            paths = [Path(word) for word in words if word not in pairs]
            if not paths:
                stop(f"--{kind} takes a file before its options.")
            for path in paths:
                (_upload if kind in UPLOADS else _import)(study, kind, path, pairs)
        if not (given.timezone or given.archive):
            _require_one_clock(study)
        yield study


def _require(state: dict[str, Any], about: object, *, quietly: bool = False) -> None:
    if not (quietly and state["status"] == "succeeded") and not tell(state, about):
        raise typer.Exit(1)


def _import(study: "LocalStudy", kind: str, file: Path, pairs: list[str]) -> None:
    job = study.import_table(kind, file, from_pairs(ImportOptions, pairs))
    if not tell(job, file, study.rows(job, "errors", MOST_BAD_ROWS) if "errors" in job["tables"] else []):
        raise typer.Exit(1)


def _upload(study: "LocalStudy", kind: str, folder: Path, pairs: list[str]) -> None:
    params = from_pairs(UPLOADS[kind].params, pairs)
    everyone = params.pop("participant", None)
    files = [(everyone or code, file) for code, file in device_files(folder, params.pop("pattern", None))]
    for code, file in files:
        if not re.fullmatch(CODE_PATTERN, code):
            stop(
                f"{file}: `{code}` cannot be a participant's code. Say where it is, as in pattern={{code}}_*"
            )
    if (known := study.codes()) and (new := sorted({code for code, _ in files} - known)):
        warn(f"Warning: {folder} has files of people who are in no table: {', '.join(new[:10])}")
    for code, file in files:
        _require(study.upload(code, UPLOADS[kind], file, params), f"{file} ({code})")


def _require_one_clock(study: "LocalStudy") -> None:
    """UTC serves while all times are read off one clock. Beside times that have offsets, it would shift the rest."""
    offsets = study.offsets()
    in_utc = [kind for kind, found in offsets.items() if found == {0}]
    if in_utc and len(in_utc) < len(offsets):
        stop(
            f"Some times have a UTC offset, but those of {in_utc[0]} have none. Give --timezone, as in Europe/Lisbon."
        )
    if in_utc:
        warn("No --timezone was given, so times are read on the clock of UTC.")


def run_and_save(
    study: "LocalStudy", analysis: Analysis, params: dict[str, Any], out: Path | None
) -> dict[str, Any]:
    job = study.analyse(analysis, params)
    succeeded = tell(job)
    if out and job["result"]:
        study.save(job, out)
        typer.echo(f"The results are in {out}")
    if not succeeded:
        raise typer.Exit(1)
    return job
