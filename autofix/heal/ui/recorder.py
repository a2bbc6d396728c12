"""Collects the fingerprints and heals of the running test, for the wrappers of both drivers."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import pytest

from autofix.errors import AutofixError
from autofix.heal.ui import call_stack, matcher
from autofix.heal.ui.broken_locator import BrokenLocator
from autofix.heal.ui.browser import Browser, thumbnail
from autofix.heal.ui.failures import CRITICAL_OPERATIONS
from autofix.heal.ui.locators import Call, Element, Locator
from autofix.heal.ui.store import Fingerprints, Pages, Rewrite

if TYPE_CHECKING:
    from autofix.heal.ui.strategies import Settings

INSIDE = "* >> "
"""Starts the key of a lookup inside an element that no locator names: one of `all()`, say."""


class _ThreadState(threading.local):
    paused = False


class Recorder:
    def __init__(self, config: pytest.Config, fingerprints: Fingerprints) -> None:
        self._config = config
        self.fingerprints, self.typed = fingerprints, fingerprints.typed
        self._thread, self.patch = _ThreadState(), pytest.MonkeyPatch()
        self.heals: dict[str, dict[str, Any]] = {}
        self.step_lines: list[str] = []
        self.healed_chains: dict[tuple[str, str], tuple[Call, ...]] = {}
        """By address and locator, the Playwright chain that it was healed to, in any test."""
        self.seen: dict[str, set[str]] = defaultdict(set)
        """By locator, the addresses where it was recorded. Once a run is enough."""
        self._recorded: list[tuple[str, str, Pages]] = []

    @cached_property
    def _settings(self) -> "Settings":
        """Made on first use, so that a run that only records does not pay for these imports."""
        from autofix.heal.ui import synonyms
        from autofix.heal.ui.services import RepoServices
        from autofix.heal.ui.strategies import Settings

        config, hooks = self._config, self._config.hook
        services = RepoServices(config.rootpath)
        config.add_cleanup(services.flush)
        critical, model = config.getini("heal_critical"), config.getini("heal_model")

        def given(hook: Any, argument: str) -> Callable[[Any], Any] | None:
            return (lambda value: hook(**{argument: value})) if hook.get_hookimpls() else None

        return Settings(
            services,
            list(CRITICAL_OPERATIONS if critical is None else critical),
            given(hooks.pytest_heal_verify, "element"),
            given(hooks.pytest_heal_restart, "driver"),
            None if model == "none" else model or synonyms.MODEL,
        )

    def wrap(self, owner: type, name: str, around: Callable[..., Any]) -> None:
        """Patches a method or property. `around` gets the original, and then its arguments."""
        if not (original := getattr(owner, name, None)):
            return
        method = getattr(original, "fget", original)

        @wraps(method)
        def wrapper(*args: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            return method(*args, **named) if self._thread.paused else around(method, *args, **named)

        self.patch.setattr(owner, name, wrapper if method is original else property(wrapper))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Turns the wrappers off in this thread, for autofix's own calls to the driver."""
        before, self._thread.paused = self._thread.paused, True
        try:
            yield
        finally:
            self._thread.paused = before

    def note(self, key: str, seen: Element, browser: Browser, locator: Locator) -> None:
        address = seen["address"]
        with self.paused():
            page = self._page(address)
            entry = self.fingerprints.entry(page, key, seen, lambda: thumbnail(browser, locator))
        self.seen[key].add(address)
        self._recorded.append((key, address, entry))

    def end_test(self, *, passed: bool) -> dict[str, Any]:
        """Returns what to save. Fingerprints are kept only if the test passed without a heal."""
        recorded, heals = self._recorded, self.heals
        self._recorded, self.heals, self.step_lines = [], {}, []
        keep = passed and not heals
        for key, address, _ in recorded:
            if not (keep and address.startswith(("http", "file"))):  # A blank page is one test's.
                self.seen[key].discard(address)
        pages = [entry for *_, entry in recorded if entry and keep]
        return {"pages": pages, "heals": heals if passed else {}}

    def look_up(self, key: str, browser: Browser, locator: Locator, action: str) -> BrokenLocator:
        old, known = self.fingerprints.look_up(self._page(browser.address()), key)
        if old and key.startswith(INSIDE):  # The test chose the row, perhaps not the recorded one.
            peers = [peer for peer in old.get("peers", ()) if peer != old["signature"]]
            old = {k: v for k, v in old.items() if k not in ("neighbour_text", "y")}
            old["peers"] = peers
        operations = [key, *(frame.f_code.co_name for frame in call_stack.frames())]
        broken = BrokenLocator(browser, locator, action, old, known, operations, typed=self.typed)
        broken.confirmed = self._config.option.heal_confirm
        return broken

    def heal(
        self, key: str, error: Exception | str, broken: BrokenLocator, change: Callable[[], Rewrite]
    ) -> Locator | None:
        """Returns the healed locator, if any. `change` says how the source would change."""
        from autofix.heal.ui.executor import Heal

        try:
            result = Heal(self._settings, broken, error).run()
        except AutofixError as problem:
            self.step_lines.append(f"{key} was not healed: {problem}")
            return None
        self.step_lines += [self.typed.hide(line) for line in (key, *result.tree())]
        if not (result.healed and (proposal := broken.proposal)):
            return None
        strategy = str(result.strategy_used)
        heal: dict[str, Any] = {"locator": key, "strategy": strategy, "rewrite": None}
        if element := proposal.element:
            score, reasons = matcher.explain(broken.old, element)
            if "picture" in broken.old:
                element = {**element, "picture": thumbnail(broken.browser, proposal.locator)}
            heal |= {"old": broken.old, "new": element, "score": round(score, 2)}
            heal["reasons"] = [*proposal.reasons, *reasons]
            heal["rewrite"] = {**change(), **call_stack.call_site(self._config.rootpath)}
        self.heals[f"{len(self.heals) + 1:03}"] = heal
        return proposal.locator

    def _page(self, address: str) -> str:
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0].partition("[")[0]
        return self.fingerprints.page(address, blank=test)
