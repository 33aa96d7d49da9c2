"""`neurocourse jobs`."""

import json
from argparse import Namespace

from cli.research.options import Parser, add_server, chosen_study
from cli.research.telling import finish
from neurocourse_client import Client

_FILTERS = ("kind", "status", "participant", "start", "end", "limit")


def run(parser: Parser, arguments: list[str]) -> None:
    parser.add_argument(
        "id", nargs="?", help="A job. Without one, the study's jobs are listed, newest first."
    )
    parser.add_argument("--json", action="store_true", help="Print it as the API gives it.")
    one = parser.add_argument_group("one job")
    one.add_argument("--wait", action="store_true", help="Until it ends. Exits with 1 unless it succeeded.")
    one.add_argument("--out", metavar="FOLDER", help="Wait, then save its tables and report here.")
    one.add_argument("--cancel", action="store_true")
    one.add_argument("--pin", action="store_true", help="Keep it however old it gets.")
    listed = parser.add_argument_group("the list")
    for name in _FILTERS:
        listed.add_argument(f"--{name}", default=20 if name == "limit" else None)
    add_server(parser)
    given = parser.parse_args(arguments)
    if given.id:
        _one(given)
    elif given.wait or given.out or given.cancel or given.pin:
        parser.error("give a job's id")
    else:
        _list(given)


def _one(given: Namespace) -> None:
    job = Client(given.url).job(given.id)
    if given.cancel:
        job.cancel()
    if given.pin:
        job.pin()
    if given.wait or given.out:
        job.wait(check=False)
    if given.json:
        print(json.dumps(job.state, indent=1))
        if given.out:
            job.save(given.out)
        raise SystemExit(int(bool(given.wait or given.out) and job.status != "succeeded"))
    print(f"{job.state['kind']} {job.id}: {job.status}, {job.state['progress']:.0%}")
    if given.wait or given.out or job.finding:
        finish(job, given.out)


def _list(given: Namespace) -> None:
    filters = {name: getattr(given, name) for name in _FILTERS}
    jobs = chosen_study(given).call("GET", "jobs", **filters)["items"]
    if given.json:
        print(json.dumps(jobs, indent=1))
        return
    print(f"{'id':<38}{'created (UTC)':<18}{'kind':<22}{'status':<11}participant")
    for job in jobs:
        created = job["created_at"][:16].replace("T", " ")
        status = f"{job['progress']:.0%}" if job["status"] == "running" else job["status"]
        print(f"{job['id']:<38}{created:<18}{job['kind']:<22}{status:<11}{job['participant'] or ''}".rstrip())
