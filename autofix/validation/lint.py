"""Compares what a linter or a type checker says before and after a fix, finding by finding."""

import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import NamedTuple

from autofix.workspace.trees import Change

_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")
_PLACE = re.compile(
    r"(?P<before>(?:.*?\s)??)(?P<file>[^\s:()'\"]+\.\w+)"
    r"(?:(?:[:(]| line )(?P<line>\d+)(?:[:,]\d+)*\)?)?(?P<after>(?:[:\s].*)?)$"
)
_UNDER_A_FILE = re.compile(r"\s+(\d+):\d+:?\s+(\S.*)")
_QUOTED_CODE = re.compile(r"\s*\d*\s*[|│]")
_STOPS_EARLY = re.compile(
    r"(?i)syntax ?error|invalid.syntax|pars(?:e|ing) error|\bE999\b|\bTS1\d{3}\b|\berror\[E\d"
    r"|prevented further|too many errors|^Traceback|\(typecheck\)|^vet: |diagnostics not shown",
    re.MULTILINE,
)
_LONGEST_LINE = 1000


class Message(NamedTuple):
    file: str
    line: int
    """0 if it is about the whole file."""
    text: str

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.text}"


def read(output: str, root: Path, cwd: Path) -> list[Message]:
    """Empty if the program may have stopped before it had looked at everything."""
    output = _COLOURS.sub("", output)
    return [] if _STOPS_EARLY.search(output) else list(_messages(output, root.resolve(), cwd))


def _messages(output: str, root: Path, cwd: Path) -> Iterator[Message]:
    @cache
    def in_the_repo(name: str) -> str | None:
        path = Path(os.path.realpath(cwd / name))
        is_ours = path.is_relative_to(root) and os.path.isfile(path)  # noqa: PTH113
        return str(path.relative_to(root)) if is_ours else None

    heading, previous = None, ""
    for line in (line[:_LONGEST_LINE] for line in output.replace("\0", "").splitlines()):
        if heading and (under := _UNDER_A_FILE.match(line)):  # As ESLint prints it.
            yield Message(heading, int(under[1]), " ".join(under[2].split()))
        elif _QUOTED_CODE.match(line) or line.startswith(("> ", "$ ")):
            pass
        elif (place := _PLACE.match(line)) and (file := in_the_repo(place["file"])):
            text = " ".join(f"{place['before']} {place['after'].lstrip(':')}".split())
            heading = None if text or place["line"] else file
            # Ruff and Clippy give the place in a line of its own, after the text.
            yield Message(file, int(place["line"] or 0), previous if text == "-->" else text)
        previous = line.strip()


def new_messages(
    before: Sequence[Message], after: Sequence[Message], changes: Sequence[Change]
) -> list[Message]:
    """Those that the base has neither on the same line, wherever it is now, nor on its edit."""
    edited = {change.path: _Lines(change) for change in changes}

    def position(message: Message, side: int) -> Hashable:
        lines = edited.get(message.file)
        return message.file, lines.positions[side].get(message.line) if lines else message.line

    def code(message: Message, side: int) -> Hashable:
        lines = edited.get(message.file)
        return lines.texts[side].get(message.line) if lines else (message.file, message.line)

    for place in (position, code):
        before, after = _unmatched(before, 0, after, place), _unmatched(after, 1, before, place)
    return list(after)


def _unmatched(
    ours: Sequence[Message],
    side: int,
    theirs: Sequence[Message],
    place: Callable[[Message, int], Hashable],
) -> list[Message]:
    def key(message: Message, side: int) -> Hashable:
        # A number that stands alone is mostly another line, or a length.
        return place(message, side), re.sub(r"(?<![\w-])\d+\b", "", message.text)

    left, unmatched = Counter(key(message, 1 - side) for message in theirs), []
    for message in ours:
        left[key(message, side)] -= 1
        if left[key(message, side)] < 0:
            unmatched.append(message)
    return unmatched


class _Lines:
    """Each pair is for the old file and the new one, by line number."""

    def __init__(self, change: Change) -> None:
        old, new = ([line.strip() for line in t.split("\n")] for t in (change.old, change.new))
        self.texts = dict(enumerate(old, 1)), dict(enumerate(new, 1))
        self.positions: tuple[dict[int, Hashable], dict[int, Hashable]] = {}, {}
        for hunk, (kind, *ends) in enumerate(SequenceMatcher(None, old, new).get_opcodes()):
            for side, (start, end) in enumerate((ends[:2], ends[2:])):
                for offset, line in enumerate(range(start + 1, end + 1)):
                    self.positions[side][line] = hunk, offset if kind == "equal" else 0
