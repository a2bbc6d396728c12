"""What a forge has to provide. What it lacks, it declares with `None` or `False`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from autofix.config import Config
from autofix.model import Proposal, PullRequest
from autofix.workspace.git import Git
from autofix.workspace.remote import Remote

if TYPE_CHECKING:
    from autofix.forges.ci import Ci


class ForgeModule(Protocol):
    """Every command imports these modules, so each imports its client only in `connect`."""

    HINT: str
    """When to choose it, in a few words."""
    TOKEN_VARIABLES: tuple[str, ...]

    def recognises(self, remote: Remote) -> bool: ...

    def resembles(self, host: str) -> bool: ...

    def connect(self, config: Config, git: Git, remote: Remote) -> "Forge": ...


class Forge(Protocol):
    """Safe to call from any thread. A look-up that fails raises; it never answers "none"."""

    repo: str | None
    """Its name on the server, as `owner/name`."""
    has_server: bool
    """False if its pull requests are only branches, whose texts other clones cannot see."""

    @property
    def comments(self) -> "PullComments | None": ...

    @property
    def ci(self) -> "Ci | None": ...

    def describe_access(self) -> str:
        """What `doctor` says of the token."""

    def verify(self) -> None:
        """Raises if no pull request could be opened."""

    def verify_opening(self, base: str) -> None:
        """Raises if a trial, which opens nothing, shows that the token may open none."""

    def find(self, branch: str) -> PullRequest | None:
        """The open pull request from this branch, else the newest."""

    def named(self, name: str) -> PullRequest | None:
        """The pull request that a `fixed_in` value names."""

    def open_pulls(self) -> list[PullRequest]:
        """Everyone's open pull requests."""

    def ended_pulls(self, page: int) -> tuple[list[PullRequest], bool]:
        """A page of closed and merged ones, and whether more follow. Page 0 has those that ended
        most lately, and later pages may repeat them."""

    def open(self, proposal: Proposal) -> PullRequest:
        """Safe to repeat: an open pull request from the same branch is adopted."""

    def update(self, pull: PullRequest, proposal: Proposal) -> PullRequest:
        """Replaces title and body if they differ. It may make a draft of it, never the reverse."""


@dataclass(frozen=True, slots=True)
class Comment:
    author: str
    text: str
    path: str | None = None
    line: int | None = None
    id: str = field(default="", compare=False)
    """Changes with the text, so that a comment edited after its answer is open again."""


class PullComments(Protocol):
    def review_comments(self, pull: PullRequest) -> list[Comment]:
        """What people with write access have said, and no `comment` of ours has answered."""

    def text_of(self, pull: PullRequest, key: str) -> str:
        """The text of our comment with this key, if there is one."""

    def comment(
        self, pull: PullRequest, key: str, text: str, answers: Iterable[Comment] = ()
    ) -> None:
        """Keeps one comment for each key. `review_comments` leaves out what it `answers`."""
