"""Reads per-test results from JUnit XML, for a runner that has no adapter."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from autofix.validation.runners.report import Case, Report, Status

_NOT_COLLECTED = re.compile(r"^collection failure|\[build failed\]")
_LANGUAGES = {"python": r"\.py::", "javascript": r"\.[cm]?[jt]sx?::"}


def read(report: Path, cwd: Path) -> Report:
    """`report` is a file or a folder of them."""
    files = sorted(report.rglob("*.xml")) if report.is_dir() else [report]
    cases = [_case(_name(suite, case, cwd), case) for f in files for suite, case in _cases(f)]
    ids = "\n".join(case.id for case in cases)
    return Report(
        next((name for name, sign in _LANGUAGES.items() if re.search(sign, ids)), ""), cases
    )


def _cases(file: Path) -> Iterable[tuple[ElementTree.Element, ElementTree.Element]]:
    try:
        root = ElementTree.parse(file).getroot() if file.is_file() else ElementTree.Element("none")
    except (ElementTree.ParseError, ValueError):
        return []
    # pytest leaves a case with no name, and no failure, for the test in which it was stopped.
    return [(suite, case) for suite in root.iter() for case in suite.findall("testcase[@name]")]


def _case(id: str, case: ElementTree.Element) -> Case:
    tags = {child.tag for child in case}
    if problems := [child for child in case if child.tag in ("failure", "error")]:
        kind, trace = problems[0].get("type", ""), problems[0].text or ""
        message = problems[0].get("message") or trace
        status = Status.UNLOADABLE if _NOT_COLLECTED.search(message) else Status.FAILED
        return Case(id, status, None, f"{message}\n{kind}", trace)
    if tags & {"flakyFailure", "flakyError"}:
        return Case(id, Status.FLAKY)
    return Case(id, Status.SKIPPED if "skipped" in tags else Status.PASSED)


def _name(suite: ElementTree.Element, case: ElementTree.Element, cwd: Path) -> str:
    """The test's name, in its runner's form if possible: `tests/test_cart.py::Cart::test_total`."""
    group, name = case.get("classname") or "", case.get("name") or ""
    parts = group.split(".")
    if all(re.fullmatch(r"[\w-]{1,200}", part) for part in parts):
        for cut in range(len(parts), 0, -1):
            file = "/".join(parts[:cut]) + ".py"
            if (cwd / file).is_file():
                return "::".join([file, *parts[cut:], name])
    if group in ("", name, "test") and suite.get("name") not in (None, "pytest", "undefined"):
        group = suite.get("name", "")
    return f"{group}::{name}" if group else name
