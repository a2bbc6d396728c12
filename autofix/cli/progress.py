"""Shows a run as it goes: a live table in a terminal, plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from autofix.cli.output import note, printable
from autofix.runner.job import Progress
from autofix.runner.result import reason_of

if TYPE_CHECKING:
    from rich.table import Table

_COLOURS = {"opened": "green", "validated": "green", "failed": "red", "deferred": "yellow"}


@contextmanager
def watching() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield plain_line
        return
    from rich.console import Console
    from rich.live import Live

    board, console = _Board(), Console(stderr=True)
    with Live(
        console=console,
        get_renderable=lambda: board.table(console.height - 4),
        redirect_stdout=False,
    ):
        yield board.update


def plain_line(progress: Progress) -> None:
    outcome = progress.outcome
    if outcome:
        detail = (
            f" {outcome.pull.name}"
            if outcome.kind == "opened" and outcome.pull
            else f": {reason_of(outcome)}"
        )
    else:
        detail = f" (attempt {progress.attempt})" if progress.step in ("agent", "validate") else ""
    note(f"{time.strftime('%H:%M:%S')} {progress.id} {progress.step}{detail}")


class _Board:
    def __init__(self) -> None:
        self._rows: dict[str, tuple[Progress, float, float]] = {}

    def update(self, progress: Progress) -> None:
        now = time.monotonic()
        started = self._rows[progress.id][1] if progress.id in self._rows else now
        self._rows[progress.id] = (progress, started, now)

    def table(self, height: int) -> "Table | str":
        from rich.table import Column, Table
        from rich.text import Text

        rows = list(self._rows.values())
        if not rows:
            return ""
        # Where the terminal is too short, the issues that are done give way.
        shown = sorted(rows, key=lambda row: row[0].outcome is not None)[: max(height, 1)]
        numbers = (Column(name, justify="right") for name in ("attempt", "time", "cost"))
        table = Table("issue", Column("step", min_width=9), *numbers, box=None, pad_edge=False)
        if len(rows) > len(shown):
            table.caption = f"and {len(rows) - len(shown)} more"
        for progress, started, changed in sorted(shown, key=lambda row: row[1]):
            seconds = int((changed if progress.outcome else time.monotonic()) - started)
            table.add_row(
                Text(printable(progress.id)),
                Text(
                    progress.step,
                    _COLOURS.get(progress.step, "dim" if progress.outcome else "cyan"),
                ),
                str(progress.attempt or ""),
                f"{seconds // 60}:{seconds % 60:02}",
                "" if progress.cost_usd is None else f"${progress.cost_usd:.2f}",
            )
        return table
