"""The adapter for `go test`: its options for a selection, and a reader of its JSON."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from autofix.validation.runners.events import json_lines
from autofix.validation.runners.report import Case, Place, Report, Selection, Status

_STATUSES = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_NOT_BUILT = re.compile(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]", re.MULTILINE)


def variables(selection: Selection, root: Path, cwd: Path) -> dict[str, str]:
    files = [root / file for file in selection.files if file.endswith(".go")]
    packages = sorted({f"./{os.path.relpath(file.parent, cwd)}" for file in files})
    flags = ""
    if selection.only and all(name for _, name in selection.only):
        flags = f"-run={_any_of(selection.only)}"
    elif named := [place for place in selection.skip if place.name]:
        flags = f"-skip={_any_of(named)}"
    return {"AUTOFIX_GO_PACKAGES": " ".join(packages), "AUTOFIX_GO_FLAGS": flags}


def _any_of(places: Iterable[Place]) -> str:
    """A subtest runs only if the test around it does."""
    return f"^({'|'.join(sorted({name.partition('/')[0] for _, name in places}))})$"


def read(text: str, root: Path, cwd: Path) -> Report:
    report, packages = Report("go"), defaultdict(list)
    # Before Go 1.24, the compiler's errors are plain lines among the JSON.
    errors = "".join(f"{line}\n" for line in text.splitlines() if not line.startswith("{"))
    for package in _NOT_BUILT.findall(errors):
        packages[package].append({"Action": "fail"})
    for event in json_lines(text):
        if event.get("Action") == "build-output":
            errors += str(event.get("Output"))
        elif "Package" in event:
            packages[str(event["Package"])].append(event)
    for package, events in packages.items():
        _add_package(report, package, events, errors, _folder(package, root, cwd), root)
    return report


def _add_package(
    report: Report,
    package: str,
    events: list[dict[str, Any]],
    errors: str,
    folder: Path | None,
    root: Path,
) -> None:
    statuses: dict[str, Status | None] = {}
    output = defaultdict[str, list[str]](list)
    for event in events:
        name, action = str(event.get("Test", "")), event.get("Action")
        if action == "output":
            output[name].append(str(event.get("Output")))
        elif action == "run" or action in _STATUSES:
            statuses[name] = _STATUSES.get(action)
    has_failed, files = statuses.pop("", None) == Status.FAILED, _test_files(folder, root)
    # A panic or an exit comes before the line that sums the tests up.
    if statuses and not {"PASS\n", "FAIL\n"}.intersection(output[""]):
        report.is_complete = False
    is_explained = Status.FAILED in statuses.values()
    for name, status in statuses.items():
        # Parallel tests are unfinished too when another one panics.
        if status := status or (None if is_explained else Status.FAILED):
            file = files.get(name.partition("/")[0])
            trace = "".join(output[name]) if status == Status.FAILED else ""
            place = Place(file, name) if file else None
            report.cases.append(Case(f"{package}::{name}", status, place, trace=trace))
    if has_failed and not is_explained and None not in statuses.values():
        status = Status.ERRORED if statuses else Status.UNLOADABLE
        place = next((Place(file, "") for file in files.values()), None)
        report.cases.append(Case(package, status, place, trace=errors + "".join(output[""])))


def _folder(package: str, root: Path, cwd: Path) -> Path | None:
    for manifest in (*(up / "go.mod" for up in (cwd, *cwd.parents)), *cwd.glob("*/go.mod")):
        if manifest.is_relative_to(root) and manifest.is_file():
            module = re.search(r'(?m)^module\s+"?([^\s"]+)', manifest.read_text(errors="replace"))
            if module and f"{package}/".startswith(f"{module[1]}/"):
                return manifest.parent / package[len(module[1]) + 1 :]
    return None


def _test_files(folder: Path | None, root: Path) -> dict[str, str]:
    """The file of each function, which Go does not report."""
    files = (file for file in sorted(folder.glob("*_test.go") if folder else ()) if file.is_file())
    return {
        name: str(file.relative_to(root))
        for file in files
        for name in re.findall(r"(?m)^func (\w+)\(", file.read_text(errors="replace"))
    }
