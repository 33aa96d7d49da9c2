import pytest

from neurocourse.emg.read import read_recording


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    def read(content, **options):
        path = tmp_path_factory.mktemp("emg") / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recording(path, **options)

    return read
