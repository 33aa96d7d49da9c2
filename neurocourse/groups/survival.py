"""Kaplan-Meier estimates and log-rank tests, from a time origin that the caller chooses.

Groups defined by several visits hold only people who lived to the last of them. Counting from that
visit leaves this immortal time out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from lifelines import KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test
from scipy.special import stdtrit

from neurocourse.groups.schema import FEWEST_TO_DESCRIBE, GroupSurvival, SurvivalSummary
from neurocourse.groups.shuffles import small_sample_p
from neurocourse.groups.tables import Floats, floats, holm, typed_table

_NO_ESTIMATE = (np.nan, np.nan, np.nan)
_FEWEST_TO_LIMIT_MEAN = 10  # A smaller group's short follow-up does not cut everybody's restricted mean.

_SUMMARY = {**floats(*GroupSurvival.model_fields), "group": "str", "n": "int64", "deaths": "int64"}
_CURVES = {"group": "str", **floats("months", "survival", "low", "high")}
_AT_RISK = {"group": "str", "months": "float64", "at_risk": "int64", "died": "int64", "censored": "int64"}
_TESTS = {"group_a": "str", "group_b": "str", **floats("chi2", "p")}

Estimate = tuple[float, float, float]
"""A value and the ends of its 95% interval."""


@dataclass(frozen=True)
class _Exits:
    """How many of a group died or were censored at each distinct time."""

    months: Floats
    died: Floats
    censored: Floats

    @classmethod
    def count(cls, people: pd.DataFrame, horizon: float) -> "_Exits":
        followed = people["months"].to_numpy(float)
        died = people["died"].to_numpy(bool) & (followed <= horizon)
        months, time = np.unique(np.minimum(followed, horizon), return_inverse=True)
        return cls(months, np.bincount(time, died).astype(float), np.bincount(time, ~died).astype(float))

    @property
    def n(self) -> int:
        return int(self.died.sum() + self.censored.sum())

    @property
    def at_risk(self) -> Floats:
        return np.cumsum((self.died + self.censored)[::-1])[::-1]

    @property
    def known_until(self) -> float:
        """A curve says nothing past the last follow-up, unless it has reached zero."""
        return float(self.months[-1]) if self.censored[-1] else np.inf

    def least_survival(self, months: Floats | float) -> Floats:
        """The exact lower 95% limit at times by which nobody has died, from those followed that long."""
        return 0.025 ** (1 / self.at_risk[np.searchsorted(self.months, months)])

    def weighted(self) -> tuple[Floats, Floats, Floats]:
        """Durations, events and counts: lifelines then works on distinct times, not on people."""
        counts = np.concatenate([self.died, self.censored])
        used = counts > 0
        return np.tile(self.months, 2)[used], np.repeat([1.0, 0.0], len(self.months))[used], counts[used]


def survival(
    people: pd.DataFrame, order: Sequence[str], *, horizon_months: float = 96, mean_to_months: float = np.inf
) -> tuple[SurvivalSummary, dict[str, pd.DataFrame]]:
    """Compare the groups named in `order`, given a row a person with `group, months, died`.

    Restricted means run to the horizon, the end of a group's follow-up or `mean_to_months`, whichever is first.
    """
    followed = people[people["months"].notna()]
    members = {group: followed[followed["group"] == group] for group in order}
    exits = {
        group: _Exits.count(rows, horizon_months)
        for group, rows in members.items()
        if len(rows) >= FEWEST_TO_DESCRIBE
    }
    curves = {group: _kaplan_meier(counts) for group, counts in exits.items()}
    limit = _common_limit(list(exits.values()), min(horizon_months, mean_to_months))
    rows = [
        (group, exits[group].n, exits[group].died.sum(), *_estimates(exits[group], curves[group], limit))
        if group in exits
        else (group, len(people), people["died"].sum(), *_NO_ESTIMATE * 3)
        for group, people in members.items()
    ]
    estimates = typed_table(rows, _SUMMARY)
    tests = typed_table(((a, b, *_logrank([exits[a], exits[b]])) for a, b in combinations(exits, 2)), _TESTS)
    chi2, p = _logrank(list(exits.values()))
    summary = SurvivalSummary(
        horizon_months=horizon_months,
        restricted_to_months=limit,
        logrank_chi2=chi2,
        logrank_p=p,
        groups=estimates.to_dict("records"),
    )
    steps = ((group, *step) for group, curve in curves.items() for step in curve.tolist())
    return summary, {
        "survival": estimates.assign(restricted_to_months=float(limit)),
        "survival_curves": typed_table(steps, _CURVES),
        "survival_at_risk": _yearly_counts(exits),
        "survival_tests": tests.assign(p_holm=holm(tests["p"])),
    }


def _kaplan_meier(exits: _Exits) -> Floats:
    """Rows of months, survival, low, high: at time 0, each exit before any death, each death and the last exit."""
    durations, events, counts = exits.weighted()
    changes = (exits.died > 0) | (exits.died.cumsum() == 0)
    times = np.unique([0, *exits.months[changes], exits.months[-1]])
    fit = KaplanMeierFitter().fit(durations, events, timeline=times, weights=counts)
    curve = np.column_stack([times, fit.survival_function_, fit.confidence_interval_])
    # Greenwood's interval has no width at 1 and at 0, however few people there are.
    before_deaths = (curve[:, 1] == 1) & (times > 0)
    curve[before_deaths, 2] = exits.least_survival(times[before_deaths])
    if curve[-1, 1] == 0:
        curve[-1, 3] = min([1 - 0.025 ** (1 / exits.died.sum()), *curve[-2:-1, 3]])
    return curve


def _common_limit(groups: Sequence[_Exits], horizon: float) -> float:
    limiting = [exits for exits in groups if exits.n >= _FEWEST_TO_LIMIT_MEAN] or groups
    return min([horizon, *(exits.known_until for exits in limiting)])


def _estimates(exits: _Exits, curve: Floats, limit: float) -> tuple[float, ...]:
    months = curve[:, 0]
    halved = curve[:, 1:] <= 0.5 + 1e-12
    median = np.where(halved.any(axis=0), months[halved.argmax(axis=0)], np.nan)
    mean = _restricted_mean(exits, limit) if exits.known_until >= limit > 0 else _NO_ESTIMATE
    two_years = curve[months <= 24][-1, 1:] if exits.known_until >= 24 else _NO_ESTIMATE
    if two_years[0] == 1:
        two_years = 1, float(exits.least_survival(24)), 1
    return (*median, *mean, *two_years)


def _restricted_mean(exits: _Exits, limit: float) -> Estimate:
    """The area under the curve. lifelines' variance is that of a lifetime, not of this estimate."""
    early = exits.months < limit
    months, died, at_risk = exits.months[early], exits.died[early], exits.at_risk[early]
    areas = np.cumprod(1 - died / at_risk) * np.diff([*months, limit])
    mean = min(exits.months[0], limit) + areas.sum()
    remaining = np.cumsum(areas[::-1])[::-1]
    variance = np.sum(remaining**2 * died / (at_risk * np.maximum(at_risk - died, 1)))
    if variance == 0:
        return mean, np.nan, np.nan
    # Without censoring this is the t interval of a mean.
    margin = stdtrit(exits.n - 1, 0.975) * np.sqrt(variance * exits.n / (exits.n - 1))
    return mean, max(mean - margin, 0), min(mean + margin, limit)


def _logrank(groups: Sequence[_Exits]) -> tuple[float, float]:
    first_death = min((exits.months[exits.died > 0].min(initial=np.inf) for exits in groups), default=np.inf)
    # A group that is gone before anybody dies carries no information, and no degree of freedom.
    samples = [exits.weighted() for exits in groups if exits.months[-1] >= first_death]
    if len(samples) < 2:
        return np.nan, np.nan
    durations, events, counts = (np.concatenate(column) for column in zip(*samples, strict=True))
    labels = np.repeat(np.arange(len(samples)), [len(sample[0]) for sample in samples])
    test = multivariate_logrank_test(durations, labels, events, weights=counts)
    # The larger p, since shuffling assumes that the groups were followed alike and chi-square does not.
    shuffled = small_sample_p(durations, events, counts, labels)
    return float(test.test_statistic), float(test.p_value if not shuffled > test.p_value else shuffled)


def _yearly_counts(groups: Mapping[str, _Exits]) -> pd.DataFrame:
    """Who is still at risk at the start of each year, and who dies or is censored during it."""
    years = int(max((exits.months[-1] for exits in groups.values()), default=0) // 12) + 1
    rows = []
    for group, exits in groups.items():
        year = (exits.months // 12).astype(int)
        died, censored = np.bincount(year, exits.died, years), np.bincount(year, exits.censored, years)
        at_risk = np.cumsum((died + censored)[::-1])[::-1]
        rows += [(group, 12 * y, at_risk[y], died[y], censored[y]) for y in range(years)]
    return typed_table(rows, _AT_RISK)
