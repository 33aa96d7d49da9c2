"""`neurocourse import`."""

from pathlib import Path

from cli.research.options import Parameters, Parser, add_server, chosen_study, first_word, from_pairs
from cli.research.telling import MOST_BAD_ROWS, finish, warn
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
    # The service's messages advise options in this form.
    given, pairs = parser.parse_known_args(arguments[1:])
    if unknown := [word for word in pairs if word.startswith("-") or "=" not in word]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    options, study = from_pairs(ImportOptions, pairs) | parameters.values(given), chosen_study(given)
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
    # A mistyped code, or an erased person's, would otherwise join the study unseen.
    if kind != "participants" and (new := job.result["enrolled"]):
        warn(f"  New codes: {', '.join(new[:20])}{f' and {len(new) - 20} more' if new[20:] else ''}")


def _kinds() -> dict[str, str]:
    from services.imports import IMPORTABLE

    return {**dict.fromkeys(IMPORTABLE, ""), _ARCHIVE: "A whole study, from `neurocourse export`"}
