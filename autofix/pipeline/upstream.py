"""The forge and the backlog of a run that is connected."""

from dataclasses import dataclass
from functools import cached_property

from autofix.forges.protocol import Forge
from autofix.model import PullRequest
from autofix.sources.write_back import WriteBack


@dataclass(frozen=True)
class Upstream:
    """Its lists of pull requests are asked for once, and then stay as they were."""

    forge: Forge
    write_back: WriteBack

    @cached_property
    def open_pulls(self) -> list[PullRequest]:
        return self.forge.open_pulls()

    @cached_property
    def ended_pulls(self) -> list[PullRequest]:
        return self.forge.ended_pulls()
