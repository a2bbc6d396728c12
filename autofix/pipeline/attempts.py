"""The rules of the attempt loop. They are pure, so that a workflow can follow them too."""

from dataclasses import replace
from typing import Literal

from autofix.config import Budget
from autofix.errors import Postponed
from autofix.model import Fix

MOST_ERRORS_IN_A_ROW = 3


def has_begun(fix: Fix, base_tree: str) -> bool:
    return fix.attempts > 0 or fix.candidate.tree != base_tree


def next_step(fix: Fix, base_tree: str, attempts: int) -> Literal["agent", "validate"] | None:
    if fix.verdict is None and has_begun(fix, base_tree):
        return "validate"
    return None if fix.passed or fix.attempts >= attempts else "agent"


def allowance(budget: Budget, fix: Fix, spent_by_the_run: float) -> float:
    left = {
        f"budget.issue_usd (${budget.issue_usd:g})": budget.issue_usd - (fix.cost_usd or 0),
        f"budget.run_usd (${budget.run_usd:g})": budget.run_usd - spent_by_the_run,
    }
    for name, usd in left.items():
        if usd <= 0:
            raise Postponed(f"{name} is spent")
    return min(left.values())


def unless_flaky(fix: Fix, failed: dict[str, str]) -> Fix:
    """A tree that passes only when tried again is not shown to work. Notes failures in `failed`."""
    verdict, tree = fix.verdict, fix.candidate.tree
    assert verdict
    if verdict.failure:
        failed[tree] = verdict.failure
    if verdict.failure or tree not in failed:
        return fix
    reasons = (*verdict.draft_reasons, f"flaky: on this very tree, {failed[tree]}")
    return replace(fix, verdict=replace(verdict, evidence="unchecked", draft_reasons=reasons))
