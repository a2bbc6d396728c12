"""A project's folder, which detection reads, and its recipe: the setup and checks it finds."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from autofix.patterns import matches
from autofix.workspace.git import as_pattern

# Tests read these too, and parsing alone would otherwise pass a change to one.
DATA_FILES = (
    "*.json",
    "*.toml",
    "*.yaml",
    "*.yml",
    "*.html",
    "*.j2",
    "*.jinja*",
    "*.tmpl",
    "*.sql",
)
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
VALUE = r"""[ =](?:[\w,/][\w,/.-]*|"[\w,/ .()-]+"|'[\w,/ .()-]+')"""
"""Matches a flag's value, unless it holds a variable."""
_CI_FILES = (
    *("/.github/workflows/", "/.gitlab-ci.yml", "/.travis.yml", "/.circleci/config.yml"),
    *("/.gitea/workflows/", "/.forgejo/workflows/", "/azure-pipelines.yml", "/[jJ]ustfile"),
)
_MAX_DEPTH = 2
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)([._][^/]+|(doc|example|sample|demo|test|fixture|template|bench(mark)?|playground)s?"
    r"|benches|e2e|fuzz|testdata|vendor|third[-_]party|node_modules|venv)/"
)


@dataclass(frozen=True)
class Check:
    """One `[[checks]]` entry."""

    name: str
    run: str
    paths: Sequence[str]
    comment: str = ""


@dataclass(frozen=True)
class Recipe:
    setup: str = ""
    checks: Sequence[Check] = ()


@dataclass(frozen=True)
class Folder:
    """A folder of the checkout. `files` are all of the repo's, from its root."""

    root: Path
    files: frozenset[str] = field(repr=False)
    path: str = "."

    def holding(self, *names: str) -> list[Self]:
        """The folders with one of these files that are parts of the product, outermost first."""
        near = (file for file in self.files if file.count("/") <= _MAX_DEPTH)
        found = {
            posixpath.dirname(file) or "."
            for file in near
            if posixpath.basename(file) in names and not _NOT_THE_PRODUCT.search(file)
        }
        return [replace(self, path=path) for path in sorted(found, key=lambda p: (p != ".", p))]

    def within(self, other: Self) -> bool:
        return other.path == "." or self.path.startswith(f"{other.path}/")

    def has(self, *names: str) -> bool:
        return any(self._full(name) in self.files for name in names)

    def find(self, *patterns: str) -> list[str]:
        prefix = "" if self.path == "." else f"{self.path}/"
        inside = (file.removeprefix(prefix) for file in self.files if file.startswith(prefix))
        return sorted(file for file in inside if matches(file, patterns))

    def read(self, *names: str) -> str:
        paths = (self.root / self._full(name) for name in names if self.has(name))
        return "\n".join(path.read_text("utf-8-sig", "replace") for path in paths if path.is_file())

    def table(self, name: str) -> dict[str, Any]:
        """Parses a TOML or JSON file. A broken one counts as empty: its own tool will explain."""
        try:
            value = (json.loads if name.endswith(".json") else tomllib.loads)(self.read(name))
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}

    def ci_files(self) -> str:
        """The text of the CI, tox and make files, which tell which tools the project runs."""
        top = replace(self, path=".")
        return top.read(*top.find(*_CI_FILES), "tox.ini", "noxfile.py", *MAKEFILES)

    def ci_arguments(self, command: str) -> list[str]:
        """What follows the command, a regular expression, each time that CI runs it."""
        lines = re.sub(r"(?m)^\s*(?:#|-? *name:).*", "", self.ci_files()).replace("\\\n", " ")
        found = re.finditer(rf"{command}(?![\w.-])([^;&|#>\n]*)", lines)
        return [" ".join(call[1].split()) for call in found]

    def ci_flags(self, command: str, flags: str) -> str:
        """Those of these flags that CI gives the command, in the call that has most of them."""
        wanted = re.compile(rf"(?<!\S)(?:{flags})(?!\S)")
        calls = (wanted.findall(arguments) for arguments in self.ci_arguments(command))
        return max(("".join(f" {flag}" for flag in call) for call in calls), key=len, default="")

    def patterns(self, patterns: Iterable[str]) -> list[str]:
        if self.path == ".":
            return list(patterns)
        return [f"/{as_pattern(self.path)}/**/{pattern}" for pattern in patterns]

    def _full(self, name: str) -> str:
        return posixpath.normpath(f"{self.path}/{name}")


def table_at(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}
