"""How often `meg-classifier` finds a difference in simulated cohorts, with and without one."""

import numpy as np

from neurocourse.meg import simulate
from neurocourse.meg.classifier import analyse
from neurocourse.meg.schema import MegClassifierParams

if __name__ == "__main__":
    params = MegClassifierParams(permutations=19, regions=["left-occipital", "right-occipital"])
    for marker_ft, each, cohorts in ((0, 8, 200), (200, 16, 20)):
        results = [
            analyse(*simulate.cohort(each, seed=100 + seed, marker_ft=marker_ft), params).result
            for seed in range(cohorts)
        ]
        found = [result.best for result in results if result.permutation_p <= 0.05]
        right = sum(
            (b.region, b.window, b.condition) == ("left-occipital", "500-750", "neutral") for b in found
        )
        main = sum(any(effect.endswith(": group") for effect in result.group_effects) for result in results)
        print(
            f"Marker of {marker_ft} fT, {each} against {each}, 12 cells: p <= 0.05 in {len(found)} of {cohorts} "
            f"cohorts, {right} in the marker's cell; a main effect of group in {main}; mean accuracy of the best "
            f"cell {np.mean([result.best.accuracy.value for result in results]):.0%}, "
            f"nested {np.mean([result.nested.accuracy.value for result in results]):.0%}"
        )
