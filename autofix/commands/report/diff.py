"""Prepares a patch for the page: masks secrets, classifies lines, and cuts it to a size."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from autofix import secrets

_LONGEST_LINE = 400
_LEAST_WEIGHT = 40
"""A shorter line counts as this many characters: a browser takes as long to lay it out."""
_FILE_HEADER = re.compile(rb"\n--- .*\n\+\+\+ .*\n@@ ")
_NOTE = ("new file", "deleted file", "old mode", "new mode", "rename ")
_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}


@dataclass(frozen=True)
class Diff:
    added: int
    removed: int
    lines: list[tuple[str, str]]
    """The kind and the text of each."""
    cut: bool
    weight: int
    """How many of the allowed characters it used."""


def read_diff(patch: bytes, room: int) -> Diff:
    headers = len(_FILE_HEADER.findall(patch))
    added, removed = (patch.count(sign) - headers for sign in (b"\n+", b"\n-"))
    # Whole lines only: half of a secret would not be known for one.
    head = patch[: patch.rfind(b"\n", 0, room * 2) + 1]
    lines: list[tuple[str, str]] = []
    cut, weight = len(head) < len(patch), 0
    for kind, text in _lines(secrets.mask(head.decode(errors="replace"))):
        shown = text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + " …"
        weight += max(len(shown), _LEAST_WEIGHT)
        if weight > room:
            return Diff(added, removed, lines, True, room)
        lines.append((kind, shown))
    return Diff(added, removed, lines, cut, weight)


def _lines(patch: str) -> Iterator[tuple[str, str]]:
    in_hunk = False
    for line in patch.split("\n")[:-1]:
        if line.startswith("diff --git "):
            in_hunk = False
            same = re.fullmatch(r'diff --git "?a/(.+) "?b/\1', line)
            yield "file", same[1].removesuffix('"') if same else line.removeprefix("diff --git ")
        elif in_hunk := in_hunk or line.startswith("@@ "):
            yield _KINDS.get(line[:1], "same"), line.removesuffix("\r")
        elif line.startswith((*_NOTE, "GIT binary patch")):
            yield "hunk", line
