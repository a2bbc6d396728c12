"""Finds the diffs in a Markdown plan and turns them, as people type them, into what git accepts."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_OPENER = re.compile(r"([ \t]*(?:(?:[-*+]|\d+[.)]) +)?)(`{3,}(?!.*`)|~{3,})\s*(\w*)")
_FILE_NAMES = re.compile(r"^--- (.+)\n\+\+\+ (.+)\n(?=@@)", re.MULTILINE)
_HUNK_HEADER = re.compile(r"^@@(?: *-(\d+)[,\d]* +\+(\d+))?.*\n", re.MULTILINE)


def fenced(plan: str) -> Iterator[str]:
    # Not a Markdown parser: it would end the block at a context line that holds a fence.
    lines = iter(plan.replace("\r\n", "\n").split("\n"))
    for line in lines:
        if not (opener := _OPENER.match(line)):
            continue
        margin, fence, language = opener.groups()
        closer = re.compile(rf"[ \t]{{0,{len(margin)}}}{fence}{fence[0]}*\s*")
        body = []
        for inner in lines:
            if closer.fullmatch(inner):
                break
            body.append(inner)
        if language.lower() in ("diff", "patch"):
            first = next((inner for inner in body if inner.strip()), "")
            indent = first.removesuffix(first.lstrip())
            yield "".join(f"{inner.removeprefix(indent)}\n" for inner in body)


def names_a_file(diff: str) -> bool:
    """git would pass over a block that does not, as if it were prose between two patches."""
    return bool(_FILE_NAMES.search(diff)) or "diff --git " in diff


def repair(diff: str, folder: Path) -> str:
    """`folder` holds the files to patch, whose line endings the diff is given."""
    repaired = []
    for section in re.split(r"^(?=diff )", diff, flags=re.MULTILINE):
        header, *files = _FILE_NAMES.split(section)
        for old, new, hunks in zip(files[::3], files[1::3], files[2::3], strict=True):
            old, new = old.split("\t")[0].strip(), new.split("\t")[0].strip()
            if not re.match(r'"?a/|/dev/null', old) or not re.match(r'"?b/|/dev/null', new):
                header, old, new = "", _prefixed("a/", old), _prefixed("b/", new)
            ending = _line_ending(folder / old[2:])
            repaired += [header, f"--- {old}\n+++ {new}\n", *_recounted(hunks, ending, old)]
            header = ""
        repaired.append(header)
    return "".join(repaired)


def _prefixed(prefix: str, name: str) -> str:
    return name if name == "/dev/null" else prefix + name.removeprefix("./")


def _line_ending(path: Path) -> str:
    if not os.path.isfile(path):  # noqa: PTH113
        return "\n"
    with path.open("rb") as file:
        return "\r\n" if file.readline().endswith(b"\r\n") else "\n"


def _recounted(hunks: str, ending: str, old_name: str) -> Iterator[str]:
    _, *parts = _HUNK_HEADER.split(hunks)
    for old_start, new_start, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lines = [line or " " for line in body.rstrip("\n").split("\n")]
        old, new = (sum(line[0] in kinds for line in lines) for kinds in (" -", " +"))
        yield f"@@ -{old_start or int(old_name != '/dev/null')},{old} +{new_start or 1},{new} @@\n"
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            # "\ No newline at end of file" takes away only the "\n" before it.
            yield line + ("\n" if "\\" in (line[0], following[:1]) else ending)
