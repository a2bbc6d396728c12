"""Reads the lines of JSON that the adapters for Python and Node.js write."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from autofix.validation.runners.report import Case, Place, Report, Status

_CRASHED = {"status": Status.FAILED, "trace": "The runner ended in the middle of this test."}


def read(text: str, root: Path, cwd: Path) -> Report:
    report = Report(is_complete=False)
    running: dict[tuple[str, str], dict[str, Any]] = {}
    results = []
    for event in json_lines(text):
        if "language" in event:
            report.language = str(event["language"])
        elif "complete" in event:
            report.is_complete = bool(event["complete"])
        elif event.get("status") == "running":
            running[str(event.get("file")), str(event.get("name"))] = event
        elif event.get("status") in list(Status):
            running.pop((str(event.get("file")), str(event.get("name"))), None)
            results.append(event)
    results += (event | _CRASHED for event in running.values())
    # Projects that share a test end in any order, and its copies are told apart by number.
    results.sort(key=lambda event: str(event.get("project")))
    report.cases = [_case(event, str(root), str(cwd)) for event in results]
    return report


def json_lines(text: str) -> Iterator[dict[str, Any]]:
    for line in text.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                yield json.loads(line)


def _case(event: dict[str, Any], root: str, cwd: str) -> Case:
    file, name, trace = (str(event.get(key) or "") for key in ("file", "name", "trace"))
    file = file and os.path.normpath(file)
    place = Place(file[len(root) + 1 :], name) if file.startswith(f"{root}/") else None
    shown = file[len(cwd) + 1 :] if file.startswith(f"{cwd}/") else place.file if place else file
    id = str(event.get("id") or "::".join(filter(None, [shown, name])))
    return Case(id, Status(event["status"]), place, str(event.get("message") or ""), trace)
