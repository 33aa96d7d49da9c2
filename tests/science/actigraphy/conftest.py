import pytest

from neurocourse.actigraphy.analysis import analyse
from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.formats.detect import read_recording
from neurocourse.actigraphy.formats.tables import Options
from neurocourse.actigraphy.schema import ActigraphyParams


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    def save(content):
        path = tmp_path_factory.getbasetemp() / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(saved):
    return lambda content, zone="UTC", order=None: read_recording(
        saved(content), Options(Clock.always(zone), order)
    )


@pytest.fixture(scope="session")
def analysed(saved):
    def run(content, zone="UTC", ratings=None, **params):
        return analyse(saved(content), Clock.always(zone), ActigraphyParams(**params), ratings)

    return run
