"""Shows a run as it goes: a live table in a terminal, plain lines anywhere else."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, NamedTuple, cast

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


@contextmanager
def watching() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield plain_line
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
    elif progress.step in (Step.AGENT, Step.VALIDATE):
        detail = f" (attempt {progress.attempt})"
    where = f" [{progress.worker}]" if progress.worker else ""
    note(f"{time.strftime('%H:%M:%S')} {progress.id} {progress.step}{detail}{where}")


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


class _Board:
    def __init__(self) -> None:
        self._rows: dict[str, _Row] = {}

    def update(self, progress: Progress) -> None:
        now, before = time.monotonic(), self._rows.get(progress.id)
        self._rows[progress.id] = _Row(progress, before.started if before else now, now)

    def draw(self, width: int, height: int) -> "RenderableType":
        from rich.console import Group
        from rich.table import Column, Table
        from rich.text import Text

        rows = list(self._rows.values())
        if not rows:
            return Group()
        by_priority = sorted(rows, key=_priority)
        room = max(height - 4, 1)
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
            seconds = int((changed if progress.outcome else time.monotonic()) - started)
            colour = _COLOURS.get(progress.step, "dim" if progress.outcome else "cyan")
            cells = [
                Text(printable(progress.id), no_wrap=True),
                Text(progress.step, colour),
                Text(str(progress.attempt or "")),
                Text(f"{seconds // 60}:{seconds % 60:02}"),
            ]
            if "cost" in names:
                cells.append(Text("" if progress.cost_usd is None else f"${progress.cost_usd:.2f}"))
            if "worker" in names:
                cells.append(Text(printable(progress.worker or "")))
            table.add_row(*cells)
        hidden = Counter(row.progress.step for row in by_priority[room:])
        rest = ", ".join(f"{count} {step}" for step, count in hidden.items())
        more = [Text(f"and {rest}", "dim", no_wrap=True, overflow="ellipsis")] if rest else []
        # The cursor rests on an empty line, where an echoed ^C cannot wrap and push the table up.
        return Group(table, *more, "")


def _priority(row: _Row) -> tuple[bool, bool, float]:
    """Orders the rows for a short window: running issues, then failures, then the last to end."""
    if not row.progress.outcome:
        return False, False, row.started
    return True, row.progress.step != OutcomeKind.FAILED, -row.changed
