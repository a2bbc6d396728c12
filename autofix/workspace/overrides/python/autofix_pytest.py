"""A plugin for pytest 4 and later, which selects tests and reports their results."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pytest
from autofix_report import LONGEST_TRACE, Report

NO_TESTS_COLLECTED = 5

# A pytest that a test starts must not load this plugin.
_others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name != __name__]
if any(_others):
    os.environ["PYTEST_PLUGINS"] = ",".join(_others)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if "AUTOFIX_REPORTS" in os.environ:
        config.pluginmanager.register(Adapter(config))


class Adapter:
    def __init__(self, config: Any) -> None:
        self._report = report = Report()
        self._root = os.path.realpath(config.rootdir)
        self._results: dict[str, dict[str, str]] = {}
        self._finished = 0
        self._is_selecting = bool(report.files or report.skip)
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True
        if self._is_selecting:
            config.option.dist = "no"  # The workers of xdist would not know the selection.
        files = [f for f in report.files if f.startswith(self._root) and Path(f).is_file()]
        config.args = files or config.args

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if not self._is_selecting:
            return
        report, places = self._report, [self._place(item.nodeid) for item in items]
        # A parameter may differ from run to run. Then all cases of that function are run.
        functions = {(file, name.partition("[")[0]) for file, name in report.only - set(places)}
        items[:] = [
            item
            for item, (file, name) in zip(items, places)  # noqa: B905
            if report.selects(file, name) or (file, name.partition("[")[0]) in functions
        ]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            file, name = self._place(report.nodeid)
            module = report.nodeid.replace(".py", "").replace("/", ".")
            trace = str(report.longrepr)[-LONGEST_TRACE:]
            self._report.write(file=file, name=name, id=module, status="unloadable", trace=trace)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        file, name = self._place(nodeid)
        self._report.write(file=file, name=name, status="running")

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = self._results.setdefault(report.nodeid, {"status": "passed"})
        if report.failed and "trace" not in result:
            crash = getattr(report.longrepr, "reprcrash", None)
            result["status"] = "failed" if report.when == "call" else "errored"
            result["trace"] = str(report.longrepr)[-LONGEST_TRACE:]
            result["message"] = crash.message[:LONGEST_TRACE] if crash else result["trace"]
        elif report.outcome == "rerun":
            result["status"] = "flaky"
        elif report.skipped and result["status"] == "passed" and not hasattr(report, "context"):
            result["status"] = "skipped"  # One with a context is only a subtest.
        # A crashed worker of xdist leaves one report, of no known phase.
        if report.when not in ("setup", "call") and report.outcome != "rerun":
            file, name = self._place(report.nodeid)
            self._report.write(file=file, name=name, **self._results.pop(report.nodeid))
            self._finished += 1

    def pytest_sessionfinish(self, session: Any) -> None:
        self._report.end(is_complete=self._finished >= session.testscollected)
        if self._is_selecting and session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0  # The selected tests may belong to the line's next command.

    def _place(self, nodeid: str) -> tuple[str, str]:
        file, _, name = nodeid.partition("::")
        return f"{self._root}/{file}", name
