"""A heal from end to end: classify, try the strategies in rounds, verify, and record each step."""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from autofix.errors import AutofixError
from autofix.heal.ui import locators, meaning
from autofix.heal.ui.browser import adapt, picture
from autofix.heal.ui.case import ACTIONS, Case, Proposal, Refusal, name
from autofix.heal.ui.clock import cut_off
from autofix.heal.ui.failures import CRITICAL_OPERATIONS, classify, critical_among
from autofix.heal.ui.results import ErrorType, HealingResult, Step, Strategy, VerificationResult
from autofix.heal.ui.services import RepoServices
from autofix.heal.ui.store import FINGERPRINTS, Fingerprints
from autofix.heal.ui.strategies import STRATEGIES, Means
from autofix.heal.ui.verification import (
    FAILED,
    FLOW_SECONDS,
    TRIAL_SECONDS,
    UNCERTAIN,
    Flow,
    verify,
)
from autofix.model import Alert

ROUNDS, DEEPEST = 3, 5
_GRACE = {Strategy.AI_SUGGESTION: 10.0}
"""Seconds that a strategy gets to stop by itself, 0.5 unless a process has to be ended."""
_SYNONYMS = {"type": "fill", "input": "fill", "send_keys": "fill", "tap": "click"}
_depth = ContextVar("depth", default=0)
_NAMING = ("signature", "id", "name", "test_id")


class SelfHealingExecutor:
    """Heals locators on a Playwright page (sync API) or a Selenium driver.

    `verify(element)` is the flow check: True, False, or None if it cannot tell. `restart(driver)`
    takes the place of a reload, and may return a new driver. `model=None` loads no model.
    """

    def __init__(
        self,
        driver: Any,
        *,
        directory: str | PathLike[str] = ".",
        config: str | PathLike[str] | None = None,
        fingerprints: str | PathLike[str] = FINGERPRINTS,
        critical_operations: Iterable[str] = CRITICAL_OPERATIONS,
        verify: Flow | None = None,
        restart: Callable[[Any], object] | None = None,
        model: str | None = meaning.MODEL,
        timeout: float | None = None,
    ) -> None:
        self._browser, self._directory = adapt(driver), Path(directory)
        self._fingerprints = Fingerprints(self._directory / fingerprints)
        services = RepoServices(self._directory, Path(config) if config else None)
        critical = _as_list(critical_operations)
        self._healer = Healer(services, critical, verify, restart, model, timeout)

    def remember(self, locator: str) -> None:
        """Saves the fingerprint of a locator that works now, as `pytest --heal` does."""
        target, stored = locators.parse(locator), self._fingerprints
        if not (seen := self._browser.run("fingerprint", target)):
            raise AutofixError(f"{locator} matches no visible element")
        page = stored.page(seen["address"])
        entry = stored.entry(page, target.selector, seen, lambda: picture(self._browser, target))
        stored.save([entry], self._directory)

    def heal(self, error: BaseException | str, context: Mapping[str, Any]) -> HealingResult:
        """`context` has `locator`, and may have `action`, `operation` and `confirmed`."""
        locator, action = locators.parse(context.get("locator")), context.get("action") or "find"
        operations = [*_as_list(context.get("operation") or ()), str(action)]
        action = _SYNONYMS.get(action, action)
        case = Case(self._browser, locator, action if action in ACTIONS else "find")
        case.operations, case.typed = operations, self._fingerprints.typed
        case.confirmed = self._healer.critical if context.get("confirmed") is True else ()
        page = self._fingerprints.page(self._browser.address())
        case.fingerprint, case.known = self._fingerprints.look_up(page, locator.selector)
        try:
            return self._healer.heal(error, case)
        finally:
            self._browser = case.browser
            self._healer.services.flush()


@dataclass(frozen=True)
class Healer:
    services: RepoServices
    critical: list[str]
    flow: Flow | None = None
    restart: Callable[[Any], object] | None = None
    model: str | None = None
    timeout: float | None = None

    def heal(self, error: BaseException | str, case: Case) -> HealingResult:
        kind = classify(error)
        names = [*case.operations, case.locator.selector, *_names(case.old)]
        critical = critical_among(names, self.critical)
        result = HealingResult(kind, VerificationResult(FAILED, ""), critical_operations=critical)
        self._record("classified", case, kind)
        if kind.is_business_level:
            return self._stop(case, result, "stopped", "the failure is at the business level")
        if kind is ErrorType.UNKNOWN_ERROR and not _is_element_level(error, case):
            return self._stop(case, result, "stopped", "nothing shows that an element is at fault")
        if refused := self._unconfirmed(case, result):
            return refused
        if _depth.get() >= DEEPEST:
            return self._stop(case, result, "depth limit", f"{DEEPEST} heals are nested", Alert.P1)
        token = _depth.set(_depth.get() + 1)
        try:
            return self._rounds(case, result)
        finally:
            _depth.reset(token)

    def _rounds(self, case: Case, result: HealingResult) -> HealingResult:
        end = time.monotonic() + (math.inf if self.timeout is None else self.timeout)
        for number in range(1, ROUNDS + 1):
            case.settled = False
            for strategy, (seconds, find) in STRATEGIES.items():
                if (start := time.monotonic()) >= end:
                    result = replace(result, timed_out=True)
                    return self._stop(case, result, "timed out", f"no heal in {self.timeout:g} s")
                means = Means(self.services, self.model, self.restart, min(start + seconds, end))
                checks: tuple[VerificationResult, ...] = ()
                try:
                    with cut_off(means.left + _GRACE.get(strategy, 0.5)):
                        proposal = find(case, means)
                    said = _says(proposal)
                    # Before it is verified, since the flow check may act on it.
                    more = critical_among(_names(proposal.element or {}), self.critical)
                    critical = list(dict.fromkeys([*result.critical_operations, *more]))
                    result = replace(result, critical_operations=critical)
                    if refused := self._unconfirmed(case, result):
                        return refused
                    left = min(end - time.monotonic(), TRIAL_SECONDS + FLOW_SECONDS)
                    with cut_off(max(left, 0) + 1):
                        checks = verify(case, proposal, self.flow)
                except Refusal as refusal:
                    said = str(refusal)
                except Exception as error:  # The page may navigate, or be gone, at any moment.
                    said = f"{type(error).__name__}: " + str(error).partition("\n")[0][:200]
                step = Step(number, strategy, said, round(time.monotonic() - start, 3), checks)
                result = replace(result, steps=(*result.steps, step))
                levels = "".join(f"; L{c.level} {c.status}: {c.reason}" for c in checks)
                self._record(strategy, case, f"round {number}: {said}{levels}")
                if not checks:
                    continue
                verdict, case.proposal = checks[-1], proposal
                case.settled = verdict.level < 4 or not proposal.guessed
                if verdict.status is not FAILED:
                    result = replace(
                        result,
                        verification_result=verdict,
                        strategy_used=strategy,
                        locator=proposal.locator.selector,
                        requires_user_confirmation=verdict.status is UNCERTAIN,
                    )
                    self._record(verdict.status.lower(), case, f"{strategy}: {result.locator}")
                    return result
        return self._stop(case, result, "exhausted", f"nothing safe was found in {ROUNDS} rounds")

    def _unconfirmed(self, case: Case, result: HealingResult) -> HealingResult | None:
        if names := [name for name in result.critical_operations if name not in case.confirmed]:
            why = f"{', '.join(names)} is a critical operation, and was not confirmed"
            return self._stop(
                case, replace(result, requires_user_confirmation=True), "refused", why
            )
        return None

    def _stop(
        self, case: Case, result: HealingResult, event: str, why: str, alert: Alert = Alert.P0
    ) -> HealingResult:
        """The strategy ReportFailure."""
        self._record(event, case, f"{Strategy.REPORT_FAILURE}: {result.error_type}: {why}", alert)
        return replace(result, verification_result=VerificationResult(FAILED, why))

    def _record(self, event: str, case: Case, detail: str, alert: Alert | None = None) -> None:
        self.services.record(event, case.typed.hide(f"{case.locator.selector}: {detail}"), alert)


def _is_element_level(error: BaseException | str, case: Case) -> bool:
    """The locator finds nothing, and either it once did or the error is about it."""
    text = str(error)
    about = case.locator.selector in text or re.search("element|locator|selector", text, re.I)
    with suppress(Exception), cut_off(5):
        return bool(about or case.fingerprint) and not case.inspect()["count"]
    return False


def _names(element: locators.Element) -> list[str]:
    return [element.get(key, "") for key in _NAMING]


def _says(proposal: Proposal) -> str:
    if not proposal.element:
        return "the locator matches again"
    return "; ".join(
        [f"{name(proposal.element)} as {proposal.locator.selector}", *proposal.reasons]
    )


def _as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
