import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public files with reference values, whose licences keep them out of the project."""
    folder = os.environ.get("NEUROCOURSE_REFERENCE_DATA")
    if not folder:
        pytest.skip("NEUROCOURSE_REFERENCE_DATA is not set")
    return Path(folder)
