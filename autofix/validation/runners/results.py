"""Joins the reports of one run, so that each test has one id and a status that says why."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from autofix.validation.runners.report import Case, Report, Status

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
_INSTALLED = re.compile(r"-packages/|node_modules/|lib/python\d")


def joined(
    reports: Sequence[Report], cwd: Path, roots: Sequence[Path], is_source: Callable[[Path], bool]
) -> dict[str, Case]:
    """Each test's worst result, by id.

    `roots` are the worktree and the checkout. Results are compared across worktrees, and
    published, so no id keeps their paths.
    """
    places = [form for path in (cwd, *roots) for form in (str(path.resolve()), str(path))]
    places += [place.encode("unicode_escape").decode() for place in places]  # As pytest's ids are.
    local = re.compile("|".join(f"{re.escape(p)}/?" for p in sorted(places, key=len, reverse=True)))

    def is_bad_import_of_the_source(trace: str) -> bool:
        frames = (Path(os.path.normpath(cwd / file)) for file in _FRAME.findall(trace))
        ours = [f for f in frames if f.is_relative_to(roots[0]) and not _INSTALLED.search(str(f))]
        return bool(ours) and is_source(ours[-1].relative_to(roots[0]))

    results: dict[str, Case] = {}
    for report in reports:
        seen = Counter[str]()
        for case in report.cases:
            id = local.sub("", case.id)
            seen[id] += 1
            # pytest repeats a name for a rerun or a teardown. Elsewhere, two tests may share one.
            if seen[id] > 1 and ".py::" not in id:
                id += f" ({seen[id]})"
            if case.status == Status.FAILED:
                case = replace(case, status=_why_it_failed(case, is_bad_import_of_the_source))
            if case.trace:
                case = replace(case, trace=local.sub("", case.trace))
            results[id] = min(results.get(id, case), case, key=lambda c: _RANKS[c.status])
    return results


_RANKS = {status: rank for rank, status in enumerate(Status)}


def _why_it_failed(case: Case, in_the_source: Callable[[str], bool]) -> Status:
    message = case.message or case.trace
    if _IN_A_FIXTURE.search(f"{message}\n{case.trace}"):
        return Status.ERRORED
    in_the_test = _BAD_IMPORT.search(message) and not in_the_source(case.trace or message)
    return Status.UNLOADABLE if in_the_test else Status.FAILED
