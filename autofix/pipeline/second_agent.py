"""The agent of `[review]`: it reads a fix that has passed, or writes tests against it."""

from dataclasses import replace

from autofix import agents
from autofix.agents import prompt
from autofix.agents.protocol import Reply, Request
from autofix.model import Candidate, Fix, Step
from autofix.pipeline.fixers import checks_of, pay
from autofix.pipeline.record import Record
from autofix.validation import challenge
from autofix.validation.validator import Validator
from autofix.workspace import trees
from autofix.workspace.trees import Files
from autofix.workspace.turns import turn
from autofix.workspace.worktree import Worktree


def reviewed(validator: Validator, worktree: Worktree, fix: Fix, record: Record) -> Fix:
    from autofix.agents import review

    assert fix.verdict and validator.config.review
    record.begin(Step.REVIEW, fix.attempts)
    if validator.config.review.mode == "challenge":
        return _challenged(validator, worktree, fix, record)
    diff = trees.patch(worktree.git, fix.candidate)
    text = prompt.review_prompt(record.whole_task, diff, review.SCHEMA)
    reply = _ask(validator, worktree, fix, record, text, read_only=True)
    return replace(pay(fix, reply, record), verdict=review.apply_review(fix.verdict, reply))


def _challenged(validator: Validator, worktree: Worktree, fix: Fix, record: Record) -> Fix:
    git, candidate, verdict = worktree.git, fix.candidate, fix.verdict
    assert verdict
    if not validator.can_be_challenged(verdict):
        return fix
    if fix.challenges:  # They cost nothing more, and it might not think of them again.
        again = validator.challenged(worktree, candidate, verdict, fix.challenges)
        if again.failure or again.objection:
            return replace(fix, verdict=again)
    checks = checks_of(validator.config, Files(git, candidate.tree), record.whole_task)
    text = prompt.challenge_prompt(record.whole_task, checks, trees.patch(git, candidate))
    reply = _ask(validator, worktree, fix, record, text, read_only=False)
    fix = pay(fix, reply, record)
    written = trees.changes(git, Candidate(candidate.tree, worktree.snapshot()))
    if not (tests := challenge.tests_among(written, validator.rules)):
        return replace(fix, verdict=challenge.without_a_test(verdict, reply.error))
    verdict = validator.challenged(worktree, candidate, verdict, tests)
    kept = {test.path: test for test in (*fix.challenges, *(tests if verdict.failure else ()))}
    return replace(fix, verdict=verdict, challenges=tuple(kept.values()))


def _ask(
    validator: Validator,
    worktree: Worktree,
    fix: Fix,
    record: Record,
    text: str,
    *,
    read_only: bool,
) -> Reply:
    assert validator.config.review
    worktree.prepare(fix.candidate.tree)
    allowance = record.budget.allowance(fix)
    request = Request(record.whole_task, text, fix.attempts, allowance, read_only, step="review")
    with (
        turn(worktree.git, "agents", alone=False),
        worktree.shell.for_agent(read_only=read_only) as shell,
    ):
        return agents.create(validator.config.review, worktree.git.root).ask(shell, request)
