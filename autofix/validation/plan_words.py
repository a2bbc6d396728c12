"""What an issue's words ask for, where that decides whether a change is in doubt."""

import posixpath
import re
from collections.abc import Sequence

from autofix.model import Task
from autofix.workspace.trees import Change

_PROSE = r"(?:docstrings?|jsdoc|documentation|docs|comments?|(?:licen[sc]e|copyright) header)\b"
_WITHOUT_EFFECT = re.compile(
    r"(?i)\b(?:add|update|fix|correct|mend|remove|delete|rewrite|reword|clarify|improve|write"
    rf"|typos?|spelling|wording|stale|outdated|misleading|wrong|missing)(?: \S+){{0,3}} {_PROSE}"
    r"(?=$|[.,:;)]| (?:of|on|in|for|to|above|about|that|so|and)\b)"
    rf"|\b{_PROSE}(?: (?:of|on|in|for|above)(?: \S+){{1,3}})? "
    r"(?:says|(?:is|are) (?:wrong|stale|outdated|misleading))"
    r"|^document |\brename (?:\S+ ){1,5}to\b|\breformat|\btrailing whitespace|\blint(?:er)?\b"
    r"|\bunused (?:import|variable)"
)
_PUT_OFF = re.compile(r"(?i)\b(?:todo|fixme)\b")
_REMOVAL = re.compile(
    r"(?i)\b(?:remov|delet|drop|unused|dead|obsolete|get rid|no longer|instead|replac|rewrit|stop)"
)


def asks_for_no_effect(task: Task, changes: Sequence[Change]) -> bool:
    """Whether it is about comments, names or layout. A plan may mention those in passing."""
    if any(len(_PUT_OFF.findall(c.new)) > len(_PUT_OFF.findall(c.old)) for c in changes):
        return False
    first_sentence = re.split(r"(?<=[.!?])\s|\n\n", task.plan.strip())[0]
    return bool(_WITHOUT_EFFECT.search(task.title) or _WITHOUT_EFFECT.search(first_sentence[:80]))


def asks_to_remove(task: Task, change: Change, function: str, code: str) -> bool:
    """Whether it names the code, or else its function or file as something to remove."""
    text = f"{task.title}. {task.plan}"
    name = posixpath.basename(change.path)
    wholly_gone = [name, name.partition(".")[0]] if change.deleted else []
    if function and not _names(change.new, function):
        wholly_gone.append(function)
    if (len(code) > 8 and code in text) or any(_names(text, name) for name in wholly_gone):
        return True
    own = re.findall(r"[A-Za-z_]\w{3,}", code)
    sentences = filter(_REMOVAL.search, re.split(r"(?<=[.!?])\s|\n\n", text))
    return any(
        _names(sentence, name) for sentence in sentences for name in (function, *own) if name
    )


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
