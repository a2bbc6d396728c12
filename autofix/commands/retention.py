"""Removes what is older than `retention_days`: merged branches, logs, runs and audit entries."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from autofix.commands import merged_branches
from autofix.errors import AutofixError, Postponed
from autofix.model import IssueStatus, PullRequest, PullState
from autofix.pipeline.run import Run
from autofix.project import Project
from autofix.publishing.description import tasks_of
from autofix.state import pruning
from autofix.state.history import History
from autofix.state.journal import Fact
from autofix.text import listed, log
from autofix.workspace import live_runs, process
from autofix.workspace.issue_files import FOLDER

_DAY = 86400


@dataclass
class Removed:
    branches: list[str] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    runs: int = 0
    audit_entries: int = 0

    def summary(self) -> Iterator[str]:
        if self.branches:
            yield f"Merged branches removed: {listed(self.branches, 20)}"
        counts = {"Logs": len(self.logs), "Runs": self.runs, "Audit entries": self.audit_entries}
        yield from (f"{what} removed: {count}" for what, count in counts.items() if count)


def clean(run: Run, ids: Collection[str]) -> Removed:
    """Also removes merged branches and their logs, however new. With `ids`, only theirs."""
    project, branches, merged = run.project, list[str](), set[str]()
    try:
        found = merged_branches.by_the_journal(run, math.inf)
        found = [one for one in found if not ids or one.ids.intersection(ids)]
        branches += merged_branches.remove(run, found)
        if not ids:
            found += merged_branches.by_the_forge(project)
            branches += merged_branches.remove(run, [f for f in found if f.branch not in branches])
        merged = {id for one in found if one.branch in branches for id in one.ids}
    except AutofixError as error:
        log.warning(f"only the branches that `autofix sync` saw merged were removed: {error}")
    logs = _remove_logs(run, _with_a_needless_log(run, merged, ids))
    old = Removed() if ids else apply(run)
    return replace(old, branches=branches + old.branches, logs=logs + old.logs)


def apply(run: Run) -> Removed:
    """A failure is only a warning: the next command tries again."""
    removed = Removed()
    if not (days := run.project.config.retention_days):
        return removed
    before = time.time() - days * _DAY
    try:
        process.pause(0)
        removed.logs = _remove_logs(run, _logs_older_than(run, before))
        removed.branches = merged_branches.remove(run, merged_branches.by_the_journal(run, before))
        _remove_texts(run.project, before)
        removed.runs = _prune_journal(run, before)
        removed.audit_entries = run.events.audit.prune(before)
    except (AutofixError, OSError) as error:
        log.warning(f"not all that is older than {days} days was removed: {error}")
    return removed


def _with_a_needless_log(run: Run, merged: set[str], among: Collection[str]) -> set[str]:
    """The merged issues, less those that have been tried again since or whose regression fails."""
    journal, history = run.journal, History(run.journal)
    pulls = history.pulls()
    noted = {id for id, _, _, state, _ in pulls if state == PullState.MERGED}
    noted -= {id for id, _, _, state, _ in pulls if state == PullState.OPEN}
    in_work = history.with_saved_work() | {id for id, _ in journal.refusals()}
    base = _base(run.project)
    return {
        id
        for id in (merged | noted) - in_work
        if (not among or id in among) and not journal.fact(Fact.FAILED_REGRESSION, id, base)
    }


def _base(project: Project) -> str:
    with suppress(AutofixError):  # `clean` needs no remote.
        return project.remote.base_commit()
    return ""


def _remove_logs(run: Run, ids: Collection[str]) -> list[str]:
    """Leaves those of issues that a run or a person has. Returns the paths of the others."""
    project, removed = run.project, []
    for id in sorted(ids):
        paths = [project.git.root / FOLDER / name for name in (f"{id}.log", f".{id}.check.log")]
        if any(path.exists() for path in paths) and not project.leases.is_held(id):
            with suppress(Postponed), project.claim(id):
                for path in paths:
                    with suppress(FileNotFoundError):
                        path.unlink()
                        removed.append(f"{FOLDER}/{path.name}")
    return removed


def _logs_older_than(run: Run, before: float) -> set[str]:
    old, new = set[str](), set[str]()
    for path in (run.project.git.root / FOLDER).glob("*.log"):
        is_of_check = path.name.startswith(".") and path.name.endswith(".check.log")
        id = path.name[1:].removesuffix(".check.log") if is_of_check else path.stem
        with suppress(FileNotFoundError):
            (old if path.stat().st_mtime < before else new).add(id)
    return old - new


def _remove_texts(project: Project, before: float) -> None:
    """The local forge's texts of fixed issues. It needs those whose branch looks unmerged."""
    texts = (project.git.root / FOLDER).glob("*.pr.md")
    if old := [path for path in texts if path.stat().st_mtime < before]:
        fixed, unmerged = _fixed(project), project.remote.unmerged()
        for path in old:
            branch = project.branch_name(path.name.removesuffix(".pr.md"))
            pull = PullRequest(branch, PullState.MERGED, body=path.read_text("utf-8", "replace"))
            if branch not in unmerged and (tasks := tasks_of(pull)) and fixed.issuperset(tasks):
                path.unlink(missing_ok=True)


def _fixed(project: Project) -> set[str]:
    with suppress(AutofixError):  # `clean` needs no backlog.
        return {issue.id for issue in project.issues if issue.status == IssueStatus.FIXED}
    return set()


def _prune_journal(run: Run, before: float) -> int:
    project, history, fixed = run.project, History(run.journal), _fixed(run.project)
    # Where a person sets the status and nobody syncs, the journal never hears of the merge.
    needed = {
        id
        for id, _, _, state, ended in history.pulls()
        if (id not in fixed if state == PullState.OPEN else (ended or 0) >= before)
    }
    needed |= (history.with_saved_work() - fixed) | {lease.id for lease in project.leases.held()}
    live = [r for r in history.unfinished_runs() if live_runs.is_alive(project.git, r.owner)]
    runs = {row.id for row in (*live, *history.runs_with_issues()[:1])}
    return pruning.prune(run.journal, before, runs=runs, subjects={*needed, _base(project)})
