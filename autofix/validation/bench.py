"""Runs a command on the base with some of a candidate's changes, and nothing else."""

import json
import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from autofix.model import Candidate, digest
from autofix.patterns import matches
from autofix.validation import junit
from autofix.validation.excerpt import excerpt
from autofix.validation.guards import listed
from autofix.validation.plan import SCRIPTS, Command
from autofix.workspace import trees
from autofix.workspace.process import Finished
from autofix.workspace.trees import Change
from autofix.workspace.worktree import SetupFailed, Worktree

_TEST_MODULES = ("test_*.py", "*_test.py", "*.test.*", "*.spec.*")
_ISOLATED_PYTHON = re.compile(r"python[\d.]*(?: +-\w+)*? +-[A-Za-z]*[IE][A-Za-z]*?(?: +-\w*)?m ")


@dataclass(frozen=True, slots=True)
class Run:
    code: int = 0
    ending: str = ""
    output: str = ""
    seconds: float = 0
    tests: Mapping[str, junit.Status] = field(default_factory=dict)
    had_no_file: bool = False
    rewrote: tuple[str, ...] = ()
    """Tracked files that the command changed."""
    installed_copies: tuple[str, ...] = ()
    """Changed modules of which it imported another copy."""
    wrong_code: str | None = None
    """Why it may have run other code than the worktree's."""

    def having(self, *statuses: junit.Status) -> set[str]:
        return {name for name, status in self.tests.items() if status in statuses}

    @property
    def passed(self) -> set[str]:
        return self.having("passed")

    @property
    def failing(self) -> set[str]:
        return self.having("failed", "unloadable")

    @property
    def ran(self) -> set[str]:
        return self.having("passed", "failed", "flaky")

    @property
    def has_results(self) -> bool:
        """Tests really ran, and they account for the exit status."""
        return bool(self.ran) and self.code >= 0 and (self.code == 0 or bool(self.failing))

    def dropped_since(self, base: "Run") -> set[str]:
        """Tests that ran on the base, and are skipped or gone here."""
        # A new case can renumber the others of a parametrised test, so those are only counted.
        shrunk = Counter(map(_function, base.tests)) - Counter(map(_function, self.tests))
        gone = {name for name in base.ran - self.tests.keys() if _function(name) in shrunk}
        return gone | (base.ran & self.having("skipped"))

    def reaches(self, path: str) -> bool:
        """Whether its results speak for this test file, as far as their names tell."""
        files = {name.partition("::")[0] for name in self.ran}
        named = [file for file in files if matches(file, _TEST_MODULES)]
        if named and matches(path, _TEST_MODULES):
            return any(f"/{path}".endswith(f"/{file}") for file in named)
        return bool(files)


def _function(test: str) -> str:
    return test.partition("[")[0]


class Baselines:
    """Shared by the issues of a run: the limit on checks at once, and the results on the base."""

    def __init__(self) -> None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        self.cores = threading.Semaphore(len(cores) if cores else os.cpu_count() or 1)
        self.runs: dict[str, Run] = {}
        self.locks: dict[str, threading.Lock] = {}


class Bench:
    def __init__(
        self,
        worktree: Worktree,
        candidate: Candidate,
        changes: Sequence[Change],
        shared: Baselines,
        *,
        has_setup: bool,
    ) -> None:
        self.changes, self._has_setup = changes, has_setup
        self._worktree, self._candidate, self._shared = worktree, candidate, shared
        self._python_files = [change.path for change in changes if change.path.endswith(".py")]

    def run(self, command: Command, applied: Sequence[Change], turn: int = 1) -> Run:
        """A run on the bare base is made once for each `turn`, whichever issue asks first."""
        paths = [c.path for c in command.covers if not (c.deleted if c in applied else c.added)]
        if command.line(paths) is None:
            return Run(ending="had no file to check", had_no_file=True)
        git, base = self._worktree.git, self._candidate.base
        if applied:
            whole = len(applied) == len(self.changes)
            tree = self._candidate.tree if whole else trees.graft(git, base, applied)
            label = "the fix" if whole else f"the base with {listed(c.path for c in applied)}"
            return self._run(command, paths, tree, label)
        key = digest(base, command.line(paths), command.install, command.timeout, turn)
        with self._shared.locks.setdefault(key, threading.Lock()):
            if key not in self._shared.runs:
                self._shared.runs[key] = self._run(command, paths, git.tree_of(base), "the base")
            return self._shared.runs[key]

    def _run(self, command: Command, paths: list[str], tree: str, label: str) -> Run:
        worktree = self._worktree
        worktree.shell.note(f"check {command.name!r} on {label}")
        with self._shared.cores, tempfile.TemporaryDirectory(prefix="autofix-") as scratch:
            try:
                worktree.prepare(tree, command.install)
            except SetupFailed as failure:
                return replace(_summary(failure.finished), ending=f"could not start: {failure}")
            report, copies = Path(scratch, "junit.xml"), Path(scratch, "copies")
            finished = worktree.test(
                command.line(paths, report) or "",
                timeout=command.timeout,
                env={"AUTOFIX_CHANGED": json.dumps([str(copies), *self._python_files])},
                writable=[Path(scratch)],
            )
            return replace(
                _summary(finished),
                tests=junit.read(report, worktree.path / command.cwd),
                rewrote=worktree.modified(),
                installed_copies=_lines(copies),
                wrong_code=self._isolated_python(command.run) or self._borrowed_packages(command),
            )

    def _isolated_python(self, line: str) -> str | None:
        if self._has_setup or not self._python_files or not _ISOLATED_PYTHON.search(line):
            return None
        return (
            "with -I or -E, Python imports what is installed and cannot be led to the worktree. "
            'Drop the option, or install the package with "setup"'
        )

    def _borrowed_packages(self, command: Command) -> str | None:
        """Node climbs from the worktree to the checkout's `node_modules` for what it lacks."""
        ours, theirs = self._worktree.path, self._worktree.git.root / "node_modules"
        scripts = [change for change in command.covers if matches(change.path, SCRIPTS)]
        if not scripts or not theirs.is_dir():
            return None
        above = {folder for script in scripts for folder in PurePosixPath(script.path).parents}
        installed = [path for folder in above if (path := ours / folder / "node_modules").is_dir()]
        borrowed = []
        for package in (*theirs.glob("[!.@]*"), *theirs.glob("@*/*")):
            name = str(package.relative_to(theirs))
            if any((folder / name).exists() for folder in installed):
                continue
            imports = rf"""\b(?:from|import|require)[ (]*["']{re.escape(name)}["'/]"""
            is_source = not package.resolve().is_relative_to(theirs.resolve())
            bare = not installed and not command.install
            if bare or is_source or any(re.search(imports, script.new) for script in scripts):
                borrowed.append(name)
        if not borrowed:
            return None
        return (
            f"Node would load {listed(sorted(borrowed))} from the checkout's node_modules, "
            'not from the worktree. Declare them, and install them with "setup"'
        )


def _summary(finished: Finished) -> Run:
    code = -1 if finished.timed_out else finished.code
    output = excerpt(finished.output) or finished.output[-2000:]  # One line may be too long.
    return Run(code, finished.ending, output, finished.seconds)


def _lines(file: Path) -> tuple[str, ...]:
    text = file.read_text(errors="replace") if file.is_file() else ""
    return tuple(sorted(set(text.splitlines())))
