"""The forge and the backlog of a run that is connected."""

from dataclasses import dataclass
from functools import cached_property

from autofix.forges.protocol import Forge
from autofix.model import PullRequest
from autofix.pipeline.known_pulls import KnownPulls
from autofix.sources.write_back import WriteBack


@dataclass(frozen=True)
class Upstream:
    forge: Forge
    write_back: WriteBack

    @cached_property
    def pulls(self) -> KnownPulls:
        return KnownPulls(self.forge)

    @property
    def open_pulls(self) -> list[PullRequest]:
        return self.pulls.open
