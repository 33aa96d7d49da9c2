"""`neurocourse import`."""

from pathlib import Path

from cli.research.options import Parameters, Parser, add_server, chosen_study, first_word
from cli.research.telling import MOST_BAD_ROWS, finish
from neurocourse.tabular.schema import ImportOptions
from neurocourse_client import ApiError, Client

_ARCHIVE = "archive"


def run(parser: Parser, arguments: list[str]) -> None:
    # The server knows the kinds, so the catalogue is loaded only to list them.
    kind = arguments[0] if arguments else "--help"
    first_word(parser, arguments, "KIND", _kinds() if kind.startswith("-") or "." in kind else {kind: ""})
    parser.add_argument(
        "file", type=Path, help="A ZIP from `export`." if kind == _ARCHIVE else "CSV, TSV or xlsx."
    )
    add_server(parser)
    if kind == _ARCHIVE:
        given = parser.parse_args(arguments[1:])
        job = Client(given.url).import_archive(given.file, given.study, wait=False)
        finish(job, None, job.state["study"])
        return
    parser.add_argument(
        "--create", metavar="ZONE", help="Create --study, in this time zone, if it is not there."
    )
    parser.add_argument("--out", metavar="FOLDER", help="Save the full tables of errors and warnings here.")
    parameters = Parameters(parser, ImportOptions)
    given = parser.parse_args(arguments[1:])
    options, study = parameters.values(given), chosen_study(given)
    given.file.stat()  # Before a study is made for it.
    try:
        if given.create:
            study.client.create_study(study.slug, study.slug, given.create)
    except ApiError as error:
        if error.status != 409:
            raise
    try:
        job = study.import_table(kind, given.file, wait=False, **options).wait(check=False)
    except ApiError as error:
        if error.status == 404 and kind not in _kinds():
            first_word(parser, arguments, "KIND", _kinds())
        raise
    has_errors = (job.state["result"] or {}).get("bad_rows")
    finish(job, given.out, given.file, job.rows("errors", MOST_BAD_ROWS) if has_errors else [])


def _kinds() -> dict[str, str]:
    from services.imports import IMPORTABLE

    return {**dict.fromkeys(IMPORTABLE, ""), _ARCHIVE: "A whole study, from `neurocourse export`"}
