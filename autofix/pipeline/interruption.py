"""What every mode does on Ctrl-C: end the work in good order, and still write statuses back."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from autofix.errors import AutofixError, Interrupted
from autofix.model import Alert, Blame, OutcomeKind
from autofix.pipeline.blame import blame_for
from autofix.pipeline.events import EventLog
from autofix.pipeline.issue_record import IssueRecord
from autofix.pipeline.result import Result
from autofix.workspace.signals import stopping_on_signals


@dataclass
class Ending:
    """Is filled in once the block of `until_interrupted` has been left."""

    interrupted: bool = False
    write_back_error: str | None = None
    blame: Blame | None = None

    def result(self, records: Sequence[IssueRecord], merge_order: Sequence[str] = ()) -> Result:
        """An issue with a pull request is not done if its status could not be written."""
        for record in records:
            if self.write_back_error and record.outcome and record.outcome.pull:
                error, blame = self.write_back_error, self.blame
                record.amend(kind=OutcomeKind.DEFERRED, error=error, fault=True, blame=blame)
        return Result([r.outcome for r in records if r.outcome], self.interrupted, merge_order)


@contextmanager
def until_interrupted(
    events: EventLog, write_back: Callable[[], None] = lambda: None
) -> Iterator[Ending]:
    """A signal makes each wait in the block raise `Interrupted`. `write_back` is called anyway."""
    ending = Ending()
    with stopping_on_signals() as stop:
        with suppress(Interrupted):
            yield ending
        try:
            _finish(write_back, stop, ending)
        except (AutofixError, OSError, Interrupted) as error:
            ending.blame = blame_for(OutcomeKind.DEFERRED, error, fault=True)
            ending.write_back_error = str(error) or "interrupted before its status was written"
            events.record("write-back failed", None, ending.write_back_error, Alert.P1)
        ending.interrupted |= stop.is_set()


def _finish(write_back: Callable[[], None], stop: threading.Event, ending: Ending) -> None:
    if not stop.is_set():
        with suppress(Interrupted):
            return write_back()
    ending.interrupted = True
    stop.clear()  # Only a further signal cuts the write-back short.
    return write_back()
