"""Gives a native app the methods of a web page, from its page source."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

from autofix.errors import AutofixError
from autofix.heal.ui import matcher
from autofix.heal.ui.browser import Dialog, Selenium
from autofix.heal.ui.locators import Element, Locator, exactly
from autofix.heal.ui.mobile import dialogs, native_locators
from autofix.heal.ui.mobile.node import Node
from autofix.heal.ui.mobile.screen import Screen, xpath
from autofix.heal.ui.store import APP

_FRESH_SECONDS = 0.3
_IN_FOREGROUND = 4
_OF_THE_SYSTEM = ("permission", "system")


@dataclass
class App(Selenium):
    place: str = ""
    """Names the screen."""
    is_slow: ClassVar[bool] = True
    _last: tuple[float, Screen] | None = None
    _listed: list[str] = field(default_factory=list)
    _directions: list[int] = field(default_factory=lambda: [1, -1])

    def address(self) -> str:
        return f"{APP}{self._capability('platformName').lower()} {self.place}".strip()

    def parse(self, text: object) -> Locator:
        return native_locators.parse(text)

    def find_and_run(
        self, operation: str, locator: Locator | None, **request: Any
    ) -> tuple[Any, Any]:
        elements = self._elements(locator) if locator else []
        answer = getattr(self, f"_{operation}")(locator, elements, **request)
        return next(iter(elements), None), answer

    def snapshot(self) -> list[str] | None:
        with suppress(Exception):
            return [APP, self._screen(fresh=True).text]
        return None

    def reload(self) -> None:
        if not (app := self._app):
            raise AutofixError("the capabilities name no appPackage or bundleId to restart")
        self.driver.terminate_app(app)
        self.driver.activate_app(app)
        self._last = None

    def holds_state(self, *, was_used: bool) -> bool:
        with suppress(Exception):
            if self.driver.query_app_state(self._app) != _IN_FOREGROUND:
                return False
        with suppress(Exception):
            return was_used or bool(self._screen(fresh=True).typed)
        return False

    def dialog(self) -> Dialog | None:
        screen = self._screen(fresh=True)
        if not (found := dialogs.in_the_way(screen.visible)):
            return None
        (node, kind), button = found
        operation = "grant_permission" if kind == "permission" else ""
        return Dialog(screen.words(node)[:100], exactly(screen.listed(button, 0)), operation)

    @property
    def _app(self) -> str:
        return self._capability("appPackage") or self._capability("bundleId")

    def _capability(self, name: str) -> str:
        known = self.driver.capabilities
        return str(known.get(name) or known.get(f"appium:{name}") or "")

    def _screen(self, *, fresh: bool = False) -> Screen:
        if fresh or not self._last or time.monotonic() - self._last[0] > _FRESH_SECONDS:
            screen = Screen(self.driver.page_source)
            self._last = time.monotonic(), screen
        return self._last[1]

    def _elements(self, locator: Locator) -> list[Any]:
        from selenium.common import exceptions

        if locator.finder:
            return locator.finder()
        try:
            return list((self.scope or self.driver).find_elements(*locator.pair))
        except (exceptions.InvalidSelectorException, exceptions.UnknownMethodException):
            return []  # This driver lacks the strategy.

    def _nodes(self, locator: Locator, elements: Sequence[Any]) -> list[Node]:
        """The elements in the page source. Only the server's answer counts; this only describes."""
        if not elements:
            return []
        for fresh in (False, True):
            screen = self._screen(fresh=fresh)
            with suppress(Exception):  # A phone's XPath is richer than lxml's.
                same = screen.find(*locator.pair)
                if same and not self.scope and (locator.finder or len(same) == len(elements)):
                    return same
            found = [_at(element, screen.nodes, locator.pair[1]) for element in elements[:12]]
            if all(found):
                return [node for node in found if node]
        return []

    def _inspect(self, locator: Locator, elements: list[Any]) -> dict[str, Any]:
        state = {"count": len(elements), "covered": False}
        if not (nodes := self._nodes(locator, elements)):
            return state | dict.fromkeys(("visible", "enabled", "editable", "box"), False)
        node, path = nodes[0], xpath(nodes[0])
        return state | {
            "index": self._listed.index(path) if path in self._listed else -1,
            **{"visible": node.is_visible, "enabled": node.is_enabled},
            **{"editable": node.family == "type", "box": node.box},
        }

    def _trial(self, locator: Locator, elements: list[Any]) -> dict[str, Any]:
        self._last = None
        return self._inspect(locator, elements)

    def _fingerprint(self, locator: Locator, elements: list[Any]) -> dict[str, Any] | None:
        self._last = None
        nodes = self._nodes(locator, elements)
        if not (nodes and self._last and nodes[0] in self._last[1].visible):
            return None
        return self._last[1].fingerprint(nodes[0]) | {"address": self.address()}

    def _look(self, locator: Locator, elements: list[Any], **_: object) -> dict[str, Any]:
        seen = self._fingerprint(locator, elements)
        return {"address": self.address(), "seen": seen, "snapshot": [APP, self._screen().text]}

    def _members(self, locator: Locator, elements: list[Any]) -> dict[str, Any]:
        nodes = self._nodes(locator, elements)[:12]
        return {"count": len(elements), "said": [self._screen().name(node) for node in nodes]}

    def _which(self, locator: Locator, elements: list[Any]) -> list[str]:
        return [xpath(node) for node in self._nodes(locator, elements)] or [""]

    def _candidates(
        self, *_: object, old: Element, families: Sequence[str], most: int, clicks: bool
    ) -> dict[str, Any]:
        screen = self._screen(fresh=True)
        scope = self.scope and _at(self.scope, screen.nodes, "", outermost=True)
        inside = set(scope.subtree()[1:] if scope else () if self.scope else screen.nodes)
        nodes = [n for n in screen.visible if n.family in families and n in inside]
        described = [(screen.describe(node), node) for node in nodes]
        if old.get("landmark") not in _OF_THE_SYSTEM:
            described = [pair for pair in described if pair[0]["landmark"] not in _OF_THE_SYSTEM]
        best = [described[n][1] for n in matcher.rank(old, [e for e, _ in described])[:most]]
        self._listed = [xpath(node) for node in best]
        return {
            "typed": screen.typed,
            "elements": [screen.listed(n, i) for i, n in enumerate(best)],
        }

    def _scroll(self, *_: object) -> bool:
        """Half a list down until its end, and then up. Says whether anything moved."""
        before = self._screen(fresh=True)
        boxes = [node.box for node in before.visible if node.scrolls]
        while boxes and self._directions:
            left, top, width, height = max(boxes, key=lambda box: box[2] * box[3])
            x, middle, reach = (
                left + width // 2,
                top + height // 2,
                self._directions[0] * height // 4,
            )
            self.driver.swipe(x, middle + reach, x, middle - reach, 400)
            if self._screen(fresh=True).source != before.source:
                return True
            del self._directions[0]
        return False


def _at(element: Any, nodes: list[Node], query: str, *, outermost: bool = False) -> Node | None:
    """The node with the element's box. Of several, the one that the query speaks of."""
    rect = element.rect
    box = tuple(round(rect[side]) for side in ("x", "y", "width", "height"))
    there = [node for node in (nodes if outermost else reversed(nodes)) if node.box == box]

    def mentions(node: Node) -> int:
        return sum(len(value) > 2 and value in query for value in (node.id, *node.xml.values()))

    return max(there, key=mentions, default=None)
