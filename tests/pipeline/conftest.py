import pytest

from tests.support.cluster import Cluster


@pytest.fixture(scope="module")
def temporal_server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("temporal")) as cluster:
        yield cluster
