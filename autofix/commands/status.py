"""`autofix status`: what is going on, and what needs a person. It changes nothing."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum, auto
from typing import Any

from autofix.commands.attention import Conflicting, GivenUp, given_up
from autofix.commands.consistency import ConsistencyCheck
from autofix.commands.run import Options, choose
from autofix.errors import AutofixError
from autofix.model import Issue, IssueStatus, OutcomeKind, Step
from autofix.pipeline.blame import MOST_ERRORS_IN_A_ROW, STOPPED
from autofix.pipeline.result import JSON_VERSION
from autofix.project import Project
from autofix.state.history import History, RunRow
from autofix.state.journal import Journal
from autofix.workspace import live_runs
from autofix.workspace.issue_files import FOLDER

_MOST_IDLE = 30 * 60
_MOST_WAITING = 15
_MOST_LINES = 20


class Kind(StrEnum):
    STALLED = auto()
    DISAGREEMENT = auto()
    UNREACHABLE = auto()
    ERRORS = auto()
    WAITING = auto()


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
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
    failed: Sequence[GivenUp]
    rejected: Sequence[GivenUp]
    conflicting: Sequence[Conflicting]

    @property
    def exit_code(self) -> int:
        return int(any(finding.kind != Kind.WAITING for finding in self.findings))

    def document(self) -> dict[str, Any]:
        return {"version": JSON_VERSION, **asdict(self)}

    def summary(self) -> Iterator[str]:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        yield f"Issues: {counts}; {self.eligible} eligible and waiting"
        for now in self.running:
            doing = f"{now.id} {now.step}" if now.id else "no issue in hand"
            yield f"Running: {now.command}, {doing}, last progress {now.idle_seconds // 60} min ago"
        yield from (f"Held by a person: .worktree/{id}" for id in self.held)
        yield from _cut([f"Failed: {one.id}: {one.reason}" for one in self.failed])
        yield from _cut([f"Rejected: {one.id}: {one.reason}" for one in self.rejected])
        yield from _cut([f"Conflicting: {one}" for one in self.conflicting])
        if self.conflicting:
            yield "  `autofix sync --refresh` redoes those that conflict with the base."
        for finding in self.findings:
            yield ": ".join(filter(None, [finding.kind, finding.id, finding.problem]))
            yield f"  {finding.advice}"
        if not (self.findings or self.failed or self.rejected or self.conflicting):
            yield "No findings."


def status(project: Project) -> Status:
    with Journal(project.state, create=False) as journal:
        return _status(project, journal)


def _cut(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"  and {more} more: see --json"] if more > 0 else lines


def _status(project: Project, journal: Journal) -> Status:
    history, consistency = History(journal), ConsistencyCheck(project, journal)
    live = [run for run in history.unfinished_runs() if live_runs.is_alive(project.git, run.owner)]
    running = [now for run in live for now in _running(project, history, run)]
    held = [lease.id for lease in project.leases.held()]
    # A run that is still going may not have written back yet.
    busy = {id for run in live for id, *_ in history.steps(run.id)}
    findings = [*_stalled(running), *_killed(project, history)]
    conflicting = []
    try:
        for id, problem, advice in consistency.disagreements(ignoring=busy):
            findings.append(Finding(Kind.DISAGREEMENT, id, problem, advice))
        conflicting = consistency.conflicting()
    except AutofixError as error:
        advice = "The backlog could not be compared with the forge. Mend that, and ask again."
        findings.append(Finding(Kind.UNREACHABLE, None, str(error), advice))

    issues = consistency.issues
    findings += _errors(history, issues)
    taken = {*held, *(now.id for now in running)}
    eligible = sum(
        decision.is_work and issues[issue.id].status == IssueStatus.OPEN and issue.id not in taken
        for issue, decision in choose(project, (), Options())
    )
    if eligible > _MOST_WAITING:
        advice = "Run `autofix run --all`, or raise its --limit or the [budget] that holds it back."
        findings.append(
            Finding(Kind.WAITING, None, f"{eligible} eligible issues are waiting", advice)
        )
    counts = Counter("broken" if i.broken else i.status or "none" for i in issues.values())
    usual = {usual.value: 0 for usual in IssueStatus}
    failed, rejected = given_up(journal, issues.values())
    return Status(usual | counts, eligible, running, held, findings, failed, rejected, conflicting)


def _running(project: Project, history: History, run: RunRow) -> list[Running]:
    folder, now, command = project.git.root / FOLDER, time.time(), run.command
    last_steps = {id: (step, attempt, at) for id, at, step, attempt in history.steps(run.id)}
    ended = {id: at for id, at, *_ in history.outcomes(run.id)}
    progress = {id: at for id, (_, _, at) in last_steps.items()}
    for id, at in progress.items():
        with suppress(OSError):
            progress[id] = max(at, (folder / f"{id}.log").stat().st_mtime)
    latest = max([run.started, *progress.values(), *ended.values()])
    if command == "heal ci":  # It has no steps in the journal.
        logs = (log.stat().st_mtime for log in folder.glob("HEAL-*.log"))
        latest = now if live_runs.waits_for_a_command(run.owner) else max([latest, *logs])
    found = []
    for id, (step, attempt, at) in sorted(last_steps.items()):
        leased = (folder / id).is_symlink()
        if ended.get(id, 0) < at and (leased or step != Step.REGRESSION):
            # Without a worktree it waits for its turn, which comes as long as the run moves.
            idle = now - (progress[id] if leased else latest)
            found.append(Running(command, id, step, attempt, max(int(idle), 0)))
    return found or [Running(command, None, None, None, max(int(now - latest), 0))]


def _stalled(running: Sequence[Running]) -> Iterator[Finding]:
    for now in running:
        if now.idle_seconds >= _MOST_IDLE and now.command != "fix":  # That waits for a person.
            look = f"Read .worktree/{now.id}.log. " if now.id else ""
            yield Finding(
                Kind.STALLED,
                now.id,
                f"`autofix {now.command}` shows no progress for {now.idle_seconds // 60} minutes",
                f"{look}If it hangs, stop it: the next run goes on from there.",
            )


def _killed(project: Project, history: History) -> Iterator[Finding]:
    """Only the newest run counts, since each one clears up after those before it."""
    run = history.newest_run()
    is_gone = run and not (run.ended or live_runs.is_alive(project.git, run.owner))
    # Asked twice, since it may have ended well between the two looks.
    if run and is_gone and history.newest_run() == run:
        problem = f"the journal has `autofix {run.command}` as running, but its process is gone"
        yield Finding(Kind.DISAGREEMENT, None, problem, "Run it again: it goes on from there.")


def _errors(history: History, issues: dict[str, Issue]) -> Iterator[Finding]:
    """Finds a series of errors since the last fix that passed, on issues that are still open."""
    errors = [
        outcome
        for outcome in history.setbacks_since_a_pass()
        if outcome.kind == OutcomeKind.FAILED or outcome.fault
        if not (outcome.error or "").startswith(STOPPED)
        if outcome.id in issues and issues[outcome.id].status == IssueStatus.OPEN
    ]
    if len(errors) > MOST_ERRORS_IN_A_ROW:
        last = errors[-1]
        yield Finding(
            Kind.ERRORS,
            None,
            f"{len(errors)} errors in a row, the last on {last.id}: {last.error}",
            f"Look for a common cause, with `autofix doctor` and in .worktree/{last.id}.log.",
        )
