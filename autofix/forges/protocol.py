"""What the pipeline asks of the place where pull requests live."""

from typing import Protocol

from autofix.model import Proposal, PullRequest


class Forge(Protocol):
    """Safe to call from any thread. A look-up that fails raises; it never answers "none"."""

    def verify(self) -> None:
        """Raises if no pull request could be opened."""

    def find(self, branch: str) -> PullRequest | None:
        """The open pull request from this branch, else the newest."""

    def named(self, name: str) -> PullRequest | None:
        """The pull request that a `fixed_in` value names."""

    def open_pulls(self) -> list[PullRequest]:
        """Everyone's open pull requests."""

    def open(self, proposal: Proposal) -> PullRequest:
        """Safe to repeat: an open pull request from the same branch is adopted."""

    def update(self, pull: PullRequest, proposal: Proposal) -> PullRequest:
        """Replaces title and body. It may turn a regular pull request into a draft, never back."""
