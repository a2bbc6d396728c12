"""Wraps Playwright's sync API, so that tests record and heal with no edit."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce, wraps
from itertools import islice
from typing import Any

from autofix.heal.ui import callers
from autofix.heal.ui.browser import Playwright
from autofix.heal.ui.case import Case
from autofix.heal.ui.failures import words
from autofix.heal.ui.locators import Call, Locator, of_calls
from autofix.heal.ui.recorder import Recorder

_FINDS = re.compile(r"locator|get_by_\w+")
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
_MARKS = ("test_id", "id", "role", "class")

Patch = Callable[[object, str, object], None]


def install(recorder: Recorder, patch: Patch) -> None:
    api: Any = sys.modules["playwright.sync_api"]

    def wrap(owner: type, name: str, around: Callable[..., Any]) -> None:
        if not (original := getattr(owner, name, None)):
            return
        if isinstance(original, property):
            patch(owner, name, property(partial(around, original.fget)))
            return

        @wraps(original)
        def watched(*args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            return (original if recorder.thread.busy else partial(around, original))(
                *args, **keywords
            )

        patch(owner, name, watched)

    for owner in (api.Page, api.Frame, api.Locator, api.FrameLocator):
        for name in (*filter(_FINDS.fullmatch, dir(owner)), *_NARROWS):
            wrap(owner, name, partial(_build, name, isinstance(getattr(owner, name, 0), property)))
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


def _build(name: str, bare: bool, original: Any, owner: Any, /, *args: Any, **named: Any) -> Any:
    """Each locator keeps the calls that made it."""
    made = original(owner, *args, **named)
    root, calls = getattr(owner, "_autofix", (owner, ()))
    made._autofix = root, (*calls, Call(name, None if bare else args, named))
    return made


def _expect(original: Any, expect: Any, /, actual: Any, *args: Any, **named: Any) -> Any:
    assertions = original(expect, actual, *args, **named)
    assertions._autofix = actual, lambda other: original(expect, other, *args, **named)
    return assertions


def _on_typing(recorder: Recorder, original: Any, owner: Any, /, *args: Any, **named: Any) -> Any:
    __tracebackhide__ = True
    _note_typing(recorder, args, named)
    return original(owner, *args, **named)


def _on_locator(
    recorder: Recorder, action: str, original: Any, locator: Any, /, *args: Any, **named: Any
) -> Any:
    __tracebackhide__ = True
    if action == "fill":
        _note_typing(recorder, args, named)
    if not hasattr(locator, "_autofix") or named.get("state") in ("hidden", "detached"):
        return original(locator, *args, **named)
    root, calls = locator._autofix
    use = Use(recorder, root, calls, action, named)
    return use.run(lambda healed: original(healed or locator, *args, **named))


def _on_page(
    recorder: Recorder,
    action: str,
    original: Any,
    page: Any,
    /,
    selector: str,
    *args: Any,
    **named: Any,
) -> Any:
    __tracebackhide__ = True
    if action == "fill":
        _note_typing(recorder, args, named)
    if named.get("state") in ("hidden", "detached"):
        return original(page, selector, *args, **named)
    use = Use(recorder, page, (Call("locator", (selector,)),), action, named)
    return use.run(lambda healed: original(page, use.selector or selector, *args, **named))


def _on_assertion(
    recorder: Recorder, original: Any, assertions: Any, /, *args: Any, **named: Any
) -> Any:
    __tracebackhide__ = True
    locator, renew = getattr(assertions, "_autofix", (None, None))
    counts = any(isinstance(value, list | tuple) for value in (*args, *named.values()))
    absence = named.get("visible") is False or named.get("attached") is False
    root, calls = getattr(locator, "_autofix", (None, ()))
    if not (renew and calls) or counts or absence:
        return original(assertions, *args, **named)
    use = Use(recorder, root, calls, "read", named)
    return use.run(lambda healed: original(renew(healed) if healed else assertions, *args, **named))


def _note_typing(recorder: Recorder, args: tuple[Any, ...], named: dict[str, Any]) -> None:
    for value in (*args, named.get("value", ""), named.get("text", "")):
        recorder.typed.add(value)


@dataclass
class Use:
    """One call that needs one element."""

    recorder: Recorder
    root: Any
    calls: tuple[Call, ...]
    action: str
    options: dict[str, Any]
    selector: str | None = None
    """The healed one."""

    def run(self, call: Callable[[Any], Any]) -> Any:
        """`call` takes the healed locator, or None for the one that the test wrote."""
        __tracebackhide__ = True
        from playwright.sync_api import Error

        with self.recorder.working():
            if self._broke_before() and (healed := self._heal("no such element")):
                return call(healed)
            try:
                # An action may take the element away, and a read may be what waits for it.
                done = self.action != "read" and self._record()
                if not done and self.action in ("click", "check") and not self.options.get("force"):
                    self._replay(self.calls).first.wait_for(timeout=self.options.get("timeout"))
                    done = self._record()
                answer = call(None)
            except (Error, AssertionError) as error:
                was_done = re.search(r"- (performing \w+ action|\w+ action done)", str(error))
                if was_done or callers.expects(error) or not (healed := self._heal(error)):
                    raise
            else:
                if not done:
                    self._record()
                return answer
            return call(healed)

    @property
    def _key(self) -> str:
        inside = not hasattr(self.root, "goto")  # One of `all()`, say, which no call describes.
        return "* >> " * inside + of_calls(self.calls).selector

    @property
    def _page(self) -> Any:
        return self.root if hasattr(self.root, "goto") else getattr(self.root, "page", None)

    @property
    def _address(self) -> str:
        return str(getattr(self._page, "url", "")).partition("?")[0]

    def _replay(self, calls: tuple[Call, ...]) -> Any:
        return reduce(lambda owner, call: call.on(owner), calls, self.root)

    def _record(self) -> bool:
        from playwright.sync_api import Error

        browser, locator = Playwright(self._page, self.root), of_calls(self.calls)
        if self._address in self.recorder.seen[self._key]:
            return True
        with suppress(Error):
            if seen := browser.run("fingerprint", locator):
                self.recorder.note(self._key, seen, browser, locator)
                return True
        return False

    def _broke_before(self) -> bool:
        """Then there is no need to sit through the time-out again."""
        from playwright.sync_api import Error, TimeoutError

        mended = self.recorder.mended.get((self._address, self._key))
        if not mended or any(map(callers.expects, (TimeoutError(""), AssertionError()))):
            return False
        with suppress(Error):
            return bool(self._replay(mended).count()) and not self._replay(self.calls).count()
        return False

    def _heal(self, error: Exception | str) -> Any:
        # The links before the broken one still hold, and no element outside them will do.
        broken = next((n for n in range(len(self.calls)) if self._is_empty(n)), None)
        cut = len(self.calls) - 1 if broken is None else broken
        if not _FINDS.fullmatch(self.calls[cut].method):
            return None  # A filter that keeps nothing is about the data, not about the markup.
        tail, browser = self.calls[cut:], Playwright(self._page, self._replay(self.calls[:cut]))
        case = self.recorder.case(self._key, browser, of_calls(tail), self.action)
        asked = (call.keywords.get("has_text") for call in tail)
        case.near = [text for text in asked if isinstance(text, str)]
        if isinstance(error, AssertionError) and broken is not None and case.fingerprint:
            error = "no such element"  # Nothing was compared. The assertion itself runs again.
        case.may_wait = self.action != "read"
        healed = self.recorder.heal(self._key, error, case, lambda: _rewrite(case))
        if not healed:
            return None
        self.selector = healed.for_playwright
        self.recorder.mended[self._address, self._key] = (*self.calls[:cut], *healed.chain)
        return browser.element(healed)

    def _is_empty(self, index: int) -> bool:
        from playwright.sync_api import Error

        with suppress(Error, AttributeError):  # A frame locator has no count.
            return not self._replay(self.calls[: index + 1]).count()
        return False


def _rewrite(case: Case) -> dict[str, Any]:
    """Only the broken link if that is enough, since the others may be written elsewhere."""
    assert case.proposal and case.proposal.element
    old = case.locator.chain
    new = next(case.locators(case.proposal.element, playwright=True), case.proposal.locator)
    if (rest := old[1:]) and not any(word.startswith("has") for word in old[0].keywords):
        _, *holders = case.browser.run("lineage", new)
        # Other tests find other elements in the same container, and should agree on which it is.
        asked = set(of_calls(old[:1]).hint.split())
        holders = [holder for holder in holders if any(holder[key] for key in _MARKS)]
        holders.sort(
            key=lambda holder: (
                asked.isdisjoint(words(" ".join(holder[key] for key in _MARKS))),
                [not holder[key] for key in _MARKS],
            )
        )
        for holder in holders:
            for outer in islice(case.locators(holder, playwright=True), 1):
                state = case.inspect(Locator("", (*outer.chain, *rest)))
                if (state["count"], state.get("index")) == (1, 0):
                    return _change(old[:1], outer)
    return _change(old, new)


def _change(old: tuple[Call, ...], new: Locator) -> dict[str, Any]:
    whole = of_calls(old)
    is_text = len(old) == 1 and old[0].method == "locator" and not old[0].keywords
    return {
        "calls": [str(call) for call in old],
        "text": whole.selector if is_text else None,
        "shown": str(new.chain[0]),
        "selector": new.for_playwright,
    }
