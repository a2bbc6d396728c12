"""`autofix status`: what is going on, and what needs a person. It changes nothing."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from typing import Any

from autofix.commands.consistency import Agreement
from autofix.errors import AutofixError
from autofix.model import Issue, Outcome
from autofix.pipeline import batch
from autofix.pipeline.attempts import MOST_ERRORS_IN_A_ROW
from autofix.pipeline.result import JSON_VERSION
from autofix.project import Project
from autofix.state import journal
from autofix.workspace import live_runs
from autofix.workspace.git import POOL
from autofix.workspace.leases import Leases

_MOST_IDLE = 30 * 60
_MOST_WAITING = 15

Query = Callable[..., list[Any]]


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    """stalled, disagreement, unreachable, errors or waiting."""
    id: str | None
    problem: str
    advice: str


@dataclass(frozen=True, slots=True)
class Running:
    command: str
    id: str | None
    """None while the run has no issue in hand."""
    step: str | None
    attempt: int | None
    idle_seconds: int


@dataclass(frozen=True)
class Status:
    counts: dict[str, int]
    eligible: int
    running: Sequence[Running]
    held: Sequence[str]
    findings: Sequence[Finding]

    @property
    def exit_code(self) -> int:
        return int(any(finding.kind != "waiting" for finding in self.findings))

    def document(self) -> dict[str, Any]:
        return {"version": JSON_VERSION, **asdict(self)}

    def summary(self) -> Iterator[str]:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        yield f"Issues: {counts}; {self.eligible} eligible and waiting"
        for now in self.running:
            doing = f"{now.id} {now.step}" if now.id else "no issue in hand"
            yield f"Running: {now.command}, {doing}, last progress {now.idle_seconds // 60} min ago"
        yield from (f"Held by a person: .worktree/{id}" for id in self.held)
        for finding in self.findings:
            yield ": ".join(filter(None, [finding.kind, finding.id, finding.problem]))
            yield f"  {finding.advice}"
        if not self.findings:
            yield "No findings."


def patrol(project: Project) -> Status:
    with ExitStack() as stack:
        query: Query = lambda *_: []  # noqa: E731
        if (project.state / journal.FILE_NAME).exists():
            query = stack.enter_context(closing(journal.Journal(project.state))).query
        return _patrol(project, query)


def _patrol(project: Project, query: Query) -> Status:
    git = project.git
    runs = query("SELECT id, owner, command, started FROM runs WHERE ended IS NULL")
    live = [run for run in runs if live_runs.is_alive(git, run[1])]
    running = [now for id, _, *about in live for now in _running(project, query, id, *about)]
    held = [lease.id for lease in Leases(git, project.config).held()]
    # A run that is still going may not have written back yet.
    busy = {id for run in live for (id,) in query("SELECT issue FROM steps WHERE run = ?", run[0])}
    findings = [*_stalled(running), *_killed(project, query)]

    agreement = Agreement(project, query)
    try:
        for id, problem, advice in agreement.breaches(ignoring=busy):
            findings.append(Finding("disagreement", id, problem, advice))
    except AutofixError as error:
        advice = "The backlog could not be compared with the forge. Mend that, and ask again."
        findings.append(Finding("unreachable", None, str(error), advice))

    issues = agreement.issues
    findings += _errors(query, issues)
    taken = {*held, *(now.id for now in running)}
    eligible = sum(
        decision.is_work and issues[issue.id].status == "open" and issue.id not in taken
        for issue, decision in batch.choose(project, (), batch.Options())
    )
    if eligible > _MOST_WAITING:
        advice = "Run `autofix run --all`, or raise its --limit or the [budget] that holds it back."
        findings.append(Finding("waiting", None, f"{eligible} eligible issues are waiting", advice))
    counts = Counter("broken" if i.broken else i.status or "none" for i in issues.values())
    usual = dict.fromkeys(("open", "in_progress", "fixed"), 0)
    return Status({**usual, **counts}, eligible, running, held, findings)


def _running(project: Project, query: Query, run: str, command: str, began: float) -> list[Running]:
    folder, now = (project.git.root / POOL).parent, time.time()
    steps = query(
        "SELECT issue, name, attempt, max(time) FROM steps WHERE run = ? GROUP BY issue", run
    )
    ended = dict(query("SELECT issue, time FROM outcomes WHERE run = ?", run))
    progress = {id: at for id, _, _, at in steps}
    for id, at in progress.items():
        with suppress(OSError):
            progress[id] = max(at, (folder / f"{id}.log").stat().st_mtime)
    latest = max([began, *progress.values(), *ended.values()])
    found = []
    for id, step, attempt, at in steps:
        leased = (folder / id).is_symlink()
        if ended.get(id, 0) < at and (leased or step != "regression"):
            # Without a worktree it waits for its turn, which comes as long as the run moves.
            idle = now - (progress[id] if leased else latest)
            found.append(Running(command, id, step, attempt, max(int(idle), 0)))
    return found or [Running(command, None, None, None, max(int(now - latest), 0))]


def _stalled(running: Sequence[Running]) -> Iterator[Finding]:
    for now in running:
        if now.idle_seconds >= _MOST_IDLE and now.command != "fix":  # That waits for a person.
            look = f"Read .worktree/{now.id}.log. " if now.id else ""
            yield Finding(
                "stalled",
                now.id,
                f"`autofix {now.command}` shows no progress for {now.idle_seconds // 60} minutes",
                f"{look}If it hangs, stop it: the next run goes on from there.",
            )


def _killed(project: Project, query: Query) -> Iterator[Finding]:
    """Only the newest run counts, since each one clears up after those before it."""
    newest = "SELECT owner, command, ended FROM runs ORDER BY started DESC LIMIT 1"
    for owner, command, ended in (rows := query(newest)):
        # Asked twice, since it may have ended well between the two looks.
        if not (ended or live_runs.is_alive(project.git, owner)) and query(newest) == rows:
            problem = f"the journal has `autofix {command}` as running, but its process is gone"
            yield Finding("disagreement", None, problem, "Run it again: it goes on from there.")


def _errors(query: Query, issues: dict[str, Issue]) -> Iterator[Finding]:
    """Since the last fix that passed. An issue that a person has dealt with no longer counts."""
    rows = query(
        "SELECT outcome FROM outcomes WHERE kind IN ('failed', 'deferred') AND rowid > "
        "(SELECT coalesce(max(rowid), 0) FROM outcomes WHERE kind IN ('opened', 'validated')) "
        "AND run IN (SELECT id FROM runs WHERE command IN ('run', 'sync', 'revise')) "
        "ORDER BY rowid"
    )
    errors = [
        outcome
        for outcome in (journal.load(Outcome, text) for (text,) in rows)
        if outcome.kind == "failed" or outcome.fault
        if outcome.id in issues and issues[outcome.id].status == "open"
    ]
    if len(errors) > MOST_ERRORS_IN_A_ROW:
        last = errors[-1]
        yield Finding(
            "errors",
            None,
            f"{len(errors)} errors in a row, the last on {last.id}: {last.error}",
            f"Look for a common cause, with `autofix doctor` and in .worktree/{last.id}.log.",
        )
