"""Reads per-test results from JUnit XML."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum, auto
from pathlib import Path
from xml.etree import ElementTree

from autofix.model import digest


class Status(StrEnum):
    """A test's result, worst first. The values are stored in baselines."""

    UNLOADABLE = auto()  # It was not collected, or an import of its own failed.
    FAILED = auto()
    ERRORED = auto()  # In setup or teardown.
    FLAKY = auto()  # The runner itself repeated it until it passed.
    PASSED = auto()
    SKIPPED = auto()


_NOT_COLLECTED = re.compile(r"^collection failure|\[build failed\]")
_IN_A_FIXTURE = re.compile(
    r"\Afailed on (?:setup|teardown)"
    r"|(?:^>? +(?:async )?def|\d[:,] in) (?:setUp|tearDown|asyncSetUp|asyncTearDown)\b",
    re.MULTILINE,
)
_BAD_IMPORT = re.compile(
    r"^(?:ImportError|ModuleNotFoundError)\b|Cannot find (?:module|package)"
    r"|Failed to (?:resolve import|load url)",
    re.MULTILINE,
)
_FRAME = re.compile(
    r"""(?:^(?=\S+\.py:\d+:)|^ +File "|["')] (?:imported from|from|in) ["']?|Require stack:\n- )"""
    r"""([^\s"':]+\.(?:py|[cm]?[jt]sx?))\b""",
    re.MULTILINE,
)
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")
_INSTALLED = re.compile(r"-packages/|node_modules/|lib/python\d")


def read(
    report: Path, cwd: Path, roots: Sequence[Path], is_source: Callable[[Path], bool]
) -> dict[str, Status]:
    """The status of each test, by name. `report` is a file or a folder of them.

    `roots` are the worktree and the checkout. Results are compared across worktrees, and
    published, so no name keeps their paths.
    """
    places = [form for path in (cwd, *roots) for form in (str(path.resolve()), str(path))]
    places += [place.encode("unicode_escape").decode() for place in places]  # As pytest's ids are.
    local = re.compile("|".join(f"{re.escape(p)}/?" for p in sorted(places, key=len, reverse=True)))

    def is_bad_import_of_the_source(trace: str) -> bool:
        frames = (Path(os.path.normpath(cwd / file)) for file in _FRAME.findall(trace))
        ours = [f for f in frames if f.is_relative_to(roots[0]) and not _INSTALLED.search(str(f))]
        return bool(ours) and is_source(ours[-1].relative_to(roots[0]))

    results: dict[str, Status] = {}
    seen = Counter[str]()
    for file in _files(report):
        for suite, case in _cases(file):
            name = local.sub("", _name(suite, case, cwd))
            status = _status(case, is_bad_import_of_the_source)
            seen[name] += 1
            # pytest repeats a name for a rerun or a teardown. Elsewhere, two tests may share one.
            if seen[name] > 1 and ".py::" not in name:
                name += f" ({seen[name]})"
            results[name] = min(status, results.get(name, status), key=list(Status).index)
    return results


def failures(report: Path) -> list[str]:
    """A hash of each failing test with its message, less the numbers that differ between runs."""
    return [
        digest(case.get("classname"), case.get("name"), _NUMBER.sub("", problem.get("message", "")))
        for file in _files(report)
        for _, case in _cases(file)
        for problem in (*case.findall("failure"), *case.findall("error"))
    ]


def _files(report: Path) -> list[Path]:
    return sorted(report.rglob("*.xml")) if report.is_dir() else [report]


def _cases(file: Path) -> Iterable[tuple[ElementTree.Element, ElementTree.Element]]:
    try:
        root = ElementTree.parse(file).getroot() if file.is_file() else ElementTree.Element("none")
    except (ElementTree.ParseError, ValueError):
        return []
    # pytest leaves a case with no name, and no failure, for the test in which it was stopped.
    return [(suite, case) for suite in root.iter() for case in suite.findall("testcase[@name]")]


def _status(case: ElementTree.Element, in_the_source: Callable[[str], bool]) -> Status:
    tags = {child.tag for child in case}
    if problems := [child for child in case if child.tag in ("failure", "error")]:
        return min((_problem(p, in_the_source) for p in problems), key=list(Status).index)
    if tags & {"flakyFailure", "flakyError"}:
        return Status.FLAKY
    return Status.SKIPPED if "skipped" in tags else Status.PASSED


def _problem(problem: ElementTree.Element, in_the_source: Callable[[str], bool]) -> Status:
    trace = problem.text or ""
    message = problem.get("message") or trace
    if _NOT_COLLECTED.search(message):
        return Status.UNLOADABLE
    if _IN_A_FIXTURE.search(f"{message}\n{trace}"):
        return Status.ERRORED
    bad_import = _BAD_IMPORT.search(f"{problem.get('type', '')}\n{message}")
    in_the_test = bad_import and not in_the_source(trace or message)
    return Status.UNLOADABLE if in_the_test else Status.FAILED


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
