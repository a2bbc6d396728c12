"""What has happened to one task during one run."""

from dataclasses import dataclass, replace
from pathlib import Path

from autofix import secrets
from autofix.model import Decision, Fix, Outcome, OutcomeKind, PullRequest, Step, Task
from autofix.pipeline.blame import ErrorCounter, blame_for
from autofix.pipeline.budget import RunBudget
from autofix.publishing.delivery import Delivery
from autofix.workspace.git import Git
from autofix.workspace.issue_files import issue_file


@dataclass(frozen=True, slots=True)
class Progress:
    """What a terminal is told of a task."""

    id: str
    step: Step | OutcomeKind
    attempt: int
    cost_usd: float | None
    outcome: Outcome | None = None
    worker: str | None = None
    check: str = ""
    """What has started to run."""
    last_seconds: float | None = None
    """How long that took the last time."""


class Record:
    """Kept in memory only. `IssueRecord` also writes it to the journal and the backlog."""

    def __init__(
        self, task: Task, decision: Decision, budget: RunBudget, git: Git, errors: ErrorCounter
    ) -> None:
        self.task, self.decision, self.budget, self.git = task, decision, budget, git
        self.errors = errors
        self._step: Step | None = None
        self.whole_task = task
        """With the files of the other issues in its pull request, which agent and guards see."""
        self.work_key = ""
        """Its work is saved under this key, if it has one, and resumed only under the same."""
        self.fix: Fix | None = None
        self.branch: str | None = None
        self.commit: str | None = None
        self.pull: PullRequest | None = None
        self.worker: str | None = None
        self.error: BaseException | None = None
        """The exception that ended it."""
        self.outcome: Outcome | None = None
        self._failed_trees: dict[str, str] = {}

    @property
    def log(self) -> Path:
        return issue_file(self.git, self.task.id, ".log")

    @property
    def delivery(self) -> Delivery:
        assert self.fix
        return Delivery(self.task, self.decision, self.fix)

    @property
    def failed_trees(self) -> dict[str, str]:
        """Why each tree failed that was judged for this task."""
        return self._failed_trees

    def note_failed_tree(self, tree: str, failure: str) -> None:
        self._failed_trees[tree] = failure

    def begin(self, step: Step, attempt: int) -> None:
        """Is told of each step before it is taken. It may raise to prevent that."""
        if self._step != step:
            self.pass_step()
        self._step = step
        if step in (Step.SETUP, Step.AGENT):
            self.errors.require_going()
        self.errors.began(self, step)

    def pass_step(self) -> None:
        """The machine and the services have done their part of this step, whatever the verdict."""
        if self._step != Step.PUBLISH or self.pull:  # A refused fix may go back to be rebuilt.
            self.errors.passed(self, self._step)

    def begin_check(self, what: str, last_seconds: float | None) -> None:
        """Is told of each run of a check."""

    def add_cost(self, usd: float | None) -> None:
        self.budget.costs.append(usd)

    def keep(self, fix: Fix) -> None:
        self.fix = fix

    def succeed(self, pull: PullRequest | None) -> None:
        self.pull = pull
        self.end(OutcomeKind.OPENED if pull else OutcomeKind.VALIDATED)

    def end(self, kind: OutcomeKind, error: str | None = None, *, fault: bool = False) -> None:
        fix, proposed = self.fix, kind != OutcomeKind.SKIPPED
        self.outcome = Outcome(
            self.task.id,
            self.decision,
            kind,
            error and secrets.mask(error),
            fault=fault,
            verdict=fix.verdict if fix else None,
            draft_reasons=self.delivery.draft_reasons if fix and fix.passed and proposed else (),
            attempts=fix.attempts if fix else 0,
            cost_usd=fix.cost_usd if fix else None,
            branch=self.pull.branch if self.pull else self.branch if self.commit else None,
            commit=self.commit,
            pull=self.pull and replace(self.pull, body=""),
            worker=self.worker,
            blame=blame_for(kind, self.error, fault=fault),
        )
        if self._step and kind != OutcomeKind.DEFERRED:
            self.pass_step()
        self.errors.ended(self, self._step)
