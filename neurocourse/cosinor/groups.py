"""The comparison between groups, sites or waves: who takes part, with which covariates, and its tables."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from neurocourse.cosinor.compare import compare_levels, level_means
from neurocourse.cosinor.curve import COEFFICIENTS, coefficients_in
from neurocourse.cosinor.population import population_mean
from neurocourse.cosinor.schema import Comparison, CosinorParams, Population
from neurocourse.cosinor.series import Series, first_that_holds
from neurocourse.errors import InputError
from neurocourse.groups.tables import holm

FEWEST_IN_LEVEL = 3
MOST_LEVELS = 30

_CURVE_COLUMNS = dict.fromkeys([*Population.model_fields, *COEFFICIENTS], "float64")
_GROUP_COLUMNS = {"level": "str"} | _CURVE_COLUMNS | {"people": "int64"}
_DIFFERENCE_COLUMNS = dict.fromkeys(["level", "reference", "quantity"], "str") | dict.fromkeys(
    ["difference", "low", "high", "p_value", "p_holm"], "float64"
)


@dataclass(frozen=True)
class Compared:
    """Empty when no comparison was asked for."""

    summary: Comparison | None = None
    groups: list[dict[str, object]] = field(default_factory=list)
    differences: list[dict[str, object]] = field(default_factory=list)
    excluded: list[tuple[str, str]] = field(default_factory=list)

    def tables(self) -> dict[str, pd.DataFrame]:
        shapes = {
            "groups": (self.groups, _GROUP_COLUMNS),
            "differences": (self.differences, _DIFFERENCE_COLUMNS),
        }
        return {
            name: pd.DataFrame(rows, columns=list(types)).astype(types)
            for name, (rows, types) in shapes.items()
        }


def compare_groups(
    fits: pd.DataFrame, series: Series, participants: pd.DataFrame, params: CosinorParams
) -> Compared:
    """`fits` has a row for each of the series."""
    if params.compare is None:
        return Compared()
    by = params.compare
    known = _facts(fits, series, participants, [by, *params.covariates])
    reasons = {f"no {name}": known[name].isna().to_numpy() for name in known}
    complete = known[by].where(known.notna().all(axis=1))
    small = complete.map(complete.value_counts()) < FEWEST_IN_LEVEL
    reason = first_that_holds(
        reasons | {f"fewer than {FEWEST_IN_LEVEL} people in the {by}": small.to_numpy()}
    )
    used = pd.isna(reason)
    excluded = {
        (code, f"left out of the comparison only: {why}")
        for code, why in zip(fits["participant"][~used], reason[~used], strict=True)
    }

    fits, known = fits[used], known[used]
    names = sorted(known[by].unique())
    if by == "wave":
        names = list(series.ratings.groupby("wave")["date"].mean()[names].sort_values(kind="stable").index)
    if not 2 <= len(names) <= MOST_LEVELS:
        raise InputError(
            f"compare needs 2 to {MOST_LEVELS} {by}s that each have {FEWEST_IN_LEVEL} or more people with a "
            f"fitted curve and every covariate; found {len(names)}."
        )
    level, person = pd.Index(names).get_indexer(known[by]), pd.factorize(fits["participant"])[0]
    covariates = known.drop(columns=by)
    covariates = covariates.loc[:, covariates.nunique() > 1]
    numbers = pd.get_dummies(covariates, drop_first=True) if covariates.shape[1] else covariates
    coefficients = coefficients_in(fits)[:, : 1 + 2 * params.harmonics]

    means = level_means(coefficients, level, person, numbers.to_numpy(dtype=float))
    p_values, differences = compare_levels(means, params.period_h, names)
    tests = {f"{name}_p_value": p_value for name, p_value in p_values.items()}
    for row, p_holm in zip(differences, holm([row["p_value"] for row in differences]), strict=True):
        row["p_holm"] = p_holm
    groups = [
        {"level": name, **population_mean(coefficients[level == at], params.period_h)}
        for at, name in enumerate(names)
    ]
    summary = Comparison(by=by, levels=names, people=person.max() + 1, **tests)
    return Compared(summary, groups, differences, sorted(excluded))


def _facts(fits: pd.DataFrame, series: Series, participants: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The named level and covariates for each series. Ages are those at the person's first rating."""
    fields = ["group", "site", "sex", "birth_year", "onset_date"]
    people = participants.set_index("participant").reindex(index=fits["participant"], columns=fields)
    people = people.reset_index(drop=True)
    first = pd.Series(series.column("date")[series.starts[:-1]]).groupby(fits["participant"]).transform("min")
    began = pd.to_datetime(first, unit="D")
    facts = {
        "wave": fits["wave"],
        "group": people["group"],
        "site": people["site"],
        "sex": people["sex"],
        "age": began.dt.year - people["birth_year"].astype(float),
        "disease_years": (began - pd.to_datetime(people["onset_date"])) / np.timedelta64(1, "D") / 365.25,
    }
    by_series = series.ratings.groupby("series")
    return pd.DataFrame({name: facts[name] if name in facts else by_series[name].mean() for name in names})
