from contextlib import ExitStack

import pytest

from tests.support.shop import Shop


@pytest.fixture
def make_shop(tmp_path):
    return lambda *args, **options: Shop(tmp_path, *args, **options)


@pytest.fixture
def shop(make_shop):
    return make_shop()


@pytest.fixture
def on_github():
    """Puts a shop's remote behind the stand-in for GitHub, and returns the stand-in."""
    from tests.support.github import FakeGitHub

    with ExitStack() as servers:

        def serve(shop):
            github = servers.enter_context(FakeGitHub(shop.bare))
            shop.use_github(github)
            return github

        yield serve
