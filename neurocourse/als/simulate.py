"""A simulated ALSFRS-R clinic cohort with four planted progression groups. No row is a real person.

Each of five body domains loses function along a Weibull curve that starts at symptom onset. A group
sets the median months to half function per domain, and people vary enough for the groups to overlap.
Items are noisy, rounded readings of the curves. Everyone has at least three complete visits.

Group shares, the survival of the slow and fast groups and the upper-limb means are tuned to aggregate
figures in Amaral et al., Nature Communications (2024). All other numbers are assumptions.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als.scale import DAYS_PER_MONTH, ITEMS

FIRST_ENTRY = np.datetime64("2008-01-01")
LAST_ENTRY = np.datetime64("2022-03-01")
EXPORT_DATE = np.datetime64("2023-05-31")

# One row per group. Domains: bulbar, upper limb, trunk, lower limb, respiratory. Times are in months.
GROUPS = np.array(["SP", "MPb", "MPs", "FP"])
WEIGHT = np.array([318, 338, 232, 66])
HALF_LOSS = np.array(
    [(85, 48, 50, 48, 95), (21, 26, 26, 29, 38), (48, 18, 17, 19, 42), (15, 12.5, 12, 13, 21)]
)
ONSET_TO_ENTRY = np.array([15, 11, 12, 10])
SITE_SHARES = np.array(
    [(0.10, 0.42, 0.47, 0.01), (0.62, 0.18, 0.16, 0.04), (0.02, 0.46, 0.51, 0.01), (0.30, 0.30, 0.35, 0.05)]
)
ONSET_AGE = np.array([59, 66, 60, 63])
MALE_SHARE = np.array([0.65, 0.45, 0.60, 0.50])
SURVIVAL_MEDIAN = np.array([40, 20, 20, 7.5])  # from the third complete visit
SURVIVAL_SIGMA = np.array([0.95, 1.0, 1.0, 1.4])

SITES = np.array(["bulbar", "upper_limb", "lower_limb", "respiratory"])
SITE_DOMAIN = np.array([0, 1, 3, 4])
ITEM_DOMAIN = np.array([0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4])
# Below 1: the item fails earlier than its domain (stairs). Above 1: later (ventilation).
ITEM_LAG = np.array([0.9, 1.15, 1.05, 1.05, 0.95, 0.9, 1.15, 1.2, 0.8, 0.85, 1.0, 1.15])
CURVE_SHAPE = 2.2
RATER_SD = 0.22  # per item; a shared per-visit term has half this size
INCOMPLETE_VISIT_RATE = 0.02
BOTH_Q5_RATE = 0.03
DROPOUT_PER_VISIT = 0.04

Array = NDArray[Any]


class SimulatedCohort(NamedTuple):
    visits: pd.DataFrame
    """`participant`, `date` and the items, in order of person and date."""
    participants: pd.DataFrame
    truth: pd.DataFrame
    """`participant` and the planted `group`."""


class _Courses(NamedTuple):
    """Each person's hidden course of disease."""

    item_half_loss: Array
    lead: Array
    pace_change_at: Array
    pace: Array
    gastrostomy_below: Array
    months_left: Array
    horizon: Array


def simulate(n: int = 983, seed: int = 0) -> SimulatedCohort:
    """The visits, participants and planted groups of `n` simulated people."""
    if n < 1:
        raise ValueError("n must be at least 1")
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.searchsorted(np.cumsum(WEIGHT) / WEIGHT.sum(), (np.arange(n) + 0.5) / n))
    site = (rng.random((n, 1)) > np.cumsum(SITE_SHARES, axis=1)[group, :-1]).sum(axis=1)
    entry = FIRST_ENTRY + rng.integers((LAST_ENTRY - FIRST_ENTRY).astype(int), size=n)
    courses = _draw_courses(rng, group, site, (EXPORT_DATE - entry).astype(int) / DAYS_PER_MONTH)
    who, month, answers, death, dropped_out = _attend(rng, courses)

    # Vital status is still known for most people who stop attending.
    lost = dropped_out & (rng.random(n) < 0.25)
    died = ~lost & (death <= courses.horizon)
    last_visit = np.zeros(n)
    np.maximum.at(last_visit, who, month)
    last_seen = _date(
        entry, np.select([died, lost], [death, last_visit], np.maximum(courses.horizon, last_visit))
    )
    onset = _date(entry, -courses.lead)
    age = np.clip(rng.normal(ONSET_AGE[group], 11.5), 22, 90)

    codes = np.array([f"SIM{number:05d}" for number in range(1, n + 1)])
    participants = pd.DataFrame(
        {
            "participant": codes,
            "sex": np.where(rng.random(n) < MALE_SHARE[group], "M", "F"),
            "birth_year": pd.DatetimeIndex(_date(onset, -12 * age)).year.astype("int64"),
            "onset_date": onset,
            "onset_site": SITES[site],
            "diagnosis_date": _date(entry, -courses.lead * rng.uniform(0, 0.2, n)),
            "death_date": np.where(died, last_seen, np.datetime64("NaT")),
            "last_seen_date": last_seen,
        }
    )
    visits = pd.DataFrame(
        {
            "participant": codes[who],
            "date": _date(entry[who], month),
            **dict(zip(ITEMS, answers.T, strict=True)),
        }
    )
    return SimulatedCohort(visits, participants, pd.DataFrame({"participant": codes, "group": GROUPS[group]}))


def _date(start: Array, months: Array) -> Array:
    later: Array = start + np.rint(months * DAYS_PER_MONTH).astype("timedelta64[D]")
    return later.astype("datetime64[us]")


def _draw_courses(rng: np.random.Generator, group: Array, site: Array, horizon: Array) -> _Courses:
    n = len(group)
    slowness = rng.normal(size=n)
    half_loss = HALF_LOSS[group] * np.exp(0.33 * slowness[:, None] + rng.normal(0, 0.22, (n, 5)))
    half_loss[np.arange(n), SITE_DOMAIN[site]] *= 0.75
    luck = 0.6 * slowness + 0.8 * rng.normal(size=n)
    return _Courses(
        item_half_loss=half_loss[:, ITEM_DOMAIN] * ITEM_LAG * rng.lognormal(0, 0.12, (n, 12)),
        lead=ONSET_TO_ENTRY[group] * np.exp(0.25 * slowness + rng.normal(0, 0.16, n)),
        pace_change_at=rng.uniform(3, 18, n),
        pace=np.where(rng.random(n) < 0.3, rng.lognormal(0.1, 0.5, n), 1.0),
        gastrostomy_below=np.where(rng.random(n) < 0.7, rng.uniform(1.0, 2.2, n), -1.0),
        months_left=np.maximum(SURVIVAL_MEDIAN[group] * np.exp(SURVIVAL_SIGMA[group] * luck), 0.1),
        horizon=horizon,
    )


def _attend(rng: np.random.Generator, courses: _Courses) -> tuple[Array, Array, Array, Array, Array]:
    """Each visit's person, month and answers; then each person's month of death, and who dropped out."""
    n = len(courses.lead)
    month, complete, death = np.zeros(n), np.zeros(n, int), np.full(n, np.inf)
    dropped_out = np.zeros(n, bool)
    rounds = []
    who = np.arange(n)
    while len(who):
        answers, total = _fill_in_forms(rng, courses, who, month[who])
        incomplete = rng.random(len(who)) < INCOMPLETE_VISIT_RATE
        skippable = [index for index, item in enumerate(ITEMS) if not item.startswith("q5")]
        answers[incomplete, rng.choice(skippable, incomplete.sum())] = np.nan
        rounds.append((who, month[who], answers))

        complete[who] += ~incomplete
        third = who[~incomplete & (complete[who] == 3)]
        death[third] = month[third] + courses.months_left[third]
        dropped_out[who] = (complete[who] >= 3) & (
            rng.random(len(who)) < DROPOUT_PER_VISIT + 0.1 * (total < 12)
        )
        # About three months apart, with a missed appointment now and then.
        gap = np.clip(rng.lognormal(np.log(2.95), 0.22, len(who)), 1.2, 5.0)
        month[who] += np.where(rng.random(len(who)) < 0.06, 2 * gap, gap)
        who = who[~dropped_out[who] & ((complete < 3) | (month < np.minimum(death, courses.horizon)))[who]]
    people, months, forms = (np.concatenate(parts) for parts in zip(*rounds, strict=True))
    order = np.argsort(people, kind="stable")
    return people[order], months[order], forms[order], death, dropped_out


def _fill_in_forms(
    rng: np.random.Generator, courses: _Courses, who: Array, month: Array
) -> tuple[Array, Array]:
    """The thirteen answers of each person at a month of follow-up, and their total."""
    count, change = len(who), courses.pace_change_at[who]
    clock = courses.lead[who] + np.minimum(month, change) + courses.pace[who] * np.maximum(0, month - change)
    latent = 4 * 0.5 ** ((clock[:, None] / courses.item_half_loss[who]) ** CURVE_SHAPE)
    noise = rng.normal(0, RATER_SD, (count, 12)) + rng.normal(0, RATER_SD / 2, (count, 1))
    scores = np.clip(np.rint(latent + noise), 0, 4) + 0.0  # adding zero turns -0.0 into 0.0
    tube = latent[:, 2] < courses.gastrostomy_below[who]
    q5a = np.where(~tube | (rng.random(count) < BOTH_Q5_RATE), scores[:, 4], np.nan)
    q5b = np.where(tube, np.minimum(4, scores[:, 4] + (rng.random(count) < 0.2)), np.nan)
    return np.column_stack([scores[:, :4], q5a, q5b, scores[:, 5:]]), scores.sum(axis=1)
