"""Wraps Selenium's `find_element` and `WebDriverWait`, so that tests need no edit."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any

from autofix.heal.ui import callers
from autofix.heal.ui.browser import Selenium
from autofix.heal.ui.case import Case
from autofix.heal.ui.locators import Locator, of_kind
from autofix.heal.ui.recorder import Recorder

_BYS = (
    *("id", "name", "class name", "tag name", "css selector", "xpath"),
    *("link text", "partial link text"),
)


@dataclass(frozen=True)
class Lookup:
    browser: Selenium
    by: str
    value: str

    @property
    def locator(self) -> Locator:
        return of_kind(self.by, self.value)

    @property
    def key(self) -> str:
        scope = self.browser.scope
        return (f"{getattr(scope, '_autofix', '*')} >> " if scope else "") + self.locator.selector


class _Waiting(threading.local):
    polling = False
    missed: Lookup | None = None
    """The last lookup, if it found nothing."""
    instead: Mapping[str, Locator] = {}
    """What is healed, for the rest of this wait."""


def install(recorder: Recorder, patch: Callable[[object, str, object], None]) -> None:
    from selenium.common import exceptions
    from selenium.webdriver.common.action_chains import ActionChains
    from selenium.webdriver.remote.webdriver import WebDriver
    from selenium.webdriver.remote.webelement import WebElement
    from selenium.webdriver.support.wait import WebDriverWait

    waiting = _Waiting()

    def wrap(owner: type, name: str, around: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def watched(*args: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            if recorder.thread.busy:
                return original(*args, **named)
            return around(original, *args, **named)

        patch(owner, name, watched)

    def find_and_record(lookup: Lookup) -> Any:
        try:
            element, seen = lookup.browser.find_and_run(
                "fingerprint", lookup.locator, seen=list(recorder.seen[lookup.key])
            )
        except exceptions.UnexpectedAlertPresentException:
            raise  # It has closed the alert, as `find_element` would have.
        except exceptions.WebDriverException:
            return None
        if seen:
            recorder.note(lookup.key, seen, lookup.browser, lookup.locator)
        return element

    def heal(lookup: Lookup, error: Exception) -> Locator | None:
        if callers.expects(error):
            return None
        with recorder.working():
            case = recorder.case(lookup.key, lookup.browser, lookup.locator, "find")
            return recorder.heal(lookup.key, error, case, lambda: _rewrite(lookup, case))

    def find_element(original: Any, owner: Any, by: Any = "id", value: Any = None) -> Any:
        __tracebackhide__ = True
        if by not in _BYS or not isinstance(value, str):
            return original(owner, by, value)
        inside = isinstance(owner, WebElement)
        lookup = Lookup(Selenium(owner.parent, owner) if inside else Selenium(owner), by, value)
        waiting.missed = None
        if healed := waiting.instead.get(lookup.key):
            element = original(owner, *healed.pair)
        elif not (element := find_and_record(lookup)):
            try:
                element = original(owner, by, value)
                find_and_record(lookup)
            except exceptions.NoSuchElementException as error:
                waiting.missed = lookup
                if waiting.polling or not (healed := heal(lookup, error)):
                    raise
                element = original(owner, *healed.pair)
        element._autofix = lookup.key
        return element

    def until(original: Any, *args: Any, **named: Any) -> Any:
        """Heals only when the time is up. A wait for absence has ended well before that."""
        __tracebackhide__ = True
        try:
            return poll(original, *args, **named)
        except exceptions.TimeoutException as error:
            lookup = waiting.missed
            if waiting.polling or not lookup or not (healed := heal(lookup, error)):
                raise
        before, waiting.instead = waiting.instead, {**waiting.instead, lookup.key: healed}
        try:
            return until(original, *args, **named)
        finally:
            waiting.instead = before

    def poll(original: Any, *args: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        before, waiting.polling, waiting.missed = waiting.polling, True, None
        try:
            return original(*args, **named)
        finally:
            waiting.polling = before

    def send_keys(original: Any, owner: Any, *keys: Any) -> Any:
        __tracebackhide__ = True
        recorder.typed.add("".join(map(str, keys)))
        return original(owner, *keys)

    for owner in (WebDriver, WebElement):
        wrap(owner, "find_element", find_element)
    for typist in (WebElement, ActionChains):
        wrap(typist, "send_keys", send_keys)
    wrap(WebDriverWait, "until", until)
    wrap(WebDriverWait, "until_not", poll)


def _rewrite(lookup: Lookup, case: Case) -> dict[str, Any]:
    assert case.proposal and case.proposal.element
    by, value = case.proposal.locator.pair
    # For a value whose `By` is written somewhere else.
    alike = (other.pair for other in case.locators(case.proposal.element))
    return {
        "by": lookup.by,
        "text": lookup.value,
        "pair": [by, value],
        "shown": value if by in ("css selector", "xpath") else f"{by} {value}",
        "selector": next((text for kind, text in alike if kind == lookup.by), None),
    }
