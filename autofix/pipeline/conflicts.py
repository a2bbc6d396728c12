"""Finds which fixes clash, in their text or only once they run together, and an order to merge."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

from autofix.errors import AutofixError, Interrupted
from autofix.model import Candidate, Conflict, Outcome, Proposal, PullRequest
from autofix.pipeline.record import Job
from autofix.pipeline.run import Session
from autofix.project import log
from autofix.publishing import conflict_note as conflicts
from autofix.publishing import description
from autofix.validation.validator import Breakage
from autofix.workspace import process
from autofix.workspace.locks import locked
from autofix.workspace.merges import Trial, on_base

Group = tuple[int, ...]
"""Heads, by their index, most severe first."""
_DUE = "conflicts are yet to be looked for"
_LEASE = ".merged"
"""No id starts with a dot, so this names no issue's log."""


@dataclass(frozen=True)
class Head:
    """A branch of ours, with the base merged in."""

    commit: str
    ids: tuple[str, ...]


@dataclass
class Merging:
    base: str
    order: list[str] = field(default_factory=list)
    clashes: defaultdict[str, list[Conflict]] = field(default_factory=lambda: defaultdict(list))

    def add(self, heads: Sequence[Head], files: Sequence[str], broken: Breakage | None) -> None:
        failure, tests = (broken.failure, broken.tests) if broken else (None, ())
        for head in heads:
            # One that fails by itself clashes with what the base has gained since.
            others = [id for other in heads if other != head for id in other.ids] or [self.base]
            for id in head.ids:
                self.clashes[id] += (
                    Conflict(other, tuple(files), failure, tests) for other in others
                )


def expect_fixes(session: Session) -> None:
    """If this run is killed, the next one makes the survey even though it has no new fix."""
    session.journal.set_fact(_DUE, "yes")


def survey(session: Session, jobs: Sequence[Job]) -> list[str]:
    """Notes the clashes on the jobs and their pull requests. Returns the order to merge in."""
    outcomes = [job.outcome for job in jobs if job.outcome and job.outcome.commit]
    merging = Merging(session.project.remote.base_name)
    try:
        if outcomes or session.journal.fact(_DUE) == "yes":
            process.pause(0)
            merging = _try_together(session, outcomes)
            for job in jobs:
                if job.outcome and (clashes := merging.clashes.get(job.task.id)):
                    job.amend(conflicts_with=tuple(clashes))
            _tell_pull_requests(session, merging, [job.pull for job in jobs if job.pull])
        session.journal.set_fact(_DUE, "no")
    except (AutofixError, OSError) as error:
        log.warning(f"the search for conflicts between the fixes was cut short: {error}")
    except Interrupted:
        pass
    return merging.order


def _try_together(session: Session, outcomes: Sequence[Outcome]) -> Merging:
    """Covers the fixes of this run and the open pull requests of earlier ones."""
    remote = session.project.remote
    merging, base = Merging(remote.base_name), remote.base_commit()
    heads = _heads(session, base, outcomes)
    together: Group = tuple(range(len(heads)))
    if len(heads) > 1:
        trial = Trial(session.git, base, [head.commit for head in heads])
        clashing = trial.conflicts()
        for pair, files in clashing.items():
            merging.add([heads[index] for index in pair], files, None)
        peaceful: list[int] = []
        for j in together:
            if not any((i, j) in clashing for i in peaceful):
                peaceful.append(j)
        with _checking(session, base) as check:
            together = _without_breakage(trial, tuple(peaceful), check, heads, merging)
    merging.order = [id for index in together for id in heads[index].ids]
    return merging


def _tell_pull_requests(session: Session, merging: Merging, new: Sequence[PullRequest]) -> None:
    """Rewrites the note on conflicts wherever it is missing or out of date."""
    pulls = {p.branch: p for p in (*session.open_pulls, *new) if description.tasks_of(p)}
    names = {id: pull.name for pull in pulls.values() for id in description.tasks_of(pull)}
    names[merging.base] = "the base"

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


def _heads(session: Session, base: str, outcomes: Sequence[Outcome]) -> list[Head]:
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
        Head(commit, tuple(dict.fromkeys(ids[branch])))
        for branch in branches
        if (commit := on_base(session.git, base, base, tips[branch]))
    ]


@contextmanager
def _checking(session: Session, base: str) -> Iterator[Callable[[str, str], Breakage | None]]:
    turn = locked(session.git.folder / "autofix" / "locks" / "merging")
    with turn, session.pool.lease(_LEASE, base) as worktree:

        def check(tree: str, ids: str) -> Breakage | None:
            worktree.shell.note(f"together: {ids}")
            if broken := session.workshop.validator.breakage(worktree, Candidate(base, tree)):
                worktree.prepare(worktree.base_tree)  # If setup fails here too, no fix is to blame.
            return broken

        yield check


def _without_breakage(
    trial: Trial,
    group: Group,
    check: Callable[[str, str], Breakage | None],
    heads: Sequence[Head],
    merging: Merging,
) -> Group:
    """One run of the checks if all is well. Else the least severe of each bad set gives way."""

    @cache
    def breakage(some: Group) -> Breakage | None:
        if not (tree := trial.merge(some)):
            return Breakage("git cannot merge them all, though it merges any two", ())
        return check(tree, ", ".join(id for index in some for id in heads[index].ids))

    while len(group) > 1 and breakage(group):
        culprits = _smallest_failing(group, breakage)
        merging.add([heads[index] for index in culprits], (), breakage(culprits))
        group = tuple(index for index in group if index != culprits[-1])
    return group


def _smallest_failing(heads: Group, fails: Callable[[Group], object]) -> Group:
    """Last to first: each member ends the shortest prefix that fails with those found so far."""
    found: Group = ()
    while heads and not (found and fails(found)):
        lengths = range(1, len(heads))
        last = bisect_left(lengths, True, key=lambda n: bool(fails(heads[:n] + found)))
        heads, found = heads[:last], (heads[last], *found)
    return found
