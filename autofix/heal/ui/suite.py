"""A pytest run with `--heal`. Workers send what they learn with their reports, and one saves it."""

import sys
from collections.abc import Callable, Generator
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import pytest

from autofix.errors import AutofixError
from autofix.heal.ui import store
from autofix.heal.ui.failures import CRITICAL_OPERATIONS
from autofix.heal.ui.imports import WhenImported
from autofix.heal.ui.recorder import Recorder

if TYPE_CHECKING:
    from autofix.heal.ui.executor import Healer

_WATCHERS = {
    "playwright.sync_api": "watch_playwright:install",
    "selenium.webdriver.remote.webdriver": "watch_selenium:install_lookups",
    "selenium.webdriver.support.wait": "watch_selenium:install_waits",
    "selenium.webdriver.common.action_chains": "watch_selenium:install_actions",
}
_ASYNC = "Playwright's async API is not watched: its tests neither record nor heal."


class Suite:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._root = config, config.rootpath
        path = self._root / (config.getini("heal_fingerprints") or store.FINGERPRINTS)
        try:
            fingerprints = store.Fingerprints(path)
            self._earlier = store.read(self._root / store.HEALS, "tests")
        except AutofixError as error:
            raise pytest.UsageError(str(error)) from error
        confirmed = config.option.heal_confirm
        self._recorder = Recorder(self._root, fingerprints, lambda: self._healer, confirmed)
        watches = {module: partial(self._watch, name) for module, name in _WATCHERS.items()}
        config.add_cleanup(WhenImported({**watches}).close)
        config.add_cleanup(self._recorder.patch.undo)
        self._notices: set[str] = set()
        self._passing = True
        self._pages: list[store.Pages] = []
        self._heals: dict[str, dict[str, Any]] = {}

    def _watch(self, installer: str) -> None:
        resolve_name(f"{__package__}.{installer}")(self._recorder)

    @cached_property
    def _healer(self) -> "Healer":
        """A run that only records does not pay for these imports."""
        from autofix.heal.ui import meaning
        from autofix.heal.ui.executor import Healer
        from autofix.heal.ui.services import RepoServices

        config, hooks = self._config, self._config.hook
        services = RepoServices(self._root)
        config.add_cleanup(services.flush)
        critical, model = config.getini("heal_critical"), config.getini("heal_model")

        def given(hook: Any, argument: str) -> Callable[[Any], Any] | None:
            return (lambda value: hook(**{argument: value})) if hook.get_hookimpls() else None

        return Healer(
            services,
            list(CRITICAL_OPERATIONS if critical is None else critical),
            given(hooks.pytest_heal_verify, "element"),
            given(hooks.pytest_heal_restart, "driver"),
            None if model == "none" else model or meaning.MODEL,
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report, recorder = (yield), self._recorder
        self._passing = report.passed and (report.when == "setup" or self._passing)
        report.healed = report.when == "call" and report.passed and bool(recorder.heals)
        if recorder.trees and report.failed:
            report.sections.append(("healing", "\n".join(recorder.trees)))
        if report.when == "teardown":
            report.learnt = learnt = recorder.end_test(passed=self._passing)
            learnt["notices"] = [_ASYNC] * ("playwright.async_api" in sys.modules)
            report.user_properties += [("healed", h["locator"]) for h in learnt["heals"].values()]
        return report

    def pytest_runtest_logreport(self, report: Any) -> None:
        if learnt := getattr(report, "learnt", None):
            self._pages += learnt["pages"]
            self._notices.update(learnt["notices"])
            self._heals[report.nodeid] = learnt["heals"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> Any:
        if getattr(report, "healed", False):
            return "healed", "H", ("HEALED", {"yellow": True})
        return None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workerinput"):
            return
        healed = any(self._heals.values())
        fails = healed and self._config.option.heal != "allow"
        try:
            if self._pages:
                self._recorder.fingerprints.save(self._pages, self._root)
            if healed or self._earlier:
                store.change(self._root / store.HEALS, "tests", self._renew, self._root)
        except AutofixError as error:
            self._notices.add(str(error))
            fails = True
        if fails and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for notice in sorted(self._notices):
            terminalreporter.line(f"--heal: {notice}", yellow=True)
        if not any(self._heals.values()):
            return
        terminalreporter.section("healed locators", yellow=True)
        for test, heals in sorted(self._heals.items()):
            for heal in heals.values():
                change = heal["rewrite"] or {"shown": "the same locator"}
                was = ".".join(change.get("calls", [heal["locator"]]))
                terminalreporter.line(f"{test}: {was} -> {change['shown']} ({heal['strategy']})")
        fails = "" if self._config.option.heal == "allow" else "A heal fails the run. "
        terminalreporter.line(f"{fails}`autofix heal ui pr` proposes the new locators.")

    def _renew(self, tests: dict[str, Any]) -> None:
        """A test that ran again has only its new heals."""
        tests.update(self._heals)
        for test in [test for test, heals in tests.items() if not heals]:
            del tests[test]
