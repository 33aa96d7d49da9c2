"""Blink onsets and lesions against known truth, and the booster against scikit-learn. Name parts to run only those."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.timing import peer_python
from neurocourse.blink.schema import EmgParams
from neurocourse.blink.scoring import score
from neurocourse.boosting import nested
from neurocourse.boosting.booster import Setting, Training
from neurocourse.boosting.metrics import measure
from neurocourse.boosting.schema import Grid
from neurocourse.emg.read import read_recording
from tests.science.blink.truth import beside_truth, onset_errors, simulated

# No setting of the detector was chosen on these.
SEEDS = range(7000, 7030)


def onsets():
    for quality, reflex in product(("typical", "noisy"), ("tbr", "hbr")):
        rows = beside_truth(reflex, SEEDS, quality=quality, trials=10 if reflex == "tbr" else 4)
        blocked = (
            beside_truth(reflex, SEEDS[:10], quality=quality, lesion="pontine", lesion_block=True)
            if reflex == "tbr"
            else rows
        )
        for component, part in rows.groupby(rows["component"].str.removesuffix("c")):
            # R1 is absent only where a lesion blocks it.
            pool = blocked[blocked["component"] == "R1"] if component == "R1" else part
            false = pool["present"][~pool["present_true"]]
            median, within = onset_errors(part)
            print(
                f"{quality} {component}: median error {median:.2f} ms, {within:.1%} of {part['present_true'].sum()} "
                f"within 3 ms, false {false.sum()} of {false.size} ({false.mean():.1%}), "
                f"duration {(part['duration_ms'] - part['duration_ms_true']).median():+.1f} ms, "
                f"area {(part['area_mv_ms'] / part['area_mv_ms_true']).median():.0%} of the truth"
            )
        simulated.cache_clear()


def lesions():
    def found(**settings):
        return score(simulated(**settings)[1], EmgParams(protocol="tbr")).result

    for quality in ("typical", "noisy"):
        flagged = sum(bool(found(seed=seed, quality=quality).abnormal) for seed in range(7000, 7100))
        print(f"{quality}: {flagged} of 100 healthy subjects flagged")
        for lesion in ("afferent", "efferent", "pontine", "medullary"):
            cases = list(product(SEEDS[:10], ("left", "right"), (False, True)))
            results = (
                found(seed=s, quality=quality, lesion=lesion, lesion_side=d, lesion_block=b)
                for s, d, b in cases
            )
            right = sum(
                (r.lesion, r.lesion_side) == (lesion, case[1]) for r, case in zip(results, cases, strict=True)
            )
            print(f"{quality} {lesion}: {right} of {len(cases)} named rightly, with their side")
        simulated.cache_clear()


def real():
    if "NEUROCOURSE_REFERENCE_DATA" not in os.environ:
        print("Real sweeps: skipped, as NEUROCOURSE_REFERENCE_DATA is not set")
        return
    folder, pooled = Path(os.environ["NEUROCOURSE_REFERENCE_DATA"]) / "emg", []
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if expected["scored"]:
            ours = score(
                read_recording(folder / name), EmgParams(protocol="evoked", window_ms="15-50")
            ).tables["responses"]
            published = np.array(expected["scored"]["onset_ms"], dtype=float)
            errors = np.abs(ours["onset_ms"].to_numpy() - published)[~np.isnan(published)]
            pooled += list(errors)
            extra = ours["present"][np.isnan(published)]
            print(f"{name}: median {np.nanmedian(errors):.2f} ms; {extra.sum()} of {extra.size} extra onsets")
    print(
        f"All: median {np.nanmedian(pooled):.2f} ms, {np.mean(np.array(pooled) <= 3):.1%} of {len(pooled)} within 3 ms"
    )


def booster():
    rng, grid, problems = np.random.default_rng(0), Grid(), []
    for algorithm, rate, _ in product(grid.algorithms, grid.learning_rates, range(5)):
        x = rng.normal(size=(700, 6)).astype(np.float32).astype(float)
        problems.append(
            (
                x[:200],
                (x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=700) > 0)[:200],
                x[200:],
                rate,
                algorithm,
            )
        )
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, *map(np.array, zip(*problems, strict=True)))
        script = Path(__file__).parent / "peers" / "samme_r_run.py"
        theirs = json.loads(subprocess.check_output([peer_python("samme-r"), script, file.name]))
    ours = [
        Training.of(x, y, np.arange(6)).fit(Setting(a, rate, 70)).scores(new) > 0
        for x, y, new, rate, a in problems
    ]
    for algorithm, same in zip(grid.algorithms, np.split(np.equal(ours, theirs), 2), strict=True):
        print(f"{algorithm}: {same.sum():,} of {same.size:,} predictions equal scikit-learn 1.5's")


def noise(sets=300, permutations=19):
    """With 19 permutations p can just reach 0.05, which makes many data sets affordable."""
    rng, grid, positive, found = np.random.default_rng(1), Grid(), np.arange(30) < 17, []
    for _ in range(sets):
        x, folds = rng.normal(size=(30, 72)), nested.make_folds(positive, 5, 4, rng)
        accuracy = nested.accuracy(nested.validate(x, positive, folds, grid).scores, positive)
        null = nested.null_accuracies(x, positive, folds, grid, permutations, rng)
        found.append((accuracy, nested.permutation_p(accuracy, null)))
    accuracies, p = np.transpose(found)
    calls = (positive ^ (np.arange(30) >= round(30 * accuracy)) for accuracy in accuracies)
    intervals = [measure(called, positive, ("a", "b")).accuracy_interval for called in calls]
    print(
        f"Noise, {sets} sets of 30 x 72: mean accuracy {accuracies.mean():.1%}; {(accuracies > 0.73).sum()} reach 73%; "
        f"{(p <= 0.05).sum()} have p <= 0.05 with {permutations} permutations; "
        f"the accuracy's interval holds 50% in {sum(low <= 0.5 <= high for low, high in intervals)}"
    )


if __name__ == "__main__":
    for part in (onsets, lesions, real, booster, noise):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
