"""The `fatigue-phenotypes` analysis."""

import pandas as pd

from neurocourse.cosinor.analysis import stated_p
from neurocourse.cosinor.inference import ALPHA
from neurocourse.cosinor.series import (
    no_one_left,
    ratings_table,
    unrated,
    wake_sources,
    wake_warnings,
    with_discoveries,
)
from neurocourse.fatigue import outliers
from neurocourse.fatigue.clusters import FEWEST_CURVES, PERSON_COLUMNS, cluster_people
from neurocourse.fatigue.depression import depression_by_phenotype, depression_columns
from neurocourse.fatigue.hierarchy import MOST_IN_TREE
from neurocourse.fatigue.people import phenotype_people
from neurocourse.fatigue.rule import PHENOTYPES, STABLE
from neurocourse.fatigue.schema import Eligibility, PhenotypeParams, PhenotypeResult
from neurocourse.outcome import Outcome, Progress, excluded_table, ignore_progress


def analyse(
    participants: pd.DataFrame,
    checkins: pd.DataFrame,
    wakes: pd.DataFrame,
    params: PhenotypeParams,
    progress: Progress = ignore_progress,
) -> Outcome[PhenotypeResult]:
    found = phenotype_people(checkins, wakes, params)
    everyone = found.people
    named, enough = everyone["reason"].isna().to_numpy(), everyone["days"] >= params.min_days
    excluded = unrated(participants, everyone["participant"], "fatigue")
    eligibility = Eligibility(
        enrolled=len(everyone) + len(excluded),
        rated=len(everyone),
        enough_days=enough.sum(),
        fitted=(enough & everyone["mesor"].notna()).sum(),
        phenotyped=named.sum(),
    )
    excluded += zip(everyone["participant"][~named], everyone["reason"][~named], strict=True)
    if not named.any():
        raise no_one_left(excluded)
    people = with_discoveries(everyone[named].drop(columns="reason"))
    days = found.days[named.repeat(found.series.days)].reset_index(drop=True)
    series = found.series.keeping(named[found.series.number])
    ratings = ratings_table(series, series.column("hours_awake")).drop(columns="wave")
    ratings["outlier"] = series.column("outlier")
    del found, series
    progress(0.2)

    clusters = cluster_people(people, params, lambda done: progress(0.2 + 0.55 * done))
    for name in PERSON_COLUMNS:
        people[name] = pd.Series(clusters.people.get(name), people.index, "Int64")
    people = people.assign(**depression_columns(checkins, people["participant"]))
    depression_table, depression = depression_by_phenotype(people, params.seed)
    progress(0.95)

    result = PhenotypeResult(
        finding="",
        eligibility=eligibility,
        phenotypes=people["phenotype"].value_counts().reindex(PHENOTYPES, fill_value=0).to_dict(),
        stable=(people["stability"] >= STABLE).sum(),
        direction_certain=people["direction_certain"].sum(),
        rhythmic=people["rhythmic"].sum(),
        beats_line=people["beats_line"].sum(),
        wake_sources=wake_sources(people),
        outliers=outliers.summarise(days),
        clustering=clusters.summary,
        depression=depression,
    )
    result.finding = _finding(result)
    tables = {"participants": people, "excluded": excluded_table(excluded), "depression": depression_table}
    tables |= {"weekdays": outliers.by_weekday(days), **clusters.tables(), "days": days, "ratings": ratings}
    figures = {
        "phenotypes": len(people) > 1,
        "people": True,
        **dict.fromkeys(["typical-curves", "dendrogram", "decision-tree"], clusters.summary is not None),
        "depression": depression is not None and len(people) > 1,
        "outlier-days": result.outliers.flagged > 0,
    }
    warnings = wake_warnings(people)
    if clusters.summary is None:
        warnings.append(
            f"Clustering needs {FEWEST_CURVES} different curves. The phenotypes do not depend on it."
        )
    if len(people) > MOST_IN_TREE:
        warnings.append(
            f"The DTW tree is built on {MOST_IN_TREE:,} people; the rest join their nearest curve."
        )
    return Outcome(result, tables, [name for name, drawn in figures.items() if drawn], warnings)


def _finding(result: PhenotypeResult) -> str:
    named, enrolled = result.eligibility.phenotyped, result.eligibility.enrolled
    if named == 1:
        return f"1 of {enrolled} has a phenotype: see the table `participants`."
    counts = ", ".join(f"{count} {name}" for name, count in result.phenotypes.items() if count)
    parts = [
        f"{named} of {enrolled} people have a phenotype ({counts})",
        f"{result.stable} keep it in at least {STABLE:.0%} of resamples of their days",
        f"the direction is certain in {result.direction_certain}",
    ]
    if result.depression and (p_value := result.depression.p_value) is not None:
        verdict = "differs by" if p_value < ALPHA else "shows no clear link with"
        parts.append(f"depression {verdict} phenotype ({stated_p(p_value)})")
    return "; ".join(parts) + "."
