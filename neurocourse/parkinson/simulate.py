"""A simulated Parkinson's cohort that rates itself on UPDRS Parts I and II, with known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocourse.series.schema import YEAR_DAYS

_FIRST_DAY = np.datetime64("2019-01-01")
_STEP_POINTS = 18
_SPELL_REPORTS, _SPELL_MULTIPLE = 9, 4


@dataclass(frozen=True)
class SimulatedCohort:
    participants: pd.DataFrame
    updrs: pd.DataFrame
    truth: pd.DataFrame
    """`participant`, and the dates `step` and `spell` at which those begin, if they have one."""


def simulate(
    people: int = 100,
    *,
    seed: int = 0,
    at_diagnosis: float = 2.6,
    at_16_years: float = 5.9,
    reports: tuple[int, int] = (15, 44),
    with_step: float = 0,
    with_spell: float = 0,
) -> SimulatedCohort:
    """Trends bend once. The mean absolute noise grows exponentially between the two given sizes.

    `with_step` and `with_spell` are the shares of people who also have an abrupt rise, or an unstable spell.
    The group `online` was diagnosed six years younger than the group `clinic`.
    """
    random = np.random.default_rng(seed)
    details, ratings, truth = [], [], []
    for number in range(people):
        code, count = f"PD{number + 1:04}", int(random.integers(reports[0], reports[1] + 1))
        days = np.cumsum(random.integers(7, 50, count))
        span = days[-1] / YEAR_DAYS
        before = int(random.uniform(0, max(16 - span, 0)) * YEAR_DAYS)
        years = (before + days) / YEAR_DAYS
        bend = random.uniform(years[0], years[-1])
        trend = random.uniform(12, 22) + 0.9 * years + random.normal(0, 1.5) * np.maximum(years - bend, 0)
        size = at_diagnosis * (at_16_years / at_diagnosis) ** (years / 16)
        dates = _FIRST_DAY + days
        step = spell = np.datetime64("NaT", "D")
        draw, place = random.random(), int(random.integers(count // 3, count // 2 + 1))
        if draw < with_step:
            trend[place:] += _STEP_POINTS
            step = dates[place]
        elif draw < with_step + with_spell:
            size[place : place + _SPELL_REPORTS] *= _SPELL_MULTIPLE
            spell = dates[place]
        score = np.clip(np.round(trend + random.normal(0, size * np.sqrt(np.pi / 2))), 0, 68)
        part1 = np.round(score * 16 / 68)
        ratings.append(
            pd.DataFrame({"participant": code, "date": dates, "part1": part1, "part2": score - part1})
        )
        diagnosed, online = _FIRST_DAY - before, number % 2 == 0
        born = pd.Timestamp(diagnosed).year - round(random.normal(56 if online else 62, 9))
        details.append((code, "online" if online else "clinic", born, diagnosed))
        truth.append((code, step, spell))
    return SimulatedCohort(
        pd.DataFrame(details, columns=["participant", "group", "birth_year", "diagnosis_date"]),
        pd.concat(ratings, ignore_index=True).assign(scale="updrs", state="on"),
        pd.DataFrame(truth, columns=["participant", "step", "spell"]),
    )
