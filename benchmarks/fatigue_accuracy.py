"""The figures under Validation in docs/cosinor.md and docs/fatigue.md, all from simulated studies."""

import numpy as np
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

from neurocourse.cosinor import analysis as rhythm
from neurocourse.cosinor.compare import compare_levels, level_means
from neurocourse.cosinor.fit import fit_cosinors
from neurocourse.cosinor.population import population_mean
from neurocourse.cosinor.schema import CosinorParams
from neurocourse.fatigue import analysis as phenotypes
from neurocourse.fatigue.people import phenotype_people
from neurocourse.fatigue.schema import PhenotypeParams
from neurocourse.fatigue.simulate import simulate_study
from neurocourse.waking.clock import wrapped

PEOPLE = 6000
COHORTS = 2000


def covered(found, true, name):
    """An interval that is withheld rules nothing out, so it covers."""
    if name == "peak_hour":
        true = found[name] + wrapped(true - found[name])
    return 1 - np.mean((true < found[f"{name}_low"]) | (true > found[f"{name}_high"]))


def coverage():
    for days, errors in ((8, "clustered"), (14, "clustered"), (28, "clustered"), (14, "independent")):
        study = simulate_study(PEOPLE, days, seed=days, noise=1, day_effect=1, diary_share=1, on_scale=False)
        frames = study.participants, study.checkins, study.wakes
        people = rhythm.analyse(*frames, CosinorParams(errors=errors)).tables["participants"]
        shares = {
            name: covered(people, study.truth[name], name) for name in ("mesor", "amplitude", "peak_hour")
        }
        given = people["peak_hour_low"].notna()
        shares["peak_hour where given"] = covered(people[given], study.truth["peak_hour"][given], "peak_hour")
        levels = phenotype_people(
            *frames[1:], PhenotypeParams(errors=errors, min_days=3, resamples=50)
        ).people
        shares["level"] = covered(levels, study.truth["level"], "level")
        flat = rhythm.analyse(*frames, CosinorParams(errors=errors, symptom="pain")).tables["participants"]
        shares["false positives"] = np.mean(flat["p_value"] < 0.05)
        print(f"{days} days, {errors}:", ", ".join(f"{name} {share:.1%}" for name, share in shares.items()))


def carry_over():
    """Day effects that follow one another, with no rhythm."""
    rng = np.random.default_rng(0)
    for days in (14, 28):
        day = np.tile(np.arange(days).repeat(4), PEOPLE)
        hours, starts = 24 * day + np.tile([8, 12, 16, 20], PEOPLE * days), np.arange(PEOPLE + 1) * 4 * days
        for correlation in (0.3, 0.5):
            levels = lfilter([1], [1, -correlation], rng.normal(size=(PEOPLE, days + 20)))[:, 20:]
            values = levels.repeat(4) + rng.normal(size=len(day))
            daily, weekly = (fit_cosinors(hours, values, starts, day, period_h=h).columns for h in (24, 168))
            print(
                f"{days} days, correlation {correlation}: mesor {covered(daily, 0, 'mesor'):.1%}, false rhythms "
                f"{np.mean(daily['p_value'] < 0.05):.1%} daily, {np.mean(weekly['p_value'] < 0.05):.1%} weekly"
            )


def population():
    rng = np.random.default_rng(0)
    means = [population_mean(rng.normal([5, -0.6, 0], [2, 0.7, 0.5], (20, 3))) for _ in range(COHORTS)]
    found = {name: np.array([mean[name] for mean in means]) for name in means[0]}
    truth = {"mesor": 5, "amplitude": 0.6, "peak_hour": 12}
    print(
        "population of 20:",
        ", ".join(f"{name} {covered(found, true, name):.1%}" for name, true in truth.items()),
    )


def comparisons():
    rng = np.random.default_rng(0)

    def unequal_groups():
        level = np.repeat([0, 1], [12, 36])
        return rng.normal(size=(48, 3)) * (2 - level[:, None]), level, np.arange(48), np.empty((48, 0))

    def confounded_groups():
        level = np.arange(60) % 3
        age = rng.normal(level, 1)[:, None]
        return rng.normal(size=(60, 3)) + age * [1, 0, 0], level, np.arange(60), age

    def waves_with_dropout():
        trait = rng.normal(0, 2, (40, 3))
        person = np.r_[np.arange(40), rng.permutation(40)[:25]]
        return (
            trait[person] + rng.normal(0, 0.7, (65, 3)),
            np.repeat([0, 1], [40, 25]),
            person,
            np.empty((65, 0)),
        )

    for design in (unequal_groups, confounded_groups, waves_with_dropout):
        tests = []
        for _ in range(COHORTS):
            noise, *rest = design()
            tests.append(compare_levels(level_means(noise + np.array([5, 4, 3]), *rest), 24, list("abc"))[0])
        rates = (f"{name} {np.mean([test[name] < 0.05 for test in tests]):.1%}" for name in tests[0])
        print(f"false positives, {design.__name__}:", ", ".join(rates))


def recovery():
    for noise, day_effect in ((0.7, 0.6), (1.5, 1.5)):
        study = simulate_study(1200, seed=7, noise=noise, day_effect=day_effect)
        for preset in ("default", "paper"):
            outcome = phenotypes.analyse(
                study.participants, study.checkins, study.wakes, PhenotypeParams(preset=preset)
            )
            people = outcome.tables["participants"].merge(
                study.truth, on="participant", suffixes=("", "_true")
            )
            right, stable = people["phenotype"] == people["phenotype_true"], people["stability"] >= 0.8
            print(
                f"noise {noise}, day effect {day_effect}, {preset}: {right.mean():.1%} as planted "
                f"({right[stable].mean():.1%} of the stable, {right[~stable].mean():.1%} of the rest); crossed "
                f"clusters' ARI {adjusted_rand_score(people['phenotype_true'], people['crossed_cluster']):.2f}"
            )


if __name__ == "__main__":
    for part in (coverage, carry_over, population, comparisons, recovery):
        part()
