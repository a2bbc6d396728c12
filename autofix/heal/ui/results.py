"""The result of a heal: its steps, its verdict, and how both are printed."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any


class ErrorType(StrEnum):
    LOCATOR_NOT_FOUND = "LocatorNotFound"
    TIMEOUT = "Timeout"
    NETWORK_ERROR = "NetworkError"
    INVALID_STATE = "InvalidState"
    CRASH_DETECTED = "CrashDetected"
    ASSERTION_FAILED = "AssertionFailed"
    PERMISSION_DENIED = "PermissionDenied"
    UNKNOWN_ERROR = "UnknownError"

    @property
    def is_business_level(self) -> bool:
        return self in (ErrorType.ASSERTION_FAILED, ErrorType.PERMISSION_DENIED)


class Strategy(StrEnum):
    QUICK_RETRY = "QuickRetry"
    ALTERNATIVE_LOCATOR = "AlternativeLocator"
    SCROLL_RETRY = "ScrollRetry"
    AI_SUGGESTION = "AISuggestion"
    VISUAL_MATCH = "VisualMatch"
    SEMANTIC_FALLBACK = "SemanticFallback"
    RESTART = "Restart"
    REPORT_FAILURE = "ReportFailure"


class VerificationStatus(StrEnum):
    CONFIRMED = "CONFIRMED"
    UNCERTAIN = "UNCERTAIN"
    FAILED = "FAILED"


@dataclass(frozen=True, slots=True)
class VerificationResult:
    status: VerificationStatus
    reason: str
    level: int = 0
    """The last level that ran, 1 to 4; 0 if there was nothing to verify."""
    message: str = ""
    """The whole verdict as a sentence."""
    element_exists: bool = False
    element_visible: bool = False
    suggestion: str | None = None
    """What a person should do next, if anything."""

    def __post_init__(self) -> None:
        if not self.message:
            where = f" at L{self.level}" if self.level else ""
            object.__setattr__(self, "message", f"{self.status.title()}{where}: {self.reason}.")


@dataclass(frozen=True, slots=True)
class Step:
    round: int
    strategy: Strategy
    said: str
    seconds: float
    checks: tuple[VerificationResult, ...] = ()


@dataclass(frozen=True, slots=True)
class HealingResult:
    error_type: ErrorType
    verification_result: VerificationResult
    strategy_used: Strategy = Strategy.REPORT_FAILURE
    steps: tuple[Step, ...] = ()
    requires_user_confirmation: bool = False
    critical_operations: list[str] = field(default_factory=list)
    locator: str | None = None
    """A selector that finds the element now."""
    timed_out: bool = False

    @property
    def attempts(self) -> int:
        """How many times a strategy was tried."""
        return len(self.steps)

    @property
    def healed(self) -> bool:
        return self.verification_result.status is VerificationStatus.CONFIRMED

    @property
    def exit_code(self) -> int:
        if self.healed:
            return 0
        refused = self.critical_operations and self.requires_user_confirmation
        if self.error_type.is_business_level or refused:
            return 4
        return 3 if self.timed_out else 1

    def document(self) -> dict[str, Any]:
        return {"version": 1, **asdict(self), "attempts": self.attempts}

    def tree(self) -> Iterator[str]:
        yield self.error_type
        for number in dict.fromkeys(step.round for step in self.steps):
            yield f"├─ round {number}"
            steps = [step for step in self.steps if step.round == number]
            for step in steps:
                branch, indent = ("└─", "  ") if step is steps[-1] else ("├─", "│ ")
                yield f"│  {branch} {step.strategy} ({step.seconds:.1f} s): {step.said}"
                for check in step.checks:
                    branch = "└─" if check is step.checks[-1] else "├─"
                    yield f"│  {indent} {branch} L{check.level}: {check.reason}"
        verdict = self.verification_result
        yield f"└─ {verdict.status} by {self.strategy_used}: {self.locator or verdict.reason}"
        if verdict.suggestion:
            yield f"   {verdict.suggestion}"
