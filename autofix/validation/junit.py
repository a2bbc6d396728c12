"""Reads per-test results from JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

Status = Literal["passed", "skipped", "failed", "unloadable", "flaky"]
"""`unloadable`: it failed on an import. `flaky`: the runner itself repeated it until it passed."""

_WORST_FIRST: tuple[Status, ...] = ("unloadable", "failed", "flaky", "passed", "skipped")
_UNLOADABLE = re.compile(
    r"\b(?:ImportError|ModuleNotFoundError)\b|collection failure|Cannot find (?:module|package)"
    r"|Failed to (?:resolve import|load url)|\[build failed\]"
)


def read(report: Path, cwd: Path) -> dict[str, Status]:
    """The status of each test, by name. `report` is a file or a folder of them."""
    results: dict[str, Status] = {}
    seen = Counter[str]()
    for file in sorted(report.rglob("*.xml")) if report.is_dir() else [report]:
        for suite, case in _cases(file):
            name, status = _name(suite, case, cwd), _status(case)
            seen[name] += 1
            # pytest repeats a name for a rerun or a teardown. Elsewhere, two tests may share one.
            if seen[name] > 1 and ".py::" not in name:
                name += f" ({seen[name]})"
            results[name] = min(status, results.get(name, status), key=_WORST_FIRST.index)
    return results


def _cases(file: Path) -> Iterable[tuple[ElementTree.Element, ElementTree.Element]]:
    try:
        root = ElementTree.parse(file).getroot() if file.is_file() else ElementTree.Element("none")
    except (ElementTree.ParseError, ValueError):
        return []
    # pytest leaves a case with no name, and no failure, for the test in which it was stopped.
    return [(suite, case) for suite in root.iter() for case in suite.findall("testcase[@name]")]


def _status(case: ElementTree.Element) -> Status:
    tags = {child.tag for child in case}
    problems = [child for child in case if child.tag in ("failure", "error")]
    if problems:
        said = (f"{p.get('type', '')} {p.get('message') or p.text}" for p in problems)
        return "unloadable" if any(map(_UNLOADABLE.search, said)) else "failed"
    if tags & {"flakyFailure", "flakyError"}:
        return "flaky"
    return "skipped" if "skipped" in tags else "passed"


def _name(suite: ElementTree.Element, case: ElementTree.Element, cwd: Path) -> str:
    """As its runner takes it, where that can be told: `tests/test_cart.py::Cart::test_total`."""
    group, name = case.get("classname") or "", case.get("name") or ""
    parts = group.split(".")
    if all(re.fullmatch(r"[\w-]{1,200}", part) for part in parts):
        for cut in range(len(parts), 0, -1):
            file = "/".join(parts[:cut]) + ".py"
            if (cwd / file).is_file():
                return "::".join([file, *parts[cut:], name])
    if group in ("", name, "test") and suite.get("name") not in (None, "pytest", "undefined"):
        group = suite.get("name", "")
    # Worktrees differ in their paths, and results are compared across them.
    return (f"{group}::{name}" if group else name).replace(f"{cwd}/", "")
