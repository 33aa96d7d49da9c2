"""Rhythms in symptom ratings, and fatigue phenotypes."""

from neurocourse.cosinor.schema import CosinorParams, CosinorResult
from neurocourse.fatigue.schema import PhenotypeParams, PhenotypeResult
from services.kinds import Analysis, Entry

_HOURS_SINCE_WAKING = (
    "Each day's waking came from actigraphy, else the sleep diary, else the person's usual wake time, else "
    "the usual time of their first rating."
)

ENTRIES: list[Entry] = [
    Analysis(
        name="cosinor",
        title="Cosinor rhythm",
        params=CosinorParams,
        result=CosinorResult,
        adapter="workers.adapters.fatigue:cosinor",
        figures="neurocourse.cosinor.figures",
        methods=(
            "A cosinor was fitted to each person's ratings by least squares, pooled over days, and compared with a "
            f"straight line, as in Irene et al. (2025, doi:10.1101/2025.05.16.25327776). {_HOURS_SINCE_WAKING} "
            "Unless `errors` is independent, intervals and the zero-amplitude test used a leave-one-day-out "
            "jackknife. The false discovery rate over people was controlled by the Benjamini-Hochberg procedure. "
            "The population-mean cosinor averaged the coefficients and tested them with Hotelling's T². Any "
            "comparison regressed each person's coefficients on the level and covariates, with a random "
            "intercept for people who recur and a jackknife over people. The periodogram is the variance that a "
            "cosinor of each period explains, averaged over people."
        ),
    ),
    Analysis(
        name="fatigue-phenotypes",
        title="Fatigue phenotypes",
        params=PhenotypeParams,
        result=PhenotypeResult,
        adapter="workers.adapters.fatigue:phenotypes",
        figures="neurocourse.fatigue.figures",
        methods=(
            "Following Irene et al. (2025, doi:10.1101/2025.05.16.25327776), a 24-hour cosinor was fitted to each "
            f"person's fatigue ratings against hours since waking. {_HOURS_SINCE_WAKING} Days whose mean "
            "Wasserstein distance to the person's other days lay beyond a 1.5 IQR fence were flagged. The level "
            "was cut at 2, 4 and 6, and the two middle bands were split into rising and falling, giving six "
            "phenotypes; stability is the share of resamples of a person's days that gave the same one. Curves "
            "were also clustered hierarchically under dynamic time warping and by k-means, and a decision tree "
            "described the crossed clusters. Median depression was classed as none (below 1), slight (to 3) or "
            "depressed, and tested against phenotype by the Fisher-Freeman-Halton test. The parameters say "
            "which level, direction, distance and linkage were used, and whether flagged days were dropped."
        ),
    ),
]
