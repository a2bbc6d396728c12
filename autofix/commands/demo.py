"""`autofix demo`: a small project with a remote, made from the sample backlog."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from shlex import quote

from autofix.errors import AutofixError
from autofix.model import OutcomeKind
from autofix.pipeline.result import Result
from autofix.project import Project
from autofix.workspace.git import Git

_SETTINGS = {
    "user.name": "autofix demo",
    "user.email": "demo@autofix.invalid",
    "commit.gpgSign": "false",
}


def create(folder: Path | None) -> Project:
    folder = folder.absolute() if folder else Path(tempfile.mkdtemp(prefix="autofix-demo-"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AutofixError(f"{folder} is not an empty folder. Name a new one.")
    os.environ.pop("AUTOFIX_STATE_DIR", None)  # It belongs to a real project.
    sample, root = Path(str(distribution("autofix").locate_file("autofix/sample"))), folder / "shop"
    shutil.copytree(sample / "project", root, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(sample, root / "issues", ignore=shutil.ignore_patterns("project"))
    git, remote = Git(root, root / ".git"), str(folder / "remote.git")
    git("init", "--quiet", "--bare", "--initial-branch=main", "--template=", remote)
    git("init", "--quiet", "--initial-branch=main", "--template=")
    for key, value in _SETTINGS.items():
        git("config", key, value)
    git("remote", "add", "origin", remote)
    git("add", "--all", "--force")
    git("commit", "--quiet", "--message", "Start the shop")
    git("push", "--quiet", "--set-upstream", "origin", "main")
    return Project.open(root)


def next_steps(project: Project, result: Result) -> Iterator[str]:
    yield "No model was used: the patch agent applied the diff in each plan. The rest was real."
    yield "One plan is wrong on purpose, to show validation refusing it. Where to look next:"
    yield f"  cd {quote(str(project.git.root))}"
    first = {outcome.kind: outcome.id for outcome in reversed(result.outcomes)}
    steps = {"git diff issues/issues.yaml": "the statuses that were written back"}
    if id := first.get(OutcomeKind.OPENED):
        steps[f"cat .worktree/{id}.pr.md"] = "a pull request, with its evidence"
        steps[f"git show fix/{id}"] = "its commit"
    if id := first.get(OutcomeKind.FAILED):
        steps[f"cat .worktree/{id}.log"] = "why a fix was refused"
    yield from (f"  {command:<32} # {why}" for command, why in steps.items())
