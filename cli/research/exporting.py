"""`neurocourse export`."""

from argparse import BooleanOptionalAction

from cli.research.options import Parser, add_server, chosen_study
from neurocourse_client.client import read_manifest

_FILTERS = ("participant", "group", "site", "start", "end")


def run(parser: Parser, arguments: list[str]) -> None:
    parser.add_argument(
        "what",
        nargs="?",
        default="archive",
        help="archive (the default), or a list: participants, checkins or another kind of record, jobs, audit.",
    )
    parser.add_argument("--out", metavar="FILE", help="By default STUDY.zip, or WHAT.csv.")
    parser.add_argument(
        "--format",
        choices=["parquet", "csv"],
        help="By default Parquet in an archive, and a list as --out ends.",
    )
    parser.add_argument(
        "--originals",
        action=BooleanOptionalAction,
        help="Device files in the archive. Their headers can hold names. Only an admin may, and does by default.",
    )
    for name in _FILTERS:
        parser.add_argument(f"--{name}", help="Narrows a list.")
    add_server(parser)
    given = parser.parse_args(arguments)
    filters = {name: value for name in _FILTERS if (value := getattr(given, name))}
    if given.what.endswith(".zip") and not given.out:
        given.what, given.out = "archive", given.what
    if given.what != "archive":
        out = given.out or f"{given.what}.{given.format or 'csv'}"
        print(f"Wrote {chosen_study(given).save_records(given.what, out, format=given.format, **filters)}")
        return
    if filters:
        parser.error(f"an archive is the whole study, so it takes no --{next(iter(filters))}")
    study = chosen_study(given)
    file = study.export(
        given.out or f"{study.slug}.zip", format=given.format or "parquet", originals=given.originals
    )
    print(f"Wrote {file}. It holds health data, and is not encrypted.")
    if any(path.startswith("originals/") for path in read_manifest(file)["sha256"]):
        print(
            "It has the device files, whose headers can hold names. To share it, export with --no-originals."
        )
