"""The limits of `[budget]`: dollars for an issue and for a run, and open pull requests."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from autofix.config import Budget
from autofix.errors import Postponed
from autofix.model import Fix, PullRequest
from autofix.publishing.description import tasks_of


@dataclass(frozen=True)
class RunBudget:
    limits: Budget
    costs: list[float | None] = field(default_factory=list)
    """Of each call of an agent so far; None where it reported none."""

    def allowance(self, fix: Fix) -> float:
        """The dollars that may still be spent on this fix. Raises `Postponed` if there are none."""
        issue_usd, run_usd = self.limits.issue_usd, self.limits.run_usd
        left = {
            f"budget.issue_usd (${issue_usd:g})": issue_usd - (fix.cost_usd or 0),
            f"budget.run_usd (${run_usd:g})": run_usd - sum(filter(None, self.costs)),
        }
        for name, usd in left.items():
            if usd <= 0:
                raise Postponed(f"{name} is spent")
        return min(left.values())

    def require_room_for_a_pull(self, open_pulls: Iterable[PullRequest], under_way: int) -> None:
        if under_way + sum(1 for pull in open_pulls if tasks_of(pull)) >= self.limits.open_prs:
            raise Postponed(f"budget.open_prs ({self.limits.open_prs}) is reached")
