"""A simulated clinic with four subtypes, two of which are alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

SUBTYPES = ("tremor", "gait", "cognitive", "cognitive with apathy")
# Each measure's mean and SD are roughly these.
_MEASURES = {
    "tremor_score": (12, 2),
    "rigidity_score": (14, 2),
    "gait_speed": (1.1, 0.12),
    "stride_length": (1.2, 0.1),
    "tapping_rate": (4.5, 0.5),
    "memory_score": (50, 6),
    "fluency_score": (40, 5),
    "apathy_score": (30, 4),
}
_SIGNS = ("falls", "freezing", "hallucinations")


@dataclass(frozen=True)
class SimulatedCohort:
    participants: pd.DataFrame
    """`group` is the subtype."""
    measurements: pd.DataFrame
    """Wide: eight continuous measures and three binary signs. With `medication`, also that code from 0 to 2."""
    traits: np.ndarray
    """The two hidden numbers by which people of one subtype differ."""


def simulate(
    people: int, seed: int = 0, *, missing: float = 0, medication: bool = False, first: int = 1
) -> SimulatedCohort:
    """Every seed samples the same population. Codes are numbered from `first`."""
    truth, random = np.random.default_rng(1), np.random.default_rng(seed)
    outputs = len(_MEASURES) + len(_SIGNS) + 3
    centres, loadings = truth.normal(0, 1.3, (4, outputs)), truth.normal(0, 0.7, (4, 4, outputs))
    centres[3] = centres[2] + truth.normal(0, 0.8, outputs)

    subtype, traits = random.integers(4, size=people), random.uniform(-1, 1, (people, 2))
    curved = np.column_stack([traits, traits[:, 0] ** 2 - 1 / 3, traits.prod(axis=1)])
    hidden = centres[subtype] + np.einsum("nk,nkd->nd", curved, loadings[subtype])
    scores, signs, drugs = np.split(hidden, [len(_MEASURES), outputs - 3], axis=1)
    means, spreads = np.array(list(_MEASURES.values())).T
    table = pd.DataFrame(means + spreads * random.normal(scores, 0.2), columns=list(_MEASURES)).round(3)
    table[list(_SIGNS)] = (random.random(signs.shape) < expit(2 * signs)).astype(float)
    if medication:
        table["medication"] = (softmax(2 * drugs, axis=1).cumsum(axis=1) < random.random((people, 1))).sum(
            axis=1
        )
    table = table.mask(random.random(table.shape) < missing)

    codes = [f"C{number:06}" for number in range(first, first + people)]
    table.insert(0, "participant", codes)
    table.insert(1, "time", "2026-03-02T10:00:00+00:00")
    details = {"group": np.array(SUBTYPES)[subtype], "site": random.choice(["north", "south"], people)}
    return SimulatedCohort(pd.DataFrame({"participant": codes, **details}), table, traits)
