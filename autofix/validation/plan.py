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
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from autofix.config import Check, Config
from autofix.model import Task
from autofix.patterns import matches
from autofix.validation.runners.report import Selection
from autofix.validation.syntax import PYTHON, is_template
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
RUNNER = re.compile(
    r"(?<![\w.-])(?:pytest|py\.test|unittest|jest|vitest|_?mocha|--test|gotestsum"
    r"|(?:go|cargo(?: \+\S+)?|manage\.py|django(?:-admin)?|react-scripts) test)(?![\w/-])"
)
"""Those that have an adapter."""
_OTHER_TEST_COMMAND = re.compile(
    r"\b(?:npm|pnpm|yarn|bun|deno|make|just|rake|mvnw?|gradlew?|dotnet|mix|swift|hatch|poe)"
    r"(?: [^;&|\n]*)? (?:test|spec)s?\b(?!:(?:types?|typescript|tsd?|lint|format)\b)"
    r"|\b(?:tox|nox|rspec|phpunit|ctest|run_?tests|nextest)\b"
)
_REPORT_BY_HAND = Path("/tmp/junit.xml")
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
    issue: str | None = None
    """For a check with `proves`: the issue whose failure it replays."""
    has_adapters: bool = False
    selection: Selection = field(default_factory=Selection)
    writable: Sequence[Path] = ()

    @property
    def writes_junit(self) -> bool:
        return "{junit}" in self.run

    @property
    def runs_tests(self) -> bool:
        """As far as its line tells."""
        is_named = RUNNER.search(self.run) or _OTHER_TEST_COMMAND.search(self.run)
        return bool(is_named or self.writes_junit)

    @property
    def may_run_code(self) -> bool:
        """Even if it reports no tests. A bare `test` is the shell's."""
        return bool(self.issue or self.runs_tests or re.search(r"test(?! )|\wtest", self.run))

    @property
    def shown(self) -> str | None:
        """Its line on the candidate."""
        return self.by_hand(change.path for change in self.covers if not change.deleted)

    def by_hand(self, paths: Iterable[str]) -> str | None:
        """A line that can be pasted into a shell in the repo's root."""
        line = self.line(paths, _REPORT_BY_HAND)
        return (
            f"export AUTOFIX_ISSUE={shlex.quote(self.issue)}; {line}"
            if line and self.issue
            else line
        )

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


def for_changes(
    config: Config, changes: Sequence[Change], files: Files, issue: str = ""
) -> Iterator[Command]:
    """The builds and the `[[checks]]` that cover a change."""
    if "build" not in config.disable_checks:
        yield from builds(changes, files, install=not config.setup)
    yield from (command for command in configured(config.checks, changes, issue) if command.covers)


def configured(
    checks: Sequence[Check], changes: Sequence[Change], issue: str = ""
) -> Iterator[Command]:
    """Each check, with the changes that it covers. With no issue, none has anything to prove."""
    for check in checks:
        if issue or not check.proves:
            yield Command(
                check.name or check.run,
                check.run,
                [change for change in changes if matches(change.path, check.paths)],
                check.cwd,
                check.timeout,
                built_in=False,
                exclusive=check.exclusive,
                issue=issue if check.proves else None,
                has_adapters=True,
            )


def lines_for(config: Config, files: Files, task: Task) -> list[str]:
    """The line of each check, for whoever is about to change the affected files."""
    affected = [files.unchanged(path) for path in task.files]
    built = (c for c in for_changes(config, affected, files) if c.built_in)
    commands = (*built, *configured(config.checks, affected, task.id))
    return [command.shown or command.by_hand(["FILE"]) or "" for command in commands]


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
    covers = [change for change in covers if not is_template(change)]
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
