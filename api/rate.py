"""A limit on each key's requests a minute, kept by each gateway for itself and checked before any query."""

import time
from collections import Counter

from services.errors import Problem
from services.keys import PARTICIPANT_PREFIX
from services.settings import Settings


class RateLimit:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.minute_ends = 0.0
        self.requests: Counter[int] = Counter()

    def count(self, key: str) -> None:
        now = time.monotonic()
        if now >= self.minute_ends:
            self.minute_ends = now + 60
            self.requests.clear()
        is_phone = key.startswith(PARTICIPANT_PREFIX)
        limit = self.settings.participant_requests_a_minute if is_phone else self.settings.requests_a_minute
        self.requests[hash(key)] += 1
        if self.requests[hash(key)] > limit:
            detail = f"This key is past its {limit} requests a minute. Send records as a list, or wait."
            raise Problem(429, detail, retry_after=int(self.minute_ends - now) + 1)
