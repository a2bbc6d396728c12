"""GitHub's checks: workflow runs, their jobs and logs, and the check runs of other services."""

import logging
from collections import deque
from dataclasses import dataclass, replace
from itertools import count, islice
from urllib.parse import urlencode

import requests
from pydantic import Field

from autofix.errors import Outage
from autofix.forges.github.client import Refusal
from autofix.forges.github.pulls import GitHub
from autofix.forges.github.replies import Pull, Reply, Repo
from autofix.model import PullRequest

_MIB = 1 << 20
_KEPT_MIB, _MOST_MIB = 128, 1024
_SHA = r"^[0-9a-f]{7,64}$"

_log = logging.getLogger("autofix")


class _End(Reply):
    repo: dict[str, object] | None = None


class Numbered(Reply):
    number: int
    head: _End = Field(default_factory=_End)
    base: _End = Field(default_factory=_End)


class Run(Reply):
    id: int
    head_sha: str = Field(pattern=_SHA)
    name: str | None = None
    path: str = ""
    event: str = ""
    conclusion: str | None = None
    run_attempt: int = 1
    head_branch: str | None = None
    head_repository: Repo | None = Field(default_factory=Repo)
    pull_requests: list[Numbered] | None = None

    @property
    def numbers(self) -> list[int]:
        """GitHub also lists the pull requests that forks have opened to take our branch in."""
        ends = ((p.number, p.head.repo or {}, p.base.repo or {}) for p in self.pull_requests or ())
        return [
            n for n, head, base in ends if not (head and base) or head.get("id") == base.get("id")
        ]


class Step(Reply):
    name: str
    conclusion: str | None = None


class Job(Reply):
    """A job of a workflow run, or a check run."""

    id: int
    name: str
    conclusion: str | None = None
    steps: list[Step] = Field(default_factory=list)
    app: dict[str, object] | None = None
    output: dict[str, object] | None = None

    @property
    def by_actions(self) -> bool:
        return (self.app or {}).get("slug") == "github-actions"

    @property
    def report(self) -> str:
        """All that GitHub knows of another service's log."""
        parts = ((self.output or {}).get(name) for name in ("title", "summary", "text"))
        return "\n".join(str(part) for part in parts if part)


class _Page(Reply):
    total_count: int = 0
    workflow_runs: list[Run] = Field(default_factory=list)
    jobs: list[Job] = Field(default_factory=list)
    check_runs: list[Job] = Field(default_factory=list)


@dataclass(frozen=True)
class Subject:
    """A commit that was checked, and the pull request that it belongs to, if any."""

    commit: str
    branch: str
    from_fork: bool
    pull: PullRequest | None = None
    base: str | None = None
    labels: tuple[str, ...] = ()

    @property
    def number(self) -> int | None:
        return self.pull.number if self.pull else None


class Actions:
    def __init__(self, github: GitHub) -> None:
        self._github, self._client, self._path = github, github.client, github.path

    def pull(self, number: int) -> Subject:
        reply = self._client.get(Pull, self._path(f"pulls/{number}"))
        pull, labels = self._github.value(reply), tuple(label.name for label in reply.labels)
        base = reply.base.ref if reply.base else None
        return Subject(pull.head or "", pull.branch, pull.from_fork, pull, base, labels)

    def run(self, id: int) -> Run:
        return self._client.get(Run, self._path(f"actions/runs/{id}"))

    def subject_of(self, run: Run) -> Subject:
        fork = self._github.is_another(run.head_repository)
        numbers = [] if fork else run.numbers  # A fork's run lists none of ours.
        numbers = numbers or [
            pull.number
            for pull in self._github.open_pulls()
            if pull.number and pull.head == run.head_sha
        ]
        if not numbers:
            return Subject(run.head_sha, run.head_branch or run.head_sha, fork)
        subject = self.pull(numbers[0])
        return replace(subject, commit=run.head_sha, from_fork=fork or subject.from_fork)

    def runs(self, commit: str | None = None) -> list[Run]:
        """Those of a commit, or the latest hundred."""
        query = {"head_sha": commit} if commit else {}
        pages = self._pages("actions/runs", None if commit else 1, **query)
        return [r for page in pages for r in page.workflow_runs if commit in (None, r.head_sha)]

    def jobs(self, run: Run, *, every_attempt: bool = False) -> list[Job]:
        query = {"filter": "all"} if every_attempt else {}
        pages = self._pages(f"actions/runs/{run.id}/jobs", None, **query)
        return [job for page in pages for job in page.jobs]

    def check_runs(self, commit: str) -> list[Job]:
        try:
            pages = self._pages(f"commits/{commit}/check-runs", None)
        except Refusal as refusal:
            _log.warning("only the checks of Actions are seen: %s", refusal)
            return []
        return [check for page in pages for check in page.check_runs]

    def log(self, job: Job) -> str:
        """Its end, if it is huge. Empty if it has expired."""
        try:
            location, text = self._client.redirect(self._path(f"actions/jobs/{job.id}/logs"))
        except Refusal as refusal:
            if refusal.status not in (404, 410):
                raise
            _log.warning("the log of %s is gone", job.name)
            return ""
        if not location:
            return text
        try:
            # The link is signed and leads to another host, so it gets no login, not even .netrc's.
            with requests.get(location, stream=True, timeout=30, auth=lambda r: r) as reply:
                reply.raise_for_status()
                blocks = deque(
                    islice(reply.iter_content(_MIB // 16), _MOST_MIB * 16), _KEPT_MIB * 16
                )
        except requests.RequestException as error:
            raise Outage(
                f"the log of {job.name} cannot be fetched ({type(error).__name__}). Run again."
            ) from None
        return b"".join(blocks).decode("utf-8-sig", "replace")

    def _pages(self, path: str, most: int | None, **query: str) -> list[_Page]:
        pages, seen = [], 0
        for number in islice(count(1), most):
            options = urlencode({**query, "per_page": 100, "page": number})
            pages.append(page := self._client.get(_Page, self._path(f"{path}?{options}")))
            size = len(page.workflow_runs) + len(page.jobs) + len(page.check_runs)
            seen += size
            if not size or seen >= page.total_count:
                break
        return pages
