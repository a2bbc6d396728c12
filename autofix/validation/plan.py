"""Chooses the commands that check a change: the built-in ones and `[[checks]]`."""

import json
import os
import posixpath
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from autofix.config import Check
from autofix.patterns import matches
from autofix.validation.syntax import PYTHON
from autofix.workspace.trees import Change, Files

SCRIPTS = ("*.ts", "*.tsx", "*.js", "*.jsx", "*.vue", "*.[mc][jt]s", "*.svelte")
_FRONT_END = (*SCRIPTS, "*.css", "*.scss", "*.sass", "*.less", "*.styl")
_PACKAGE_MANAGERS = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm build"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn build"),
    "bun.lock": ("bun install --frozen-lockfile", "bun run build"),
    "bun.lockb": ("bun install --frozen-lockfile", "bun run build"),
    "package-lock.json": ("npm ci --no-audit --no-fund", "npm run build"),
    "npm-shrinkwrap.json": ("npm ci --no-audit --no-fund", "npm run build"),
    "": ("npm install --no-package-lock --no-audit --no-fund", "npm run build"),
}
_COMPILE = 'import sys; [compile(open(f, "rb").read(), f, "exec") for f in sys.argv[1:]]'


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    run: str
    covers: Sequence[Change]
    cwd: str = "."
    timeout: float = 900
    install: str | None = None
    built_in: bool = True
    exclusive: bool = False

    @property
    def per_test(self) -> bool:
        return "{junit}" in self.run

    @property
    def shown(self) -> str | None:
        """Its line on the candidate."""
        return self.line(change.path for change in self.covers if not change.deleted)

    def line(self, paths: Iterable[str], report: Path | None = None) -> str | None:
        """The shell line for these files; None if it takes files and there are none."""
        words = [posixpath.relpath(f"/{path}", f"/{self.cwd}") for path in paths]
        if "{files}" in self.run and not words:
            return None
        # The report goes in first, since a file's name may hold a placeholder.
        run = fill(self.run, "junit", [str(report)]) if report else self.run
        return _within(self.cwd, fill(run, "files", words))


def fill(line: str, name: str, paths: Sequence[str]) -> str:
    """Puts quoted paths in place of `{name}`, also where the user has quoted it already."""
    words = shlex.join(f"./{path}" if path.startswith(("-", "@")) else path for path in paths)
    return re.sub(rf"""(["']?)\{{{name}\}}\1""", lambda _: words, line)


def configured(checks: Sequence[Check], changes: Sequence[Change]) -> Iterator[Command]:
    for check in checks:
        if covers := [change for change in changes if matches(change.path, check.paths)]:
            about = check.name or check.run, check.run, covers, check.cwd, check.timeout
            yield Command(*about, built_in=False, exclusive=check.exclusive)


def builds(changes: Sequence[Change], files: Files, *, install: bool) -> Iterator[Command]:
    """A build of each package that holds a changed front-end file, or has lost one."""
    packages = defaultdict(list)
    for change in changes:
        if matches(change.path, _FRONT_END):
            for manifest in files.nearest(change.path, "package.json"):
                if _has_build_script(files.read(str(manifest))):
                    packages[manifest].append(change)
                    break
    for manifest, covers in packages.items():
        lock = next(files.nearest(str(manifest), *filter(None, _PACKAGE_MANAGERS)), None)
        installer, build = _PACKAGE_MANAGERS[lock.name if lock else ""]
        installer = _within(str((lock or manifest).parent), f"CI=1 {installer}")
        yield Command(
            "build", build, covers, str(manifest.parent), install=installer if install else None
        )


def compilation(changes: Sequence[Change], worktree: Path, checkout: Path) -> Command | None:
    """Compiles with the project's interpreter, whose syntax may not be ours, if there is one."""
    covers = [c for c in changes if matches(c.path, PYTHON.paths) and not (c.deleted or c.is_link)]
    if covers and (python := _interpreter(worktree, checkout)):
        return Command(PYTHON.name, f"{shlex.quote(python)} -IS -c '{_COMPILE}' {{files}}", covers)
    return None


def _interpreter(worktree: Path, checkout: Path) -> str | None:
    inside = [f"{folder}/bin/python" for folder in (".venv", "venv")]
    places = [*inside, *(str(checkout / path) for path in inside)]
    with suppress(OSError, ValueError):
        if version := re.match(r"\d\.\d+", (worktree / ".python-version").read_text()):
            places += filter(None, [shutil.which(f"python{version[0]}")])
    return next((place for place in places if os.access(worktree / place, os.X_OK)), None)


def _has_build_script(manifest: str) -> bool:
    try:
        return "build" in json.loads(manifest.removeprefix("\ufeff"))["scripts"]
    except (ValueError, LookupError, TypeError):
        return False


def _within(folder: str, line: str) -> str:
    if PurePosixPath(folder) == PurePosixPath("."):
        return line
    compound = re.search(r"[;|&\n]", line)
    return f"{fill('cd {cwd}', 'cwd', [folder])} && " + (f"{{\n{line}\n}}" if compound else line)
