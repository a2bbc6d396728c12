"""The life of a task: prepare, fix, judge, retry, commit, push, open, record.

Every mode calls `deliver`, and differs only in its `Assignment` and its `Destination`. Each step
first asks what is already true, so it can be repeated after a crash.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from autofix.errors import AutofixError
from autofix.model import Candidate, Fix, OutcomeKind, Step
from autofix.pipeline.assignment import Assignment
from autofix.pipeline.attempts import needs_verdict
from autofix.pipeline.destinations import BaseMoved, Destination
from autofix.pipeline.failures import ending_on_error
from autofix.pipeline.judging import judge, with_draft_reasons
from autofix.pipeline.saved_work import rebuilt
from autofix.workspace import finished_edits

_MOST_PUSHES = 3


def deliver(
    assignments: Sequence[Assignment],
    destination: Destination,
    after_commits: Callable[[], object] = lambda: None,
) -> None:
    """Makes a commit for each task in turn, and one pull request. Each record gets its outcome."""
    passed = _commit_each(assignments, destination)
    after_commits()
    pull = None
    if passed and destination.publishes:
        with ending_on_error(*(assignment.record for assignment in passed)):
            if passed := _push(passed, destination):
                pull = destination.open([assignment.record.delivery for assignment in passed])
    for record in (assignment.record for assignment in passed):
        if not record.outcome:
            with ending_on_error(record):
                record.succeed(pull)


def _commit_each(
    assignments: Sequence[Assignment], destination: Destination, tip: str | None = None
) -> list[Assignment]:
    """Returns those that have passed."""
    for assignment in assignments:
        record = assignment.record
        with ending_on_error(record):
            record.commit = None
            record.fix = fix = assignment.start(tip)
            loop = assignment.on_workers or fix_and_judge
            record.fix = fix = loop(assignment, fix, destination.branch_name)
            if fix.passed:
                fix = with_draft_reasons(fix, assignment.draft_reasons, record)
                record.branch = destination.branch_name
                record.commit = tip = destination.commit(record.task, fix)
                record.pass_step()
            else:
                record.end(OutcomeKind.FAILED, fix.failure)
    return [assignment for assignment in assignments if not assignment.record.outcome]


def _push(passed: list[Assignment], destination: Destination) -> list[Assignment]:
    """Rebuilds the fixes if the base has changed under them. Returns those that were pushed."""
    for _ in range(_MOST_PUSHES):
        for record in (assignment.record for assignment in passed):
            record.begin(Step.PUBLISH, record.delivery.fix.attempts)
        try:
            passed[-1].record.commit = destination.push(
                passed[0].record.delivery.fix.candidate.base
            )
            return passed
        except BaseMoved as moved:
            last = moved
        again = [replace(a, start=partial(_on_new_base, a)) for a in passed]
        if not (passed := _commit_each(again, destination, last.base)):
            return []
    raise last


def _on_new_base(assignment: Assignment, parent: str | None) -> Fix:
    """The fix's own change on `parent`. If they conflict, its fixer begins again."""
    record, git, old = assignment.record, assignment.record.git, assignment.record.delivery.fix
    assert parent
    if fix := rebuilt(git, old, parent):
        return fix
    fix = Fix(Candidate(parent, git.tree_of(parent)), cost_usd=old.cost_usd)
    if not assignment.fixer.wants_turn(fix, fix.candidate.tree):
        raise AutofixError(
            f"the base has changed, and the fix conflicts with it. Make it again from "
            f".worktree/{record.task.id}.patch."
        )
    return fix


def fix_and_judge(assignment: Assignment, fix: Fix, branch: str | None) -> Fix:
    """Alternates edit and verdict until the fixer wants no further turn."""
    record, fixer = assignment.record, assignment.fixer
    base_tree = record.git.tree_of(fix.candidate.base)
    if not (fixer.wants_turn(fix, base_tree) or needs_verdict(fix, base_tree)):
        return fix
    record.begin(Step.SETUP, fix.attempts)
    with assignment.prepared_worktree(fix, branch) as worktree:
        if assignment.early_base and not needs_verdict(fix, base_tree):
            assignment.early_base.start(
                assignment.validator, assignment.pool, worktree, record.task
            )
        while True:
            if fixer.wants_turn(fix, base_tree):
                fix = fixer.edit(worktree, fix)
                finished_edits.unmark(worktree.git_folder)
            elif needs_verdict(fix, base_tree):
                fix = judge(assignment, worktree, fix)
            else:
                return fix
