"""Wraps Playwright's sync API, so that tests record and heal with no edit."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from playwright.sync_api import Error, TimeoutError

from autofix.heal.ui.browser import SCRIPT, Playwright
from autofix.heal.ui.call_stack import is_expected
from autofix.heal.ui.locators import Call, of_calls, replay
from autofix.heal.ui.playwright_chains import rewrite
from autofix.heal.ui.recorder import INSIDE, Recorder

_FINDS = re.compile(r"locator|get_by_\w+")
_ENGINE = f"""{{
  queryAll(node) {{
    const carrier = document.createElement("i");
    carrier.title = ({SCRIPT})([node], {{ operation: "fingerprint" }});
    return [carrier];
  }},
}}"""
"""A selector engine that answers with a fingerprint. It runs beside Playwright's own script,
which `evaluate_all` would first have to load into the page a second time."""
_PROBE = "autofix=fingerprint"
_PROBE_IN_ERROR = re.compile(rf"\.first(\.locator\(.{_PROBE}.\))?( to be visible)?$")
_NARROWS = ("filter", "nth", "frame_locator", "first", "last", "content_frame")
_ACTIONS = {
    "click": "click dblclick tap hover drag_to",
    "check": "check uncheck set_checked",
    "fill": "fill clear type press_sequentially",
    "select": "select_option",
    "find": "press focus set_input_files dispatch_event scroll_into_view_if_needed",
    "read": "text_content inner_text inner_html input_value get_attribute is_checked is_enabled "
    "is_disabled is_editable bounding_box wait_for wait_for_selector",
}
_NOT_OF_ONE_ELEMENT = ("to_be_hidden", "to_have_count")


def install(recorder: Recorder, api: ModuleType) -> None:
    wrap = recorder.wrap
    wrap(type(api.sync_playwright()), "__enter__", _start)
    for owner in (api.Page, api.Frame, api.Locator, api.FrameLocator):
        for name in (*filter(_FINDS.fullmatch, dir(owner)), *_NARROWS):
            wrap(owner, name, partial(_find, name, isinstance(getattr(owner, name, 0), property)))
    for action, names in _ACTIONS.items():
        for name in names.split():
            wrap(api.Locator, name, partial(_on_locator, recorder, action))
            for owner in (api.Page, api.Frame):
                wrap(owner, name, partial(_on_page, recorder, action))
    wrap(api.Expect, "__call__", _expect)
    for name in dir(api.LocatorAssertions):
        if name.startswith("to_") and name not in _NOT_OF_ONE_ELEMENT:
            wrap(api.LocatorAssertions, name, partial(_on_assertion, recorder))
    for owner in (api.Keyboard, api.ElementHandle):
        for name in ("type", "fill", "insert_text"):
            wrap(owner, name, partial(_on_typing, recorder))


def _start(method: Any, manager: Any) -> Any:
    playwright = method(manager)
    with suppress(Error):
        playwright.selectors.register("autofix", _ENGINE, content_script=True)
    return playwright


def _find(name: str, no_args: bool, method: Any, owner: Any, /, *args: Any, **kw: Any) -> Any:
    """Makes a locator, and notes on it the chain of calls that made it."""
    made = method(owner, *args, **kw)
    root, calls = getattr(owner, "_autofix", (owner, ()))
    made._autofix = root, (*calls, Call(name, None if no_args else args, kw))
    return made


def _expect(method: Any, expect: Any, /, actual: Any, *args: Any, **kw: Any) -> Any:
    assertions = method(expect, actual, *args, **kw)
    assertions._autofix = actual, lambda other: method(expect, other, *args, **kw)
    return assertions


def _on_typing(recorder: Recorder, method: Any, owner: Any, /, *args: Any, **kw: Any) -> Any:
    __tracebackhide__ = True
    _note_typing(recorder, args, kw)
    return method(owner, *args, **kw)


def _on_locator(
    recorder: Recorder, action: str, method: Any, locator: Any, /, *args: Any, **kw: Any
) -> Any:
    __tracebackhide__ = True
    if action == "fill":
        _note_typing(recorder, args, kw)
    if not hasattr(locator, "_autofix") or kw.get("state") in ("hidden", "detached"):
        return method(locator, *args, **kw)
    root, calls = locator._autofix
    call = ElementCall(recorder, root, calls, action, method.__qualname__, kw)
    return call.run(lambda healed: method(healed or locator, *args, **kw))


def _on_page(
    recorder: Recorder, action: str, method: Any, page: Any, /, selector: str, *args: Any, **kw: Any
) -> Any:
    __tracebackhide__ = True
    if action == "fill":
        _note_typing(recorder, args, kw)
    if kw.get("state") in ("hidden", "detached"):
        return method(page, selector, *args, **kw)
    calls = (Call("locator", (selector,)),)
    call = ElementCall(recorder, page, calls, action, method.__qualname__, kw)
    return call.run(lambda healed: method(page, call.selector or selector, *args, **kw))


def _on_assertion(recorder: Recorder, method: Any, owner: Any, /, *args: Any, **kw: Any) -> Any:
    __tracebackhide__ = True
    locator, expect_on = getattr(owner, "_autofix", (None, None))
    counts = any(isinstance(value, list | tuple) for value in (*args, *kw.values()))
    absence = kw.get("visible") is False or kw.get("attached") is False
    root, calls = getattr(locator, "_autofix", (None, ()))
    if not (expect_on and calls) or counts or absence:
        return method(owner, *args, **kw)
    call = ElementCall(recorder, root, calls, "read", method.__qualname__, kw)
    return call.run(lambda new: method(expect_on(new) if new else owner, *args, **kw))


def _note_typing(recorder: Recorder, args: tuple[Any, ...], kw: dict[str, Any]) -> None:
    recorder.typed.add((*args, kw.get("value", ""), kw.get("text", "")))


@dataclass
class ElementCall:
    """One call that needs one element. Records its fingerprint, or heals it if the call fails."""

    recorder: Recorder
    root: Any
    calls: tuple[Call, ...]
    action: str
    method: str
    """The called method, as Playwright's errors name it."""
    options: dict[str, Any]
    selector: str | None = None
    """The new selector, once it is healed."""

    def run(self, call: Callable[[Any], Any]) -> Any:
        """Runs `call` with None for the test's own locator, or with the healed one."""
        __tracebackhide__ = True
        with self.recorder.paused():
            if self._was_healed_before() and (healed := self._heal("no such element")):
                return call(healed)
            try:
                # An action may take the element away, and a read may be what waits for it.
                done = self.action != "read" and self._record_before_action()
                answer = call(None)
            except (Error, AssertionError) as error:
                was_done = re.search(r"- (performing \w+ action|\w+ action done)", str(error))
                if was_done or is_expected(error) or not (healed := self._heal(error)):
                    raise
            else:
                if not done:
                    with suppress(TimeoutError):
                        self._record(timeout=1000)
                return answer
            return call(healed)

    @property
    def _key(self) -> str:
        selector = of_calls(self.calls).selector
        return selector if self.root is self._page else INSIDE + selector

    @property
    def _page(self) -> Any:
        return self.root if hasattr(self.root, "goto") else getattr(self.root, "page", None)

    @property
    def _address(self) -> str:
        return Playwright(self._page).address()

    def _record_before_action(self) -> bool:
        """Waits for the element and records it. A time-out is reported as the action's own."""
        __tracebackhide__ = True
        timeout = self.options.get("timeout")
        try:
            done = self._record(timeout)
            if not done and self.action == "click" and not self.options.get("force"):
                replay(self.root, self.calls).first.wait_for(timeout=timeout)
                done = self._record(timeout)
        except TimeoutError as error:
            message = _PROBE_IN_ERROR.sub("", str(error))
            raise TimeoutError(re.sub(r"^\w+\.\w+", self.method, message)) from None
        return done

    def _record(self, timeout: float | None) -> bool:
        if self._address in self.recorder.seen[self._key]:
            return True
        browser, locator = Playwright(self._page, self.root), of_calls(self.calls)
        try:
            probe = replay(self.root, self.calls).first.locator(_PROBE)
            seen = json.loads(probe.get_attribute("title", timeout=timeout))
        except TimeoutError:
            raise
        except Error:  # The page was opened before the engine was there.
            seen = None
            with suppress(Error):  # The test's own call will say what is wrong.
                seen = browser.run("fingerprint", locator)
        if seen:
            self.recorder.note(self._key, seen | {"address": self._address}, browser, locator)
        return bool(seen)

    def _was_healed_before(self) -> bool:
        """Whether an earlier heal still applies, which saves waiting for the time-out again."""
        chain = self.recorder.healed_chains.get((self._address, self._key))
        if not chain or any(map(is_expected, (TimeoutError(""), AssertionError()))):
            return False
        with suppress(Error):
            if replay(self.root, chain).count():
                return not replay(self.root, self.calls).count()
        return False

    def _heal(self, error: Exception | str) -> Any:
        # The links before the broken one still hold, and no element outside them will do.
        first_empty = next((n for n in range(len(self.calls)) if self._is_empty(n)), None)
        cut = len(self.calls) - 1 if first_empty is None else first_empty
        if not _FINDS.fullmatch(self.calls[cut].method):
            return None  # A filter that keeps nothing is about the data, not about the markup.
        head, tail = self.calls[:cut], self.calls[cut:]
        browser = Playwright(self._page, replay(self.root, head))
        broken = self.recorder.look_up(self._key, browser, of_calls(tail), self.action)
        asked = (call.keywords.get("has_text") for call in tail)
        broken.has_text = [text for text in asked if isinstance(text, str)]
        if isinstance(error, AssertionError) and first_empty is not None and broken.fingerprint:
            error = "no such element"  # Nothing was compared. The assertion itself runs again.
        broken.may_wait = self.action != "read"
        healed = self.recorder.heal(self._key, error, broken, lambda: rewrite(broken))
        if not healed:
            return None
        self.selector = healed.for_playwright
        self.recorder.healed_chains[self._address, self._key] = (*head, *healed.chain)
        return browser.element(healed)

    def _is_empty(self, index: int) -> bool:
        with suppress(Error, AttributeError):  # A frame locator has no count.
            return not replay(self.root, self.calls[: index + 1]).count()
        return False
