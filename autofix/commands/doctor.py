"""`autofix doctor`: takes the steps of a run short of the agent, and goes on after a failure."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from autofix import forges
from autofix.commands.diagnosis import Diagnosis
from autofix.commands.init.recipe import Folder
from autofix.config import TOKEN_FILE
from autofix.errors import AutofixError
from autofix.model import Candidate, IssueStatus
from autofix.pipeline import preflight
from autofix.pipeline.run import Run, open_run
from autofix.project import Project
from autofix.sources import write_back
from autofix.text import listed, log
from autofix.validation import plan
from autofix.validation.baselines import Baselines
from autofix.validation.check_runner import CheckRunner
from autofix.workspace.git import Git
from autofix.workspace.setup import SetupFailed
from autofix.workspace.trees import Change, Files
from autofix.workspace.worktree import Worktree

_ID = "autofix-doctor"
_LOG = f".worktree/{_ID}.log"
_OLDEST_GIT = (2, 39)
_SAMPLE = 20
_NOT_FOUND = 127


def examine(directory: Path, config: Path | None, announce: Callable[[str], None]) -> Diagnosis:
    diagnosis, stack = Diagnosis(), ExitStack()
    attempt = diagnosis.attempt
    # Each is opened by the first step that calls it, so a failure counts against that step.
    project = cache(lambda: Project.open(directory, config))
    run = cache(lambda: stack.enter_context(open_run(project(), "doctor")))

    @cache
    def worktree() -> Worktree:
        announce("setup")
        return stack.enter_context(run().pool.lease(_ID, project().remote.base_commit()))

    with stack:
        attempt("git", lambda: _git(directory))
        attempt("config", lambda: _config(project()), "git")
        attempt("token file", lambda: _token_file(Git.discover(directory)), "git")
        attempt("backlog", lambda: _backlog(project()), "config")
        attempt("agent", lambda: _agent(project()), "config")
        attempt("journal", lambda: str(run().project.state), "config")
        attempt("token", lambda: _token(project()), "journal")
        attempt("remote", lambda: _remote(project()), "config")
        attempt("push", lambda: _push(project()), "remote")
        attempt("write-back", lambda: _write_back(project()), "backlog", "token", "remote")
        attempt("base", lambda: _base(project()), "config")
        attempt("signer", lambda: _signer(project()), "journal", "base")
        attempt("sandbox", lambda: _sandbox(run()), "journal")
        if attempt("setup", lambda: _setup(project(), worktree()), "base", "sandbox"):
            for name, check in _checks(project(), worktree()):
                announce(name)
                attempt(name, check)
        attempt("evidence", lambda: _evidence(project()), "config")
    return diagnosis


def _git(directory: Path) -> str:
    if not directory.is_dir():
        raise AutofixError(f"{directory} is not a folder")
    version = Git(directory, directory)("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise AutofixError(f"{version} is too old. Install git 2.39 or later.")
    return f"{version}, in {Git.discover(directory).root}"


def _config(project: Project) -> str:
    if not project.config_path.exists():
        log.warning("There is no autofix.toml. `autofix init` writes one.")
        return ""
    return str(project.config_path)


def _token_file(git: Git) -> str:
    if git("ls-files", "--", TOKEN_FILE):
        log.warning(
            f"{TOKEN_FILE} is committed, so agents and all who clone can read it. Revoke that "
            f"token, run `git rm --cached {TOKEN_FILE}`, and add the name to .gitignore."
        )
    elif not (git.root / TOKEN_FILE).exists():
        return f"no {TOKEN_FILE}"
    elif git.maybe("check-ignore", TOKEN_FILE):
        return f"{TOKEN_FILE} is ignored by git"
    else:
        log.warning(f"{TOKEN_FILE} is not ignored, so it could be committed. Add it to .gitignore.")
    return ""


def _backlog(project: Project) -> str:
    issues = project.issues
    for issue in [issue for issue in issues if issue.broken][:_SAMPLE]:
        log.warning(f"{issue.where}: {issue.broken}. Runs skip this entry.")
    count = sum(issue.status == IssueStatus.OPEN for issue in issues)
    return f"{project.backlog.name}, {count} of {len(issues)} issues open"


def _agent(project: Project) -> str:
    preflight.verify_agents(project)
    kind = project.config.agent.kind
    has_login = kind not in ("command", "patch")
    return f"{kind} (its login is not tried: that would call the model)" if has_login else kind


def _token(project: Project) -> str:
    forge = forges.connect(project.config, project.git, project.remote)
    if forge.has_server:
        forge.verify()
        forge.open_pulls()
    return forge.describe_access()


def _remote(project: Project) -> str:
    remote = project.remote
    if not remote.name:
        log.warning("There is no remote, so branches stay here. Add one with `git remote add`.")
        return ""
    remote.fetch_base(project.config.branch_prefix, write_back.BRANCH)
    return f"fetched {remote.name}"


def _push(project: Project) -> str:
    project.remote.verify_push(project.branch_name("autofix-probe"))
    return "a dry run was accepted" if project.remote.name else "not needed"


def _write_back(project: Project) -> str:
    preflight.connect(project)
    return project.config.write_back


def _base(project: Project) -> str:
    return f"{project.remote.base_name} at {project.remote.base_commit()[:10]}"


def _signer(project: Project) -> str:
    project.committer.verify(project.remote.base_commit())
    return "commits can be made"


def _sandbox(run: Run) -> str:
    return "bubblewrap contains agents and checks" if run.pool.sandboxed else "not in use"


def _setup(project: Project, worktree: Worktree) -> str:
    try:
        worktree.prepare(worktree.base_tree)
    except SetupFailed as error:
        raise AutofixError(f'{error}\nCorrect "setup".{_advice(worktree)}') from error
    return project.config.setup or "none"


def _checks(project: Project, worktree: Worktree) -> Iterator[tuple[str, Callable[[], str]]]:
    """A named step for each check, which runs it as if a few of its files had changed."""
    git, config, base = project.git, project.config, project.remote.base_commit()
    files = Files(git, base)
    every = [Change(git, path, "100644", "100644", sha, sha) for path, sha in files.blobs.items()]
    parts = {part.path for part in Folder(git.root, frozenset(files.blobs)).holding("package.json")}
    commands = [c for c in plan.builds(every, files, install=not config.setup) if c.cwd in parts]
    candidate = Candidate(base, worktree.base_tree)
    baselines = Baselines(project.state / "baselines", "doctor")
    runner = CheckRunner(worktree, candidate, (), baselines, has_setup=bool(config.setup))
    for check in config.checks:
        unused = plan.Command(check.name or check.run, check.run, ())
        commands.append(next(plan.configured([check], every), unused))
    for command in commands:
        sample = replace(command, covers=command.covers[:_SAMPLE])
        yield f'check "{command.name}"', partial(_check, runner, sample, worktree)


def _check(runner: CheckRunner, command: plan.Command, worktree: Worktree) -> str:
    if not command.covers:
        log.warning('Its "paths" match no file of the base, so it was not run.')
        return ""
    run = runner.run(command, ())
    if run.wrong_code:
        log.warning(f"{run.wrong_code}.")
    if run.has_results:
        if run.failing:
            log.warning(f"These fail on the base, and block nothing: {listed(sorted(run.failing))}")
        return f"{len(run.passed)} of {len(run.tests)} tests pass on the base"
    if not run.code and not command.per_test:
        return "passes on the base"
    ending = run.ending if run.code else "wrote no test result to {junit}"
    last = run.output.strip().splitlines()[-8:]
    said = "\n".join([f"`{command.run}` {ending} on the base.", *(f"| {line}" for line in last)])
    if "{files}" in command.run and not command.per_test and run.code != _NOT_FOUND:
        log.warning(f"{said}\nA fix to a file that already fails it will be a draft.")
        return ""
    remedy = 'Install the program, or add it to "setup".' if run.code == _NOT_FOUND else "Mend it."
    raise AutofixError(f"{said}\n{remedy} Until then its fixes are drafts.{_advice(worktree)}")


def _evidence(project: Project) -> str:
    checks = project.config.checks
    plain = [c.name or c.run for c in checks if "{junit}" not in c.run]
    advice = "Have the test runner write JUnit XML to {junit} in a [[checks]] entry."
    if len(plain) == len(checks):
        log.warning(f"No check has {{junit}}, so no fix can be proven by a test. {advice}")
    elif tests := [name for name in plain if "test" in name]:
        log.warning(f"No {{junit}} in {listed(tests)}, so those tests prove nothing. {advice}")
    else:
        return "tests are compared with the base one by one"
    return ""


def _advice(worktree: Worktree) -> str:
    hint = ' If it writes outside the worktree, name the place in "sandbox_writable".'
    return f" Its output is in {_LOG}.{hint if worktree.shell.sandboxed else ''}"
