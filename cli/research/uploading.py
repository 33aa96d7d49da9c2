"""`neurocourse upload`."""

from cli.failures import stop
from cli.research.options import Parameters, Parser, add_server, chosen_study, first_word
from cli.research.telling import tell
from neurocourse_client.devices import device_files
from services.catalogue import UPLOADS


def run(parser: Parser, arguments: list[str]) -> None:
    kind = first_word(parser, arguments, "KIND", {name: upload.title for name, upload in UPLOADS.items()})
    parser.add_argument("folder", help="Files named CODE.EXT, or subfolders named CODE. Or one file.")
    parser.add_argument("--pattern", help="Where the code is in each name, as in '{code}_*.edf'.")
    parser.add_argument("--participant", metavar="CODE", help="All the files are this person's.")
    parser.add_argument("--enrol", action="store_true", help="Enrol the codes that the study lacks.")
    parser.add_argument("--dry-run", action="store_true", help="Only list whose each file is.")
    add_server(parser)
    parameters = Parameters(parser, UPLOADS[kind].params)
    given = parser.parse_args(arguments[1:])
    if given.dry_run:
        for code, file in device_files(given.folder, given.pattern):
            print(f"{given.participant or code}\t{file}")
        return
    whose = {name: getattr(given, name) for name in ("pattern", "participant", "enrol")}
    jobs = chosen_study(given).upload_folder(kind, given.folder, **whose, **parameters.values(given))
    if failed := sum(
        not tell(job.state, f"{file} ({job.state['participant']})") for file, job in jobs.items()
    ):
        others = " The others are stored." if failed < len(jobs) else ""
        stop(f"{failed} of {len(jobs)} files could not be read.{others}")
