"""Every actigraphy and EMG reader, on many more damaged files than `make test` has time for."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.science.devices import fuzzing


@pytest.mark.parametrize("name", fuzzing.FORMATS)
@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_a_damaged_file_is_read_or_refused(name, data):
    fuzzing.check(name, data)
