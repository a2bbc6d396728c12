"""Finds which fixes conflict, in their text or once they run together, and an order to merge."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from autofix.errors import AutofixError, Interrupted
from autofix.model import Candidate, Outcome, PullRequest
from autofix.pipeline.conflict_notes import tell_pull_requests
from autofix.pipeline.issue_record import IssueRecord
from autofix.pipeline.merge_plan import Group, Head, MergePlan, heads_of
from autofix.pipeline.run import Run
from autofix.pipeline.upstream import Upstream
from autofix.project import Project
from autofix.publishing import description
from autofix.state.journal import Fact
from autofix.text import log
from autofix.validation.validator import Breakage
from autofix.workspace import process
from autofix.workspace.issue_files import issue_file
from autofix.workspace.locks import locked
from autofix.workspace.merges import TrialMerges

_LEASE = ".merged"
"""No id starts with a dot, so this names no issue's log."""


def find(run: Run, upstream: Upstream, records: Sequence[IssueRecord]) -> list[str]:
    """Notes the conflicts in the records and pull requests. Returns the order to merge in."""
    outcomes = [r.outcome for r in records if r.outcome and r.outcome.commit]
    new = [record.pull for record in records if record.pull and record.commit]
    plan = MergePlan(run.project.remote.base_name)
    try:
        is_news = outcomes or any(record.was_worked_on or record.pull for record in records)
        if is_news or run.journal.fact(Fact.CONFLICTS_DUE) == "yes":
            process.pause(0)
            plan = _try_together(run, _heads(run.project, upstream.open_pulls, outcomes))
            for record in records:
                if record.outcome and (found := plan.conflicts.get(record.task.id)):
                    record.amend(conflicts_with=tuple(found))
            broken = [
                (id, c.id, c.why) for id, cs in plan.conflicts.items() for c in cs if c.failure
            ]
            run.journal.set_fact(Fact.BROKEN_TOGETHER, value=json.dumps(broken))
            tell_pull_requests(upstream, run.project.remote.base, plan, new)
            run.journal.set_fact(Fact.CONFLICTS_DUE, value="no")
    except (AutofixError, OSError) as error:
        log.warning(f"the search for conflicts between the fixes was cut short: {error}")
    except Interrupted:
        pass
    return plan.order


def _try_together(run: Run, heads: Sequence[Head]) -> MergePlan:
    remote = run.project.remote
    plan = MergePlan(remote.base_name, tried={id for head in heads for id in head.ids})
    base, together = remote.base_commit(), tuple(range(len(heads)))
    if len(heads) > 1:
        trial = TrialMerges(run.project.git, base, [head.commit for head in heads])
        compatible = plan.add_text_conflicts(trial, heads)
        with _checking(run, base) as check:
            together = _without_breakage(trial, compatible, check, heads, plan)
    plan.order = [id for index in together for id in heads[index].ids]
    return plan


def _heads(
    project: Project, open_pulls: Sequence[PullRequest], outcomes: Sequence[Outcome]
) -> list[Head]:
    """Those of our new and open branches."""
    tips, ids = {}, defaultdict(list)
    pushed = project.remote.unmerged() if open_pulls else {}
    for pull in open_pulls:
        if pull.branch in pushed and (tasks := description.tasks_of(pull)):
            tips[pull.branch], ids[pull.branch] = pushed[pull.branch], list(tasks)
    for outcome in outcomes:
        if outcome.branch and outcome.commit:
            tips[outcome.branch] = outcome.commit
            ids[outcome.branch].append(outcome.id)
    by_ids = {tuple(dict.fromkeys(ids[branch])): tip for branch, tip in tips.items()}
    return heads_of(project.git, project.remote.base_commit(), by_ids, project.issues)


@contextmanager
def _checking(run: Run, base: str) -> Iterator[Callable[[str, str], Breakage | None]]:
    turn = locked(run.project.git.folder / "autofix" / "locks" / "merging")
    with turn, run.pool.lease(_LEASE, base) as worktree:
        # Only the last search is of use, and a log that every night adds to would never expire.
        issue_file(run.project.git, _LEASE, ".log").write_bytes(b"")

        def check(tree: str, ids: str) -> Breakage | None:
            worktree.shell.note(f"together: {ids}")
            return run.validator.breakage(worktree, Candidate(base, tree))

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

    while len(group) > 1 and (whole := breakage(group)):
        culprits = _smallest_failing(group, breakage)
        broken = breakage(culprits) or whole
        plan.add([heads[index] for index in culprits], (), broken.failure, broken.tests)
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
