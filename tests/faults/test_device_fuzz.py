"""Every actigraphy and EMG reader, on many more damaged files than `make test` has time for."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.science.devices import fuzzing


@pytest.mark.parametrize("name", fuzzing.FORMATS)
@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_a_damaged_file_is_read_or_refused(name, capfd, data):
    fuzzing.check(name, data)
    # This would go to the worker's log. calamine's panic at an absurd date quotes nothing.
    printed = capfd.readouterr().err
    assert not printed or "\nTimeDelta::milliseconds out of bounds\n" in printed
