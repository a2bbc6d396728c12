"""Removes old runs from the journal. Saved work, refusals and what `report --since` counts stay."""

import json
from collections.abc import Collection

from autofix.model import Outcome
from autofix.state import untouched
from autofix.state.history import COUNTED
from autofix.state.journal import Fact, Journal, load

_EXPIRING = (
    *(Fact.BRANCH, Fact.FAILED_TREES, Fact.FAILED_REFRESH),
    *(Fact.FAILED_REGRESSION, Fact.COMPARISONS),
)
_OF_A_REMOVED_RUN = "time < ? AND run NOTNULL AND run NOT IN (SELECT id FROM runs)"
_LEAST_PAGES_TO_GIVE_BACK = 64


def prune(
    journal: Journal, before: float, *, runs: Collection[str], subjects: Collection[str]
) -> int:
    """Keeps `runs`, and what is known of `subjects`, which are issues and commits.

    Returns the number of runs removed. If it is cut short, the next call finishes it.
    """
    tried = journal.query("SELECT DISTINCT run, issue FROM attempts WHERE time < ?", before)
    tried += journal.query("SELECT run, issue FROM outcomes WHERE kind = 'opened' AND run NOTNULL")
    kept = {*runs, *(run for run, issue in tried if issue in subjects)}
    old = journal.query("SELECT id FROM runs WHERE coalesce(ended, started) < ?", before)
    removed = [run for (run,) in old if run not in kept]
    for run in removed:
        # The run's command tells which outcomes count, so this comes before its removal.
        counted = f"SELECT max(rowid) FROM outcomes WHERE run = ? AND {COUNTED} GROUP BY issue"
        journal.query(f"DELETE FROM outcomes WHERE run = ? AND rowid NOT IN ({counted})", run, run)
        untouched.drop_run(journal, run)
    for table in ("steps", "attempts"):
        journal.query(f"DELETE FROM {table} WHERE {_OF_A_REMOVED_RUN}", before)
    journal.query(f"UPDATE costs SET run = NULL WHERE {_OF_A_REMOVED_RUN}", before)
    for row, text in journal.query(
        f"SELECT rowid, outcome FROM outcomes WHERE {_OF_A_REMOVED_RUN}", before
    ):
        journal.query(
            "UPDATE outcomes SET run = NULL, title = '', outcome = ? WHERE rowid = ?",
            *(_figures_of(load(Outcome, text)), row),
        )
    for kind in _EXPIRING:
        sql = "SELECT key FROM facts WHERE key GLOB ? AND time < ?"
        for (key,) in journal.query(sql, kind.replace("{}", "*"), before):
            if not any(word in subjects for word in key.split()):
                journal.query("DELETE FROM facts WHERE key = ?", key)
    [(free, pages)] = journal.query("SELECT * FROM pragma_freelist_count, pragma_page_count")
    if free > max(pages // 4, _LEAST_PAGES_TO_GIVE_BACK):
        journal.query("VACUUM")
    return len(removed)


def _figures_of(outcome: Outcome) -> str:
    """An `Outcome` with only the fields that are counted or required."""
    verdict, pull = outcome.verdict, outcome.pull
    fields = {
        "id": outcome.id,
        "decision": {"kind": outcome.decision.kind, "reasons": []},
        "kind": outcome.kind,
        "attempts": outcome.attempts,
        "verdict": verdict and {"evidence": verdict.evidence},
        "pull": pull and {"branch": pull.branch, "state": pull.state, "number": pull.number},
    }
    return json.dumps(fields, separators=(",", ":"))
