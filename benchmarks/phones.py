"""Simulated phones: a light HTTP client, so that the load costs the two cores little."""

import asyncio
import itertools
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import uvloop

_FIRST_TIME = datetime.fromisoformat("2020-01-01T00:00:00+01:00")
_serial = itertools.count()


@dataclass
class Load:
    seconds: float = 0
    statuses: Counter = field(default_factory=Counter)
    latencies: list = field(default_factory=list)

    @property
    def stored_per_second(self):
        return self.statuses[201] / self.seconds


def enrol_phones(study, count):
    """(path, key) of people who each post with their own key."""
    codes = [f"phone{number}" for number in range(count)]
    for code in codes:
        study.enrol(code)
    return [
        (f"{study.path}/participants/{code}/checkins", study.create_key("participant", participant=code))
        for code in codes
    ]


def post_checkins(url, phones, seconds, *, connections=64, per_second=None):
    """Each connection posts again as soon as it is answered or, given a rate, on a fixed timetable.

    On a timetable, latency counts from when a post was due, so a stall cannot hide the posts that it held up.
    """
    address, load = urlsplit(url), Load()

    async def keep_posting(lane, start):
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for turn in itertools.count(lane, connections):
            due = start + turn / per_second if per_second else time.perf_counter()
            if due > start + seconds:
                return writer.close()
            if per_second:
                await asyncio.sleep(due - time.perf_counter())
            serial = next(_serial)
            path, key = phones[serial % len(phones)]
            when = (_FIRST_TIME + timedelta(seconds=serial)).isoformat()
            body = f'{{"time":"{when}","fatigue":{serial % 11},"depression":2,"anxiety":1.5,"pain":0}}'
            headers = (
                f"Host: {address.netloc}\r\nAuthorization: Bearer {key}\r\nContent-Type: application/json"
            )
            writer.write(
                f"POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.split(b"content-length: ")[1].split(b"\r")[0]))
            load.statuses[int(head[9:12])] += 1
            load.latencies.append(time.perf_counter() - due)
        return None

    async def run():
        start = time.perf_counter()
        await asyncio.gather(*(keep_posting(lane, start) for lane in range(connections)))
        load.seconds = time.perf_counter() - start

    uvloop.run(run())
    return load
