"""The steps of `doctor` that run each check on the base, as autofix does and as the user does."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from autofix.commands.doctor.plain_run import PlainRun
from autofix.commands.init.recipe import Folder
from autofix.errors import AutofixError
from autofix.model import Candidate
from autofix.pipeline.run import open_baselines
from autofix.project import Project
from autofix.text import listed, log
from autofix.validation import plan
from autofix.validation.check_runner import CheckRunner
from autofix.validation.junit import Status
from autofix.validation.run import NOT_FOUND, Run
from autofix.workspace.trees import Change, Files
from autofix.workspace.worktree import Worktree

ID = "autofix-doctor"
SEE_THE_LOG = f"Its output is in .worktree/{ID}.log."
_SAMPLE = 20


def steps(project: Project, worktree: Worktree) -> Iterator[tuple[str, Callable[[], str]]]:
    """A named step for each check, which runs it as if a few of its files had changed."""
    git, config, base = project.git, project.config, project.remote.base_commit()
    files = Files(git, base)
    every = [Change(git, path, "100644", "100644", sha, sha) for path, sha in files.blobs.items()]
    parts = {part.path for part in Folder(git.root, frozenset(files.blobs)).holding("package.json")}
    commands = [c for c in plan.builds(every, files, install=not config.setup) if c.cwd in parts]
    candidate = Candidate(base, worktree.base_tree)
    baselines = open_baselines(project, "doctor")
    runner = CheckRunner(worktree, candidate, (), baselines, has_setup=bool(config.setup))
    for check in config.checks:
        unused = plan.Command(check.name or check.run, check.run, ())
        commands.append(next(plan.configured([check], every), unused))
    for command in commands:
        sample = replace(command, covers=command.covers[:_SAMPLE])
        yield f'check "{command.name}"', partial(_check, project, runner, sample, worktree)


def _check(project: Project, runner: CheckRunner, command: plan.Command, worktree: Worktree) -> str:
    if not command.covers:
        log.warning('Its "paths" match no file of the base, so it was not run.')
        return ""
    run = runner.run(command, ())
    if run.wrong_code:
        log.warning(f"{run.wrong_code}.")
    if not run.code and not command.per_test:
        return "passes on the base"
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
    if "{files}" in command.run and not command.per_test and run.code != NOT_FOUND:
        log.warning(f"{said}\nA fix to a file that already fails it will be a draft.")
        return ""
    remedy = 'Install the program, or add it to "setup".' if run.code == NOT_FOUND else "Mend it."
    raise AutofixError(f"{said}\n{remedy} Until then its fixes are drafts. {SEE_THE_LOG}")
