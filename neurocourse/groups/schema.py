"""The parts of a result that describe groups. A number that cannot be estimated is NaN."""

from pydantic import BaseModel, ConfigDict

FEWEST_TO_DESCRIBE = 2
"""The summary of a single person would be that person's own data."""


class Summary(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Indices(Summary):
    """How distinct the groups are."""

    silhouette: float
    """From -1 to 1; higher is better."""
    silhouette_se: float
    """Its sampling error in a large cohort; 0 when everybody was measured."""
    calinski_harabasz: float
    """Higher is better."""
    davies_bouldin: float
    """Lower is better."""


class GroupSurvival(Summary):
    """One group's Kaplan-Meier estimates, with 95% intervals."""

    group: str
    n: int
    deaths: int
    median_months: float
    median_months_low: float
    median_months_high: float
    restricted_mean_months: float
    restricted_mean_months_low: float
    restricted_mean_months_high: float
    survival_2y: float
    survival_2y_low: float
    survival_2y_high: float


class SurvivalSummary(Summary):
    horizon_months: float
    """Follow-up is censored here."""
    restricted_to_months: float
    """The restricted means all run to this time, which the groups' follow-up reaches."""
    logrank_chi2: float
    logrank_p: float
    groups: list[GroupSurvival]
