"""Parameters and results of `blink-classifier` and `blink-score`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from neurocourse.outcome import Params, Result, Schema
from neurocourse.records.base import Label

FeatureSet = Literal["tbr", "hbr", "both", "measurements"]
OtherModel = Literal["knn", "svm", "random_forest", "neural_network"]

_ordered = AfterValidator(lambda values: sorted(set(values)))


class Grid(Schema):
    """What the inner search chooses among. The defaults span the paper's ranges."""

    algorithms: Annotated[list[Literal["SAMME", "SAMME.R"]], Field(min_length=1), _ordered] = Field(
        default=[
            "SAMME",
            "SAMME.R",
        ]
    )
    learning_rates: Annotated[
        list[Annotated[float, Field(gt=0, le=2)]], Field(min_length=1, max_length=12), _ordered
    ] = Field(default=[0.001, 0.01, 0.1, 0.3, 0.5, 0.7])
    estimators: Annotated[
        list[Annotated[int, Field(ge=1, le=500)]], Field(min_length=1, max_length=50), _ordered
    ] = Field(default=[10, 20, 30, 40, 50, 60, 70])


class ClassifierParams(Params):
    """Learn to tell two groups apart by their blink reflexes, and test how well."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"features": "tbr", "positive": "ms", "negative": "control"}]}
    )

    features: FeatureSet = "tbr"
    positive: Label | None = None
    """The `group` to detect. It may be left out if only one group besides `negative` has features."""
    negative: Label | None = None
    """The `group` to tell it from. By default the only other one, or else `control`."""
    visit: Label | None = None
    """The visit whose recordings are used. By default, each person's latest that has the features."""
    names: Annotated[list[Label], Field(min_length=1, max_length=2000)] | None = None
    """Use only these features or measurements."""
    grid: Grid = Field(default_factory=Grid)
    outer_folds: int = Field(default=5, ge=2, le=20)
    inner_folds: int = Field(default=4, ge=2, le=10)
    permutations: int = Field(default=1000, ge=0, le=10_000)
    """How often the whole nested procedure is repeated with shuffled groups."""
    repeats: int = Field(default=20, ge=0, le=200)
    """How often it is repeated with other folds, to show how much the split matters."""
    leave_one_out: bool = True
    other_models: Annotated[list[OtherModel], _ordered] = Field(default=[])
    """The paper's other models, to be searched and tested on the same folds."""
    compare_reflexes: bool = False
    """Test TBR against HBR on the same folds. Needs `features: both`."""
    preset: Literal["paper"] | None = None
    """`paper` adds all four other models and, with `features: both`, the comparison of the reflexes."""

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        if self.preset and "other_models" not in self.model_fields_set:
            self.other_models = ["knn", "neural_network", "random_forest", "svm"]
        if self.preset and "compare_reflexes" not in self.model_fields_set:
            self.compare_reflexes = self.features == "both"
        if self.compare_reflexes and self.features != "both":
            raise ValueError("compare_reflexes needs `features: both`")
        if self.positive is not None and self.positive == self.negative:
            raise ValueError("positive and negative must be different groups")
        return self


class Estimate(BaseModel):
    """With its 95% interval."""

    value: float | None
    low: float | None
    high: float | None


class ClassMetrics(BaseModel):
    count: int
    recall: Estimate
    precision: Estimate
    f1: Estimate


class Metrics(BaseModel):
    accuracy: float
    accuracy_interval: tuple[float, float]
    """Wilson's at 95%, widened because the folds share training rows."""
    balanced_accuracy: Estimate
    classes: dict[str, ClassMetrics]
    """By group."""


class OtherModelMetrics(Metrics):
    mcnemar_p: float
    """Against AdaBoost."""


class ReflexComparison(BaseModel):
    tbr_accuracy: float
    hbr_accuracy: float
    only_tbr_right: int
    only_hbr_right: int
    mcnemar_p: float
    """Exact and two-sided: the test to report."""
    wilcoxon_p: float
    """The paper's, on the folds' accuracies."""
    mann_whitney_p: float
    """The paper's, on the people whom either model got wrong. It ignores the pairing, as does Fisher's."""
    fisher_p: float
    fisher_odds_ratio: float | None


class ClassifierResult(Result, Metrics):
    features: FeatureSet
    positive: str
    negative: str
    participants: int
    feature_count: int
    fold_accuracies: list[float]
    baseline_accuracy: float
    """Of always answering the larger group."""
    permutation_p: float | None
    repeated_accuracy: Estimate | None
    """The mean over other splits into folds, and the range of the middle 95% of them."""
    leave_one_out: Metrics | None
    setting: dict[str, str | int | float]
    """Of the stored model, which is searched and fitted on everyone."""
    other_models: dict[str, OtherModelMetrics]
    reflex_comparison: ReflexComparison | None


class ScoreParams(Params):
    """Score people with a classifier that an earlier job learnt."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "JOB_ID"}]})

    model: str = Field(max_length=64)
    """The id of a `blink-classifier` job."""
    visit: Label | None = None
    """By default, each person's latest that has the model's features."""


class ScoreResult(Result):
    positive: str
    negative: str
    participants: int
    predicted_positive: int
    outside_training_range: int
    """How many people have a feature that the model uses outside the range on which it was trained."""
