"""Parameters and results of `als-stratification`, `als-transitions` and `als-prediction`."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from neurocourse.groups.schema import Indices, Summary, SurvivalSummary
from neurocourse.outcome import Params, Result, Schema
from neurocourse.records.base import Label

PAPER_FEATURES = ("bulbar", "upper_limb", "lower_limb", "trunk", "respiratory", "total", "mitos")
GROUP_NAMES = ("SP", "MPb", "MPs", "FP")
DIED = "died"
CENSORED = "censored"
PREDICTED = "predicted"
TOO_LITTLE_DATA = "too little data"
HORIZONS_MONTHS = (6, 12)
CURVE_MONTHS = (3, 6, 9, 12, 18, 24, 30, 36, 48, 60)

_PAPER_METHOD = {
    "time_points": "rank",
    "coherence": "ratio",
    "distance_power": 1.0,
    "weighting": "pattern",
    "clustering": "ward",
}
_COLUMN_NAMES = {"participant", "group", "point", "months", "onset_months"}
_EXAMPLE_JOB = "the id of an als-stratification job"


class Method(Schema):
    """How groups are found. A model keeps these settings and applies them to new people."""

    features: list[Label] = Field(default=list(PAPER_FEATURES), min_length=1, max_length=16)
    """ALSFRS-R scores (total, the subscores, mitos, q1 to q12) or names of `measurements`."""
    k: int = Field(default=4, ge=2, le=8)
    """The number of groups."""
    clustering: Literal["kmeans", "ward"] = "kmeans"
    time_points: Literal["elapsed", "rank"] = "elapsed"
    """Read the features at fixed days from the first complete visit, or at the first, second and third."""
    step_days: int = Field(default=90, ge=7, le=730)
    """Days between time points."""
    max_gap_days: int | None = Field(default=None, ge=7, le=3650)
    """The longest gap between visits to interpolate across. Null means four steps."""
    snapshot_days: int = Field(default=100, ge=0, le=365)
    """Different tests this close together may form one snapshot."""
    bins: int = Field(default=3, ge=2, le=10)
    """Equally filled levels into which a continuous measurement is cut."""
    coherence: Literal["level", "ratio"] = "level"
    """What a tricluster's patients share: the same values, or the same ratios between features."""
    min_support: float = Field(default=0.1, ge=0.02, le=0.9)
    """The smallest share of the patients that makes a tricluster."""
    ratio_tolerance: float = Field(default=0.01, ge=0, le=1)
    """Ratios within a factor of 1 plus this count as the same."""
    missing_tolerance: float = Field(default=0, ge=0, le=0.5)
    """The share of the features that may be missing at a time point."""
    distance_power: float = Field(default=0.5, ge=0.25, le=1)
    """Distances to the patterns are raised to this. Below 1, the worst affected weigh less."""
    weighting: Literal["feature", "pattern"] = "feature"
    """Whether a feature's patterns share one weight, or each counts in full, however often it recurs."""

    @field_validator("features")
    @classmethod
    def _distinct(cls, features: list[str]) -> list[str]:
        if len(set(features)) < len(features):
            raise ValueError("name each feature once")
        if taken := sorted(_COLUMN_NAMES.intersection(features)):
            raise ValueError(f"a feature cannot be called {taken[0]}; import it under another name")
        return features

    @model_validator(mode="after")
    def _ratios_need_pairs(self) -> Self:
        if self.coherence == "ratio" and len(self.features) < 2:
            raise ValueError("ratio coherence needs at least two features")
        return self

    @property
    def longest_gap(self) -> int:
        return self.max_gap_days or 4 * self.step_days


class StratificationParams(Params, Method):
    """Find progression groups, or with `model` sort a cohort into an earlier job's groups."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"k": 4}]})

    preset: Literal["paper"] | None = None
    """The published procedure: visit rank, ratios, plain distances, Ward, survival from the first visit."""
    model: str | None = Field(default=None, max_length=64)
    """A job whose patterns, groups and settings are applied unchanged."""
    describe: list[Label] | None = Field(default=None, max_length=16)
    """Measurements to join to the snapshots and compare between groups. Null means the 8 commonest."""
    survival_from: Literal["time point 3", "first visit"] = "time point 3"
    """From the first visit, the curves include the time that everybody had to survive to be grouped."""
    horizon_months: float = Field(default=96, ge=6, le=600)
    """Survival is censored here."""
    stability_runs: int = Field(default=10, ge=0, le=50)
    """Refits on 80% of the patients."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_preset(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("preset") != "paper":
            return values
        return {**({} if values.get("model") else _PAPER_METHOD), "survival_from": "first visit", **values}

    @model_validator(mode="after")
    def _model_fixes_the_method(self) -> Self:
        changed = [
            name for name, field in Method.model_fields.items() if getattr(self, name) != field.default
        ]
        if self.model and changed:
            raise ValueError(f"a model brings its own settings, so leave out {', '.join(changed)}")
        return self

    @property
    def method(self) -> Method:
        return Method(**self.model_dump(include=set(Method.model_fields)))


class PredictionParams(Params):
    """Predict each patient's course from their latest visits."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"model": _EXAMPLE_JOB}]})

    model: str = Field(min_length=1, max_length=64)
    """An `als-stratification` job, or an ALS job that used one."""
    folds: int = Field(default=5, ge=2, le=10)
    """Folds of the cross-validation, split by person."""


class TransitionsParams(PredictionParams):
    """Follow each group from time points 1 to 3 into time points 3 to 5."""

    horizon_months: float = Field(default=96, ge=6, le=600)
    """Survival is censored here."""


class Group(Summary):
    name: str
    description: str
    n: int


class IndicesAtK(Indices):
    k: int


class StratificationResult(Result):
    n: int
    """Patients with three time points."""
    n_excluded: int
    method: Method
    """The settings in force: the model's, if one was given."""
    units: dict[str, str]
    """Of the measurements that were used."""
    n_triclusters: int
    n_patterns: int
    groups: list[Group]
    """Empty if no pattern divides the cohort."""
    indices: list[IndicesAtK]
    stability: float | None = None
    """Mean adjusted Rand index between these groups and those of a whole refit on 80% of the patients."""
    stability_lowest: float | None = None
    agreement_with_refit: float | None = None
    """With a model: the adjusted Rand index between its groups and those found in this cohort afresh."""
    survival: SurvivalSummary | None = None


class StateForecast(Summary):
    """Held-out accuracy of next-state probabilities. Brier scores sum over the outcomes; lower is better."""

    n: int
    """Forecasts whose outcome is known."""
    brier: float
    baseline_brier: float
    """Of the training people's transition table."""
    stay_brier: float
    """Of forecasting that everybody stays put."""
    brier_ratio: float
    """`brier` over `baseline_brier`, with a 95% bootstrap interval over people."""
    brier_ratio_low: float
    brier_ratio_high: float
    accuracy: float
    stay_accuracy: float
    calibration_error: float
    """Mean gap between forecast probability and observed frequency, over ten bins."""


class TransitionsResult(Result):
    n: int
    n_excluded: int
    states: list[str]
    n_observed: int
    """Patients alive and assessed at time point 5."""
    n_died: int
    n_censored: int
    share_unchanged: float
    """Of those observed, with a 95% interval."""
    share_unchanged_low: float
    share_unchanged_high: float
    forest_accuracy: float
    """Out-of-bag agreement of the forest with the groups that it learned."""
    forecast: StateForecast | None
    """Cross-validated, from the first window alone. Null if there are too few patients."""
    survival: SurvivalSummary
    """By transition, from time point 5."""


class ScoreAccuracy(Summary):
    months: int
    n: int
    coverage: float
    """The share of later visits that lay inside the 90% interval."""
    mean_width: float
    mean_error: float
    """Mean absolute error."""
    carried_forward_error: float
    """That of forecasting no change."""
    linear_error: float
    """That of continuing the window's slope."""


class SurvivalAccuracy(Summary):
    months: int
    n: int
    predicted: float
    observed: float
    brier: float
    baseline_brier: float
    """Of the training people's survival in the same state."""


class Accuracy(Summary):
    """Held-out accuracy of the forecasts made on one kind of occasion."""

    n_people: int
    next_state: StateForecast | None
    score: list[ScoreAccuracy]
    survival: list[SurvivalAccuracy]


class Validation(Summary):
    first_window: Accuracy
    """One forecast a person, at time point 3."""
    later_visits: Accuracy
    """A forecast at every visit that ends a window."""


class Predictions(Result):
    n: int = 0
    n_predicted: int = 0
    n_died: int = 0
    n_too_little_data: int = 0
    states: list[str] = Field(default_factory=list)
    score: str | None = None
    """The feature that is forecast."""
    unit: str | None = None


class PredictionResult(Predictions):
    validation: Validation | None
    """Cross-validation on the patients selected. Null if they are too few."""
    external_validation: Validation | None
    """The model as it is, on the selected patients whom it was not trained on. Null if they are too few."""
