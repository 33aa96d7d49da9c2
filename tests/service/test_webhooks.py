import asyncio
import ssl
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook, WebhookVerificationError

from db import clock, migrations
from db.webhooks import deliveries
from services import keys, studies, webhooks
from services.access import OPERATOR, Caller
from services.receivers import why_refused
from services.runtime import Runtime
from services.settings import Settings
from tests.service.driver import new_study, ok
from tests.service.receiver import receiving
from tests.stack import until
from workers import webhooks as courier

TABLE = "participant,time,pain\nann,2026-03-01T10:00:00Z,1\n"
GROUPS, JOBS = ["participant.group_changed"], ["job.ended"]


@pytest.fixture
def receiver():
    with receiving() as started:
        yield started


def subscribe(study, url, events=GROUPS):
    return ok(study.post("webhooks", {"url": url, "events": events}))


def log_of(study, webhook):
    return study.items(f"webhooks/{webhook['id']}/deliveries")


def answered(study, webhook):
    """The newest message's row, once an attempt has ended."""
    return until(lambda: next((row for row in log_of(study, webhook)[:1] if row["response_status"]), None))


def test_a_jobs_end_is_announced_signed_and_logged(study, receiver):
    webhook = subscribe(study, f"{receiver.url}/jobs", JOBS)
    job = study.send("imports/checkins", TABLE.replace(",1\n", ",99\n"))
    assert job["status"] == "failed"
    ((headers, body),) = receiver.at("/jobs")
    message = Webhook(webhook["secret"]).verify(body, headers)
    assert (message["type"], message["data"]) == (
        "job.ended",
        {"study": study.slug, "participant": None, "job": job["id"]},
    )
    with pytest.raises(WebhookVerificationError):
        Webhook(subscribe(study, receiver.url)["secret"]).verify(body, headers)
    row = answered(study, webhook)
    assert (row["id"], row["job"], row["status"], row["attempts"]) == (
        headers["webhook-id"],
        job["id"],
        "delivered",
        1,
    )
    assert webhook["secret"] not in study.get("webhooks").text + study.service.logs()


def test_a_key_hears_only_of_what_it_can_see_and_only_while_it_is_valid(study, receiver):
    issued = ok(study.post("keys", {"role": "hospital", "site": "porto"}))
    ward = type(study)(study.service, study.slug, issued["key"])
    everything, own = (
        subscribe(study, f"{receiver.url}/all"),
        subscribe(ward, f"{receiver.url}/ward", GROUPS + JOBS),
    )
    study.enrol("ann", site="faro", group="a")
    study.enrol("bo", site="porto", group="a")
    study.enrol("bo", group="a", sex="F")
    study.send("imports/participants", "participant,group\nann,b\n")
    study.enrol("bo", group=None)
    assert sorted(each["data"]["participant"] for each in receiver.messages("/all", 2)) == ["ann", "bo"]
    assert receiver.messages("/ward")[0]["data"] == {"study": study.slug, "participant": "bo", "result": None}
    assert [each["id"] for each in ok(ward.get("webhooks"))["items"]] == [own["id"]]
    assert ward.get(f"webhooks/{everything['id']}/deliveries").status_code == 404
    assert (
        study.as_role("participant", participant="bo").post("webhooks", {"url": receiver.url}).status_code
        == 403
    )

    ok(study.delete(f"keys/{issued['id']}"))
    study.enrol("bo", group="c")
    assert (len(log_of(study, everything)), len(log_of(study, own))) == (3, 1)
    assert "revoked" in ok(study.get("webhooks"))["items"][1]["stopped"]
    ok(study.delete(f"webhooks/{own['id']}"))
    assert len(ok(study.get("webhooks"))["items"]) == 1


def test_failures_wait_their_turn_while_a_stalled_receiver_holds_nothing_up(study, receiver):
    hooks = {
        path: subscribe(study, receiver.url + path) for path in ("/stall", "/503", "/307", "/410", "/fine")
    }
    study.enrol("ann")
    ok(study.post(f"webhooks/{hooks['/stall']['id']}/ping"))
    assert receiver.messages("/stall")[0]["type"] == "webhook.ping"
    study.enrol("ann", group="a")
    rows = {path: answered(study, hooks[path]) for path in ("/503", "/307", "/410", "/fine")}
    assert [row["status"] for row in rows.values()] == ["pending", "pending", "failed", "delivered"]
    assert rows["/307"]["error"] == "Redirects are not followed."
    assert [row["error"] for row in log_of(study, hooks["/stall"])] == [None, None]

    ok(study.post(f"webhooks/{hooks['/fine']['id']}/deliveries/{rows['/fine']['id']}/retry"))
    first, again = receiver.at("/fine", 2)
    assert (first[0]["webhook-id"], first[1]) == (again[0]["webhook-id"], again[1])
    study.enrol("ann", group="b")
    assert len(log_of(study, hooks["/410"])) == 1
    assert "/redirected" not in [path for path, _, _ in receiver.calls]

    ok(study.delete("participants/ann"))
    assert [row["event"] for hook in hooks.values() for row in log_of(study, hook)] == ["webhook.ping"]


def test_an_unlisted_host_is_refused(embedded):
    refused = new_study(embedded).post("webhooks", {"url": "https://unlisted.invalid/hook"})
    assert (refused.status_code, "NEUROCOURSE_WEBHOOK_HOSTS" in refused.text) == (422, True)
    assert Settings.model_fields["webhook_hosts"].default == []


@pytest.mark.parametrize(
    ("url", "listed", "is_allowed"),
    [
        ("https://a.example/x", [], False),
        ("https://A.example:8443/x?y", ["a.EXAMPLE"], True),
        ("https://a.example/", ["a.example:443"], True),
        ("https://a.example:8443/", ["a.example:443"], False),
        ("https://b.a.example/", ["a.example"], False),
        ("https://a.example.b.example/", ["a.example"], False),
        ("https://a.example@b.example/", ["a.example"], False),
        ("https://user:word@a.example/", ["a.example"], False),
        ("https://a.example:99999/", ["a.example"], False),
        ("http://a.example/", ["a.example"], False),
        ("http://a.example/", ["http://a.example"], True),
        ("http://[::1]:9000/", ["[::1]"], True),
        ("ftp://a.example/", ["a.example"], False),
        ("https://a.example/\n", ["a.example"], False),
        ("https:///", [""], False),
    ],
)
def test_addresses_are_matched_against_the_list(url, listed, is_allowed):
    assert (why_refused(url, listed) is None) == is_allowed


class Outbox:
    """A database of its own with a message, whose attempts the test makes itself."""

    def __init__(self, folder, url, messages=1):
        self.runtime = Runtime(Settings(data_dir=folder, database_url=None, webhook_hosts=["127.0.0.1"]))
        migrations.migrate(self.runtime.database)
        with self.runtime.writing() as connection:
            studies.create_study(connection, OPERATOR, studies.NewStudy(slug="s", name="s", timezone="UTC"))
            admin = Caller(keys.create_admin_key(connection, OPERATOR).id, "admin")
            self.id = webhooks.create_webhook(connection, admin, "s", webhooks.NewWebhook(url=url)).id
            for _ in range(messages):
                webhooks.ping_webhook(connection, admin, "s", self.id)

    def attempt(self):
        begun = courier.begin_attempt(self.runtime, self.id)
        reply = asyncio.run(courier.send(self.runtime, begun, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
        courier.end_attempt(self.runtime, begun, reply)
        with self.runtime.reading() as connection:
            return connection.execute(sa.select(deliveries)).one()

    def skip_the_wait(self):
        assert courier.begin_attempt(self.runtime, self.id) is None
        with self.runtime.writing() as connection:
            waiting = deliveries.update().where(deliveries.c.next_attempt_at.is_not(None))
            connection.execute(waiting.values(next_attempt_at=clock.now(connection)))


def test_a_message_outlives_its_sender_and_is_retried_for_days(tmp_path, receiver):
    outbox = Outbox(tmp_path, f"{receiver.url}/500")
    assert courier.begin_attempt(outbox.runtime, outbox.id)  # Its sender dies here.
    outbox.skip_the_wait()
    pauses = []
    while (row := outbox.attempt()).status == "pending":
        pauses.append((row.next_attempt_at - row.last_attempt_at) / 1e6)
        outbox.skip_the_wait()
    assert (row.status, row.attempts, row.next_attempt_at) == ("failed", 11, None)
    assert pauses == sorted(pauses)
    assert 3 < sum(pauses) / 86_400 < 4
    assert len({headers["webhook-id"] for headers, _ in receiver.at("/500", 10)}) == 1


def test_nothing_is_sent_to_a_host_that_has_left_the_list(tmp_path, receiver):
    outbox = Outbox(tmp_path, receiver.url)
    outbox.runtime.settings.webhook_hosts = []
    assert (outbox.attempt().error[:8], receiver.calls) == ("Not sent", [])


def test_a_receiver_that_never_answers_times_out(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(courier, "ANSWER_SECONDS", 0.1)
    row = Outbox(tmp_path, f"{receiver.url}/stall").attempt()
    assert (row.status, row.error) == ("pending", "No answer in 0.1 s.")


@pytest.mark.parametrize("as_date", [False, True])
def test_a_receiver_that_asks_for_a_rest_gets_no_other_message_meanwhile(
    tmp_path, receiver, monkeypatch, as_date
):
    receiver.retry_after = formatdate(time.time() + 7200, usegmt=True) if as_date else "7200"
    outbox, rests = Outbox(tmp_path, f"{receiver.url}/429", messages=2), []

    async def rest(seconds):
        rests.append((len(receiver.calls), seconds))

    monkeypatch.setattr(courier, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": rest}))
    asyncio.run(courier._drain(outbox.runtime, outbox.id, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
    assert rests == [(1, 300), (2, 300)]
    with outbox.runtime.reading() as connection:
        pauses = connection.scalars(sa.select(deliveries.c.next_attempt_at - deliveries.c.last_attempt_at))
        assert [1 < pause / 3600e6 < 3 for pause in pauses] == [True, True]
