"""The steps of `doctor` that run each check on the base, as autofix does and as the user does."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from autofix.commands.doctor.plain_run import PlainRun
from autofix.commands.init.recipe import Folder
from autofix.config import FILE_NAME
from autofix.errors import AutofixError
from autofix.model import Candidate
from autofix.pipeline.run import open_baselines, open_validator
from autofix.project import Project
from autofix.text import listed, log
from autofix.validation import plan
from autofix.validation.check_runner import CheckRunner
from autofix.validation.run import NOT_FOUND, Run
from autofix.validation.runners.report import Status
from autofix.workspace.trees import Files
from autofix.workspace.worktree import Worktree

ID = "autofix-doctor"
SEE_THE_LOG = f"Its output is in .worktree/{ID}.log."
_SAMPLE = 20


class Checks:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._with_results: set[str] = set()

    def steps(self, worktree: Worktree) -> Iterator[tuple[str, Callable[[], str]]]:
        """A named step for each check, which runs it as if a few of its files had changed."""
        project = self._project
        git, config, base = project.git, project.config, project.remote.base_commit()
        files = Files(git, base)
        every = list(map(files.unchanged, files.blobs))
        parts = {
            part.path for part in Folder(git.root, frozenset(files.blobs)).holding("package.json")
        }
        builds = [
            c for c in plan.for_changes(config, every, files) if c.built_in and c.cwd in parts
        ]
        validator = open_validator(project, frozenset([FILE_NAME]))  # The backlog may be broken.
        runner = validator.runner(worktree, Candidate(base, worktree.base_tree))
        for command in (*builds, *plan.configured(config.checks, every)):
            sample = replace(command, covers=command.covers[:_SAMPLE])
            yield f'check "{command.name}"', partial(self._check, runner, sample)

    def evidence(self) -> str:
        checks = self._project.config.checks
        commands = list(plan.configured(checks, ()))
        silent = [c for c in commands if c.run not in self._with_results and not c.writes_junit]
        advice = (
            "pytest, unittest, Django, Jest, Vitest, Mocha, node:test, go test and cargo test do "
            "by themselves. Have another runner write JUnit XML to {junit} in a [[checks]] entry."
        )
        if len(silent) == len(commands) and not any(check.proves for check in checks):
            log.warning(f"No check reports its tests, so no fix can be proven by a test. {advice}")
        elif tests := [c.name for c in silent if c.runs_tests or "test" in c.name]:
            log.warning(f"{listed(tests)} reports no tests, so those prove nothing. {advice}")
        elif len(silent) < len(commands):
            return "tests are compared with the base one by one"
        else:
            return 'only a check with "proves" can prove a fix'
        return ""

    def _check(self, runner: CheckRunner, command: plan.Command) -> str:
        if not command.covers:
            log.warning('Its "paths" match no file of the base, so it was not run.')
            return ""
        run = runner.run(command, ())
        if run.wrong_code:
            log.warning(f"{run.wrong_code}.")
        if run.has_results:
            self._with_results.add(command.run)
        elif not run.code and not command.writes_junit:
            return "passes on the base"
        elif run.messages:
            return "fails on the base, so a fix is judged by the findings that it adds"
        if run.crashed or run.incomplete:
            why = run.incomplete or "the runner crashes before it has come to every test"
            log.warning(f"Fixes will be drafts: {why}.")
        return _compare(self._project, command, runner.worktree, run)


def _compare(project: Project, command: plan.Command, worktree: Worktree, run: Run) -> str:
    plain = PlainRun(project, worktree, command, run)
    comparison = plain.compare()
    open_baselines(project).plain.set(command, comparison)
    differences = "\n".join(plain.describe(comparison))
    if not run.has_results:
        same = f"It does so on a plain run in {plain.place} too."
        return _report_failure(command, run, differences or same)
    if differences:
        log.warning(differences)
    if run.failing & comparison.differing.keys():
        log.warning("A fix is a draft while a test fails only under autofix.")
    if comparison.failing:
        log.warning(f"These fail on the base, and block nothing: {listed(comparison.failing)}")
    skipped = run.having(Status.SKIPPED)
    said = f"{len(run.passed)} of {len(run.tests)} tests pass on the base"
    said += f", with {len(skipped)} skipped" if skipped else ""
    return said if differences else f"{said}, as on a plain run in {plain.place}"


def _report_failure(command: plan.Command, run: Run, cause: str) -> str:
    ending = run.ending if run.code else "wrote no test result to {junit}"
    last = [f"| {line}" for line in run.output.strip().splitlines()[-8:]]
    said = "\n".join(filter(None, [f"`{command.run}` {ending} on the base.", *last, cause]))
    if "{files}" in command.run and not command.runs_tests and run.code != NOT_FOUND:
        log.warning(f"{said}\nA fix to a file that already fails it will be a draft.")
        return ""
    remedy = 'Install the program, or add it to "setup".' if run.code == NOT_FOUND else "Mend it."
    raise AutofixError(f"{said}\n{remedy} Until then its fixes are drafts. {SEE_THE_LOG}")
