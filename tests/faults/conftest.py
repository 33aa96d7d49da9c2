from tests.service.conftest import (  # noqa: F401
    either_postgres,
    embedded,
    postgres,
    production,
    pytest_runtest_makereport,
    service,
)
