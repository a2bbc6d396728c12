"""What `heal ci` asks of a forge: workflow runs, their jobs and their logs."""

from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel, ConfigDict, Field

from autofix.model import PullRequest


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Repo(Reply):
    full_name: str | None = None
    archived: bool = False
    permissions: dict[str, bool] | None = None


class _End(Reply):
    repo: dict[str, object] | None = None


class Numbered(Reply):
    number: int
    head: _End = Field(default_factory=_End)
    base: _End = Field(default_factory=_End)


class Run(Reply):
    id: int
    head_sha: str = Field(pattern=r"^[0-9a-f]{7,64}$")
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
        """Those of its pull requests, less any that a fork has opened to take our branch in."""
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
        """What another service has reported, in place of a log."""
        parts = ((self.output or {}).get(name) for name in ("title", "summary", "text"))
        return "\n".join(str(part) for part in parts if part)


@dataclass(frozen=True)
class Subject:
    """A commit that was checked, and the pull request that it belongs to, if any."""

    commit: str
    branch: str
    from_fork: bool
    pull: PullRequest | None = None
    labels: tuple[str, ...] = ()

    @property
    def number(self) -> int | None:
        return self.pull.number if self.pull else None


class Ci(Protocol):
    def pull(self, number: int) -> Subject: ...

    def run(self, id: int) -> Run: ...

    def subject_of(self, run: Run) -> Subject: ...

    def runs(self, commit: str | None = None) -> list[Run]:
        """Those of a commit, or the latest hundred."""

    def jobs(self, run: Run, *, every_attempt: bool = False) -> list[Job]: ...

    def check_runs(self, commit: str) -> list[Job]: ...

    def log(self, job: Job) -> str:
        """Its end, if it is huge. Empty if it has expired."""
