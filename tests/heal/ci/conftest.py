from contextlib import ExitStack

import pytest

from tests.support.github_actions import Actions
from tests.support.red_shop import RedShop


@pytest.fixture
def red_shop(make_shop, on_github):
    """Takes the jobs of the workflow, the files of the base, and the agent's script."""
    with ExitStack() as servers:

        def make(jobs, files, agent, **config):
            shop = make_shop({**files, **RedShop.workflow(jobs)}, [], agent, **config)
            actions = servers.enter_context(Actions(on_github(shop)))
            (shop.root / "issues.yaml").unlink()
            shop.push()
            return RedShop(shop, actions)

        yield make
