"""Runs a command on the base with some of a candidate's changes, and nothing else."""

import json
import os
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from autofix.model import Candidate, digest
from autofix.patterns import matches
from autofix.validation import junit
from autofix.validation.excerpt import excerpt
from autofix.validation.guards import listed
from autofix.validation.plan import SCRIPTS, Command, fill
from autofix.workspace import trees
from autofix.workspace.process import Finished
from autofix.workspace.trees import Change
from autofix.workspace.worktree import SetupFailed, Worktree


@dataclass(frozen=True, slots=True)
class Run:
    code: int = 0
    ending: str = "had no file to check"
    output: str = ""
    seconds: float = 0
    tests: Mapping[str, junit.Status] = field(default_factory=dict)
    rewrote: tuple[str, ...] = ()
    """Tracked files that the command changed."""
    wrong_code: str | None = None
    """Why it may have run other code than the worktree's."""

    def having(self, *statuses: str) -> set[str]:
        return {name for name, status in self.tests.items() if status in statuses}

    @property
    def failing(self) -> set[str]:
        return self.having(*junit.FAILING)

    @property
    def has_results(self) -> bool:
        """Tests really ran, and they account for the exit status."""
        ran = self.having("passed", "failed", "flaky")
        return bool(ran) and self.code >= 0 and (self.code == 0 or bool(self.failing))


class Baselines:
    """Shared by the issues of a run: the limit on checks at once, and the results on the base."""

    def __init__(self) -> None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        self.cores = threading.Semaphore(len(cores) if cores else os.cpu_count() or 1)
        self.runs: dict[str, Run] = {}
        self.locks: dict[str, threading.Lock] = {}


class Bench:
    def __init__(
        self, worktree: Worktree, candidate: Candidate, changes: Sequence[Change], shared: Baselines
    ) -> None:
        self.changes = changes
        self._worktree, self._candidate, self._shared = worktree, candidate, shared
        self._python_files = [change.path for change in changes if change.path.endswith(".py")]

    def run(self, command: Command, applied: Sequence[Change], turn: int = 1) -> Run:
        """A run on the bare base is made once for each `turn`, whichever issue asks first."""
        there = (c.path for c in command.covers if not (c.deleted if c in applied else c.added))
        line = command.line(there)
        if line is None:
            return Run()
        git, base = self._worktree.git, self._candidate.base
        if applied:
            whole = len(applied) == len(self.changes)
            tree = self._candidate.tree if whole else trees.graft(git, base, applied)
            label = "the fix" if whole else f"the base with {listed(c.path for c in applied)}"
            return self._run(command, line, tree, label)
        key = digest(base, line, command.install, command.timeout, turn)
        with self._shared.locks.setdefault(key, threading.Lock()):
            if key not in self._shared.runs:
                self._shared.runs[key] = self._run(command, line, git.tree_of(base), "the base")
            return self._shared.runs[key]

    def _run(self, command: Command, line: str, tree: str, label: str) -> Run:
        worktree = self._worktree
        worktree.shell.note(f"check {command.name!r} on {label}")
        with self._shared.cores, tempfile.TemporaryDirectory(prefix="autofix-") as scratch:
            try:
                worktree.prepare(tree, command.install)
            except SetupFailed as failure:
                return replace(_summary(failure.finished), ending=f"could not start: {failure}")
            report, copies = Path(scratch, "junit.xml"), Path(scratch, "copies")
            finished = worktree.test(
                fill(line, "junit", [str(report)]),
                timeout=command.timeout,
                env={"AUTOFIX_CHANGED": json.dumps([str(copies), *self._python_files])},
                writable=[Path(scratch)],
            )
            return replace(
                _summary(finished),
                tests=junit.read(report, worktree.path / command.cwd),
                rewrote=worktree.modified(),
                wrong_code=_installed_copies(copies) or self._borrowed_packages(command),
            )

    def _borrowed_packages(self, command: Command) -> str | None:
        """Node climbs from the worktree to the checkout's `node_modules` for what it lacks."""
        ours, theirs = (
            top / "node_modules" for top in (self._worktree.path, self._worktree.git.root)
        )
        scripts = [change.path for change in command.covers if matches(change.path, SCRIPTS)]
        if not scripts or not theirs.is_dir():
            return None
        packages = [*theirs.glob("[!.@]*"), *theirs.glob("@*/*")]
        lacking = [path for path in packages if not (ours / path.relative_to(theirs)).exists()]
        linked = [path for path in lacking if not path.resolve().is_relative_to(theirs.resolve())]
        installed = command.install or ours.is_dir()
        if linked or (lacking and not installed):
            names = listed(str(path.relative_to(theirs)) for path in linked or lacking)
            return (
                f"Node would load {names} from the checkout's node_modules, not from the worktree. "
                'Install them with "setup"'
            )
        return None


def _summary(finished: Finished) -> Run:
    code = -1 if finished.timed_out else finished.code
    output = excerpt(finished.output) or finished.output[-2000:]  # One line may be too long.
    return Run(code, finished.ending, output, finished.seconds)


def _installed_copies(report: Path) -> str | None:
    if not report.is_file():
        return None
    paths = listed(sorted(set(report.read_text(errors="replace").splitlines())))
    return f"it imported an installed copy of {paths}, not the worktree's. Install it as editable"
