"""Picks the lines of a log that say why the build failed."""

import re
from collections import Counter

from autofix.secrets import mask

_ANSI = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_STAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.M)
_SIGN = re.compile(r"\bFAIL|\b[Ee]rror(?:\[\w+\])?[:\]]|Error\b|Traceback|panic|^not ok|^E  |[✗✖●]")


def excerpt(log: str, max_chars: int = 8000) -> str:
    """Whole lines of the cleaned log, in order, at most `max_chars` in all."""
    text = mask(_STAMP.sub("", re.sub(r"\r+\n?", "\n", _ANSI.sub("", log))))
    if len(text) <= max_chars:
        return text
    lines = text.rstrip().split("\n")
    seen: Counter[str] = Counter()
    scores, heat = [], 0.0
    for line in lines:
        if _SIGN.search(line):
            seen[line] += 1
            heat = max(heat, 1 / seen[line])
        scores.append(heat)
        heat *= 0.5 ** (len(line) / 1000)
    heat = 1.0
    for i in reversed(range(len(lines))):
        heat = scores[i] = max(scores[i], heat)
        heat *= 0.5 ** (len(lines[i]) / 500)
    chosen, room = [], max_chars + 1
    for i in sorted(range(len(lines)), key=lambda i: -scores[i]):
        if len(lines[i]) < room:
            chosen.append(i)
            room -= len(lines[i]) + 1
    return "\n".join(lines[i] for i in sorted(chosen))
