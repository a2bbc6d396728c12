"""Shows a run as it goes: a live table in a terminal, plain lines anywhere else."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, TYPE_CHECKING, NamedTuple, Self, cast

from autofix.cli.output import note, printable
from autofix.model import OutcomeKind, Step
from autofix.pipeline.record import Progress
from autofix.pipeline.result import reason_of

if TYPE_CHECKING:
    from rich.console import RenderableType

_COLOURS: dict[str, str] = {
    OutcomeKind.OPENED: "green",
    OutcomeKind.VALIDATED: "green",
    OutcomeKind.FAILED: "red",
    OutcomeKind.DEFERRED: "yellow",
}
_NARROW = 50
_REMINDER_SECONDS = 60


@contextmanager
def watching() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        with _Log() as log:
            yield log.update
        return
    from rich.console import Console
    from rich.live import Live

    board, console = _Board(), Console(file=cast(IO[str], _Terminal()))
    with Live(
        console=console, get_renderable=lambda: board.draw(*console.size), redirect_stdout=False
    ):
        yield board.update


def plain_line(progress: Progress) -> None:
    outcome, detail = progress.outcome, ""
    if outcome and outcome.kind == OutcomeKind.OPENED and outcome.pull:
        detail = f" {outcome.pull.name}"
    elif outcome:
        detail = f": {reason_of(outcome)}"
    elif progress.check:
        last = progress.last_seconds
        detail = f": {progress.check}" + ("" if last is None else f", last time {_clock(last)}")
    elif progress.step in (Step.AGENT, Step.VALIDATE):
        detail = f" (attempt {progress.attempt})"
    where = f" [{progress.worker}]" if progress.worker else ""
    note(f"{time.strftime('%H:%M:%S')} {progress.id} {progress.step}{detail}{where}")


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


class _Log:
    """A line for each step, and one a minute for each check that is still running."""

    def __init__(self) -> None:
        self._board, self._ended = _Board(), threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._remind, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def update(self, progress: Progress) -> None:
        self._board.update(progress)
        plain_line(progress)

    def _remind(self) -> None:
        while not self._ended.wait(_REMINDER_SECONDS):
            for row in list(self._board.rows.values()):
                if row.progress.check and time.monotonic() - row.changed > _REMINDER_SECONDS / 2:
                    plain_line(replace(row.progress, check=row.running, last_seconds=None))


class _Terminal:
    """Standard error. If its window is closed, the run must still end in good order."""

    def __init__(self) -> None:
        self._file, self.encoding = sys.stderr, sys.stderr.encoding

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> None:
        try:
            self._file.write(text)
            self._file.flush()
        except OSError:  # Python would flush what is left as it exits, and then exit with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())

    def flush(self) -> None:
        """Each write has done so."""


class _Row(NamedTuple):
    progress: Progress
    started: float
    changed: float

    @property
    def running(self) -> str:
        """The check, its time so far, and the time that it took last."""
        check, last = self.progress.check, self.progress.last_seconds
        of_last = "" if last is None else f", last time {_clock(last)}"
        return check and f"{check}, {_clock(time.monotonic() - self.changed)} so far{of_last}"


class _Board:
    def __init__(self) -> None:
        self.rows: dict[str, _Row] = {}

    def update(self, progress: Progress) -> None:
        now, before = time.monotonic(), self.rows.get(progress.id)
        self.rows[progress.id] = _Row(progress, before.started if before else now, now)

    def draw(self, width: int, height: int) -> "RenderableType":
        from rich.console import Group
        from rich.table import Column, Table
        from rich.text import Text

        rows = list(self.rows.values())
        if not rows:
            return Group()
        by_priority = sorted(rows, key=_priority)
        checks = [f"{row.progress.id}: {row.running}" for row in rows if row.progress.check]
        checks = checks[: max(height - 4, 0) // 2]
        room = max(height - 4 - len(checks), 1)
        names = ["issue", "step", "try" if width < _NARROW else "attempt", "time"]
        if any(row.progress.cost_usd is not None for row in rows):
            names.append("cost")
        if any(row.progress.worker for row in rows):
            names.append("worker")
        columns = [Column(name, justify="right", no_wrap=True) for name in names]
        # Only the id gives way in a narrow window. It has no space at which it could wrap.
        columns[:2] = Column("issue"), Column("step", min_width=9, no_wrap=True)
        table = Table(*columns, box=None, pad_edge=False)
        for progress, started, changed in sorted(by_priority[:room], key=lambda row: row.started):
            seconds = (changed if progress.outcome else time.monotonic()) - started
            colour = _COLOURS.get(progress.step, "dim" if progress.outcome else "cyan")
            cells = [
                Text(printable(progress.id), no_wrap=True),
                Text(progress.step, colour),
                Text(str(progress.attempt or "")),
                Text(_clock(seconds)),
            ]
            if "cost" in names:
                cells.append(Text("" if progress.cost_usd is None else f"${progress.cost_usd:.2f}"))
            if "worker" in names:
                cells.append(Text(printable(progress.worker or "")))
            table.add_row(*cells)
        hidden = Counter(row.progress.step for row in by_priority[room:])
        rest = ", ".join(f"{count} {step}" for step, count in hidden.items())
        lines = [f"and {rest}", *checks] if rest else checks
        more = [Text(printable(line), "dim", no_wrap=True, overflow="ellipsis") for line in lines]
        # The cursor rests on an empty line, where an echoed ^C cannot wrap and push the table up.
        return Group(table, *more, "")


def _priority(row: _Row) -> tuple[bool, bool, float]:
    """Orders the rows for a short window: running issues, then failures, then the last to end."""
    if not row.progress.outcome:
        return False, False, row.started
    return True, row.progress.step != OutcomeKind.FAILED, -row.changed
