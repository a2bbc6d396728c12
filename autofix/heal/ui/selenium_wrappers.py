"""Wraps Selenium's `find_element` and `WebDriverWait`, so that tests need no edit."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from selenium.common import exceptions
from selenium.webdriver.remote.webelement import WebElement

from autofix.heal.ui import call_stack
from autofix.heal.ui.broken_locator import BrokenLocator
from autofix.heal.ui.browser import Selenium
from autofix.heal.ui.locators import SELENIUM_BYS, Locator, of_kind
from autofix.heal.ui.recorder import Recorder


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


class _WaitState(threading.local):
    polling = False
    missed: Lookup | None = None
    """The last lookup, if it found nothing."""
    healed: Mapping[str, Locator] = {}
    """The healed locators by key, for the rest of this wait."""


_waiting = _WaitState()


def install_lookups(recorder: Recorder, module: ModuleType) -> None:
    for owner in (module.WebDriver, WebElement):
        recorder.wrap(owner, "find_element", partial(_find_element, recorder))
    recorder.wrap(WebElement, "send_keys", partial(_send_keys, recorder))


def install_waits(recorder: Recorder, module: ModuleType) -> None:
    recorder.wrap(module.WebDriverWait, "until", partial(_until, recorder))
    recorder.wrap(module.WebDriverWait, "until_not", _poll)


def install_actions(recorder: Recorder, module: ModuleType) -> None:
    recorder.wrap(module.ActionChains, "send_keys", partial(_send_keys, recorder))


def _send_keys(recorder: Recorder, original: Any, owner: Any, *keys: Any) -> Any:
    __tracebackhide__ = True
    recorder.typed.add(["".join(map(str, keys))])
    return original(owner, *keys)


def _find_element(
    recorder: Recorder, original: Any, owner: Any, by: Any = "id", value: Any = None
) -> Any:
    __tracebackhide__ = True
    if by not in SELENIUM_BYS or not isinstance(value, str):
        return original(owner, by, value)
    inside = not hasattr(owner, "execute_script")
    lookup = Lookup(Selenium(owner.parent, owner) if inside else Selenium(owner), by, value)
    _waiting.missed = None
    if healed := _waiting.healed.get(lookup.key):
        element = original(owner, *healed.pair)
    # Only the driver knows just what it takes for a link's text.
    elif "link text" in by or not (element := _find_and_record(recorder, lookup)):
        try:
            element = original(owner, by, value)
            _find_and_record(recorder, lookup)
        except exceptions.NoSuchElementException as error:
            _waiting.missed = lookup
            if _waiting.polling or not (healed := _heal(recorder, lookup, error)):
                raise
            element = original(owner, *healed.pair)
    element._autofix = lookup.key
    return element


def _until(recorder: Recorder, original: Any, *args: Any, **named: Any) -> Any:
    """Runs a wait, and heals only if it times out, which a wait for absence does not."""
    __tracebackhide__ = True
    try:
        return _poll(original, *args, **named)
    except exceptions.TimeoutException as error:
        lookup = _waiting.missed
        if _waiting.polling or not lookup or not (healed := _heal(recorder, lookup, error)):
            raise
    before, _waiting.healed = _waiting.healed, {**_waiting.healed, lookup.key: healed}
    try:
        return _until(recorder, original, *args, **named)
    finally:
        _waiting.healed = before


def _poll(original: Any, *args: Any, **named: Any) -> Any:
    __tracebackhide__ = True
    before, _waiting.polling, _waiting.missed = _waiting.polling, True, None
    try:
        return original(*args, **named)
    finally:
        _waiting.polling = before


def _find_and_record(recorder: Recorder, lookup: Lookup) -> Any:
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


def _heal(recorder: Recorder, lookup: Lookup, error: Exception) -> Locator | None:
    if call_stack.is_expected(error):
        return None
    with recorder.paused():
        broken = recorder.look_up(lookup.key, lookup.browser, lookup.locator, "find")
        return recorder.heal(lookup.key, error, broken, lambda: _rewrite(lookup, broken))


def _rewrite(lookup: Lookup, broken: BrokenLocator) -> dict[str, Any]:
    assert broken.proposal and broken.proposal.element
    by, value = broken.proposal.locator.pair
    # For a value whose `By` is written somewhere else.
    pairs = (other.pair for other in broken.locators(broken.proposal.element))
    return {
        "by": lookup.by,
        "text": lookup.value,
        "pair": [by, value],
        "shown": value if by in ("css selector", "xpath") else f"{by} {value}",
        "selector": next((text for kind, text in pairs if kind == lookup.by), None),
    }
