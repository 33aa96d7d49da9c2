"""Storing a person's alerts, and announcing each departure once."""

from collections.abc import Collection, Sequence

from db import records
from db.columns import Values, to_micros
from db.engine import Connection
from neurocourse.tracking.schema import Alert
from services.access import Access
from services.catalogue.tracking import ALERTS
from services.records import store_computed
from services.webhooks import announce


def store_alerts(
    connection: Connection,
    access: Access,
    person: Values,
    alerts: Sequence[Alert],
    *,
    tracked: Collection[str],
    followed: Collection[str],
    job_id: str,
) -> int:
    """Make `alerts` the person's alerts on the `tracked` series, and give the number that were announced.

    A late arrival can move an alert by a value or two, so alerts that overlap are the same departure.
    For a series that was not `followed` until now, a departure that is over is history, and is not announced.
    """
    stored = records.lock_of_person(connection, ALERTS.table, person["id"])
    if not (stored or alerts):
        return 0
    kept = [alert for alert in alerts if not any(row["corrected"] and _overlap(alert, row) for row in stored)]
    news = [
        alert
        for alert in kept
        if (alert.ended is None or alert.series in followed)
        and not any(_overlap(alert, row) for row in stored)
    ]
    # A label adds the scale and state, or the unit, in brackets.
    labels = tuple(f"{name} (" for name in tracked)
    store_computed(
        connection, access, ALERTS, person, kept, lambda old: f"{old['series']} (".startswith(labels)
    )
    if news:
        announce(connection, access.study["id"], "participant.alert", [person["id"]], job=job_id)
    return len(news)


def _overlap(alert: Alert, row: Values) -> bool:
    # An alert that was voided while it lasted never gets an end, so only its first run counts.
    last = row["ended"] or row["time"]
    return bool(
        (alert.series, alert.direction) == (row["series"], row["direction"])
        and to_micros(alert.since) <= last
        and (alert.ended is None or row["since"] <= to_micros(alert.ended))
    )
