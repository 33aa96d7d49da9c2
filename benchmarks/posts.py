"""Single check-in posts to one gateway process on Postgres, beside a textbook endpoint."""

import os
import statistics
import sys

import httpx

from benchmarks.phones import enrol_phones, post_checkins
from benchmarks.timing import compare, paired
from neurocourse_client import Client
from tests import stack


def main():
    with stack.postgres_server() as postgres, stack.running(postgres, workers=False) as service:
        phones = enrol_phones(
            Client(service.url, service.admin_key).create_study("posts", "Posts", "UTC"), 500
        )
        port = stack.free_port()
        settings = {
            "TEXTBOOK_DATABASE_URL": postgres.new_database(),
            "TEXTBOOK_KEYS": " ".join(key for _, key in phones),
        }
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "--factory",
            "benchmarks.textbook:create_app",
            "--port",
            port,
        ]
        service.processes["peer"] = stack.Process(
            [*command, "--no-access-log"], service.folder / "peer.log", env=os.environ | settings
        )
        peer_url = f"http://127.0.0.1:{port}"
        stack.until(lambda: httpx.get(f"{peer_url}/docs").is_success)

        def measure(url, connections):
            load = post_checkins(url, phones, 4 if connections > 1 else 1.5, connections=connections)
            assert set(load.statuses) == {201}, load.statuses
            return 1 / load.stored_per_second if connections > 1 else statistics.median(load.latencies)

        measure(service.url, 64), measure(peer_url, 64)
        ours, peer = paired(lambda: measure(service.url, 64), lambda: measure(peer_url, 64))
        compare(
            f"a post, 64 connections ({1 / ours:.0f}/s and {1 / peer:.0f}/s)",
            ours,
            "textbook",
            peer,
            target=8,
        )
        ours, peer = paired(lambda: measure(service.url, 1), lambda: measure(peer_url, 1), rounds=3)
        compare("a post, 1 connection", ours, "textbook", peer)

        def without_redis():
            service.redis.kill()
            try:
                return measure(service.url, 64)
            finally:
                service.redis.start()

        down, up = paired(without_redis, lambda: measure(service.url, 64), rounds=3)
        print(f"with Redis down: {1 / down:.0f}/s; with it up: {1 / up:.0f}/s")


if __name__ == "__main__":
    main()
