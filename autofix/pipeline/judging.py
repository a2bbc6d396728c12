"""The step that gives an edit its verdict: format, validate, review, and rule out flakiness."""

from dataclasses import replace

from autofix import agents
from autofix.agents import prompt
from autofix.agents.protocol import Request
from autofix.config import AgentSettings
from autofix.model import Evidence, Fix, Step
from autofix.pipeline.fixers import pay
from autofix.pipeline.record import Record
from autofix.validation.validator import Validator
from autofix.workspace import trees
from autofix.workspace.worktree import Worktree


def judge(validator: Validator, worktree: Worktree, fix: Fix, record: Record) -> Fix:
    record.begin(Step.VALIDATE, fix.attempts)
    candidate = validator.format(worktree, fix.candidate)
    verdict = validator.validate(worktree, record.whole_task, candidate)
    fix = replace(fix, candidate=candidate, verdict=verdict)
    if fix.passed and validator.config.review:
        fix = _review(validator.config.review, worktree, fix, record)
    if fix.failure:
        record.note_failed_tree(candidate.tree, fix.failure)
    elif earlier := record.failed_trees.get(candidate.tree):
        fix = _as_flaky(fix, earlier)
    assert fix.verdict
    worktree.shell.note(fix.failure or f"passed: {fix.verdict.evidence}")
    record.keep(fix)
    return fix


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


def _review(settings: AgentSettings, worktree: Worktree, fix: Fix, record: Record) -> Fix:
    from autofix.agents import review

    assert fix.verdict
    record.begin(Step.REVIEW, fix.attempts)
    worktree.prepare(fix.candidate.tree)
    task, allowance = record.whole_task, record.budget.allowance(fix)
    text = prompt.review_prompt(task, trees.patch(worktree.git, fix.candidate), review.SCHEMA)
    request = Request(task, text, fix.attempts, allowance, read_only=True)
    with worktree.shell.for_agent(read_only=True) as shell:
        reply = agents.create(settings, worktree.git.root).ask(shell, request)
    return replace(pay(fix, reply, record), verdict=review.apply_review(fix.verdict, reply))
