"""Runs one heal: classifies the error, tries the strategies in rounds, verifies and records."""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from autofix.errors import AutofixError
from autofix.heal.ui import locators, synonyms
from autofix.heal.ui.broken_locator import ACTIONS, BrokenLocator, Proposal, Refusal, describe
from autofix.heal.ui.browser import adapt, thumbnail
from autofix.heal.ui.failures import CRITICAL_OPERATIONS, classify, critical_among
from autofix.heal.ui.results import ErrorType, HealingResult, Step, Strategy, VerificationResult
from autofix.heal.ui.services import RepoServices
from autofix.heal.ui.store import FINGERPRINTS, Fingerprints
from autofix.heal.ui.strategies import STRATEGIES, Settings
from autofix.heal.ui.time_limits import TimeLimitExceeded, time_limit
from autofix.heal.ui.verification import FAILED, MAX_SECONDS, UNCERTAIN, FlowCheck, verify
from autofix.model import Alert

ROUNDS, MAX_DEPTH = 3, 5
_GRACE = {Strategy.AI_SUGGESTION: 10.0}
"""Seconds that a strategy gets to stop by itself, 0.5 unless a process has to be ended."""
_ACTION_ALIASES = {"type": "fill", "input": "fill", "send_keys": "fill", "tap": "click"}
_depth = ContextVar("depth", default=0)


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
        verify: FlowCheck | None = None,
        restart: Callable[[Any], object] | None = None,
        model: str | None = synonyms.MODEL,
        timeout: float | None = None,
    ) -> None:
        self._browser, self._directory = adapt(driver), Path(directory)
        self._fingerprints = Fingerprints(self._directory / fingerprints)
        services = RepoServices(self._directory, Path(config) if config else None)
        critical = _as_list(critical_operations)
        self._settings = Settings(services, critical, verify, restart, model, timeout)

    def remember(self, locator: str) -> None:
        """Saves the fingerprint of a locator that works now, as `pytest --heal` does."""
        target, stored = locators.parse(locator), self._fingerprints
        if not (seen := self._browser.run("fingerprint", target)):
            raise AutofixError(f"{locator} matches no visible element")
        page = stored.page(seen["address"])
        entry = stored.entry(page, target.selector, seen, lambda: thumbnail(self._browser, target))
        stored.save([entry], self._directory)

    def heal(self, error: BaseException | str, context: Mapping[str, Any]) -> HealingResult:
        """Heals `context["locator"]`. Other keys: `action`, `operation` and `confirmed`."""
        locator, action = locators.parse(context.get("locator")), context.get("action") or "find"
        operations = [*_as_list(context.get("operation") or ()), str(action)]
        action = _ACTION_ALIASES.get(action, action)
        broken = BrokenLocator(self._browser, locator, action if action in ACTIONS else "find")
        broken.operations, broken.typed = operations, self._fingerprints.typed
        broken.confirmed = self._settings.critical if context.get("confirmed") is True else ()
        page = self._fingerprints.page(self._browser.address())
        broken.fingerprint, broken.known = self._fingerprints.look_up(page, locator.selector)
        try:
            return Heal(self._settings, broken, error).run()
        finally:
            self._browser = broken.browser
            self._settings.services.flush()


class Heal:
    """One heal of one locator. `run` builds up its result."""

    def __init__(
        self, settings: Settings, broken: BrokenLocator, error: BaseException | str
    ) -> None:
        self._settings, self._broken, self._error = settings, broken, error
        self._result = HealingResult(classify(error), VerificationResult(FAILED, ""))

    def run(self) -> HealingResult:
        broken, kind = self._broken, self._result.error_type
        self._note_critical([*broken.operations, broken.locator.selector, *_names(broken.old)])
        self._record("classified", kind)
        if kind.is_business_level:
            return self._stop("stopped", "the failure is at the business level")
        if kind is ErrorType.UNKNOWN_ERROR and not _is_element_level(self._error, broken):
            return self._stop("stopped", "nothing shows that an element is at fault")
        if refused := self._refuse_unconfirmed():
            return refused
        if _depth.get() >= MAX_DEPTH:
            return self._stop("depth limit", f"{MAX_DEPTH} heals are nested", Alert.P1)
        token = _depth.set(_depth.get() + 1)
        try:
            return self._rounds()
        finally:
            _depth.reset(token)

    def _rounds(self) -> HealingResult:
        broken, timeout = self._broken, self._settings.timeout
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        for number in range(1, ROUNDS + 1):
            broken.element_found = False
            for strategy, (seconds, find) in STRATEGIES.items():
                if (start := time.monotonic()) >= end:
                    stopped = self._stop("timed out", f"no heal in {timeout:g} s")
                    return replace(stopped, timed_out=True)
                broken.deadline = min(start + seconds, end)
                checks: tuple[VerificationResult, ...] = ()
                try:
                    with time_limit(broken.seconds_left + _GRACE.get(strategy, 0.5)):
                        proposal = find(broken, self._settings)
                    message = _summary(proposal)
                    # Before it is verified, since the flow check may act on it.
                    self._note_critical(_names(proposal.element or {}))
                    if refused := self._refuse_unconfirmed():
                        return refused
                    left = min(end - time.monotonic(), MAX_SECONDS)
                    with time_limit(max(left, 0) + 1):
                        checks = verify(broken, proposal, self._settings.flow_check)
                except Refusal as refusal:
                    message = str(refusal)
                except TimeLimitExceeded as error:
                    message = f"Late: {error}"
                except Exception as error:  # The page may navigate, or be gone, at any moment.
                    message = f"{type(error).__name__}: " + str(error).partition("\n")[0][:200]
                step = Step(number, strategy, message, round(time.monotonic() - start, 3), checks)
                self._result = replace(self._result, steps=(*self._result.steps, step))
                levels = "".join(f"; L{c.level} {c.status}: {c.reason}" for c in checks)
                self._record(strategy, f"round {number}: {message}{levels}")
                if not checks:
                    continue
                verdict, broken.proposal = checks[-1], proposal
                broken.element_found = verdict.level < 4 or not proposal.guessed
                if verdict.status is not FAILED:
                    self._record(verdict.status.lower(), f"{strategy}: {proposal.locator.selector}")
                    return replace(
                        self._result,
                        verification_result=verdict,
                        strategy_used=strategy,
                        locator=proposal.locator.selector,
                        requires_user_confirmation=verdict.status is UNCERTAIN,
                    )
        return self._stop("exhausted", f"nothing safe was found in {ROUNDS} rounds")

    def _note_critical(self, names: list[str]) -> None:
        found = [*self._result.critical_operations, *critical_among(names, self._settings.critical)]
        self._result = replace(self._result, critical_operations=list(dict.fromkeys(found)))

    def _refuse_unconfirmed(self) -> HealingResult | None:
        critical, confirmed = self._result.critical_operations, self._broken.confirmed
        if names := [name for name in critical if name not in confirmed]:
            why = f"{', '.join(names)} is a critical operation, and was not confirmed"
            return replace(self._stop("refused", why), requires_user_confirmation=True)
        return None

    def _stop(self, event: str, why: str, alert: Alert = Alert.P0) -> HealingResult:
        """Ends the heal with the strategy ReportFailure, and alerts a person."""
        self._record(event, f"{Strategy.REPORT_FAILURE}: {self._result.error_type}: {why}", alert)
        return replace(self._result, verification_result=VerificationResult(FAILED, why))

    def _record(self, event: str, text: str, alert: Alert | None = None) -> None:
        detail = self._broken.typed.hide(f"{self._broken.locator.selector}: {text}")
        self._settings.services.record(event, detail, alert)


def _is_element_level(error: BaseException | str, broken: BrokenLocator) -> bool:
    """Whether the locator finds nothing, and either it once did or the error is about it."""
    text = str(error)
    about = broken.locator.selector in text or re.search("element|locator|selector", text, re.I)
    with suppress(Exception), time_limit(5):
        return bool(about or broken.fingerprint) and not broken.inspect()["count"]
    return False


def _names(element: locators.Element) -> list[str]:
    return [element.get(key, "") for key in ("signature", "id", "name", "test_id")]


def _summary(proposal: Proposal) -> str:
    if not proposal.element:
        return "the locator matches again"
    found = f"{describe(proposal.element)} as {proposal.locator.selector}"
    return "; ".join([found, *proposal.reasons])


def _as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
