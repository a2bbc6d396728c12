"""GitHub's checks: workflow runs, their jobs and logs, and the check runs of other services."""

from collections import deque
from dataclasses import replace
from itertools import count, islice
from urllib.parse import urlencode

import requests
from pydantic import Field

from autofix.errors import Outage
from autofix.forges.ci import Job, Reply, Run, Subject
from autofix.forges.github.client import Refusal
from autofix.forges.github.pulls import GitHub
from autofix.forges.github.replies import Pull
from autofix.text import log

_MIB = 1 << 20
_KEPT_MIB, _MOST_MIB = 128, 1024


class _Page(Reply):
    total_count: int = 0
    workflow_runs: list[Run] = Field(default_factory=list)
    jobs: list[Job] = Field(default_factory=list)
    check_runs: list[Job] = Field(default_factory=list)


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
        fork = self._github.is_fork(run.head_repository)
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
            log.warning("only the checks of Actions are seen: %s", refusal)
            return []
        return [check for page in pages for check in page.check_runs]

    def log(self, job: Job) -> str:
        try:
            location, text = self._client.redirect(self._path(f"actions/jobs/{job.id}/logs"))
        except Refusal as refusal:
            if refusal.status not in (404, 410):
                raise
            log.warning("the log of %s is gone", job.name)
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
