"""`neurocourse rerun`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cli.failures import stop
from cli.research.options import Parser, add_server, chosen_study
from cli.research.own_files import add_sources, has_sources, loaded, run_and_save
from cli.research.telling import finish
from neurocourse_client import Client, results
from services.catalogue import ANALYSES


def run(parser: Parser, arguments: list[str]) -> None:
    parser.usage = "%(prog)s JOB [--archive FILE | --KIND FILE ...] [--out FOLDER]"
    parser.add_argument("job", metavar="JOB", help="A folder of results, its job.json, or a job's id.")
    parser.add_argument("--out", metavar="FOLDER", help="For the new tables and report.")
    add_sources(parser)
    add_server(parser)
    given = parser.parse_args(arguments)
    saved = Path(given.job) if Path(given.job).exists() else None
    first: Mapping[str, Any] = results.read_job(saved) if saved else {}
    again: Mapping[str, Any]
    if has_sources(parser, given):
        from cli.research.local import model_of

        has_model = saved and not given.archive and model_of(first)
        with loaded(given, saved if has_model else None) as study:
            first = first or study.job(given.job)
            params = results.repeat_params(first)
            if not given.archive:
                del params["as_of"]  # Files have no past.
            if first["kind"] not in ANALYSES:
                stop("This version has no such analysis.")
            again = run_and_save(study, ANALYSES[first["kind"]], params, given.out and Path(given.out))
    else:
        original = None if saved else Client(given.url).job(given.job)
        job = original.rerun(wait=False) if original else chosen_study(given).rerun(given.job, wait=False)
        finish(job, given.out)
        first, again = original.state if original else first, job.state
    if differences := results.differences(first, again):
        stop(" ".join(differences))
    print("The input and the result are the same as the first time.")
