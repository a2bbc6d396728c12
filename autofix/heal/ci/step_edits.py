"""Compares a workflow step's script with the one that a patch gives it."""

import difflib
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from autofix.validation.guards import gains

_WRAPPER = re.compile(
    r"^(?:(?:corepack|npx|bunx|uvx|(?:uv|poetry|pipenv|pdm) run|python[\d.]* -m"
    r"|(?:npm|pnpm|yarn|bun)(?: run(?:-script)?| exec)?)(?: +|$))+"
)
_NEUTRAL_OPTION = re.compile(
    r"--(?:|frozen(?:-lockfile)?|immutable|locked|(?:prefer-)?offline|no(?:-audit|-fund)?|silent"
    r"|no-progress|non-interactive|(?:loglevel|reporter)=[\w-]+)"
)
# Under `bash -e`, a failure before `&&` ends the script on its last line only.
_CONTROL = re.compile(r"[|;!#`(]|(?<![&>])&(?![&>])|&&(?=.*[^\\\n]\n)|<<")
_FROZEN = re.compile(r"\b(?:ci|frozen|immutable|pnpm)\b")
_UNLOCKED_INSTALL = re.compile(r"\bnpm (?:i|install)\b(?! +(?:-g|--global))")
_INSTALLS = re.compile(r"(?:install|enable|prepare|pip3? install|uv sync)\b")


def drops_its_job(old: str, new: str) -> bool:
    """Whether a step's new script hides a failure, or no longer starts what the old one did."""
    return gains(_CONTROL, old, new) or not all(
        a and b and _alike(a[0], b[0]) for a, b in _pairs(old, new)
    )


def does_the_same(old: str, new: str, missing: str) -> bool:
    """Whether only the package manager or launcher differs, or a name that `missing` has."""
    return not (_FROZEN.search(old) and gains(_UNLOCKED_INSTALL, old, new)) and all(
        x == y or (x in missing and _alike(x, y))
        for a, b in _pairs(old, new)
        for x, y in zip_longest(a, b, fillvalue="")
    )


def _pairs(old: str, new: str) -> Iterable[tuple[Sequence[str], Sequence[str]]]:
    before = _commands(old)
    after = [c for c in _commands(new) if c in before or not _is_added_install(c, before)]
    return zip_longest(before, after, fillvalue=())


def _commands(script: str) -> list[list[str]]:
    commands = []
    for text in re.split(r"&&|\n", script.replace("\\\n", " ")):
        if text := " ".join(text.split()):
            words = [w for w in _WRAPPER.sub("", text).split() if not _NEUTRAL_OPTION.fullmatch(w)]
            first, *rest = words or ["install"]  # A bare `yarn`.
            commands.append(["install" if first in ("ci", "i") else first, *rest])
    return commands


def _is_added_install(command: list[str], before: list[list[str]]) -> bool:
    """Whether it installs something, and replaces none of the step's commands."""
    is_new = all(command[0] != old[0] for old in before) or {"-g", "--global"} & set(command)
    return bool(is_new and _INSTALLS.match(" ".join(command)))


def _alike(a: str, b: str) -> bool:
    return difflib.SequenceMatcher(None, a, b).ratio() >= 0.75
