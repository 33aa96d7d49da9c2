import io

import numpy as np
import pytest

from neurocourse.als import stratification
from neurocourse.als.schema import StratificationParams
from neurocourse.als.simulate import simulate


@pytest.fixture(scope="session")
def als_cohort():
    return simulate(983, seed=7)


@pytest.fixture(scope="session")
def als_groups(als_cohort):
    return stratification.analyse(
        als_cohort.visits, als_cohort.participants, StratificationParams(stability_runs=4)
    )


@pytest.fixture(scope="session")
def als_model(als_groups):
    """As a later job gets it: saved and loaded with no pickling."""
    saved = io.BytesIO()
    np.savez(saved, allow_pickle=False, **als_groups.model)
    saved.seek(0)
    return dict(np.load(saved, allow_pickle=False))
