"""A pytest run with `--heal`. Workers send what they learn with their reports, and one saves it."""

import sys
from collections.abc import Callable, Generator
from functools import cached_property
from typing import Any

import pytest

from autofix.errors import AutofixError
from autofix.heal.ui import meaning, store, watch_playwright, watch_selenium
from autofix.heal.ui.executor import Healer
from autofix.heal.ui.failures import CRITICAL_OPERATIONS
from autofix.heal.ui.recorder import Recorder

_WATCHERS = {"playwright.sync_api": watch_playwright, "selenium": watch_selenium}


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
        self._patch, self._unwatched = pytest.MonkeyPatch(), dict(_WATCHERS)
        config.add_cleanup(self._patch.undo)
        self._passing = True
        self._pages: list[store.Pages] = []
        self._heals: dict[str, dict[str, Any]] = {}

    @cached_property
    def _healer(self) -> Healer:
        from autofix.heal.ui.witness import Witness

        config, hooks = self._config, self._config.hook
        witness = Witness(self._root)
        config.add_cleanup(witness.flush)
        critical, model = config.getini("heal_critical"), config.getini("heal_model")

        def given(hook: Any, argument: str) -> Callable[[Any], Any] | None:
            return (lambda value: hook(**{argument: value})) if hook.get_hookimpls() else None

        return Healer(
            witness,
            list(CRITICAL_OPERATIONS if critical is None else critical),
            given(hooks.pytest_heal_verify, "element"),
            given(hooks.pytest_heal_restart, "driver"),
            None if model == "none" else model or meaning.MODEL,
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        """Only a driver that the tests have imported is watched, since an import takes time."""
        for module in [name for name in self._unwatched if name in sys.modules]:
            self._unwatched.pop(module).install(self._recorder, self._patch.setattr)

    pytest_runtest_call = pytest_fixture_setup = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report, recorder = (yield), self._recorder
        self._passing = report.passed and (report.when == "setup" or self._passing)
        report.healed = report.when == "call" and report.passed and bool(recorder.heals)
        if recorder.trees and report.failed:
            report.sections.append(("healing", "\n".join(recorder.trees)))
        if report.when == "teardown":
            report.learnt = recorder.end_test(passed=self._passing)
        return report

    def pytest_runtest_logreport(self, report: Any) -> None:
        if learnt := getattr(report, "learnt", None):
            self._pages += learnt["pages"]
            self._heals[report.nodeid] = learnt["heals"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> Any:
        if getattr(report, "healed", False):
            return "healed", "H", ("HEALED", {"yellow": True})
        return None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workerinput"):
            return
        if self._pages:
            self._recorder.fingerprints.save(self._pages, self._root)
        healed = any(self._heals.values())
        if healed or self._earlier:
            store.change(self._root / store.HEALS, "tests", self._renew, self._root)
        if healed and self._config.option.heal != "allow" and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not any(self._heals.values()):
            return
        terminalreporter.section("healed locators", yellow=True)
        for test, heals in sorted(self._heals.items()):
            for heal in heals.values():
                now = heal["rewrite"]["shown"] if heal["rewrite"] else "the same locator"
                terminalreporter.line(f"{test}: {heal['locator']} -> {now} ({heal['strategy']})")
        fails = "" if self._config.option.heal == "allow" else "A heal fails the run. "
        terminalreporter.line(f"{fails}`autofix heal ui pr` proposes the new locators.")

    def _renew(self, tests: dict[str, Any]) -> None:
        """A test that ran again has only its new heals."""
        tests.update(self._heals)
        for test in [test for test, heals in tests.items() if not heals]:
            del tests[test]
