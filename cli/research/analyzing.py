"""`neurocourse analyze`: on a server, or with none as soon as a file is given."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from cli.research.options import Parameters, Parser, add_server, chosen_study, first_word
from cli.research.own_files import add_sources, has_sources, loaded, run_and_save
from cli.research.telling import finish, warn
from neurocourse_client import results
from services.catalogue import ANALYSES
from services.cohort import CohortFilter
from services.kinds import Analysis


def run(parser: Parser, arguments: list[str]) -> None:
    titles = {name: analysis.title for name, analysis in ANALYSES.items()}
    analysis = ANALYSES[first_word(parser, arguments, "ANALYSIS", titles)]
    parser.usage = "%(prog)s [--KIND FILE ...] [--out FOLDER] [parameters]"
    parser.description = analysis.methods.replace("%(", "%%(")
    parser.add_argument(
        "--out", metavar="FOLDER", help="For the tables and the report. With no server: results"
    )
    parser.add_argument("--no-wait", action="store_true", help="On a server: print the job's id, and return.")
    if analysis.model_from:
        makers = " or ".join(analysis.model_from)
        parser.add_argument("--model", help=f"The results folder, or the job's id, of an earlier {makers}.")
    add_sources(parser)
    add_server(parser)
    parameters = Parameters(parser, analysis.request)
    given = parser.parse_args(arguments[1:])
    params = parameters.values(given)
    if analysis.model_from and given.model:
        params["model"] = results.read_job(given.model)["id"] if Path(given.model).exists() else given.model
    if has_sources(parser, given):
        _with_no_server(analysis, params, given)
    elif _lacks_model(analysis, params):
        makers = " or ".join(analysis.model_from)
        parser.error(f"give --model: the results folder, or the job's id, of an earlier {makers}")
    else:
        _on_a_server(analysis, params, given)


def _lacks_model(analysis: Analysis, params: dict[str, Any]) -> bool:
    needs_one = bool(analysis.model_from) and analysis.request.model_fields["model"].is_required()
    return needs_one and "model" not in params


def _on_a_server(analysis: Analysis, params: dict[str, Any], given: Namespace) -> None:
    if given.out:
        results.require_free(Path(given.out))
    job = chosen_study(given).analyze(analysis.name, wait=False, **params)
    if given.no_wait:
        print(job.id)
    else:
        warn(f"Job {job.id}")
        finish(job, given.out)


def _with_no_server(analysis: Analysis, params: dict[str, Any], given: Namespace) -> None:
    out = Path(given.out or "results")
    results.require_free(out)
    lacks_model = _lacks_model(analysis, params)
    # Before the work.
    analysis.request.model_validate({**params, "model": "to come"} if lacks_model else params)
    named = Path(given.model) if analysis.model_from and given.model else None
    with loaded(given, named if named and named.exists() else None) as study:
        if lacks_model:
            maker = analysis.model_from[0]
            warn(f"No --model was given, so {maker} makes one first, from the same data.")
            cohort = {name: value for name, value in params.items() if name in CohortFilter.model_fields}
            params["model"] = run_and_save(study, ANALYSES[maker], cohort, out / maker)["id"]
        run_and_save(study, analysis, params, out)
