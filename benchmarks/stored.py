"""Simulated check-ins put straight into the tables, for benchmarks that need a full database."""

import numpy as np
import pyarrow as pa

from db import participants, studies
from db.bulk import load_rows
from db.columns import SECOND
from db.engine import Database, is_postgres
from services.catalogue import RECORD_KINDS

_HOUR = 3600 * SECOND
_FIRST_MIDNIGHT = 1_600_041_600 * SECOND
_PEOPLE_A_TRANSACTION = 100


def store_checkins(service, slug, people, each):
    """People `p00000` and so on, numbered by the range `people`, with `each` ratings, four a day."""
    database, rng = Database(service.database_url), np.random.default_rng(people.start)
    turn = np.arange(each)
    hours = turn // 4 * 24 + 8 + turn % 4 * 4
    for first in range(0, len(people), _PEOPLE_A_TRANSACTION):
        with database.writing() as connection:
            study_id = studies.by_slugs(connection, [slug])[slug]["id"]
            codes = [f"p{number:05}" for number in people[first : first + _PEOPLE_A_TRANSACTION]]
            ids = [participants.enrol(connection, study_id, code, {})["id"] for code in codes]
            count = len(ids) * each
            rows = {
                "participant_id": np.repeat(ids, each),
                "time": _FIRST_MIDNIGHT
                + np.tile(hours, len(ids)) * _HOUR
                + rng.integers(0, _HOUR // SECOND, count) * SECOND,
                "time_offset": np.zeros(count, int),
                "fatigue": (np.repeat(rng.uniform(1, 7, len(ids)), each) + rng.uniform(0, 3, count)).round(1),
                "depression": rng.integers(0, 5, count),
                "received_at": np.full(count, _FIRST_MIDNIGHT),
            }
            load_rows(connection, RECORD_KINDS["checkins"].table, pa.table(rows))
    with database.writing() as connection:
        if is_postgres(connection):  # What autovacuum would have done while the rows came in over months.
            connection.exec_driver_sql("ANALYZE")
            connection.exec_driver_sql("CHECKPOINT")
    database.engine.dispose()
