"""The step that gives an edit its verdict: format, validate, ask for proof, and review."""

from contextlib import suppress
from dataclasses import replace

from autofix.errors import AutofixError, Declined
from autofix.model import Candidate, Evidence, Fix, Step
from autofix.pipeline.assignment import Assignment
from autofix.pipeline.record import Record
from autofix.pipeline.second_agent import reviewed
from autofix.text import listed
from autofix.validation import check_runner
from autofix.workspace import finished_edits, trees
from autofix.workspace.worktree import Worktree


def judge(assignment: Assignment, worktree: Worktree, fix: Fix) -> Fix:
    record, validator = assignment.record, assignment.validator
    check_runner.watch.set(record.begin_check)
    fix = _validated(assignment, worktree, fix)
    if fix.verdict and fix.verdict.lacks_proof and not fix.asked_for_proof:
        fix = _with_proof_if_possible(assignment, worktree, replace(fix, asked_for_proof=True))
    if fix.passed and validator.config.review:
        fix = reviewed(validator, worktree, fix, record)
    if fix.failure:
        record.note_failed_tree(fix.candidate.tree, fix.failure)
    elif earlier := record.failed_trees.get(fix.candidate.tree):
        fix = _as_flaky(fix, earlier)
    assert fix.verdict
    worktree.shell.note(fix.failure or f"passed: {fix.verdict.evidence}")
    record.keep(fix)
    return fix


def _validated(assignment: Assignment, worktree: Worktree, fix: Fix) -> Fix:
    record, validator = assignment.record, assignment.validator
    record.begin(Step.VALIDATE, fix.attempts)
    candidate = validator.format(worktree, fix.candidate)
    verdict = validator.validate(worktree, record.whole_task, candidate)
    return replace(fix, candidate=candidate, verdict=verdict)


def _with_proof_if_possible(assignment: Assignment, worktree: Worktree, first: Fix) -> Fix:
    """Spends one attempt on asking for a test, and keeps the better of the two fixes."""
    record, second = assignment.record, None
    assert first.verdict
    if not assignment.fixer.may_add_proof(first):
        return first
    record.keep(replace(first, verdict=None))  # If we are stopped now, it is only judged again.
    with suppress(AutofixError):  # A spent budget or an outage.
        try:
            second = assignment.fixer.edit(worktree, first)
        except Declined as reason:
            notes = (*first.verdict.notes, f"Asked for a test, {reason}")
            first = replace(first, verdict=replace(first.verdict, notes=notes))
    finished_edits.unmark(worktree.git_folder)
    paid = record.fix or first
    first = replace(first, attempts=paid.attempts, cost_usd=paid.cost_usd)
    if not second or second.failure or second.candidate == first.candidate:
        return first
    second = _validated(assignment, worktree, second)
    assert first.verdict and second.verdict
    if second.passed:
        is_worse = second.verdict.draft_reasons and not first.verdict.draft_reasons
        is_better = (
            second.verdict.proving or second.verdict.draft_reasons != first.verdict.draft_reasons
        )
        return second if is_better and not is_worse else first
    added = trees.changes(worktree.git, Candidate(first.candidate.tree, second.candidate.tree))
    if second.verdict.broken and any(assignment.validator.rules.is_test(c.path) for c in added):
        doubt = f"a test that the agent wrote for it fails: {listed(second.verdict.broken)}"
        reasons = (*first.verdict.draft_reasons, doubt)
        verdict = replace(first.verdict, draft_reasons=reasons, objection=second.verdict.feedback)
        return replace(first, verdict=verdict)
    return first


def with_draft_reasons(fix: Fix, reasons: tuple[str, ...], record: Record) -> Fix:
    """Saves them in the verdict, so that it is still a draft if a later run has to publish it."""
    assert fix.verdict
    if new := tuple(reason for reason in reasons if reason not in fix.verdict.draft_reasons):
        verdict = replace(fix.verdict, draft_reasons=fix.verdict.draft_reasons + new)
        record.keep(fix := replace(fix, verdict=verdict))
    return fix


def _as_flaky(fix: Fix, earlier_failure: str) -> Fix:
    """A tree that passes only when it is tried again is not shown to work."""
    assert fix.verdict
    reasons = (*fix.verdict.draft_reasons, f"flaky: on this very tree, {earlier_failure}")
    verdict = replace(fix.verdict, evidence=Evidence.UNCHECKED, draft_reasons=reasons)
    return replace(fix, verdict=verdict)
