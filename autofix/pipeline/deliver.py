"""The life of a task: prepare, fix, judge, retry, commit, push, open, record.

Every mode calls `deliver`, and differs only in its `Assignment` and its `Destination`. Each step
first asks what is already true, so it can be repeated after a crash.
"""

from collections.abc import Callable, Sequence

from autofix.model import Fix, OutcomeKind, Step
from autofix.pipeline.assignment import Assignment
from autofix.pipeline.attempts import needs_verdict
from autofix.pipeline.destinations import Destination
from autofix.pipeline.failures import ending_on_error
from autofix.pipeline.judging import judge, with_draft_reasons


def deliver(
    assignments: Sequence[Assignment],
    destination: Destination,
    after_commits: Callable[[], object] = lambda: None,
) -> None:
    """Makes a commit for each task in turn, and one pull request. Each record gets its outcome."""
    tip = None
    for assignment in assignments:
        record = assignment.record
        with ending_on_error(record):
            record.fix = fix = assignment.start(tip)
            loop = assignment.on_workers or fix_and_judge
            record.fix = fix = loop(assignment, fix, destination.branch_name)
            if fix.passed:
                fix = with_draft_reasons(fix, assignment.draft_reasons, record)
                record.branch = destination.branch_name
                record.commit = tip = destination.commit(record.task, fix)
            else:
                record.end(OutcomeKind.FAILED, fix.failure)
    after_commits()

    passed = [a.record for a in assignments if not a.record.outcome]
    pull = None
    if passed and destination.publishes:
        with ending_on_error(*passed):
            for record in passed:
                record.begin(Step.PUBLISH, record.delivery.fix.attempts)
            passed[-1].commit = destination.push()
            pull = destination.open([record.delivery for record in passed])
    for record in passed:
        if not record.outcome:
            with ending_on_error(record):
                record.succeed(pull)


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
            elif needs_verdict(fix, base_tree):
                fix = judge(assignment, worktree, fix)
            else:
                return fix
