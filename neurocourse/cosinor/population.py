"""The population-mean cosinor (Bingham et al. 1982): each person's coefficients count once."""

import numpy as np

from neurocourse.cosinor.curve import coefficient_columns
from neurocourse.cosinor.inference import describe
from neurocourse.waking.clock import Floats


def population_mean(coefficients: Floats, period_h: float = 24) -> dict[str, float]:
    """The mean curve of two or more people, given a row of coefficients for each."""
    people = len(coefficients)
    mean, covariance = coefficients.mean(axis=0)[None], np.cov(coefficients.T)[None] / people
    columns = describe(mean, covariance, np.array([people - 1.0]), period_h) | coefficient_columns(mean)
    return {"people": people} | {name: float(column[0]) for name, column in columns.items()}
