"""ALS progression groups, their transitions, and each patient's prediction."""

from neurocourse.als.schema import (
    PredictionParams,
    PredictionResult,
    Predictions,
    StratificationParams,
    StratificationResult,
    TransitionsParams,
    TransitionsResult,
)
from services.kinds import Analysis, Entry, Standing

_FIGURES = "neurocourse.als.figures"
# Each of these jobs hands on the model of the stratification that it came from.
_MODEL_FROM = ("als-stratification", "als-transitions", "als-prediction")
_CITATION = (
    "Amaral et al., Temporal stratification of amyotrophic lateral sclerosis patients using disease "
    "progression patterns, Nature Communications, 2024"
)

_PREDICTION = Analysis(
    name="als-prediction",
    title="ALS prediction",
    params=PredictionParams,
    result=PredictionResult,
    adapter="workers.adapters.als:als_prediction",
    figures=_FIGURES,
    model_from=_MODEL_FROM,
    methods=(
        f"Each patient's progression group came from their first three time points ({_CITATION}), and "
        "their state from a random forest applied to the three that end at their latest visit. From data "
        "dated up to that visit, the next state was forecast by multinomial logistic regression, survival "
        "by a penalised piecewise exponential model, and the score at 6 and 12 months by ridge regression, "
        "with 90% intervals from held-out errors. Accuracy was assessed at the first window and at later "
        "visits by cross-validation split by person, with every step refitted in each fold, and with "
        "inverse probability weights for censoring."
    ),
)

ENTRIES: list[Entry] = [
    Analysis(
        name="als-stratification",
        title="ALS progression groups",
        params=StratificationParams,
        result=StratificationResult,
        adapter="workers.adapters.als:als_stratification",
        figures=_FIGURES,
        model_from=_MODEL_FROM,
        methods=(
            f"Patients were stratified by a variant of ClusTric ({_CITATION}). Tests were joined into "
            "snapshots and read at three time points. Triclusters were mined with missing values kept apart "
            "from zeros, each was summarised by its commonest levels, and patients were clustered on their "
            "distances to these patterns. Groups were assessed by the silhouette, Calinski-Harabasz and "
            "Davies-Bouldin indices, and by the adjusted Rand index against refits on 80% of the patients. "
            "Characteristics were compared by chi-square tests, by analysis of variance with Tukey's test "
            "if a Kolmogorov-Smirnov test did not reject normality, and otherwise by Kruskal-Wallis tests "
            "with Bonferroni-corrected pairs. Survival was compared by Kaplan-Meier curves, restricted "
            "means and log-rank tests."
        ),
    ),
    Analysis(
        name="als-transitions",
        title="ALS transitions",
        params=TransitionsParams,
        result=TransitionsResult,
        adapter="workers.adapters.als:als_transitions",
        figures=_FIGURES,
        model_from=_MODEL_FROM,
        methods=(
            "A random forest, trained on the distances of time points 1 to 3 to the frozen patterns, "
            f"classified time points 3 to 5 ({_CITATION}). Death before time point 5 was an outcome, and "
            "dropout was censoring, allowed for by inverse probability weights. Survival by transition was "
            "counted from time point 5. The outcome was also forecast from the first window alone, by "
            "multinomial logistic regression and a piecewise exponential model of death. Its Brier score "
            "was compared with those of the transition table and of no change, by cross-validation split "
            "by person, with every step refitted in each fold."
        ),
    ),
    _PREDICTION,
    Standing(
        name="als-refresh",
        title="ALS prediction for new data",
        key="als-prediction",
        result=Predictions,
        adapter="workers.adapters.als:refresh_predictions",
        figures=_FIGURES,
        depends_on=("alsfrs", "measurements", "participants"),
        scorer=_PREDICTION,
        groups=("progression", "state"),
    ),
]
