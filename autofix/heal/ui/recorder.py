"""What the watchers of both drivers share: the fingerprints and heals of the test that runs."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autofix.errors import AutofixError
from autofix.heal.ui import callers, executor, matcher
from autofix.heal.ui.browser import Browser
from autofix.heal.ui.case import Case
from autofix.heal.ui.locators import Call, Element, Locator
from autofix.heal.ui.store import Fingerprints, Pages


class _Thread(threading.local):
    busy = False


class Recorder:
    def __init__(
        self,
        root: Path,
        fingerprints: Fingerprints,
        healer: Callable[[], executor.Healer],
        confirmed: Sequence[str],
    ) -> None:
        self._root, self._healer, self._confirmed = root, healer, confirmed
        self.fingerprints, self.typed = fingerprints, fingerprints.typed
        self.thread = _Thread()
        self.heals: dict[str, dict[str, Any]] = {}
        self.trees: list[str] = []
        self.mended: dict[tuple[str, str], tuple[Call, ...]] = {}
        """By address and locator, the Playwright chain that it was healed to, in any test."""
        self.seen: dict[str, set[str]] = defaultdict(set)
        """By locator, the addresses where it was recorded. Once a run is enough."""
        self._fresh: list[tuple[str, str, Pages]] = []

    @contextmanager
    def working(self) -> Iterator[None]:
        """Our own calls to the driver are not watched."""
        before, self.thread.busy = self.thread.busy, True
        try:
            yield
        finally:
            self.thread.busy = before

    def note(self, key: str, seen: Element, browser: Browser, locator: Locator) -> None:
        address = seen["address"]
        with self.working():
            page = self._page(address)
            entry = self.fingerprints.entry(
                page, key, seen, lambda: executor.picture(browser, locator)
            )
        if address.startswith(("http", "file")):
            self.seen[key].add(address)
        self._fresh.append((key, address, entry))

    def end_test(self, *, passed: bool) -> dict[str, Any]:
        """Only a test that passed by itself shows what the page should look like."""
        fresh, heals = self._fresh, self.heals
        self._fresh, self.heals, self.trees = [], {}, []
        if heals or not passed:
            for key, address, _ in fresh:
                self.seen[key].discard(address)
            fresh = []
        return {"pages": [entry for *_, entry in fresh if entry], "heals": heals if passed else {}}

    def case(self, key: str, browser: Browser, locator: Locator, action: str) -> Case:
        old, known = self.fingerprints.look_up(self._page(executor.address(browser)), key)
        operations = [key, *(frame.f_code.co_name for frame in callers.frames())]
        return Case(
            browser, locator, action, old, known, operations, self._confirmed, typed=self.typed
        )

    def heal(
        self, key: str, error: Exception | str, case: Case, rewrite: Callable[[], dict[str, Any]]
    ) -> Locator | None:
        """The locator to go on with. `rewrite` says how the source would have to change."""
        try:
            result = self._healer().heal(error, case)
        except AutofixError as problem:
            self.trees.append(f"{key} was not healed: {problem}")
            return None
        self.trees += [self.typed.hide(line) for line in (key, *result.tree())]
        if not (result.healed and (proposal := case.proposal)):
            return None
        heal: dict[str, Any] = {"locator": key, "strategy": str(result.strategy_used)}
        heal["rewrite"] = None
        if element := proposal.element:
            score, reasons = matcher.explain(case.old, element)
            if "picture" in case.old:
                element = {**element, "picture": executor.picture(case.browser, proposal.locator)}
            heal |= {"old": case.old, "new": element, "score": round(score, 2)}
            heal["reasons"] = [*proposal.reasons, *reasons]
            heal["rewrite"] = {**rewrite(), **callers.trail(self._root)}
        self.heals[f"{len(self.heals) + 1:03}"] = heal
        return proposal.locator

    def _page(self, address: str) -> str:
        return self.fingerprints.page(address, callers.test_name())
