"""`cohort-comparison`: quantiles side by side, and the Kolmogorov-Smirnov test."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from neurocourse.comparison.ks import ks_test
from neurocourse.comparison.schema import (
    AGES,
    FEWEST,
    CohortSummary,
    ComparisonParams,
    ComparisonResult,
    Reference,
)
from neurocourse.errors import InputError
from neurocourse.groups.tables import age_at
from neurocourse.outcome import Outcome, excluded_table
from neurocourse.series.select import Series

Floats = NDArray[np.float64]


def analyse(
    series: Series | None, participants: pd.DataFrame, params: ComparisonParams
) -> Outcome[ComparisonResult]:
    """`series` is None for an age, which comes from the participants' details."""
    details = participants.set_index("participant").sort_index()
    if series is None:
        known = details.reindex(columns=[AGES[params.series], "birth_year"])
        label, unit, values = params.series, "years", age_at(known[AGES[params.series]], known["birth_year"])
        lacking = f"no birth_year or {AGES[params.series]}"
    else:
        label, unit, lacking = series.label, series.unit, "no value"
        values = series.rows.groupby("participant")["value"].agg(params.value).reindex(details.index)
    cohort, names = _cohorts(details, values.notna(), params)
    reasons = pd.Series(None, details.index, dtype="str")
    reasons[~cohort.isin(names)] = f"in neither of the two, by {params.compare}"
    reasons[values.isna()] = lacking
    people = pd.DataFrame({"cohort": cohort, "value": values})[reasons.isna()].reset_index()

    samples = [people[people["cohort"] == name].sort_values("value", kind="stable") for name in names]
    if isinstance(params.reference, Reference):
        samples[1] = pd.DataFrame({"participant": None, "value": sorted(params.reference.values)})
    if min(map(len, samples)) < FEWEST:
        sizes = " and ".join(f"{name} has {len(sample)}" for name, sample in zip(names, samples, strict=True))
        raise InputError(f"Each cohort needs at least {FEWEST} people with a value, but {sizes}.")
    first, second = (sample["value"].to_numpy(float) for sample in samples)
    statistic, p = ks_test(first, second)
    critical = float(special.kolmogi(0.05) * np.sqrt(1 / len(first) + 1 / len(second)))
    difference, margin = first.mean() - second.mean(), _welch_margin(first, second)
    verdict = "differs" if p < 0.05 else "does not clearly differ"
    result = ComparisonResult(
        finding=(
            f"{label} {verdict} between {names[0]} ({len(first)} people) and {names[1]} ({len(second)}): "
            f"Kolmogorov-Smirnov D = {statistic:.2f}, p = {p:.2g}; the means differ by {difference:.3g}"
            f"{f' {unit}'.rstrip()} (95% interval {difference - margin:.3g} to {difference + margin:.3g})."
        ),
        series=label,
        unit=unit,
        cohorts=[_summary(names[0], first), _summary(names[1], second)],
        ks=statistic,
        ks_critical=critical,
        p=p,
        difference=difference,
        difference_low=difference - margin,
        difference_high=difference + margin,
    )
    tables = {
        "participants": people,
        "quantiles": _quantiles(first, second, critical, min(samples, key=len)["participant"]),
        "excluded": excluded_table(reasons.dropna().items()),
    }
    return Outcome(result, tables, ["qq", "distributions"], series.warnings if series else [])


def _cohorts(
    details: pd.DataFrame, usable: pd.Series, params: ComparisonParams
) -> tuple[pd.Series, list[str]]:
    """Each person's cohort, and the two that are compared."""
    cohort = details.reindex(columns=[params.compare])[params.compare].astype("str")
    if params.reference is not None:
        name = params.reference.name if isinstance(params.reference, Reference) else params.reference
        others = "the study" if name != "the study" else "the others"
        is_reference = (cohort == name) & isinstance(params.reference, str)
        return cohort.where(is_reference, others), [others, name]
    present = sorted(cohort[usable].dropna().unique())
    if params.between is None and len(present) != 2:
        raise InputError(
            f"Two cohorts are needed, and by `{params.compare}` those with a value form {len(present)}"
            f"{' (' + ', '.join(present[:10]) + ')' if present else ''}. Set `compare`, `between` or `reference`."
        )
    return cohort, params.between or present


def _welch_margin(first: Floats, second: Floats) -> float:
    a, b = first.var(ddof=1) / len(first), second.var(ddof=1) / len(second)
    if a + b == 0:
        return 0
    freedom = 1 / ((a / (a + b)) ** 2 / (len(first) - 1) + (b / (a + b)) ** 2 / (len(second) - 1))
    return float(special.stdtrit(freedom, 0.975) * np.sqrt(a + b))


def _summary(name: str, values: Floats) -> CohortSummary:
    q1, median, q3 = np.quantile(values, [0.25, 0.5, 0.75])
    return CohortSummary(
        cohort=name, n=len(values), mean=values.mean(), sd=values.std(ddof=1), q1=q1, median=median, q3=q3
    )


def _quantiles(first: Floats, second: Floats, critical: float, owners: pd.Series) -> pd.DataFrame:
    """Each quantile of the smaller cohort is one person's value, so its row bears their code."""
    share = (np.arange(len(owners)) + 0.5) / len(owners)

    def at(values: Floats, shares: Floats) -> Floats:
        found = np.interp(shares, (np.arange(len(values)) + 0.5) / len(values), values)
        return np.where((shares < 0) | (shares > 1), np.nan, found)

    return pd.DataFrame(
        {
            "probability": share,
            "first": at(first, share),
            "second": at(second, share),
            "first_low": at(first, share - critical),
            "first_high": at(first, share + critical),
            "participant": pd.array(owners, dtype="str"),
        }
    )
