"""Starts a check once, on the files that are there, and reads what it reports."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from autofix.validation import junit, stopping
from autofix.validation.excerpt import excerpt
from autofix.validation.plan import Command
from autofix.validation.run import Run
from autofix.workspace.advice import PORT_IN_USE, likely_causes
from autofix.workspace.git import Git
from autofix.workspace.process import Finished
from autofix.workspace.shell import Shell
from autofix.workspace.turns import turn


def execute(
    shell: Shell,
    git: Git,
    command: Command,
    paths: list[str],
    imports: tuple[Path, Sequence[str]] | None = None,
    is_test: Callable[[str], bool] = lambda _: True,
) -> Run:
    """Runs the command on the files that are in the shell's folder now.

    `imports` is a folder for Python's notes on how it imported the modules that follow.
    """
    env, writable = {}, []
    if imports:
        env["AUTOFIX_CHANGED"], writable = json.dumps([str(imports[0]), *imports[1]]), [imports[0]]
    if command.per_test:
        theirs = shell.environment.get("PYTEST_ADDOPTS", "")
        env["PYTEST_ADDOPTS"] = f"{theirs} {stopping.RUN_ALL_TESTS}".lstrip()
    with tempfile.TemporaryDirectory(prefix="autofix-") as scratch:
        report, writable = Path(scratch, "junit.xml"), [*writable, Path(scratch)]
        line = command.line(paths, report) or ""
        with turn(git, "checks", alone=command.exclusive) as had_company:
            finished = shell.test(
                line, git.root, timeout=command.timeout, env=env, writable=writable
            )
            run = replace(summary(finished), crowded=had_company())
        run = replace(run, port_in_use=bool(PORT_IN_USE.search(finished.output)))
        cwd, roots = shell.directory / command.cwd, (shell.directory, git.root)
        tests = junit.read(report, cwd, roots, lambda file: not is_test(str(file)))
        run = replace(run, tests=tests, failures=junit.failures(report))
    if run.failing:
        hidden = stopping.what_a_failure_hides(command.run, run.code, finished.output, cwd)
        run = replace(run, incomplete=hidden)
    if not run.is_clean:
        causes = likely_causes(git, shell, f"{command.run}\n{finished.output}")
        run = replace(run, surroundings="; ".join(causes) or None)
    return run


def summary(finished: Finished) -> Run:
    code = -1 if finished.timed_out else finished.code
    output = excerpt(finished.output) or finished.output[-2000:]  # One line may be too long.
    return Run(code, finished.ending, output, finished.seconds)
