"""The limits of `[budget]`: dollars for an issue and for a run, and open pull requests."""

from dataclasses import dataclass, field

from autofix.config import Budget
from autofix.errors import Postponed
from autofix.model import Fix


@dataclass(frozen=True)
class RunBudget:
    limits: Budget
    costs: list[float | None] = field(default_factory=list)
    """Of each call of an agent so far; None where it reported none."""

    def allowance(self, fix: Fix) -> float:
        """The dollars that may still be spent on this fix. Raises `Postponed` if there are none."""
        issue_usd = self.limits.issue_usd
        if (left := issue_usd - (fix.cost_usd or 0)) <= 0:
            raise Postponed(f"budget.issue_usd (${issue_usd:g}) is spent")
        return min(left, self.left_for_the_run())

    def left_for_the_run(self) -> float:
        """Raises `Postponed` if nothing is."""
        if (left := self.limits.run_usd - sum(filter(None, self.costs))) <= 0:
            raise Postponed(f"budget.run_usd (${self.limits.run_usd:g}) is spent")
        return left

    def require_room_for_a_pull(self, open_pulls: int) -> None:
        if open_pulls >= self.limits.open_prs:
            raise Postponed(f"budget.open_prs ({self.limits.open_prs}) is reached")
