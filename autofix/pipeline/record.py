"""One issue during one run: its claim, its record, its purse, and how it ends."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import IO, Any

from autofix import secrets
from autofix.errors import AutofixError, Interrupted, Outage, Postponed, Skipped
from autofix.model import Decision, Fix, Issue, Outcome, OutcomeKind, PullRequest
from autofix.pipeline import attempts as steps
from autofix.pipeline.existing_pulls import AlreadyProposed
from autofix.pipeline.run import Session
from autofix.project import log
from autofix.publishing.description import Delivery
from autofix.state.journal import Work
from autofix.validation import guards
from autofix.workspace import process, trees
from autofix.workspace.issue_files import issue_file, save_patch


@dataclass(frozen=True, slots=True)
class Progress:
    id: str
    step: str
    attempt: int
    cost_usd: float | None
    outcome: Outcome | None = None
    worker: str | None = None


@dataclass
class Tally:
    """What the jobs of one run have in common."""

    watch: Callable[[Progress], None] = lambda _: None
    costs: list[float | None] = field(default_factory=list)
    errors_in_a_row: Counter[str] = field(default_factory=Counter)
    """By step: an agent that works says nothing of a forge that does not."""
    stopped: str | None = None
    _seen: dict[object, object] = field(default_factory=dict)

    def first_time(self, what: object) -> bool:
        """True for one caller only, whichever thread it is on."""
        ticket = object()
        return self._seen.setdefault(what, ticket) is ticket


class Job:
    def __init__(self, session: Session, tally: Tally, issue: Issue, decision: Decision) -> None:
        self._session, self._tally = session, tally
        self.issue, self.task, self.decision = issue, issue.task, decision
        self.key = issue.task.digest
        self.ended: PullRequest | None = None
        """An earlier pull request of this issue that was closed or merged."""
        self.fix: Fix | None = None
        self.outcome: Outcome | None = None
        self.branch: str | None = None
        self.commit: str | None = None
        self.pull: PullRequest | None = None
        self.worker: str | None = None
        self._claim: IO[bytes] | None = None
        self._step = "look up"

    def claim(self) -> None:
        self._require_going()
        self._claim = self._session.claim(self.task.id)

    @property
    def delivery(self) -> Delivery:
        assert self.fix and self.fix.verdict
        triage = self.decision.reasons if self.decision.kind == "draft" else ()
        return Delivery(
            self.task, self.fix, self.fix.verdict, triage + self.fix.verdict.draft_reasons
        )

    def step(self, name: str, attempt: int) -> None:
        self._tally.errors_in_a_row[self._step], self._step = 0, name
        if name in ("setup", "agent"):
            self._require_going()
        self._session.journal.add_step(self._session.id, self.task.id, name, attempt)
        cost = self.fix.cost_usd if self.fix else None
        self._tally.watch(Progress(self.task.id, name, attempt, cost, worker=self.worker))

    def allowance(self, fix: Fix) -> float:
        return steps.allowance(
            self._session.config.budget, fix, sum(filter(None, self._tally.costs))
        )

    def paid(self, usd: float | None) -> None:
        costs, session = self._tally.costs, self._session
        costs.append(usd)
        if usd is not None:
            session.journal.add_cost(session.id, self.task.id, usd)
        elif session.config.agent.kind != "patch" and self._tally.first_time("no cost"):
            log.warning(
                "the agent reports no cost, so the dollar limits of [budget] do not hold it"
            )

    def keep(self, fix: Fix) -> None:
        session, verdict, self.fix = self._session, fix.verdict, fix
        patch = self._patch(fix) if verdict else ""
        session.journal.save_work(self.task.id, Work(self.key, session.workshop.rules, fix, patch))
        if verdict:
            session.journal.add_attempt(session.id, self.task.id, fix, patch)
            said = verdict.failure or f"{verdict.evidence}, tree {fix.candidate.tree}"
            event = "refused" if verdict.refused else "failed" if verdict.failure else "passed"
            session.record(f"attempt {event}", self.task.id, said, "P0" * verdict.refused)

    def fail(self) -> None:
        assert self.fix and self.fix.verdict
        failure, journal = self.fix.verdict.failure, self._session.journal
        journal.refuse(self.task.id, self.task.digest, f"it failed in an earlier run ({failure})")
        journal.drop_work(self.task.id)
        self.end("failed", failure)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever goes wrong inside ends this job, and no other."""
        try:
            yield
        except Skipped as skip:
            self.pull = skip.pull if isinstance(skip, AlreadyProposed) else None
            self.decision = Decision("skip", (str(skip),))
            self.end("skipped")
        except Postponed as error:
            self.end("deferred", str(error))
        except Interrupted:
            self.end("deferred", "interrupted")
        except (AutofixError, OSError) as error:
            if isinstance(error, Outage):
                self._count(error)
            self.end("deferred", str(error), fault=True)
        except Exception as error:
            path = issue_file(self._session.git, self.task.id, ".log")
            with suppress(OSError), path.open("a", errors="replace") as file:
                file.write(secrets.mask(traceback.format_exc()))
            self.end("deferred", f"a bug in autofix ({error!r}); see {path}", fault=True)

    def end(self, kind: OutcomeKind, error: str | None = None, *, fault: bool = False) -> None:
        fix, session = self.fix, self._session
        passed = fix is not None and fix.passed
        if self._claim and kind != "deferred":
            self._tally.errors_in_a_row[self._step] = 0
        self.outcome = Outcome(
            *(self.task.id, self.decision, kind, error and secrets.mask(error)),
            fault=fault,
            verdict=fix.verdict if fix else None,
            draft_reasons=self.delivery.draft_reasons if passed else (),
            attempts=fix.attempts if fix else 0,
            cost_usd=fix.cost_usd if fix else None,
            branch=self.pull.branch if self.pull else self.branch if self.commit else None,
            commit=self.commit,
            pull=self.pull and replace(self.pull, body=""),
            worker=self.worker,
        )
        try:
            if fix and kind == "opened":
                issue_file(session.git, self.task.id, ".patch").unlink(missing_ok=True)
            elif fix:
                save_patch(session.git, self.task.id, fix.candidate)
            if self._claim or kind != "skipped":
                said = error or (self.pull.name if self.pull else "; ".join(self.decision.reasons))
                session.record(
                    kind,
                    self.task.id,
                    said,
                    "P1" * (session.unattended and (kind == "failed" or fault)),
                )
            session.journal.add_outcome(session.id, self.issue, self.outcome)
        except (AutofixError, OSError, Interrupted) as problem:
            log.warning(f"{self.task.id}: its outcome was not recorded: {problem}")
        if self._claim:
            self._claim.close()
            attempts, cost = self.outcome.attempts, self.outcome.cost_usd
            self._tally.watch(
                Progress(self.task.id, kind, attempts, cost, self.outcome, self.worker)
            )

    def amend(self, **changes: Any) -> None:
        """For what comes to light after the job has ended."""
        assert self.outcome
        self.outcome = replace(self.outcome, **changes)
        with suppress(AutofixError):
            self._session.journal.add_outcome(self._session.id, self.issue, self.outcome)

    def _require_going(self) -> None:
        process.pause(0)
        if self._tally.stopped:
            raise AutofixError(self._tally.stopped)

    def _count(self, error: Outage) -> None:
        tally = self._tally
        tally.errors_in_a_row[self._step] += tally.first_time(error)  # A batch shares one error.
        errors = tally.errors_in_a_row[self._step]
        if errors > steps.MOST_ERRORS_IN_A_ROW and tally.first_time("stop"):
            tally.stopped = f"the run was stopped after {errors} errors in a row"
            self._session.record("run stopped", None, f"{tally.stopped}: {error}", "P0")

    def _patch(self, fix: Fix) -> str:
        git = self._session.git
        if guards.oversized(trees.changes(git, fix.candidate)):
            return ""
        patch = trees.patch(git, fix.candidate)
        return patch if fix.passed else trees.redacted(patch)


@contextmanager
def together(jobs: Sequence[Job]) -> Iterator[None]:
    """What goes wrong inside ends each of the jobs that is still going."""
    try:
        yield
    except (Exception, Interrupted) as error:
        for job in jobs:
            if not job.outcome:
                with job.guarded():
                    raise error from error.__cause__
