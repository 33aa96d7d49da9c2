"""UPDRS ratings, their short-term dynamics, and comparisons of cohorts."""

from neurocourse.comparison.schema import ComparisonParams, ComparisonResult
from neurocourse.parkinson.scale import UpdrsSums, contradictions, score
from neurocourse.parkinson.schema import DynamicsParams, DynamicsResult
from neurocourse.records.updrs import Updrs
from services.kinds import Analysis, Derived, Entry, RecordKind

_LITTLE = "Little et al. (2013, doi:10.2196/jmir.2112)"

ENTRIES: list[Entry] = [
    RecordKind(
        "updrs",
        Updrs,
        derived=Derived(UpdrsSums, lambda ratings, _: score(ratings)),
        warn=contradictions,
        in_summary=1,
    ),
    Analysis(
        name="pd-dynamics",
        title="Short-term dynamics",
        params=DynamicsParams,
        result=DynamicsResult,
        adapter="workers.adapters.parkinson:pd_dynamics",
        figures="neurocourse.parkinson.figures",
        methods=(
            f"Following the approach outlined by {_LITTLE}, each person's reports, averaged by day, were split "
            "into a piecewise-linear trend and fluctuations. The trend was fitted by L1 trend filtering on the "
            "uneven times. Unless the parameters say otherwise, its penalty was chosen by five-fold "
            "cross-validation, and fluctuation was the absolute held-out residual. Fluctuation was regressed on "
            "years by a gamma generalised linear model, with intervals from a jackknife over people. An abrupt "
            "change was a step between neighbouring reports that exceeded the important difference and was "
            "significant in a local linear fit (5% a person, Bonferroni). An unstable spell had three of five "
            "consecutive residuals beyond both the important difference and a multiple of the person's usual "
            "fluctuation."
        ),
    ),
    Analysis(
        name="cohort-comparison",
        title="Comparison of cohorts",
        params=ComparisonParams,
        result=ComparisonResult,
        adapter="workers.adapters.parkinson:cohort_comparison",
        figures="neurocourse.comparison.figures",
        methods=(
            "Two cohorts were compared by a quantile-quantile plot and the two-sample Kolmogorov-Smirnov test, "
            f"as in {_LITTLE}. Each person gave one value. The p value is exact over all permutations of the "
            "people, which allows for tied scores. The difference of means has Welch's 95% interval."
        ),
    ),
]
