"""Which command stands for a failed check, and whether it fails here as it did in CI."""

import copy
import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

from autofix.config import Config
from autofix.heal.ci import cause
from autofix.heal.ci.outcome import Failure
from autofix.heal.ci.step import Step, quoted
from autofix.model import Candidate
from autofix.patterns import matches
from autofix.validation.check_runner import CheckRunner
from autofix.validation.plan import Command
from autofix.validation.run import Run
from autofix.validation.validator import Validator
from autofix.workspace import registries, trees
from autofix.workspace.access import Access
from autofix.workspace.worktree import Worktree

_REPORT = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml="{junit}\n'
_INSTALLS = re.compile(r"\b(?:install|(?:npm|pnpm|bun) c?i|uv (?:sync|run)|yarn)\b")
# These write inside the worktree only, unlike pip or apt.
_INSTALL = re.compile(
    r"^(?:(?:npm|pnpm|yarn|bun) (?:ci|i|install)|yarn|uv sync)(?: +--(?!global)[\w=-]+)* *$", re.M
)
_FEWEST_RUNS, _MOST_RUNS, _REPEAT_SECONDS = 2, 5, 4
_turns = itertools.count()  # No run is answered from an earlier one.


@dataclass(frozen=True)
class Rerun:
    """A failed check, as it is run here."""

    shown: str
    own_line: str = ""
    cwd: str = "."
    timeout: float = 900
    step: Step | None = None
    """Takes the place of `own_line`."""
    prepared: bool = False
    """The job's earlier steps run first each time. Otherwise only their installs do, once."""

    @property
    def line(self) -> str:
        return self.step.line(prepared=self.prepared) if self.step else self.own_line

    def on(self, worktree: Worktree, candidate: Candidate, validator: Validator) -> Run:
        """Runs it on the candidate. pytest is asked for a report, which shows a removed test."""
        line, setup = self.line, validator.config.setup
        if _INSTALLS.search(line):
            worktree, base = copy.copy(worktree), trees.Files(worktree.git, worktree.base_tree)
            hosts = registries.hosts(worktree.shell.environment, line, base)
            worktree.shell = replace(worktree.shell, access=Access(hosts=hosts))
        earlier = self.step.earlier if self.step and not (setup or self.prepared) else ()
        install = " && ".join(
            f"(cd {shlex.quote(f'./{step.cwd}')} && CI=true {found})"
            for step in earlier
            for found in _INSTALL.findall(step.script)
        )
        line = line if "{junit}" in line else _REPORT + line
        command = Command("failed check", line, (), ".", self.timeout, install or None, False)
        runner = CheckRunner(
            worktree, candidate, validator.baselines, has_setup=bool(setup or install)
        )
        return runner.run(command, runner.changes, next(_turns))


class Match(IntEnum):
    """How much a run here resembles the failure in CI, best first."""

    SAME = 0
    UNKNOWN = 1
    PASSES = 2
    OTHER = 3
    CANNOT_RUN = 4


@dataclass(frozen=True)
class Reproduction:
    match: Match
    rerun: Rerun | None = None
    run: Run = field(default_factory=Run)
    obstacle: str | None = None
    may_lack: str | None = None
    """A missing module that CI's log does not name: either the bug, or only missing here."""

    @property
    def times(self) -> int:
        """How often it has to fail, and then pass. Each run halves a flaky test's chances."""
        affordable = int(_REPEAT_SECONDS / max(self.run.seconds, 0.1))
        return min(max(affordable, _FEWEST_RUNS), _MOST_RUNS)


def reproduce(
    failure: Failure, config: Config, files: Sequence[str], run: Callable[[Rerun], Run]
) -> Reproduction:
    """Finds the command that fails here most like CI did. `files` fill a check's `{files}`."""
    step = failure.step
    unknown = "neither [[checks]] nor the base branch's workflow file gives its command"
    best = Reproduction(Match.CANNOT_RUN, obstacle=step.obstacle if step else unknown)
    for tried in _reproductions(failure, config, files, run):
        if tried.match < best.match or not best.rerun:
            best = tried
        if best.match == Match.SAME:
            break
    if best.rerun and best.run.code and not best.obstacle:
        for _ in range(best.times - 1):
            if not (last := run(best.rerun)).code:
                return Reproduction(Match.PASSES, best.rerun, last)
    return best


def _reproductions(
    failure: Failure, config: Config, files: Sequence[str], run: Callable[[Rerun], Run]
) -> Iterator[Reproduction]:
    def attempt(rerun: Rerun) -> Reproduction:
        return _compare(failure, rerun, run(rerun))

    if failure.command:
        yield attempt(Rerun(failure.command, f"sh -c {quoted(failure.command)}"))
        return
    if failure.step and failure.step.secret:
        return  # Any command would fail for want of it, and a patch could get around that.
    step = failure.step if failure.step and not failure.step.obstacle else None
    names = (failure.step_name, failure.check, failure.check.partition(" (")[0])
    for check in config.checks:
        is_named = (check.name or check.run).casefold() in map(str.casefold, names)
        # Of two that are the same, the step is taken, since a patch may change it.
        if is_named and not (step and (step.script, step.cwd) == (check.run.strip(), check.cwd)):
            paths = [path for path in files if matches(path, check.paths)]
            if line := Command("", check.run, (), check.cwd).line(paths):
                yield attempt(Rerun(line, line, check.cwd, check.timeout))
    if step:
        rerun = Rerun(step.script, cwd=step.cwd, step=step)
        tried, scripts = attempt(rerun), "\n".join(s.script for s in step.preparations)
        if scripts and (tried.match != Match.SAME or re.search("GITHUB_(ENV|PATH)", scripts)):
            prepared = attempt(replace(rerun, prepared=True))
            tried = tried if prepared.obstacle else prepared
        yield tried


def _compare(failure: Failure, rerun: Rerun, run: Run) -> Reproduction:
    here, there = (cause.all_of(text, failure.check) for text in (run.output, failure.log))
    if not run.code:
        match = Match.PASSES
    elif {c.kind for c in here} & {c.kind for c in there}:
        match = Match.SAME
    else:
        match = Match.OTHER if here[0].is_known and there[0].is_known else Match.UNKNOWN
    wanted = re.findall(rf"\$\{{?({cause.SECRET_NAME})", rerun.shown)
    unset = [name for name in wanted if name not in os.environ and f"{name}=" not in rerun.line]
    obstacle = cause.missing_here(run.output, failure.log) if run.code else None
    may_lack = None
    if obstacle and here[0].area == "deps" and not there[0].is_known and "secret" not in obstacle:
        obstacle, may_lack = None, obstacle
    if run.ending.startswith("could not start") and there[0].area not in ("env", "deps"):
        obstacle = f"it {run.ending}"
    elif unset and run.code and not here[0].is_known:
        obstacle = f"it needs a secret ({unset[0]})"
    elif match == Match.OTHER and here[0].area == "env":
        obstacle = f"it fails here for a reason that CI does not have ({here[0].line})"
    elif match != Match.SAME and rerun.step and rerun.step.unknown_env:
        obstacle = obstacle or f"only Actions knows the value of {rerun.step.unknown_env[0]}"
    match = Match.CANNOT_RUN if obstacle else match
    return Reproduction(match, rerun, run, obstacle, may_lack)
