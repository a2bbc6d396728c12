"""Finds what would fail every issue, before any agent is paid."""

from pathlib import PurePosixPath

from autofix import forges
from autofix.agents import create as create_agent
from autofix.agents.fallback import FallbackAgent
from autofix.errors import AutofixError
from autofix.pipeline.run import Run
from autofix.pipeline.upstream import Upstream
from autofix.project import Project
from autofix.sources import write_back
from autofix.text import log


def connect(project: Project) -> Upstream:
    """Checks the token, fetches, and says if the backlog in the checkout is behind the base's."""
    _require_usable_prefix(project)
    forge = forges.connect(project.config, project.git, project.remote)
    forge.verify()
    project.remote.fetch_base(project.config.branch_prefix, write_back.BRANCH)
    project.remote.base_commit()
    upstream = Upstream(forge, project.write_back(forge))
    if project.has_backlog:
        _warn_of_a_newer_backlog(project)
    return upstream


def verify_agents(project: Project) -> None:
    for error in FallbackAgent(project.config.agent, project.git.root).missing:
        log.warning(f"{error} The other agents take over.")
    if project.config.review:
        create_agent(project.config.review, project.git.root)


def verify(run: Run, upstream: Upstream, *, agents: bool = True, push: bool = True) -> None:
    """Tries the sandbox, the agents' programs, the signer, the forge and the right to push."""
    project = run.project
    _ = run.pool, upstream.open_pulls
    if agents:
        verify_agents(project)
    project.committer.verify(project.remote.base_commit())
    if push:
        project.remote.verify_push(project.branch_name("autofix-probe"))


def _warn_of_a_newer_backlog(project: Project) -> None:
    git, base, name = project.git, project.remote.base_commit(), project.backlog.name
    if project.backlog.path.is_relative_to(git.root) and git.resolve("HEAD"):
        newer = git("--literal-pathspecs", "rev-list", "-1", base, "^HEAD", "--", name)
        if newer and git.resolve(f"{base}:{name}") != git("hash-object", "--", name):
            log.warning(f"{project.remote.base_name} has a newer {name} than this checkout. Pull.")


def _require_usable_prefix(project: Project) -> None:
    prefix, git = project.config.branch_prefix, project.git
    if prefix.startswith("-") or git.attempt("check-ref-format", f"refs/heads/{prefix}x")[0]:
        raise AutofixError(f'branch_prefix "{prefix}" cannot start the name of a git branch')
    for folder in map(str, PurePosixPath(f"{prefix}x").parents[:-1]):
        if git.resolve(f"refs/heads/{folder}") or project.remote.tip(folder):
            raise AutofixError(
                f'a branch named "{folder}" exists, so git can make none under "{prefix}". '
                'Rename it, or set another "branch_prefix" in autofix.toml.'
            )
