"""Decides whether a fix that has passed gets a regular pull request or a draft."""

from dataclasses import dataclass

from autofix.model import Decision, DecisionKind, Fix, Task, Verdict


@dataclass(frozen=True, slots=True)
class Delivery:
    """One validated fix in a pull request."""

    task: Task
    decision: Decision
    fix: Fix

    @property
    def verdict(self) -> Verdict:
        assert self.fix.verdict
        return self.fix.verdict

    @property
    def draft_reasons(self) -> tuple[str, ...]:
        """Those of triage and those of the verdict. With none, the pull request is regular."""
        of_triage = () if self.decision.kind == DecisionKind.AUTO else self.decision.reasons
        return tuple(dict.fromkeys(of_triage + self.verdict.draft_reasons))
