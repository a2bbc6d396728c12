"""Answers questions about pull requests from the forge's lists, not with a request for each."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from autofix.forges.protocol import Forge
from autofix.model import PullRequest, PullState
from autofix.publishing.description import tasks_of

_FRESH_SECONDS = 300
"""After this long the lists are read again, so that a long run sees what people have done."""


class _Lists:
    """All open pull requests, and the pages of ended ones that have been read."""

    def __init__(self, open_pulls: list[PullRequest]) -> None:
        self.open, self.time = open_pulls, time.monotonic()
        self.ours = [tasks for pull in open_pulls if (tasks := tasks_of(pull))]
        self.pages, self.complete = 0, False
        self.by_name: dict[str, PullRequest] = {}
        self.by_branch = defaultdict[str, dict[str, PullRequest]](dict)
        self.by_task = defaultdict[str, dict[str, PullRequest]](dict)
        self.add(open_pulls)

    def add(self, pulls: Iterable[PullRequest]) -> None:
        for pull in pulls:
            if not (tasks := tasks_of(pull)):
                pull = replace(pull, body="")  # Other people's texts would only take memory.
            self.by_name[pull.name] = pull
            if not pull.from_fork:
                self.by_branch[pull.branch][pull.name] = pull
            for id in tasks:
                self.by_task[id][pull.name] = pull


class KnownPulls:
    """A large repository has too many ended pull requests to list. So a question that the lists
    leave open reads one more page, and is put to the forge only if it is still open then."""

    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self._last: _Lists | None = None

    @property
    def open(self) -> list[PullRequest]:
        """Everyone's."""
        return self._lists().open

    @property
    def open_tasks(self) -> list[dict[str, str]]:
        """The tasks of each open pull request of ours."""
        return self._lists().ours

    def find(self, branch: str) -> PullRequest | None:
        """As `Forge.find`."""
        if self._forge.has_server:
            lists = self._lists()
            pull = latest(lists.by_branch[branch].values())
            if pull and pull.state == PullState.OPEN:
                return pull
            self._read_a_page(lists)
            if lists.complete:
                return latest(lists.by_branch[branch].values())
        return self._forge.find(branch)

    def named(self, name: str) -> PullRequest | None:
        """As `Forge.named`."""
        if self._forge.has_server:
            lists = self._lists()
            if name not in lists.by_name:
                self._read_a_page(lists)
            if name in lists.by_name:
                return lists.by_name[name]
        return self._forge.named(name)

    def of_task(self, id: str) -> list[PullRequest]:
        """Those that deliver it, of the open ones and at least the most lately ended."""
        return list(self._with_a_page().by_task[id].values())

    def lists_one_for(self, id: str, branch: str) -> bool:
        lists = self._with_a_page()
        return bool(lists.by_task.get(id) or lists.by_branch.get(branch))

    def forget(self) -> None:
        """The next question reads the lists again."""
        self._last = None

    def _lists(self) -> _Lists:
        if not self._last or time.monotonic() - self._last.time > _FRESH_SECONDS:
            self._last = _Lists(self._forge.open_pulls())
        return self._last

    def _with_a_page(self) -> _Lists:
        lists = self._lists()
        if not lists.pages:
            self._read_a_page(lists)
        return lists

    def _read_a_page(self, lists: _Lists) -> None:
        if not lists.complete:
            pulls, more = self._forge.ended_pulls(lists.pages)
            lists.add(pulls)
            lists.pages, lists.complete = lists.pages + 1, not more


def latest(pulls: Iterable[PullRequest]) -> PullRequest | None:
    """The open one, else the newest."""
    return max(pulls, key=lambda p: (p.state == PullState.OPEN, p.number or 0), default=None)
