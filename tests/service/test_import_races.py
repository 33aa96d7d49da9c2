"""What happens around an import while its rows are staged.

The job runs in this process, so that its progress report can act at exactly that moment.
"""

import pytest
import sqlalchemy as sa

from db import leases
from neurocourse.tabular.schema import ImportParams
from services import uploads
from services.access import OPERATOR
from services.endings import requeue
from services.imports import clear_dead_imports, open_import
from services.runtime import Runtime
from services.settings import Settings
from tests import stack
from tests.service.driver import new_study, ok
from workers.compute import run_job

CHECKED, STAGING = 0.3, 0.31
"""Progress once the file is checked against the study, and after the first batch."""
ROWS = 2500
FILE = "participant,time,fatigue\nnew,1600000000,1\n"
FILE += "".join(f"old,{1_700_000_000 + i},1\n" for i in range(ROWS - 1))
FIRST_TIME = "2023-11-14T22:13:20Z"


class Killed(BaseException):
    pass


@pytest.fixture(scope="module", params=["embedded", "production"])
def idle(request):
    """A service without workers, and a way into its database."""
    postgres = request.getfixturevalue("postgres") if request.param == "production" else None
    with stack.running(postgres, workers=False, max_upload_mb=1) as service:
        settings = Settings(data_dir=service.folder / "data", database_url=postgres and service.database_url)
        yield service, (runtime := Runtime(settings))
        runtime.database.engine.dispose()


class Importing:
    def __init__(self, service, runtime, scratch):
        self.study, self.runtime, self.scratch = new_study(service), runtime, scratch
        self.study.enrol("old")
        self.before = self.rows_on_disk()

    def send(self, **options):
        ok(self.study.post("imports/checkins", content=FILE.encode(), **options))
        return self

    def run(self, moment=None, action=None):
        """One attempt. `action` happens once, when progress reaches `moment`."""
        with self.runtime.writing() as connection:
            self.job = leases.claim(connection, "short", 10**9)
        waiting = [action] if action else []
        run_job(
            self.runtime, self.job, self.scratch, lambda done: waiting and done >= moment and waiting.pop()()
        )
        assert not waiting
        return ok(self.study.get(f"/v1/jobs/{self.job['id']}"))

    def post(self, fatigue):
        assert (
            self.study.post("participants/old/checkins", {"time": FIRST_TIME, "fatigue": fatigue}).status_code
            == 201
        )

    def rows_on_disk(self):
        with self.runtime.reading() as connection:
            return connection.scalar(sa.text("SELECT count(*) FROM checkins"))

    def visible(self):
        return [row["participant"] for row in self.study.items("participants")], len(
            self.study.items("checkins")
        )

    def left_after_clearing(self):
        clear_dead_imports(self.runtime)
        return self.rows_on_disk() - self.before


@pytest.fixture
def importing(idle, tmp_path):
    return Importing(*idle, tmp_path)


def test_staged_rows_are_hidden_and_a_killed_attempt_is_run_again_once(importing):
    def look_and_die():
        assert importing.rows_on_disk() > importing.before
        assert importing.visible() == (["old"], 0)
        raise Killed

    with pytest.raises(Killed):
        importing.send().run(STAGING, look_and_die)
    with importing.runtime.writing() as connection:
        requeue(connection, importing.job, lost=True)
    result = importing.run()["result"]
    assert (result["created"], result["enrolled"], importing.visible()) == (
        ROWS,
        ["new"],
        (["new", "old"], ROWS),
    )


def test_a_cancelled_import_leaves_only_what_live_calls_took_over(importing):
    def interfere():
        importing.post(9)
        importing.study.enrol("new", group="x")
        ok(importing.study.post(f"/v1/jobs/{importing.job['id']}/cancel"))

    assert importing.send().run(STAGING, interfere)["status"] == "cancelled"
    assert (importing.left_after_clearing(), importing.visible()) == (1, (["new", "old"], 1))


@pytest.mark.parametrize("moment", [CHECKED, STAGING])
def test_a_post_of_the_same_record_meanwhile_is_a_repeat(importing, moment):
    result = importing.send().run(moment, lambda: importing.post(1))["result"]
    assert (result["created"], result["repeats"], importing.visible()[1]) == (ROWS - 1, 1, ROWS)


@pytest.mark.parametrize("moment", [CHECKED, STAGING])
def test_a_post_of_other_values_meanwhile_wins_and_the_import_fails_whole(importing, moment):
    job = importing.send().run(moment, lambda: importing.post(9))
    assert [row["row"] for row in importing.study.table(job, "errors")] == [3]
    assert (job["status"], importing.left_after_clearing(), importing.visible()) == (
        "failed",
        1,
        (["old"], 1),
    )
    assert importing.study.items("checkins")[0]["fatigue"] == 9


def test_a_file_past_the_limit_is_refused_and_leaves_no_job(importing):
    assert importing.study.post("imports/checkins", content=b"," * (2**20 + 1)).status_code == 413
    assert importing.study.items("jobs") == []


def test_a_withdrawal_meanwhile_stops_the_import(importing):
    job = importing.send().run(STAGING, lambda: ok(importing.study.put("participants/old/withdrawal")))
    assert (job["status"], importing.left_after_clearing()) == ("failed", 0)


def test_an_erasure_meanwhile_is_not_undone(importing):
    job = importing.send().run(STAGING, lambda: ok(importing.study.delete("participants/old")))
    assert (job["status"], importing.left_after_clearing(), importing.visible()) == ("cancelled", 0, ([], 0))


def test_a_file_whose_last_commit_outlived_its_request_is_not_dropped(importing):
    with importing.runtime.writing() as connection:
        arrival = open_import(connection, OPERATOR, importing.study.slug)
        uploads.close_file(
            connection, OPERATOR, arrival, 0, FILE.encode(), "0", ImportParams(kind="checkins")
        )
        uploads.drop_file(connection, OPERATOR, arrival)
    assert importing.run()["status"] == "succeeded"
