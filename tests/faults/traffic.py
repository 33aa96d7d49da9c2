"""Steady callers who retry as a careful app would, and remember all that they were told."""

import hashlib
import itertools
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime, timedelta

import httpx

PEOPLE = [f"P{number}" for number in range(8)]
IMPORT_ROWS = 300
_FIRST = datetime.fromisoformat("2015-01-01T00:00:00+00:00")


class Traffic:
    def __init__(self, urls, key, slug, seed):
        self.urls, self.slug, self.random = urls, slug, random.Random(seed)
        self.http = httpx.Client(headers={"Authorization": f"Bearer {key}"}, timeout=3)
        self.serial = itertools.count()
        self.ratings = {}  # (person, time): value, once acknowledged
        self.created = Counter()  # (person, time): answers of 201
        self.uploads = set()  # (person, sha256)
        self.imports = {}  # job id: the name of the measurement that only it brings
        self.jobs = set()
        self.statuses = Counter()
        self.errors = []

    def send(self, path, **request):
        """Until it is acknowledged, at either gateway."""
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            try:
                answer = self.http.post(
                    f"{self.random.choice(self.urls)}/v1/studies/{self.slug}/{path}", **request
                )
                self.statuses[answer.status_code] += 1
                if answer.is_success:
                    return answer
                assert answer.status_code == 503 and "retry-after" in answer.headers, answer.text
            except httpx.TransportError:
                self.statuses["no answer"] += 1
            time.sleep(0.1)
        raise TimeoutError(f"{path} was never acknowledged")

    def post_rating(self):
        serial = next(self.serial)
        key, value = (
            (PEOPLE[serial % len(PEOPLE)], (_FIRST + timedelta(minutes=23 * serial)).isoformat()),
            serial % 11,
        )
        for _ in range(1 + (serial % 5 == 0)):
            answer = self.send(f"participants/{key[0]}/checkins", json={"time": key[1], "fatigue": value})
            self.ratings[key] = value
            self.created[key] += answer.status_code == 201

    def upload(self):
        serial = next(self.serial)
        person, start = self.random.choice(PEOPLE), _FIRST + timedelta(hours=serial)
        rows = (
            f"{start + timedelta(minutes=n):%Y-%m-%d %H:%M},{self.random.randrange(400)}\n"
            for n in range(600)
        )
        file = "".join(["time,counts\n", *rows]).encode()
        self.jobs.add(self.send(f"participants/{person}/actigraphy", content=file).json()["id"])
        self.uploads.add((person, hashlib.sha256(file).hexdigest()))

    def import_table(self):
        name = f"m{next(self.serial)}"
        rows = (
            f"{PEOPLE[n % len(PEOPLE)]},{_FIRST + timedelta(hours=n)},{name},{n}\n"
            for n in range(IMPORT_ROWS)
        )
        job = self.send(
            "imports/measurements", content="".join(["participant,time,name,value\n", *rows])
        ).json()
        self.imports[job["id"]] = name
        self.jobs.add(job["id"])

    def analyse(self):
        self.jobs.add(self.send("analyses/cosinor", json={"time_base": "clock"}).json()["id"])

    @contextmanager
    def flowing(self):
        stop = threading.Event()

        def repeat(call, pause):
            try:
                while not stop.wait(pause):
                    call()
            except Exception as error:
                self.errors.append(error)

        callers = [
            *[(self.post_rating, 0.1)] * 4,
            (self.upload, 2),
            (self.import_table, 3),
            (self.analyse, 2),
        ]
        threads = [threading.Thread(target=repeat, args=caller, daemon=True) for caller in callers]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
        for thread in threads:
            thread.join()
