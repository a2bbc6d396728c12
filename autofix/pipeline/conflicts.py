"""Finds which fixes conflict, in their text or once they run together, and an order to merge."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

from autofix.errors import AutofixError, Interrupted
from autofix.model import Candidate, Conflict, Outcome, Proposal, PullRequest, PullState
from autofix.pipeline.issue_record import IssueRecord
from autofix.pipeline.run import Run
from autofix.pipeline.upstream import Upstream
from autofix.project import Project
from autofix.publishing import conflict_note, description
from autofix.state.journal import Fact, Journal
from autofix.text import log
from autofix.validation.validator import Breakage
from autofix.workspace import process
from autofix.workspace.locks import locked
from autofix.workspace.merges import TrialMerges, on_base

Group = tuple[int, ...]
"""Heads, by their index, most severe first."""
_LEASE = ".merged"
"""No id starts with a dot, so this names no issue's log."""


@dataclass(frozen=True)
class Head:
    """A branch of ours, with the base merged in."""

    commit: str
    ids: tuple[str, ...]


@dataclass
class MergePlan:
    base: str
    order: list[str] = field(default_factory=list)
    conflicts: defaultdict[str, list[Conflict]] = field(default_factory=lambda: defaultdict(list))

    def add(self, heads: Sequence[Head], files: Sequence[str], broken: Breakage | None) -> None:
        failure, tests = (broken.failure, broken.tests) if broken else (None, ())
        for head in heads:
            # One that fails by itself conflicts with what the base has gained since.
            others = [id for other in heads if other != head for id in other.ids] or [self.base]
            for id in head.ids:
                self.conflicts[id] += (
                    Conflict(other, tuple(files), failure, tests) for other in others
                )


def mark_as_due(journal: Journal) -> None:
    """If this run is killed, the next one looks for conflicts even though it has no new fix."""
    journal.set_fact(Fact.CONFLICTS_DUE)


def find(run: Run, upstream: Upstream, records: Sequence[IssueRecord]) -> list[str]:
    """Notes the conflicts in the records and pull requests. Returns the order to merge in."""
    outcomes = [r.outcome for r in records if r.outcome and r.outcome.commit]
    plan = MergePlan(run.project.remote.base_name)
    try:
        if outcomes or run.journal.fact(Fact.CONFLICTS_DUE) == "yes":
            process.pause(0)
            plan = _try_together(run, _heads(run.project, upstream.open_pulls, outcomes))
            for record in records:
                if record.outcome and (found := plan.conflicts.get(record.task.id)):
                    record.amend(conflicts_with=tuple(found))
            new = [record.pull for record in records if record.pull]
            _tell_pull_requests(upstream, run.project.remote.base, plan, new)
        run.journal.set_fact(Fact.CONFLICTS_DUE, value="no")
    except (AutofixError, OSError) as error:
        log.warning(f"the search for conflicts between the fixes was cut short: {error}")
    except Interrupted:
        pass
    return plan.order


def _try_together(run: Run, heads: Sequence[Head]) -> MergePlan:
    remote = run.project.remote
    plan, base = MergePlan(remote.base_name), remote.base_commit()
    together: Group = tuple(range(len(heads)))
    if len(heads) > 1:
        trial = TrialMerges(run.project.git, base, [head.commit for head in heads])
        conflicting = trial.conflicts()
        for pair, files in conflicting.items():
            plan.add([heads[index] for index in pair], files, None)
        compatible: list[int] = []
        for j in together:
            if not any((i, j) in conflicting for i in compatible):
                compatible.append(j)
        with _checking(run, base) as check:
            together = _without_breakage(trial, tuple(compatible), check, heads, plan)
    plan.order = [id for index in together for id in heads[index].ids]
    return plan


def _tell_pull_requests(
    upstream: Upstream, base: str, plan: MergePlan, new: Sequence[PullRequest]
) -> None:
    """Rewrites the note on conflicts wherever it is missing or out of date."""
    pulls = {p.branch: p for p in (*upstream.open_pulls, *new) if description.tasks_of(p)}
    names = {id: pull.name for pull in pulls.values() for id in description.tasks_of(pull)}
    names[plan.base] = "the base"

    def noted(pull: PullRequest) -> str:
        id = next(iter(description.tasks_of(pull)))
        return conflict_note.with_note(pull.body, id, plan.conflicts.get(id, []), names, plan.order)

    for known in pulls.values():
        if noted(known) != known.body:
            pull = upstream.forge.find(known.branch)  # A person may have edited it since.
            if pull and pull.state == PullState.OPEN and description.tasks_of(pull):
                upstream.forge.update(
                    pull, Proposal(pull.branch, base, pull.title, noted(pull), False)
                )


def _heads(
    project: Project, open_pulls: Sequence[PullRequest], outcomes: Sequence[Outcome]
) -> list[Head]:
    """Our new and open branches, most severe first, less those that conflict with the base."""
    base, tips, ids = project.remote.base_commit(), {}, defaultdict(list)
    pushed = project.remote.unmerged() if open_pulls else {}
    for pull in open_pulls:
        if pull.branch in pushed and (tasks := description.tasks_of(pull)):
            tips[pull.branch], ids[pull.branch] = pushed[pull.branch], list(tasks)
    for outcome in outcomes:
        if outcome.branch and outcome.commit:
            tips[outcome.branch] = outcome.commit
            ids[outcome.branch].append(outcome.id)
    rank = {issue.id: place for place, issue in enumerate(project.select([]))}
    branches = sorted(tips, key=lambda branch: min(rank.get(id, len(rank)) for id in ids[branch]))
    return [
        Head(commit, tuple(dict.fromkeys(ids[branch])))
        for branch in branches
        if (commit := on_base(project.git, base, base, tips[branch]))
    ]


@contextmanager
def _checking(run: Run, base: str) -> Iterator[Callable[[str, str], Breakage | None]]:
    turn = locked(run.project.git.folder / "autofix" / "locks" / "merging")
    with turn, run.pool.lease(_LEASE, base) as worktree:

        def check(tree: str, ids: str) -> Breakage | None:
            worktree.shell.note(f"together: {ids}")
            if broken := run.validator.breakage(worktree, Candidate(base, tree)):
                worktree.prepare(worktree.base_tree)  # If setup fails here too, no fix is to blame.
            return broken

        yield check


def _without_breakage(
    trial: TrialMerges,
    group: Group,
    check: Callable[[str, str], Breakage | None],
    heads: Sequence[Head],
    plan: MergePlan,
) -> Group:
    """The group, less the least severe member of each set that fails the checks together."""

    @cache
    def breakage(some: Group) -> Breakage | None:
        if not (tree := trial.merge(some)):
            return Breakage("git cannot merge them all, though it merges any two", ())
        return check(tree, ", ".join(id for index in some for id in heads[index].ids))

    while len(group) > 1 and breakage(group):
        culprits = _smallest_failing(group, breakage)
        plan.add([heads[index] for index in culprits], (), breakage(culprits))
        group = tuple(index for index in group if index != culprits[-1])
    return group


def _smallest_failing(heads: Group, fails: Callable[[Group], object]) -> Group:
    """A smallest subset that fails, found by bisection from its last member to its first."""
    found: Group = ()
    while heads and not (found and fails(found)):
        lengths = range(1, len(heads))
        last = bisect_left(lengths, True, key=lambda n: bool(fails(heads[:n] + found)))
        heads, found = heads[:last], (heads[last], *found)
    return found
