import pytest

from tests.support.cluster import Cluster


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs nothing more than the others, but takes time")


@pytest.fixture(scope="module")
def temporal_server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("temporal")) as cluster:
        yield cluster
