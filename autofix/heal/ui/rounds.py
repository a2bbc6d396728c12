"""Runs one heal: classifies the error, tries the strategies in rounds, verifies and records."""

import math
import re
import time
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace

from autofix.heal.ui.broken_locator import BrokenLocator, Proposal, Refusal, describe
from autofix.heal.ui.failures import classify, critical_among
from autofix.heal.ui.results import ErrorType, HealingResult, Step, Strategy, VerificationResult
from autofix.heal.ui.strategies import STRATEGIES, Settings
from autofix.heal.ui.time_limits import TimeLimitExceeded, time_limit
from autofix.heal.ui.verification import FAILED, MAX_SECONDS, UNCERTAIN, verify
from autofix.model import Alert

ROUNDS, MAX_DEPTH = 3, 5
_GRACE = {Strategy.AI_SUGGESTION: 10.0}
"""Seconds that a strategy gets to stop by itself, 0.5 unless a process has to be ended."""
_SLOW_GRACE = 20.0
"""A phone may take seconds to give its page source once."""
_depth = ContextVar("depth", default=0)


class Heal:
    """One heal of one locator. `run` builds up its result."""

    def __init__(
        self, settings: Settings, broken: BrokenLocator, error: BaseException | str
    ) -> None:
        self._settings, self._broken, self._error = settings, broken, error
        self._result = HealingResult(classify(error), VerificationResult(FAILED, ""))

    def run(self) -> HealingResult:
        broken, kind = self._broken, self._result.error_type
        critical = self._settings.critical
        self._note_critical(critical_among([*broken.operations, broken.locator.selector], critical))
        self._note_critical(broken.critical(broken.old, critical))
        self._record("classified", kind)
        if kind.is_business_level:
            advice = "Look at the application: no locator would change this."
            return self._stop("stopped", "the failure is at the business level", advice=advice)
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
        is_list = "members" in broken.step  # It was a question, which gets no more time.
        for number in range(1, 2 if is_list else ROUNDS + 1):
            broken.element_found = False
            if not is_list and (refused := self._look_for_a_dialog()):
                return refused
            for strategy, (seconds, find) in STRATEGIES.items():
                if is_list and strategy is not Strategy.ALTERNATIVE_LOCATOR:
                    continue
                if strategy is Strategy.RESTART and broken.doubtful and not broken.is_in_trial:
                    names = ", ".join(map(describe, broken.doubtful))
                    return self._stop("left to trials", f"only a trial can tell: {names}", None)
                if (start := time.monotonic()) >= end:
                    stopped = self._stop("timed out", f"no heal in {timeout:g} s")
                    return replace(stopped, timed_out=True)
                broken.deadline = min(start + seconds, end)
                checks: tuple[VerificationResult, ...] = ()
                try:
                    grace = _SLOW_GRACE if broken.browser.is_slow else _GRACE.get(strategy, 0.5)
                    with time_limit(broken.seconds_left + grace):
                        proposal = find(broken, self._settings)
                    message = _summary(proposal)
                    # Before it is verified, since the flow check may act on it.
                    critical = self._settings.critical
                    self._note_critical(broken.critical(proposal.element or {}, critical))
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
                        verification_result=replace(verdict, suggestion=_advice(proposal, verdict)),
                        strategy_used=strategy,
                        locator=proposal.locator.selector,
                        requires_user_confirmation=verdict.status is UNCERTAIN,
                    )
        if is_list:
            return self._stop("stopped", "no list is safely the same", None)
        nearest = f" The nearest is {broken.nearest}." if broken.nearest else ""
        advice = f"See whether the element was removed, or change the locator by hand.{nearest}"
        return self._stop("exhausted", f"nothing safe was found in {ROUNDS} rounds", advice=advice)

    def _look_for_a_dialog(self) -> HealingResult | None:
        broken = self._broken
        with suppress(Exception), time_limit(10):
            # Unless the dialog is what the test came for.
            if broken.old.get("landmark") not in ("permission", "system"):
                broken.dialog = broken.browser.dialog()
        if broken.dialog:
            self._note_critical(critical_among([broken.dialog.operation], self._settings.critical))
        return self._refuse_unconfirmed()

    def _note_critical(self, names: list[str]) -> None:
        found = [*self._result.critical_operations, *names]
        self._result = replace(self._result, critical_operations=list(dict.fromkeys(found)))

    def _refuse_unconfirmed(self) -> HealingResult | None:
        critical, confirmed = self._result.critical_operations, self._broken.confirmed
        if names := ", ".join(name for name in critical if name not in confirmed):
            why = f"{names} is a critical operation, and was not confirmed"
            advice = f"Confirm {names} if the test may do that here."
            return replace(
                self._stop("refused", why, advice=advice), requires_user_confirmation=True
            )
        return None

    def _stop(
        self, event: str, why: str, alert: Alert | None = Alert.P0, advice: str | None = None
    ) -> HealingResult:
        """Ends the heal with the strategy ReportFailure, and alerts a person."""
        self._record(event, f"{Strategy.REPORT_FAILURE}: {self._result.error_type}: {why}", alert)
        checks = [check for step in self._result.steps for check in step.checks]
        seen = checks[-1] if checks else self._result.verification_result
        verdict = replace(seen, status=FAILED, reason=why, level=0, message="", suggestion=advice)
        return replace(self._result, verification_result=verdict)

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


def _advice(proposal: Proposal, verdict: VerificationResult) -> str | None:
    if verdict.status is UNCERTAIN:
        return f"Check by hand that {proposal.locator.selector} is the right element, and usable."
    return f"Change the locator to {proposal.locator.selector}" if proposal.element else None


def _summary(proposal: Proposal) -> str:
    found = "the locator matches again"
    if proposal.element:
        found = f"{describe(proposal.element)} as {proposal.locator.selector}"
    return "; ".join([found, *proposal.reasons])
