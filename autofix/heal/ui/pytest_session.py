"""The hooks of `pytest --heal`. Workers attach what they record to reports; one saves it."""

import sys
from collections.abc import Generator
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import pytest

from autofix.errors import AutofixError
from autofix.heal.ui import store
from autofix.heal.ui.import_hook import WhenImported
from autofix.heal.ui.recorder import Recorder

_INSTALLERS = {
    "playwright.sync_api": "playwright_wrappers:install",
    "selenium.webdriver.remote.webdriver": "selenium_wrappers:install_lookups",
    "selenium.webdriver.support.wait": "selenium_wrappers:install_waits",
    "selenium.webdriver.common.action_chains": "selenium_wrappers:install_actions",
}
_ASYNC = "Playwright's async API is not watched: its tests neither record nor heal."


class HealSession:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._root = config, config.rootpath
        path = self._root / (config.getini("heal_fingerprints") or store.FINGERPRINTS)
        try:
            fingerprints = store.Fingerprints(path)
            self._earlier = store.read(self._root / store.HEALS, "tests")
        except AutofixError as error:
            raise pytest.UsageError(str(error)) from error
        self._recorder = Recorder(config, fingerprints)
        installs = {module: partial(self._install, name) for module, name in _INSTALLERS.items()}
        config.add_cleanup(WhenImported(installs).close)
        config.add_cleanup(self._recorder.patch.undo)
        self._notices: set[str] = set()
        self._passing = True
        self._pages: list[store.Pages] = []
        self._heals: dict[str, dict[str, Any]] = {}

    def _install(self, installer: str, module: ModuleType) -> None:
        resolve_name(f"{__package__}.{installer}")(self._recorder, module)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report, recorder = (yield), self._recorder
        self._passing = report.passed and (report.when == "setup" or self._passing)
        report.healed = report.when == "call" and report.passed and bool(recorder.heals)
        if recorder.step_lines and report.failed:
            report.sections.append(("healing", "\n".join(recorder.step_lines)))
        if report.when == "teardown":
            report.recorded = recorded = recorder.end_test(passed=self._passing)
            recorded["notices"] = [_ASYNC] if "playwright.async_api" in sys.modules else []
            report.user_properties += [("healed", h["locator"]) for h in recorded["heals"].values()]
        return report

    def pytest_runtest_logreport(self, report: Any) -> None:
        if recorded := getattr(report, "recorded", None):
            self._pages += recorded["pages"]
            self._notices.update(recorded["notices"])
            self._heals[report.nodeid] = recorded["heals"]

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
                self._save_heals()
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

    def _save_heals(self) -> None:
        """Replaces the stored heals of each test that ran again."""
        with store.editing(self._root / store.HEALS, "tests", self._root) as tests:
            tests.update(self._heals)
            for test in [test for test, heals in tests.items() if not heals]:
                del tests[test]
