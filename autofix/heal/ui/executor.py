"""The public way to heal one locator, without a test runner."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from autofix.errors import AutofixError
from autofix.heal.ui import synonyms
from autofix.heal.ui.broken_locator import ACTIONS, BrokenLocator
from autofix.heal.ui.browser import adapt, thumbnail
from autofix.heal.ui.failures import CRITICAL_OPERATIONS
from autofix.heal.ui.results import HealingResult
from autofix.heal.ui.rounds import Heal
from autofix.heal.ui.services import RepoServices
from autofix.heal.ui.store import FINGERPRINTS, Fingerprints
from autofix.heal.ui.strategies import Settings
from autofix.heal.ui.verification import FlowCheck

_ACTION_ALIASES = {"type": "fill", "input": "fill", "send_keys": "fill", "tap": "click"}


class SelfHealingExecutor:
    """Heals locators on a Playwright page (sync API), or a driver of Selenium or Appium.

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
        target, stored = self._browser.parse(locator), self._fingerprints
        if not (seen := self._browser.run("fingerprint", target)):
            raise AutofixError(f"{locator} matches no visible element")
        page = stored.page(seen["address"])
        entry = stored.entry(page, target.selector, seen, lambda: thumbnail(self._browser, target))
        stored.save([entry], self._directory)

    def heal(self, error: BaseException | str, context: Mapping[str, Any]) -> HealingResult:
        """Heals `context["locator"]`. Other keys: `action`, `operation` and `confirmed`."""
        locator, action = (
            self._browser.parse(context.get("locator")),
            context.get("action") or "find",
        )
        operations = [*_as_list(context.get("operation") or ()), str(action)]
        action = _ACTION_ALIASES.get(action, action)
        broken = BrokenLocator(self._browser, locator, action if action in ACTIONS else "find")
        broken.operations, broken.typed = operations, self._fingerprints.typed
        broken.confirmed = self._settings.critical if context.get("confirmed") is True else ()
        page = self._fingerprints.page(self._browser.address())
        broken.surroundings = [page]
        broken.fingerprint, broken.known = self._fingerprints.look_up(page, locator.selector)
        try:
            with self._browser.without_waiting():
                return Heal(self._settings, broken, error).run()
        finally:
            self._browser = broken.browser
            self._settings.services.flush()


def _as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
