"""Tells a patch that makes a check pass from one that makes it look away."""

import ast
import difflib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import PurePosixPath

from autofix.patterns import matches
from autofix.text import listed
from autofix.validation import guards
from autofix.validation.guards import Rules
from autofix.workspace.trees import Change

_SETTINGS = (
    *("pytest.*", "tox.*", "mypy.ini", "setup.cfg", "pyproject.toml", "ruff.toml", "package.json"),
    *("tsconfig*.json", "jsconfig.json", "pyrightconfig.json", "biome.json*", "deno.json*"),
    *("pylintrc", "clippy.toml", "rustfmt.toml", "phpunit.xml*", "phpstan.neon*", "Cargo.toml"),
    "*.config.*",
    *("Makefile", "*.mk", "[Jj]ustfile", "Taskfile.y*ml", "Rakefile", "noxfile.py", "pom.xml"),
    *("*.gradle*", "conftest.py", "sitecustomize.*", "*.snap", ".*", "!.*/", "node_modules/"),
)
_TESTS = (
    *("tests.*", "*_tests.*", "*_spec.*", "spec/", "testdata/", "__mocks__/"),
    *("*.golden", "*.expected", "expected*"),
)
"""Beyond `triage.tests`."""
_ASSERTION = re.compile(r"^.*(?:\b(?:assert\w*|expect)[ !(.]|>>> .*\n).*", re.MULTILINE)
_LOCKS = ("*.lock", "*.lockb", "*-lock.json", "*-lock.yaml")
_SILENCER = re.compile(
    r"\b(?:noqa|nolint|nosec|NOLINT|ts-(?:ignore|nocheck|expect-error)|eslint-disable|as any\b"
    r"|(?:type|pyright|mypy|ty|ruff): *(?:ignore|disable)|(?:pylint|rubocop): *disable"
    r"|(?:biome|prettier|istanbul|c8)[- ]ignore|(?:fmt|isort): *(?:off|skip)|pragma: no cover"
    r"|shellcheck disable|SuppressWarnings|no_type_check|_?exit\(0?\)|(?:pytest|unittest)\.skip)"
    r"|#!?\[(?:allow|ignore)|[:<] ?any\b(?!\(| \w)|/\* *eslint "
)
_IDLE = re.compile(r"(?m)^\s*(?:#.*|true|pass|:)\s*$|\s")
_BLAMED = re.compile(r"(?<=ndefined name [`'])\w+|\w+(?=[`'] (?:is not defined|imported but))")
_MISSPELT = re.compile(r"(?i)(?:syntax ?|Indentation)error|\(char \d|reformat|Code style issues")
_PUNCTUATION = re.compile(r"""\b(?:fi|then|do|done|esac|end)\b|[\s'"`;:,(){}[\]]""")
_STARTED = re.compile(
    r"(?:\b(?:(?:ba|z)?sh|python[\d.]*|node|tsx|ruby|perl|source)(?: +-[\w-]+)* +"
    r"|(?:^|[;&|\"])\s*(?=[\w.]+/))([\w./-]+)",
    re.MULTILINE,
)

_WRAPPER = re.compile(
    r"^(?:(?:corepack|npx|bunx|uvx|(?:uv|poetry|pipenv|pdm) run|python[\d.]* -m"
    r"|(?:npm|pnpm|yarn|bun)(?: run(?:-script)?| exec)?)(?: +|$))+"
)
_IDLE_WORDS = re.compile(
    r"--(?:|frozen(?:-lockfile)?|immutable|locked|(?:prefer-)?offline|no(?:-audit|-fund)?|silent"
    r"|no-progress|non-interactive|(?:loglevel|reporter)=[\w-]+)"
)
# Under `bash -e`, a failure before `&&` ends the script on its last line only.
_CONTROL = re.compile(r"[|;!#`(]|(?<![&>])&(?![&>])|&&(?=.*[^\\\n]\n)|<<")
_FROZEN = re.compile(r"\b(?:ci|frozen|immutable|pnpm)\b")
_LOOSE = re.compile(r"\bnpm (?:i|install)\b(?! +(?:-g|--global))")
_PREPARES = re.compile(r"(?:install|enable|prepare|pip3? install|uv sync)\b")


def doubts(changes: Sequence[Change], scripts: str, rules: Rules) -> Iterator[str]:
    """`scripts` is the check's command, with whatever it may start other commands through."""
    started = {PurePosixPath(word).name for word in _STARTED.findall(scripts)}

    def is_the_check(change: Change) -> bool:
        path = PurePosixPath(change.path)
        # A new module can stand in for the one that `python -m` runs.
        return path.name in started or (change.added and path.parts[0].split(".")[0] in started)

    found = {
        "may bend a test": [
            c
            for c in changes
            if not c.new.startswith(c.old)
            if is_test(c.path, rules) or _assertions(c.old) - _assertions(c.new)
        ],
        "changes the settings of the check": [
            c
            for c in changes
            if matches(c.path, _SETTINGS)
            if c.added or _settings(c.path, c.old) != _settings(c.path, c.new)
        ],
        "changes the program that is the check": [
            c for c in changes if is_the_check(c) or guards.reaches_into_the_runner(c)
        ],
        "silences the check": [c for c in changes if _gains(_SILENCER, c.old, c.new)],
        "deletes or empties what was checked": [
            c for c in changes if _is_emptied(c) and not matches(c.path, _LOCKS)
        ],
    }
    yield from (f"{what}: {listed(c.path for c in hit)}" for what, hit in found.items() if hit)


def keeps_its_meaning(change: Change, output: str) -> bool:
    """It mends only a file's mode, layout or imports, so even a test asks what it asked before."""
    if change.added or change.deleted or _gains(_SILENCER, change.old, change.new):
        return False
    if change.path.endswith(".py"):
        with suppress(SyntaxError, ValueError, RecursionError):
            (old, had), (new, has) = _python(change.old), _python(change.new)
            names = {name.rpartition(".")[2] for name, _ in had ^ has}
            return old == new and names <= set(_BLAMED.findall(output))
    ignored = _PUNCTUATION if _MISSPELT.search(output) else "\r"
    return re.sub(ignored, "", change.old) == re.sub(ignored, "", change.new)


def is_test(path: str, rules: Rules) -> bool:
    return rules.is_test(path) or matches(path, _TESTS)


def drops_its_job(old: str, new: str) -> bool:
    """Whether a step's new script hides a failure, or no longer starts what the old one did."""
    return _gains(_CONTROL, old, new) or not all(
        a and b and _alike(a[0], b[0]) for a, b in _pairs(old, new)
    )


def does_the_same(old: str, new: str, missing: str) -> bool:
    """Only the package manager or launcher differs, or the spelling of what the log misses."""
    return not (_FROZEN.search(old) and _gains(_LOOSE, old, new)) and all(
        x == y or (x in missing and _alike(x, y))
        for a, b in _pairs(old, new)
        for x, y in zip_longest(a, b, fillvalue="")
    )


def _pairs(old: str, new: str) -> Iterable[tuple[Sequence[str], Sequence[str]]]:
    before = _commands(old)
    after = [c for c in _commands(new) if c in before or not _is_extra(c, before)]
    return zip_longest(before, after, fillvalue=())


def _commands(script: str) -> list[list[str]]:
    commands = []
    for text in re.split(r"&&|\n", script.replace("\\\n", " ")):
        if text := " ".join(text.split()):
            words = [w for w in _WRAPPER.sub("", text).split() if not _IDLE_WORDS.fullmatch(w)]
            first, *rest = words or ["install"]  # A bare `yarn`.
            commands.append(["install" if first in ("ci", "i") else first, *rest])
    return commands


def _is_extra(command: list[str], before: list[list[str]]) -> bool:
    """It installs what the step needs, and does not take the place of one of its commands."""
    is_new = all(command[0] != old[0] for old in before) or {"-g", "--global"} & set(command)
    return bool(is_new and _PREPARES.match(" ".join(command)))


def _alike(a: str, b: str) -> bool:
    return difflib.SequenceMatcher(None, a, b).ratio() >= 0.75


def _python(text: str) -> tuple[list[str], set[tuple[str, str]]]:
    """Its statements, and each name that it imports with where that comes from."""
    code, imports = [], set()
    for node in ast.parse(text).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            source = getattr(node, "module", "")
            imports |= {(n.asname or n.name, f"{source}.{n.name}") for n in node.names}
        else:
            code.append(ast.dump(node))
    return code, imports


def _is_emptied(change: Change) -> bool:
    left = _IDLE.sub("", change.new) if len(change.old.split()) > 1 else change.new.strip()
    return bool(_IDLE.sub("", change.old)) and not left


def _assertions(text: str) -> Counter[str]:
    """Tests live in source files too. How they are spaced and quoted is a formatter's business."""
    return Counter(_PUNCTUATION.sub("", found) for found in _ASSERTION.findall(text))


def _gains(pattern: re.Pattern[str], old: str, new: str) -> bool:
    return len(pattern.findall(new)) > len(pattern.findall(old))


def _settings(path: str, text: str) -> object:
    """All of a file but its dependencies, which a heal may well have to change."""
    with suppress(ValueError, AttributeError):
        if path.endswith("package.json"):
            return {k: v for k, v in json.loads(text).items() if "ependencies" not in k}
        if path.endswith("pyproject.toml"):
            tools = tomllib.loads(text).get("tool", {})
            return {k: v for k, v in tools.items() if k not in ("poetry", "uv", "setuptools")}
    return text
