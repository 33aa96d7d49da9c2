"""Each test gets a study of its own in a service that the whole run shares."""

import pytest

from tests import stack
from tests.service.driver import new_study

_SETTINGS = {"refresh_seconds": 1, "job_lease_seconds": 6, "webhook_hosts": "127.0.0.1"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    for service in getattr(item, "funcargs", {}).values() if report.failed else ():
        if isinstance(service, stack.Service):
            trouble = [line for line in service.logs().splitlines() if '"level":"info"' not in line]
            report.sections.append(("the service's log", "\n".join(trouble[-15:])))
    return report


@pytest.fixture(scope="session")
def postgres():
    if missing := stack.missing_servers():
        stack.skip_without(" or ".join(missing))
    with stack.postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def embedded():
    with stack.running(**_SETTINGS) as service:
        yield service


@pytest.fixture(scope="session")
def production(postgres):
    with stack.running(postgres, **_SETTINGS) as service:
        yield service


@pytest.fixture(params=["embedded", "production"])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["embedded", "production"])
def either_postgres(request):
    """For a test that starts a service of its own: `stack.running(either_postgres)`."""
    return request.getfixturevalue("postgres") if request.param == "production" else None


@pytest.fixture
def study(service):
    """On both stacks. For one, use `new_study(embedded)`."""
    return new_study(service)
