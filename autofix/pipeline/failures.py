"""Turns an exception into the outcome of a task, and stops a run whose service stays down."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from traceback import format_exception

from autofix import secrets
from autofix.errors import AutofixError, Interrupted, Outage, Postponed, Skipped
from autofix.model import Alert, Decision, DecisionKind, OutcomeKind, Step
from autofix.pipeline.events import EventLog
from autofix.pipeline.record import Record
from autofix.workspace import process

MOST_ERRORS_IN_A_ROW = 3
INTERRUPTED = "interrupted"


@contextmanager
def ending_on_error(*records: Record) -> Iterator[None]:
    """Whatever goes wrong inside ends those of these tasks that are still going, and no other."""
    try:
        yield
    except (Exception, Interrupted) as error:
        for record in records:
            if not record.outcome:
                _end(record, error)


def _end(record: Record, error: BaseException) -> None:
    record.error = error
    if isinstance(error, Skipped):
        record.pull, record.decision = error.pull, Decision(DecisionKind.SKIP, (str(error),))
        record.end(OutcomeKind.SKIPPED)
    elif isinstance(error, Interrupted):
        record.end(OutcomeKind.DEFERRED, INTERRUPTED)
    elif isinstance(error, AutofixError | OSError):
        record.end(OutcomeKind.DEFERRED, str(error), fault=not isinstance(error, Postponed))
    else:
        message = f"a bug in autofix ({error!r})"
        with suppress(OSError), record.log.open("a", errors="replace") as file:
            file.write(secrets.mask("".join(format_exception(error))))
            message += f"; see {record.log}"
        record.end(OutcomeKind.DEFERRED, message, fault=True)


class OutageCounter:
    """Counts by step, since an agent that works says nothing of a forge that does not."""

    def __init__(self, events: EventLog) -> None:
        self._events, self._lock = events, threading.Lock()
        self._in_a_row, self._counted = Counter[Step | None](), set[Outage]()
        self._stopped: str | None = None

    def reset(self, step: Step | None) -> None:
        self._in_a_row[step] = 0

    def count(self, step: Step | None, error: Outage) -> None:
        with self._lock:
            if error not in self._counted:  # The issues of a shared branch share one error.
                self._counted.add(error)
                self._in_a_row[step] += 1
            if self._in_a_row[step] > MOST_ERRORS_IN_A_ROW and not self._stopped:
                self._stopped = f"the run was stopped after {self._in_a_row[step]} errors in a row"
                self._events.record("run stopped", None, f"{self._stopped}: {error}", Alert.P0)

    def require_going(self) -> None:
        """Raises once the run has been stopped, by outages or by a signal."""
        process.pause(0)
        if self._stopped:
            raise AutofixError(self._stopped)
