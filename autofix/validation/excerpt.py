"""Picks the lines of a log that say why the build failed.

A line scores by how close it is to one that looks like a failure. The best-scoring lines stay.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, groupby, islice
from math import inf, log1p
from typing import NamedTuple

from autofix.secrets import mask

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[(-+]?[0-~])?")
# As Actions writes it.
_TIMESTAMP = re.compile(r"\n\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ?")
# Some saved logs spell their colours out. That is text, so it stays, and the rules overlook it.
_SPELLED_COLOUR = re.compile(r"\^\[\[[\d;]*m")
_LINE_END = re.compile(r"[\r\n][\r\n]{0,99}")
_NUMBER = re.compile(r"\d[\da-f.]*")

_COMMAND_FAILED = re.compile(r'##\[error\]|The command ".*(?:exited with [1-9]|failed)')
_PASSED = re.compile(r"^\W*(?:ok\b|PASS|SKIP|[✓✔√])|\b(?:PASSED|SKIPPED|XFAIL)\b|\.\.\. ?ok$")
_SIGN = re.compile(
    r"""
    # a test's result, or a count of them
      \b(?:FAIL(?:ED|URES?)?|ERROR|FATAL)\b(?!:\s+0\b) | \bFail(?:ed|ures?): | ^\W*Fail(?:ed|ure)
    | ^\s*(?:not\ ok\b|[✗✘✖✕×❌●]|\[-\]) | \b[1-9]\d*\ (?:failed|failing|failures?|errors?)\b
    # the heading of a test's report, and pytest's explanation
    | ^_(?=_*\ [^_].*\ _+$) | ^----(?=\ .*\ ----$) | ^\s*\d+\)\ (?=\S) | ^E\ {3}
    # a compiler, linter, linker or make
    | (?<![\w/.-])(?:[Ee]rror|[Ff]atal|[Ff]ail|panic)(?:\ ?\[?[A-Z]+\d+\]?)?[:\]]
    | ^\S+:\d+:\d+:\ (?!warning|note) | ^\s+\d+:\d+\s+error | ^\s*-->
    | undefined\ reference | \*\*\*\ \[
    # a line that starts with its level, perhaps after a program's name, or an error's code
    | ^(?:[a-z]+\ )?(?:error|ERR!)\ | \bERR_[A-Z]
    # a crash
    | (?:Error|Exception):\s | ^Traceback | panicked\ at | Segmentation\ fault
    """,
    re.VERBOSE,
)
# Parts of those signs that can be found at the speed of `str.find`.
_STEMS = ("FAIL", "ERR", "rror:", "rror[", "rror]", "rror ", "xception:", "panic", "not ok")

_BLOCK = 1_000_000
_MOST_LINES = 200_000
_WIDTH = 200  # a longer line counts as this far, and the rules read twice as far
_ROUTINE = 50  # after so many lines of one shape, the rest are progress reports


class Weights(NamedTuple):
    """The values that tools/benchmarks/excerpt.py cross-validates. A new sign scores 0."""

    reach: float = 2000  # characters below a sign, or above the end, that lower the score by 1
    repeat: float = 0.5  # how much less a sign scores for having been seen before
    end: float = -1  # the score of a failed command's line and of the log's last line


class Line(NamedTuple):
    text: str
    command_failed: bool  # the CI service says here that a command failed
    repetition: float  # 0 for the first sign of its kind, infinite for a line with no sign
    routine: bool


def excerpt(log: str, max_chars: int = 8000) -> str:
    """Whole lines of the cleaned and masked log, in order, at most `max_chars` in all."""
    text = _shorten(log, max_chars)
    return text if len(text) <= max_chars else pick(read(text), max_chars, Weights())


def clean(log: str) -> str:
    text = "\n".join(part.rstrip("\r") for part in _ESCAPE.sub("", log).split("\r\n"))
    return mask(_TIMESTAMP.sub("\n", "\n" + text.replace("\r", "\n"))[1:])


def _shorten(log: str, max_chars: int) -> str:
    """Cleans the log. Of a huge one, only the start, the end and likely passages are left."""
    blocks: list[str] = []
    whole = 2 + max_chars // _BLOCK
    for block in _blocks(log):
        blocks.append(clean(block))
        if len(blocks) > whole + 1 and len(blocks[-whole - 1]) > max_chars:
            blocks[-whole - 1] = _passages(blocks[-whole - 1], max_chars // 2)
    text = "".join(blocks)
    if text.count("\n") <= _MOST_LINES + max_chars:
        return text
    early, *late = text.rsplit("\n", _MOST_LINES + max_chars)
    return _passages(early + "\n", max_chars // 2) + "\n".join(late)


def _blocks(log: str) -> Iterator[str]:
    start = 0
    while start < len(log):
        end = start + _BLOCK
        # Half a private key would not be masked.
        if (key_end := log.find("-----END", end, end + 20_000)) > 0:
            end = key_end
        line_end = _LINE_END.search(log, end)
        end = line_end.end() if line_end else len(log)
        yield log[start:end]
        start = end


def _passages(block: str, margin: int) -> str:
    """The whole lines around the block's least repeated signs."""
    places: dict[str, list[int]] = {}
    for stem in _STEMS:
        for match in islice(re.finditer(re.escape(stem), block), 200):
            at = match.start()
            near = block[max(0, at - 40) : at].rpartition("\n")[2]
            near += block[at : at + 40].partition("\n")[0]
            if _SIGN.search(near):
                places.setdefault(_NUMBER.sub("0", near), []).append(at)
    kept, end = [], 0
    for at, *_ in sorted(sorted(places.values(), key=len)[:3]):
        start = max(end, block.rfind("\n", 0, max(0, at - margin // 4)) + 1)
        end = block.find("\n", at + margin) + 1 or len(block)
        kept.append(block[start:end])
    return "".join(kept)


def read(text: str) -> list[Line]:
    """Rates each line of a cleaned log. A line that repeats the one above it is dropped."""
    lines = []
    shapes: Counter[str] = Counter()
    signs: Counter[str] = Counter()
    for line, _ in groupby(text.rstrip("\n").split("\n")):
        head = _SPELLED_COLOUR.sub("", line[: 2 * _WIDTH])
        shape = _NUMBER.sub("0", head.strip())
        command_failed, passed = bool(_COMMAND_FAILED.match(head)), bool(_PASSED.search(head))
        repetition = inf
        if not (command_failed or passed) and (match := _SIGN.search(head)):
            sign = _NUMBER.sub("0", match[0].strip())
            repetition = log1p(signs[sign]) + log1p(shapes[shape])
            if shape not in shapes:  # a retry loop must not lower a new error's score
                signs[sign] += 1
        routine = passed or (repetition == inf and shapes[shape] >= _ROUTINE)
        lines.append(Line(line, command_failed, repetition, routine))
        shapes[shape] += 1
    return lines


def pick(lines: list[Line], max_chars: int, weights: Weights) -> str:
    """The best-scoring lines that fit, in the log's order."""
    scores = _scores(lines, weights)
    chosen, room = [], max_chars + 1
    for i in sorted(range(len(lines)), key=scores.__getitem__, reverse=True):
        if len(lines[i].text) < room:
            chosen.append(i)
            room -= len(lines[i].text) + 1
    return "\n".join(lines[i].text for i in sorted(chosen))


def _scores(lines: list[Line], weights: Weights) -> list[float]:
    widths = [min(len(line.text) + 1, _WIDTH) for line in lines]
    offsets = list(accumulate(widths))
    last = max((i for i, line in enumerate(lines) if line.command_failed), default=-1)
    # A sign far from where the build stopped is more often one that the build survived.
    own = [
        -weights.repeat * line.repetition - 0.2 * log1p(abs(offsets[last] - offset) / 8000)
        for line, offset in zip(lines, offsets, strict=True)
    ]
    scores, below = [], -inf
    for line, width, score in zip(lines, widths, own, strict=True):
        # An indented line most likely goes on with the report above it.
        below = max(score, below - width / weights.reach / (4 if line.text[:1] in " \t" else 1))
        scores.append(below)
    above, end = -inf, weights.end
    for i in reversed(range(len(lines))):
        above, end = max(above, own[i]), weights.end if lines[i].command_failed else end
        scores[i] = max(scores[i], above, end) - (2 if lines[i].routine else 0)
        # A report mostly follows its sign, so the score falls faster upwards.
        above -= 3 * widths[i] / weights.reach
        end -= widths[i] / weights.reach
    return scores
