"""Keeps the issues that a run skipped or deferred as they were, which most nights is nearly all.

They are stored compressed, and a run that did nothing else lasts only until the next like it.
"""

import json
import zlib
from collections.abc import Collection, Iterator

from autofix.model import Issue, Outcome, OutcomeKind
from autofix.state.journal import Fact, Journal, dump

KINDS = (OutcomeKind.SKIPPED, OutcomeKind.DEFERRED)


def save(journal: Journal, run: str, entries: Collection[tuple[Issue, Outcome]]) -> None:
    for kind in KINDS:
        rows = [
            (issue.id, issue.task.title, issue.type, issue.severity, dump(outcome))
            for issue, outcome in entries
            if outcome.kind == kind
        ]
        if rows:
            packed = zlib.compress(json.dumps(rows).encode())
            journal.set_fact(Fact.UNTOUCHED, kind, run, value=packed)


def read(journal: Journal, run: str) -> Iterator[tuple[str, float, str, str, str, str]]:
    """Yields rows like those of `History.outcomes`."""
    sql = "SELECT time, value FROM facts WHERE key IN (?, ?)"
    for time, packed in journal.query(sql, *_keys(run)):
        for id, title, type, severity, outcome in json.loads(zlib.decompress(packed)):
            yield id, time, title, type, severity, outcome


def exists(kind: OutcomeKind) -> str:
    """An SQL condition on a row of `runs`."""
    return f"EXISTS (SELECT 1 FROM facts WHERE key = '{Fact.UNTOUCHED.format(kind, '')}' || id)"


def drop_run(journal: Journal, run: str) -> None:
    journal.query("DELETE FROM facts WHERE key IN (?, ?)", *_keys(run))
    journal.query("DELETE FROM runs WHERE id = ?", run)


def drop_idle_runs(journal: Journal, command: str) -> None:
    for (run,) in journal.query(
        "SELECT id FROM runs WHERE command = ? AND ended IS NOT NULL "
        "AND NOT EXISTS (SELECT 1 FROM steps WHERE run = id) "
        "AND NOT EXISTS (SELECT 1 FROM outcomes WHERE run = id) "
        "AND id NOT IN (SELECT run FROM costs WHERE run NOTNULL)",
        command,
    ):
        drop_run(journal, run)


def _keys(run: str) -> list[str]:
    return [Fact.UNTOUCHED.format(kind, run) for kind in KINDS]
