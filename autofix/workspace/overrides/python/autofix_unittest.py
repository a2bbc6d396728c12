"""Makes the runner of unittest, which is Django's too, select tests and report their results."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from traceback import format_exception
from typing import Any
from unittest.loader import defaultTestLoader
from unittest.runner import TextTestRunner
from unittest.suite import BaseTestSuite

from autofix_report import LONGEST_TRACE, Report

STATUSES = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
}
_run = TextTestRunner.run


class Listener:
    """Is told of all that a result object is told."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._running: Any = None
        self._result: dict[str, str] = {}

    def attach(self, make_result: Any) -> Any:
        result = make_result()
        for name in ("startTest", "stopTest", *STATUSES):
            setattr(result, name, partial(self._hear, name, getattr(result, name)))
        return result

    def _hear(self, event: str, original: Any, test: Any, *details: Any) -> Any:
        if event == "startTest":
            self._running, self._result = test, {"status": "passed"}
            self._write(test, {"status": "running"})
        elif event == "stopTest":
            self._write(test, self._result)
            self._running = None
        elif event == "addSubTest" and details[-1] is None:
            pass
        elif self._running is None:  # A class or a module could not be set up, or was skipped.
            result = _describe(event, test, details)
            self._write(test, {**result, "status": result["status"].replace("failed", "errored")})
        elif "trace" not in self._result and not (event == "addSkip" and test != self._running):
            self._result = _describe(event, test, details)
        return original(test, *details)

    def _write(self, test: Any, result: dict[str, str]) -> None:
        self._report.write(file=_file(test), name=test.id(), id=test.id(), **result)


def _describe(event: str, test: Any, details: tuple[Any, ...]) -> dict[str, str]:
    if STATUSES[event] != "failed" or not details:
        return {"status": STATUSES[event]}
    lines = format_exception(*details[-1])
    return {
        "status": "unloadable" if type(test).__name__ == "_FailedTest" else "failed",
        "message": lines[-1][:LONGEST_TRACE],
        "trace": "".join(lines)[-LONGEST_TRACE:],
    }


def _file(test: Any) -> str:
    doctest, module = getattr(test, "_dt_test", None), sys.modules.get(type(test).__module__)
    return os.path.abspath(getattr(doctest, "filename", None) or getattr(module, "__file__", ""))  # noqa: PTH100


def _cases(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from _cases(test) if isinstance(test, BaseTestSuite) else [test]


def _select(suite: Any, report: Report) -> None:
    """In place, since Django's suite for parallel runs has settings of its own."""
    tests = getattr(suite, "subsuites", None) or suite._tests
    for test in list(tests):
        if isinstance(test, BaseTestSuite):
            _select(test, report)
        elif not report.selects(_file(test), test.id()) and type(test).__name__ != "_FailedTest":
            tests.remove(test)


def _add_missing_files(suite: Any, report: Report) -> None:
    for file in set(report.files) - set(map(_file, _cases(suite))):
        module = ".".join(Path(os.path.relpath(file)).with_suffix("").parts)
        if file.endswith(".py") and not module.startswith("."):
            suite.addTest(defaultTestLoader.loadTestsFromName(module))


def run(runner: Any, suite: Any) -> Any:
    if "AUTOFIX_REPORTS" not in os.environ:
        return _run(runner, suite)
    folder, report = os.environ["AUTOFIX_REPORTS"], Report()
    if isinstance(suite, BaseTestSuite) and (report.files or report.skip):
        if not report.only:
            _add_missing_files(suite, report)
        _select(suite, report)
    runner.failfast = False
    runner._makeResult = partial(Listener(report).attach, runner._makeResult)
    result = _run(runner, suite)
    del runner._makeResult
    report.end(is_complete=not result.shouldStop)
    os.environ["AUTOFIX_REPORTS"] = folder  # A script may run another suite after this one.
    return result


TextTestRunner.run = run  # type: ignore[method-assign, assignment]
