"""Runs a command on the base with some of a candidate's changes, and nothing else."""

import json
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from autofix.model import Candidate, digest
from autofix.patterns import matches
from autofix.text import listed
from autofix.validation import junit, stopping
from autofix.validation.baselines import Baselines
from autofix.validation.excerpt import excerpt
from autofix.validation.plan import SCRIPTS, Command
from autofix.validation.run import Run
from autofix.workspace import trees
from autofix.workspace.git import to_bytes
from autofix.workspace.process import Finished
from autofix.workspace.setup import SetupFailed
from autofix.workspace.trees import Change, Files
from autofix.workspace.worktree import Worktree

_ISOLATED_PYTHON = re.compile(r"python[\d.]*(?: +-\w+)*? +-[A-Za-z]*[IE][A-Za-z]*?(?: +-\w*)?m ")


class CheckRunner:
    def __init__(
        self,
        worktree: Worktree,
        candidate: Candidate,
        changes: Sequence[Change],
        baselines: Baselines,
        *,
        has_setup: bool,
        is_test: Callable[[str], bool] = lambda _: True,
    ) -> None:
        self.changes, self._has_setup, self._is_test = changes, has_setup, is_test
        self._worktree, self._candidate, self._baselines = worktree, candidate, baselines
        self._python_files = [change.path for change in changes if change.path.endswith(".py")]

    def run(
        self, command: Command, applied: Sequence[Change], turn: int = 1, like: Run | None = None
    ) -> Run:
        """Runs the command on the base with the `applied` changes. With none, all issues share
        one run for each `turn`, and a stored one is used if it ended `like` this other run."""
        paths = [c.path for c in command.covers if not (c.deleted if c in applied else c.added)]
        if command.line(paths) is None:
            return Run(ending="had no file to check", had_no_file=True)
        git, base = self._worktree.git, self._candidate.base
        if applied:
            whole = list(applied) == list(self.changes)
            tree = self._candidate.tree if whole else trees.with_changes(git, base, applied)
            label = "the fix" if whole else f"the base with {listed(c.path for c in applied)}"
            return self._run(command, paths, tree, label)
        key = digest(base, command.line(paths), command.install, command.timeout, turn)
        make = partial(self._run, command, paths, git.tree_of(base), "the base")
        return self._baselines.get(key, make, like)

    def _run(self, command: Command, paths: list[str], tree: str, label: str) -> Run:
        worktree = self._worktree
        worktree.shell.note(f"check {command.name!r} on {label}")
        with self._baselines.cores, tempfile.TemporaryDirectory(prefix="autofix-") as scratch:
            try:
                worktree.prepare(tree, command.install)
            except SetupFailed as failure:
                return replace(_summary(failure.finished), ending=f"could not start: {failure}")
            report = Path(scratch, "junit.xml")
            env = {"AUTOFIX_CHANGED": json.dumps([scratch, *self._python_files])}
            if command.per_test:
                theirs = worktree.shell.environment.get("PYTEST_ADDOPTS", "")
                env["PYTEST_ADDOPTS"] = f"{theirs} {stopping.RUN_ALL_TESTS}".lstrip()
            finished = worktree.shell.test(
                command.line(paths, report) or "",
                worktree.git.root,
                timeout=command.timeout,
                env=env,
                writable=[Path(scratch)],
            )
            cwd, roots = worktree.path / command.cwd, (worktree.path, worktree.git.root)
            run = replace(
                _summary(finished),
                tests=junit.read(report, cwd, roots, lambda file: not self._is_test(str(file))),
                rewrote=worktree.modified(),
                installed_copies=_lines(Path(scratch, "copies")),
                wrong_code=self._isolated_python(command.run)
                or self._packages_from_checkout(command)
                or self._stale_copy(_lines(Path(scratch, "imported"))),
            )
            if not run.failing:
                return run
            hidden = stopping.what_a_failure_hides(command.run, run.code, finished.output, cwd)
            return replace(run, incomplete=hidden)

    def _stale_copy(self, imported: Sequence[str]) -> str | None:
        """Reports an import of a copy that `setup`, which runs on the base, made of old source."""
        if not self._has_setup or not imported:
            return None
        tracked = Files(self._worktree.git, self._candidate.tree).blobs
        files = (self._worktree.path / path for path in imported if path not in tracked)
        made = {file.read_bytes() for file in files if file.is_file()}
        edited = (c for c in self.changes if c.path in self._python_files and c.old != c.new)
        stale = [c.path for c in edited if c.old.strip() and to_bytes(c.old) in made]
        if not stale:
            return None
        return (
            f'it imported a copy of {listed(stale)} that "setup" made from the base. '
            "Build in the check's own line"
        )

    def _isolated_python(self, line: str) -> str | None:
        if self._has_setup or not self._python_files or not _ISOLATED_PYTHON.search(line):
            return None
        return (
            "with -I or -E, Python imports what is installed and cannot be led to the worktree. "
            'Drop the option, or install the package with "setup"'
        )

    def _packages_from_checkout(self, command: Command) -> str | None:
        """Reports packages that Node would find above the worktree, in the checkout."""
        ours, theirs = self._worktree.path, self._worktree.git.root / "node_modules"
        scripts = [change for change in command.covers if matches(change.path, SCRIPTS)]
        if not scripts or not theirs.is_dir():
            return None
        above = {folder for script in scripts for folder in PurePosixPath(script.path).parents}
        installed = [path for folder in above if (path := ours / folder / "node_modules").is_dir()]
        packages = []
        for package in (*theirs.glob("[!.@]*"), *theirs.glob("@*/*")):
            name = str(package.relative_to(theirs))
            if any((folder / name).exists() for folder in installed):
                continue
            imports = rf"""\b(?:from|import|require)[ (]*["']{re.escape(name)}["'/]"""
            is_source = not package.resolve().is_relative_to(theirs.resolve())
            bare = not installed and not command.install
            if bare or is_source or any(re.search(imports, script.new) for script in scripts):
                packages.append(name)
        if not packages:
            return None
        return (
            f"Node would load {listed(sorted(packages))} from the checkout's node_modules, "
            'not from the worktree. Declare them, and install them with "setup"'
        )


def _summary(finished: Finished) -> Run:
    code = -1 if finished.timed_out else finished.code
    output = excerpt(finished.output) or finished.output[-2000:]  # One line may be too long.
    return Run(code, finished.ending, output, finished.seconds)


def _lines(file: Path) -> tuple[str, ...]:
    text = file.read_text(errors="replace") if file.is_file() else ""
    return tuple(sorted(set(text.splitlines())))
