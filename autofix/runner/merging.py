"""Finds which fixes clash, in their text or only once they run together, and an order to merge."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations

from autofix.errors import AutofixError, Interrupted
from autofix.model import Candidate, Clash, Outcome, Proposal, PullRequest
from autofix.publishing import conflicts, description
from autofix.runner.job import Job
from autofix.runner.project import log
from autofix.runner.session import Session
from autofix.validation.validator import Breakage
from autofix.workspace import process
from autofix.workspace.locks import locked
from autofix.workspace.merges import Trial

_LEASE = ".merged"
"""No id starts with a dot, so this names no issue's log."""


@dataclass(frozen=True)
class Head:
    """A branch of ours, with the base merged in."""

    branch: str
    commit: str
    ids: tuple[str, ...]


@dataclass
class Merging:
    order: list[str] = field(default_factory=list)
    clashes: defaultdict[str, list[Clash]] = field(default_factory=lambda: defaultdict(list))

    def add(self, heads: Sequence[Head], files: Sequence[str], broken: Breakage | None) -> None:
        failure, tests = (broken.failure, broken.tests) if broken else (None, ())
        for ours, theirs in permutations(heads, 2):
            for id in ours.ids:
                self.clashes[id] += (
                    Clash(other, tuple(files), failure, tests) for other in theirs.ids
                )


def survey(session: Session, jobs: Sequence[Job]) -> list[str]:
    """Notes the clashes on the jobs and their pull requests. Returns the order to merge in."""
    outcomes = [job.outcome for job in jobs if job.outcome and job.outcome.commit]
    merging = Merging()
    try:
        if outcomes:
            process.pause(0)
            merging = _try_together(session, outcomes)
            for job in jobs:
                if job.outcome and (clashes := merging.clashes.get(job.task.id)):
                    job.amend(conflicts_with=tuple(clashes))
            _tell_pull_requests(session, merging, [job.pull for job in jobs if job.pull])
    except (AutofixError, OSError) as error:
        log.warning(f"the search for conflicts between the fixes was cut short: {error}")
    except Interrupted:
        pass
    return merging.order


def _try_together(session: Session, outcomes: Sequence[Outcome]) -> Merging:
    """Covers the fixes of this run and the open pull requests of earlier ones."""
    merging, trial = Merging(), Trial(session.git, session.project.remote.base_commit())
    heads = _heads(session, trial, outcomes)
    clashing = trial.conflicts([head.commit for head in heads])
    for (i, j), files in clashing.items():
        merging.add([heads[i], heads[j]], files, None)

    taken: list[int] = []
    merged = trial.base
    for j, head in enumerate(heads):
        if not any((i, j) in clashing for i in taken):  # noqa: SIM102
            if further := trial.merge(merged, head.commit):
                merged = further
                taken.append(j)
    together = [heads[index] for index in taken]
    if len(together) > 1:
        _drop_what_breaks(session, trial, together, merged, merging)
    merging.order = [id for head in together for id in head.ids]
    return merging


def _tell_pull_requests(session: Session, merging: Merging, new: Sequence[PullRequest]) -> None:
    """Rewrites the note on conflicts wherever it is missing or out of date."""
    pulls = {p.branch: p for p in (*session.open_pulls, *new) if description.tasks_of(p)}
    names = {id: pull.name for pull in pulls.values() for id in description.tasks_of(pull)}

    def noted(pull: PullRequest) -> str:
        id = next(iter(description.tasks_of(pull)))
        return conflicts.with_note(pull.body, id, merging.clashes.get(id, []), names, merging.order)

    for known in pulls.values():
        if noted(known) != known.body:
            pull = session.forge.find(known.branch)  # A person may have edited it since.
            if pull and pull.state == "open" and description.tasks_of(pull):
                base = session.project.remote.base
                session.forge.update(
                    pull, Proposal(pull.branch, base, pull.title, noted(pull), False)
                )


def _heads(session: Session, trial: Trial, outcomes: Sequence[Outcome]) -> list[Head]:
    """Most severe first. One that conflicts with the base is left to `sync --refresh`."""
    tips, ids = {}, defaultdict(list)
    pushed = session.project.remote.unmerged() if session.open_pulls else {}
    for pull in session.open_pulls:
        if pull.branch in pushed and (tasks := description.tasks_of(pull)):
            tips[pull.branch], ids[pull.branch] = pushed[pull.branch], list(tasks)
    for outcome in outcomes:
        if outcome.branch and outcome.commit:
            tips[outcome.branch] = outcome.commit
            ids[outcome.branch].append(outcome.id)
    rank = {issue.id: place for place, issue in enumerate(session.project.select([]))}
    branches = sorted(tips, key=lambda branch: min(rank.get(id, len(rank)) for id in ids[branch]))
    return [
        Head(branch, commit, tuple(dict.fromkeys(ids[branch])))
        for branch in branches
        if (commit := trial.update(tips[branch]))
    ]


def _drop_what_breaks(
    session: Session, trial: Trial, heads: list[Head], merged: str, merging: Merging
) -> None:
    """One run of the checks if all is well. Else the least severe of each bad set gives way."""
    git, everything = session.git, tuple(heads)
    turn = locked(git.folder / "autofix" / "locks" / "merging")
    with turn, session.pool.lease(_LEASE, trial.base) as worktree:
        worktree.prepare(worktree.base_tree)

        @cache
        def breakage(group: tuple[Head, ...]) -> Breakage | None:
            commit = merged if group == everything else trial.merge_all(h.commit for h in group)
            if not commit or not group:
                return None
            worktree.shell.note(f"together: {', '.join(id for head in group for id in head.ids)}")
            candidate = Candidate(trial.base, git.tree_of(commit))
            return session.workshop.validator.breakage(worktree, candidate)

        while len(heads) > 1 and breakage(tuple(heads)):
            culprits = _smallest_failing(tuple(heads), breakage)
            merging.add(culprits, (), breakage(culprits))
            heads.remove(culprits[-1])


def _smallest_failing(
    heads: tuple[Head, ...], fails: Callable[[tuple[Head, ...]], object]
) -> tuple[Head, ...]:
    """Last to first: each member ends the shortest prefix that fails with those found so far."""
    found: tuple[Head, ...] = ()
    while heads and not (found and fails(found)):
        lengths = range(1, len(heads))
        last = bisect_left(lengths, True, key=lambda n: bool(fails(heads[:n] + found)))
        heads, found = heads[:last], (heads[last], *found)
    return found
