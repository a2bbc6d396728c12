"""Decides whose fault a failure is, and stops a run whose machine or service keeps failing."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from autofix import secrets
from autofix.errors import AgentError, Outage, ServiceError
from autofix.model import Blame, OutcomeKind, Step
from autofix.workspace import process

if TYPE_CHECKING:
    from autofix.pipeline.record import Record

R = TypeVar("R", bound="Record")

MOST_ERRORS_IN_A_ROW = 3
STOPPED = "the run was stopped"
_MOST_RETRIES = 2
"""Further calls of an agent that fails without editing, for all tasks together, until it works."""
_MOST_BEFORE_A_DELIVERY = 6
"""Tasks under way, unless `jobs` is more, for as long as nothing shows that one can be finished."""
_WHAT_TO_MEND: dict[Step | None, str] = {
    Step.SETUP: '"setup", or what it needs',
    Step.AGENT: "the agent's program, login or quota",
    Step.REVIEW: "the reviewer's program, login or quota",
    Step.PUBLISH: "what keeps the remote or the forge from taking a fix",
}


@dataclass(frozen=True, slots=True)
class Stop:
    blame: Blame
    step: Step | None
    cause: str
    advice: str
    ids: tuple[str, ...]
    """The tasks that met the errors."""

    def __str__(self) -> str:
        count = f"{len(self.ids)} errors in a row"
        return f"{STOPPED} after {count}: {self.cause.rstrip('.')}. {self.advice}"


class RunStopped(Outage):
    pass


def blame_for(kind: OutcomeKind, error: BaseException | None, *, fault: bool) -> Blame | None:
    """A task fails only by a verdict. An error defers it, and its type tells the rest."""
    if kind == OutcomeKind.FAILED:
        return Blame.FIX
    if not fault:
        return None
    if isinstance(error, RunStopped):
        stop: Stop = error.args[0]
        return stop.blame
    is_service = isinstance(error, ServiceError) and not isinstance(error, AgentError)
    return Blame.SERVICE if is_service else Blame.MACHINE


class ErrorCounter:
    """Counts by step, since an agent that works says nothing of a forge that does not."""

    def __init__(self, on_stop: Callable[[Stop], None] = lambda _: None) -> None:
        self.on_stop, self._lock = on_stop, threading.Lock()
        self.stop: Stop | None = None
        # By error, since the tasks of a shared branch share one.
        self._in_a_row = defaultdict[Step | None, dict[BaseException, str]](dict)
        self._with_the_agent: set[Record] = set()
        self._agent_worked_at: dict[Record, float] = {}
        self._first_error_at: dict[Record, float] = {}
        self._retries, self._has_delivered = 0, False

    def require_going(self) -> None:
        """Raises once the run has been stopped, by errors or by a signal."""
        process.pause(0)
        if self.stop:
            raise RunStopped(self.stop)

    def has_room(self, under_way: int, jobs: int) -> bool:
        """Whether to begin a further task, or first to see how those under way end."""
        with self._lock:
            errors = max(map(len, self._in_a_row.values()), default=0)
        if self.stop or not under_way:
            return True
        if errors:
            return errors + under_way <= MOST_ERRORS_IN_A_ROW
        return self._has_delivered or under_way < max(jobs, _MOST_BEFORE_A_DELIVERY)

    def may_retry(self, record: "Record") -> bool:
        """Its agent has failed without editing. With no retry left, it waits for other agents."""
        self._first_error_at.setdefault(record, time.monotonic())
        while True:
            with self._lock:
                if self._retries < _MOST_RETRIES and not self.stop:
                    self._retries += 1
                    self._with_the_agent.add(record)
                    return True
                self._with_the_agent.discard(record)
                if not self._with_the_agent:
                    return False
            process.pause(0.05)

    def began(self, record: "Record", step: Step) -> None:
        if step == Step.AGENT:
            with self._lock:
                self._with_the_agent.add(record)

    def passed(self, record: "Record", step: Step | None) -> None:
        with self._lock:
            self._with_the_agent.discard(record)
            self._in_a_row[step].clear()
            if step == Step.AGENT:
                self._retries, self._agent_worked_at[record] = 0, time.monotonic()

    def ended(self, record: "Record", step: Step | None) -> None:
        assert record.outcome
        error, outcome = record.error, record.outcome
        if isinstance(error, AgentError):
            self._first_error_at.setdefault(record, time.monotonic())
        with self._lock:
            self._with_the_agent.discard(record)
            self._has_delivered |= outcome.kind in (OutcomeKind.OPENED, OutcomeKind.VALIDATED)
            if not (error and outcome.fault and outcome.blame) or self.stop:
                return
            errors = self._in_a_row[step]
            errors.setdefault(error, outcome.id)
            # Errors come sooner than fixes, so an agent that is still at work has the last word.
            if len(errors) <= MOST_ERRORS_IN_A_ROW or (step == Step.AGENT and self._with_the_agent):
                return
            advice = (
                f"Mend {_WHAT_TO_MEND.get(step, 'that')} (`autofix doctor` may show how), and run "
                "again: the issues stay open, and finished work is kept."
            )
            cause = secrets.mask(outcome.error or "")
            self.stop = Stop(outcome.blame, step, cause, advice, tuple(errors.values()))
        self.on_stop(self.stop)

    def at_fault(self, records: Sequence[R]) -> list[R]:
        """Of a whole run, in its order, the tasks on which an agent failed that works on others."""
        if self.stop and self.stop.step == Step.AGENT:
            return []
        erred = [record for record in records if isinstance(record.error, AgentError)]
        found, last_success = list[R](), -math.inf
        for record in reversed(records):
            if record not in erred:
                last_success = max(last_success, self._agent_worked_at.get(record, -math.inf))
            elif last_success > self._first_error_at[record]:
                found.insert(0, record)
        # Several with no success after them may be the start of an outage.
        rest = [record for record in erred if record not in found]
        return erred if len(rest) == 1 and self._agent_worked_at.keys() - rest else found
