"""How the groups differ in age, sex and the like, by the tests of Amaral et al. (2024)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from statsmodels.stats.diagnostic import lilliefors

from neurocourse.als.scale import DAYS_PER_MONTH
from neurocourse.groups.schema import FEWEST_TO_DESCRIBE
from neurocourse.groups.tables import Floats, age_at, floats, holm, typed_table

_MOST_LEVELS = 12
_DESCRIPTIONS = {
    **dict.fromkeys(("variable", "level", "group"), "str"),
    "n": "int64",
    **floats("percent", "mean", "sd", "median", "q1", "q3"),
}
_TESTS = {"variable": "str", "test": "str", **floats("statistic", "p", "normality_p")}
_PAIRS = {**dict.fromkeys(("variable", "group_a", "group_b", "test"), "str"), "p_adjusted": "float64"}

Row = tuple[object, ...]


@dataclass(frozen=True)
class _Comparison:
    test: str = "too little data"
    statistic: float = np.nan
    p: float = np.nan
    normality_p: float = np.nan
    pair_test: str = ""
    pairs: Mapping[tuple[str, str], float] = field(default_factory=dict)


def baseline_traits(participants: pd.DataFrame) -> pd.DataFrame:
    """What enrolment tells of each person."""
    known = participants.reindex(columns=["sex", "onset_site", "birth_year", "onset_date", "diagnosis_date"])
    onset, diagnosis = pd.to_datetime(known["onset_date"]), pd.to_datetime(known["diagnosis_date"])
    return pd.DataFrame(
        {
            "participant": participants["participant"],
            "sex": known["sex"].astype("str").mask(known["sex"].isin(["unknown"])),
            "onset_site": known["onset_site"].astype("str"),
            "age_at_onset": age_at(onset, known["birth_year"]),
            "diagnostic_delay_months": (diagnosis - onset) / pd.Timedelta(days=DAYS_PER_MONTH),
        }
    )


def characteristics(
    people: pd.DataFrame,
    order: Sequence[str],
    variables: Sequence[str],
    *,
    formed_groups: Collection[str] = (),
) -> dict[str, pd.DataFrame]:
    """Describe and compare each variable, given a row a person with `group`. Numbers count as continuous.

    Those that `formed_groups` differ by construction, so they are described and not tested.
    """
    members = {group: (people["group"] == group).to_numpy(bool, na_value=False) for group in order}
    descriptions: list[Row] = []
    tests: list[Row] = []
    pairs: list[Row] = []
    for variable in variables:
        column = people[variable]
        continuous = pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)
        known = {group: column[inside].dropna() for group, inside in members.items()}
        samples = {group: values for group, values in known.items() if len(values) >= FEWEST_TO_DESCRIBE}
        if not samples:
            continue
        rows, found = _continuous(samples) if continuous else _categorical(samples)
        if variable in formed_groups:
            found = _Comparison("formed the groups")
        descriptions += [(variable, *row) for row in rows]
        tests.append((variable, found.test, found.statistic, found.p, found.normality_p))
        pairs += [(variable, *pair, found.pair_test, p) for pair, p in found.pairs.items()]
    tested = typed_table(tests, _TESTS)
    return {
        "characteristics": typed_table(descriptions, _DESCRIPTIONS),
        "characteristic_tests": tested.assign(p_holm=holm(tested["p"])),
        "characteristic_pairs": typed_table(pairs, _PAIRS),
    }


def _continuous(columns: Mapping[str, pd.Series]) -> tuple[list[Row], _Comparison]:
    samples = {group: np.sort(values.to_numpy(float)) for group, values in columns.items()}
    rows: list[Row] = [
        (None, group, len(x), np.nan, x.mean(), x.std(ddof=1), *np.quantile(x, [0.5, 0.25, 0.75]))
        for group, x in samples.items()
    ]
    if len(samples) < 2:
        return rows, _Comparison()
    if np.ptp(np.concatenate(list(samples.values()))) == 0:
        return rows, _Comparison("no variation")
    # Groups that differ make the pooled values lumpy, so normality is asked of the residuals.
    residuals = np.concatenate([x - x.mean() for x in samples.values()])
    varies = any(np.ptp(x) > 0 for x in samples.values())
    normality_p = float(lilliefors(residuals)[1]) if varies else np.nan
    return rows, _anova(samples, normality_p) if normality_p >= 0.05 else _kruskal(samples, normality_p)


def _standardised_gaps(samples: Mapping[str, Floats], variance: float) -> dict[tuple[str, str], float]:
    return {
        (a, b): abs(x.mean() - y.mean()) / np.sqrt(variance * (1 / len(x) + 1 / len(y)))
        for (a, x), (b, y) in combinations(samples.items(), 2)
    }


def _anova(samples: Mapping[str, Floats], normality_p: float) -> _Comparison:
    statistic, p = stats.f_oneway(*samples.values())
    freedom = sum(len(x) - 1 for x in samples.values())
    gaps = _standardised_gaps(samples, sum(x.var() * len(x) for x in samples.values()) / freedom)
    tails = stats.studentized_range.sf(np.sqrt(2) * np.array(list(gaps.values())), len(samples), freedom)
    return _Comparison("ANOVA", statistic, p, normality_p, "Tukey HSD", dict(zip(gaps, tails, strict=True)))


def _kruskal(samples: Mapping[str, Floats], normality_p: float) -> _Comparison:
    statistic, p = stats.kruskal(*samples.values())
    ranks = stats.rankdata(np.concatenate(list(samples.values())))
    edges = np.cumsum([len(x) for x in samples.values()])[:-1]
    # The variance of the midranks has Dunn's correction for ties built in.
    gaps = _standardised_gaps(dict(zip(samples, np.split(ranks, edges), strict=True)), ranks.var(ddof=1))
    pairs = {pair: min(1, 2 * stats.norm.sf(z) * len(gaps)) for pair, z in gaps.items()}
    return _Comparison("Kruskal-Wallis", statistic, p, normality_p, "Dunn, Bonferroni", pairs)


def _categorical(columns: Mapping[str, pd.Series]) -> tuple[list[Row], _Comparison]:
    table = pd.DataFrame({group: values.astype("str").value_counts() for group, values in columns.items()})
    table = _pool_rare_levels(table.fillna(0).astype(int).sort_index())
    counts = {group: table[group].to_numpy() for group in columns}
    rows: list[Row] = [
        (level, group, n[index], 100 * n[index] / n.sum(), *[np.nan] * 5)
        for index, level in enumerate(table.index)
        for group, n in counts.items()
    ]
    if len(counts) < 2:
        return rows, _Comparison()
    if len(table) < 2:
        return rows, _Comparison("no variation")
    couples = list(combinations(counts, 2))
    pairs = {(a, b): min(1, _chi_square([counts[a], counts[b]])[2] * len(couples)) for a, b in couples}
    return rows, _Comparison(*_chi_square(list(counts.values())), np.nan, "chi-square, Bonferroni", pairs)


def _pool_rare_levels(table: pd.DataFrame) -> pd.DataFrame:
    """A free-text field can have as many levels as people."""
    if len(table) <= _MOST_LEVELS:
        return table
    common = table.index.isin(table.sum(axis=1).nlargest(_MOST_LEVELS - 1).index)
    return pd.concat([table[common], table[~common].sum().to_frame("(all others)").T])


def _chi_square(groups: Sequence[NDArray[np.int64]]) -> tuple[str, float, float]:
    observed = np.array(groups)
    observed = observed[:, observed.any(axis=0)]
    test = stats.chi2_contingency(observed, correction=False)
    expected = test.expected_freq
    # Cochran's rule for when the chi-square distribution can be trusted.
    if test.dof == 0 or (expected.min() >= 1 and (expected < 5).mean() <= 0.2):
        return "chi-square", test.statistic, test.pvalue
    method = stats.MonteCarloMethod(rng=np.random.default_rng(0))
    test = stats.chi2_contingency(observed, correction=False, method=method)
    return "chi-square, Monte Carlo", test.statistic, test.pvalue
