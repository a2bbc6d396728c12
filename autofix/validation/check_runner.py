"""Runs a command on the base with some of a candidate's changes, and nothing else."""

import re
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path

from autofix.model import Candidate, digest
from autofix.text import listed
from autofix.validation.baselines import Baselines
from autofix.validation.execution import execute, summary
from autofix.validation.plan import Command
from autofix.validation.run import Run
from autofix.workspace import trees
from autofix.workspace.advice import general_advice
from autofix.workspace.git import to_bytes
from autofix.workspace.setup import SetupFailed
from autofix.workspace.trees import Change, Files
from autofix.workspace.turns import turn
from autofix.workspace.worktree import Worktree

_ISOLATED_PYTHON = re.compile(r"python[\d.]*(?: +-\w+)*? +-[A-Za-z]*[IE][A-Za-z]*?(?: +-\w*)?m ")


def _is_clean(run: Run) -> bool:
    return run.is_clean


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
        self,
        command: Command,
        applied: Sequence[Change],
        repeat: int = 1,
        like: Run | None = None,
        *,
        alone: bool = False,
        is_expected: Callable[[Run], bool] = _is_clean,
    ) -> Run:
        """Runs the command on the base with the `applied` changes. With none, all issues share
        one run for each `repeat`, and a stored one is used if it ended `like` this other run.

        If other checks ran beside it and its result is not expected, it is run again alone.
        """
        paths = [c.path for c in command.covers if not (c.deleted if c in applied else c.added)]
        if command.line(paths) is None:
            return Run(ending="had no file to check", had_no_file=True)
        git, base = self._worktree.git, self._candidate.base
        command = replace(command, exclusive=command.exclusive or alone)
        if applied:
            whole = list(applied) == list(self.changes)
            tree = self._candidate.tree if whole else trees.with_changes(git, base, applied)
            label = "the fix" if whole else f"the base with {listed(c.path for c in applied)}"
            return self._confirmed(command, paths, tree, label, is_expected)
        key = digest(base, command.line(paths), command.install, command.timeout, repeat)
        make = partial(self._confirmed, command, paths, git.tree_of(base), "the base", _is_clean)
        return self._baselines.get(command, key, make, like)

    def why_not_excused(self, command: Command, base: Run, tests: set[str]) -> str | None:
        """Why these failures of the base may be autofix's own."""
        plain = self._baselines.plain.get(command)
        if differing := sorted(tests & plain.differing.keys()):
            cause = plain.differing[differing[0]]
            return f"`autofix doctor` saw {listed(differing)} fail only under autofix: {cause}"
        if base.surroundings and (unconfirmed := sorted(tests - set(plain.failing))):
            return (
                f"{listed(unconfirmed)} may fail only under autofix, since {base.surroundings}. "
                "`autofix doctor` compares with a plain run"
            )
        return None

    def has_collided(self, command: Command, run: Run) -> bool:
        """Whether a run's failures are put down to the checks beside it."""
        return run.crowded and command.run in self._baselines.colliding

    def advice(self, run: Run) -> str:
        return run.surroundings or general_advice(self._worktree.shell)

    def _confirmed(
        self,
        command: Command,
        paths: list[str],
        tree: str,
        label: str,
        is_expected: Callable[[Run], bool],
    ) -> Run:
        run = self._run(command, paths, tree, label)
        run_alone = partial(self._run, replace(command, exclusive=True), paths, tree)
        if run.port_in_use and command.run not in self._baselines.always_in_use:
            self._baselines.colliding.add(command.run)
            run = run_alone(f"{label}, alone") if run.crowded else run
            if run.port_in_use:  # An agent may be running the tests.
                with turn(self._worktree.git, "agents", alone=True):
                    run = run_alone(f"{label}, with no agent at work")
            if run.port_in_use:
                self._baselines.always_in_use.add(command.run)
                self._baselines.colliding.discard(command.run)
            return run
        if not run.crowded or is_expected(run):
            return run
        alone = run_alone(f"{label}, alone")
        if not run.is_worse_than(alone):
            return alone
        if self.has_collided(command, run) or (
            any(one.is_worse_than(alone) for one in self._run_twice_at_once(command, paths, tree))
            and not run_alone(f"{label}, alone again").is_worse_than(alone)
        ):
            self._baselines.colliding.add(command.run)
            return alone
        return replace(alone, flaky=sorted(run.failing - alone.failing) or [command.name])

    def _run_twice_at_once(self, command: Command, paths: list[str], tree: str) -> list[Run]:
        """Tells a check that collides with itself from one that is flaky."""
        worktree = self._worktree
        worktree.shell.note(f"check {command.name!r} twice at once")
        worktree.prepare(tree, command.install)
        with ThreadPoolExecutor() as threads:
            start = partial(execute, worktree.shell, worktree.git, command, paths)
            runs = [threads.submit(copy_context().run, start) for _ in range(2)]
        return [run.result() for run in runs]

    def _run(self, command: Command, paths: list[str], tree: str, label: str) -> Run:
        worktree, baselines = self._worktree, self._baselines
        worktree.shell.note(f"check {command.name!r} on {label}")
        with baselines.cores, tempfile.TemporaryDirectory(prefix="autofix-") as scratch:
            try:
                worktree.prepare(tree, command.install)
            except SetupFailed as failure:
                return replace(summary(failure.finished), ending=f"could not start: {failure}")
            if command.run in baselines.colliding:
                command = replace(command, exclusive=True)
            imports = Path(scratch), self._python_files
            run = execute(worktree.shell, worktree.git, command, paths, imports, self._is_test)
            return replace(
                run,
                rewrote=worktree.modified(),
                installed_copies=_lines(Path(scratch, "copies")),
                wrong_code=self._isolated_python(command.run)
                or self._stale_copy(_lines(Path(scratch, "imported"))),
            )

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


def _lines(file: Path) -> tuple[str, ...]:
    text = file.read_text(errors="replace") if file.is_file() else ""
    return tuple(sorted(set(text.splitlines())))
