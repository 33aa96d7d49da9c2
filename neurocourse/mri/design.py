"""Who goes into a group map, and the columns of its model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocourse.errors import InputError
from neurocourse.mri.schema import GroupMapParams
from neurocourse.mri.volume import Floats

FEWEST_IN_GROUP = 3
DETAILS = ("age", "sex", "scanner", "site")
_USUAL = ("age", "sex", "scanner")
_FEWEST_DEGREES = 4


@dataclass(frozen=True)
class Design:
    people: pd.DataFrame
    """Sorted, with `participant`, `compared` and each covariate."""
    levels: list[str]
    covariates: list[str]
    tested: Floats
    nuisance: Floats


def describe_people(
    participants: pd.DataFrame,
    images: pd.DataFrame,
    measurements: pd.DataFrame | None,
    params: GroupMapParams,
) -> pd.DataFrame:
    """Each person with their image's record, if any, and each measurement nearest to its date."""
    wanted = images[images["image"] == ("t1" if params.image == "t1" else "ratio")]
    chosen = wanted.sort_values(["date", "job"]).drop_duplicates("participant", keep=params.scan)
    people = participants.merge(
        chosen[["participant", "date", "job", "scanner"]], how="left", on="participant"
    )
    people["age"] = people["date"].dt.year - people["birth_year"].astype(float)
    people["sex"] = people["sex"].mask(people["sex"] == "unknown")
    people["compared"] = people[params.compare]
    people = people[["participant", "compared", "date", "job", *DETAILS]]
    for name in (name for name in params.covariates or () if name not in DETAILS):
        assert measurements is not None
        rows = measurements[measurements["name"] == name].merge(people[["participant", "date"]])
        if rows.empty or name in people:
            raise InputError(
                f"covariates: give {', '.join(DETAILS)} or the name of a measurement, not `{name}`."
            )
        rows = rows.assign(gap=(rows["time"].dt.tz_localize(None) - rows["date"]).abs())
        nearest = rows.sort_values(["gap", "time"]).groupby("participant")["value"].first()
        people = people.assign(**{name: people["participant"].map(nearest)})
    return people.sort_values("participant", ignore_index=True)


def _usual_covariates(people: pd.DataFrame, compared: str | None) -> list[str]:
    """Those that vary and that most people have."""
    known = [name for name in _USUAL if name != compared and people[name].notna().mean() > 0.5]
    return [name for name in known if people[name].nunique() > 1]


def _columns(values: pd.Series) -> Floats:
    if not pd.api.types.is_numeric_dtype(values):
        return np.asarray(pd.get_dummies(values, drop_first=True), float)
    spread = values.std()
    return (
        np.asarray((values - values.mean()) / spread, float)[:, None]
        if spread
        else np.empty((len(values), 0))
    )


def _adds_rank(before: Floats, columns: Floats) -> bool:
    whole = np.column_stack([np.ones(len(before)), before, columns])
    return bool(np.linalg.matrix_rank(whole, tol=1e-8) == whole.shape[1])


def make_design(people: pd.DataFrame, params: GroupMapParams, left_out: dict[str, str]) -> Design:
    """`left_out` has the reasons so far, by code, and gains the rest."""

    def without(unfit: pd.Series, reason: str) -> pd.DataFrame:
        left_out.update(dict.fromkeys(people["participant"][unfit], reason))
        return people[~unfit]

    people = people[~people["participant"].isin(left_out)]
    people = without(people["compared"].isna(), f"no {params.compare}")
    if params.between:
        people = without(~people["compared"].isin(params.between), f"of another {params.compare}")
    covariates = _usual_covariates(people, params.compare) if params.covariates is None else params.covariates
    for name in covariates:
        # NIfTI does not say its scanner, which is no reason to lose the person.
        people = people.fillna({"scanner": "unknown"}) if name == "scanner" else people
        people = without(people[name].isna(), f"no {name}")
    sizes = people["compared"].map(people["compared"].value_counts())
    people = without(sizes < FEWEST_IN_GROUP, f"fewer than {FEWEST_IN_GROUP} in their {params.compare}")
    levels = params.between or sorted(people["compared"].unique())
    if len(levels) < 2 or set(levels) - set(people["compared"]):
        why = ", ".join(f"{n} {reason}" for reason, n in pd.Series(left_out).value_counts().items())
        raise InputError(
            f"A map needs at least two of `{params.compare}`, and {FEWEST_IN_GROUP} people with images in each "
            f"that is compared. Left out: {why or 'nobody'}."
        )
    tested = np.column_stack([people["compared"] == level for level in levels[1:]]).astype(float)
    nuisance = np.empty((len(people), 0))
    for column in (column for name in covariates for column in _columns(people[name]).T):
        # Such as a site with a scanner of its own, which the model needs only once.
        nuisance = np.column_stack([nuisance, column]) if _adds_rank(nuisance, column) else nuisance
    if len(people) - len(levels) - nuisance.shape[1] < _FEWEST_DEGREES:
        raise InputError(f"{len(people)} people are too few for this model. Name fewer `covariates`.")
    if not _adds_rank(nuisance, tested):
        raise InputError(
            f"A difference by {params.compare} cannot be told from one by {' and '.join(covariates)}, since "
            "they go together. To compare regardless, leave that out of `covariates`."
        )
    shown = people[["participant", "compared", "date", "job", *covariates]].reset_index(drop=True)
    return Design(shown, levels, covariates, tested, nuisance)
