"""Reads plan files, and the `expected.md` beside them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from autofix.errors import AutofixError
from autofix.sources.backlog.entry import one_line
from autofix.sources.backlog.files import open_regular, read_up_to

MAX_BYTES = 2**20
_TOO_LONG = "is over the limit of 1 MiB"
_FENCED = re.compile(r"^ *(```|~~~).*?(^ *\1|\Z)", re.MULTILINE | re.DOTALL)
_ITEM = re.compile(r"^( *)(?:[-*+]|\d+[.)])[ \t]+(?:\[[ xX]\] +)?(.+)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Plan:
    text: str = ""
    file: str | None = None
    problem: str | None = None
    expected: tuple[str, ...] | None = None
    """The cases of `expected.md`; None if there is no such file."""
    warning: str | None = None


class Plans:
    def __init__(self, backlog: Path, root: Path) -> None:
        self._root = f"{root.resolve()}/".replace("//", "/")
        # A linked backlog has two folders that a plan can be beside.
        self._folders = list(dict.fromkeys((backlog.parent.resolve(), backlog.resolve().parent)))
        self._read: dict[str, Plan] = {}

    def get(self, fix_plan: str) -> Plan:
        name = fix_plan.strip()
        if name[-3:].lower() == ".md" and name.isprintable():
            if name not in self._read:
                self._read[name] = self._from_file(name)
            return self._read[name]
        if len(fix_plan.encode(errors="replace")) > MAX_BYTES:
            return Plan(problem=f"fix_plan {_TOO_LONG}")
        return Plan(_unix_lines(fix_plan))

    def _from_file(self, name: str) -> Plan:
        places = [folder / name.replace("\\", "/") for folder in self._folders]
        found = next((place for place in places if os.path.lexists(place)), None)
        if not found and " " in name:
            return Plan(name)  # a sentence that ends in a file's name
        path = found or places[0]
        file = os.path.normpath(path).removeprefix(self._root)
        try:
            text = self._text(path)
        except AutofixError as problem:
            return Plan(file=file, problem=f"the plan {file} {problem}")
        expected = path.with_name("expected.md")
        if not os.path.lexists(expected):
            return Plan(text, file)
        try:
            return Plan(text, file, expected=_cases(self._text(expected)))
        except AutofixError as problem:
            return Plan(text, file, expected=(), warning=f"expected.md beside {file} {problem}")

    def _text(self, path: Path) -> str:
        real = os.path.realpath(path)
        if not real.startswith(self._root):
            raise AutofixError("is outside the repo")
        try:
            with open_regular(real) as file:
                data = read_up_to(file, MAX_BYTES + 1)
        except FileNotFoundError as error:
            raise AutofixError("is missing") from error
        except OSError as error:
            raise AutofixError(f"cannot be read: {error.strerror}") from error
        if len(data) > MAX_BYTES:
            raise AutofixError(_TOO_LONG)
        if b"\0" in data:
            raise AutofixError("is not UTF-8 text")
        try:
            return _unix_lines(data.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise AutofixError("is not UTF-8 text") from error


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _cases(expected: str) -> tuple[str, ...]:
    """The outermost list items; without a list the lines of text, or else the headings."""
    expected = _FENCED.sub("", expected)
    if items := _ITEM.findall(expected):
        outermost = min(indent for indent, _ in items)
        cases = [text for indent, text in items if indent == outermost]
    else:
        lines = [line for line in expected.splitlines() if re.search(r"\w", line)]
        cases = [line for line in lines if not line.startswith("#")] or lines
    return tuple(one_line(case).strip("#| ") for case in cases)
