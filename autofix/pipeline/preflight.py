"""Finds what would fail every issue, before any agent is paid."""

from pathlib import PurePosixPath

from autofix.errors import AutofixError
from autofix.pipeline.run import Session
from autofix.project import Project, log


def connect(session: Session) -> None:
    """Checks the token, fetches, and says if the backlog in the checkout is behind the base's."""
    _require_usable_prefix(session)
    _ = session.forge, session.write_back
    if session.project.has_backlog:
        _warn_of_a_newer_backlog(session.project)


def verify(session: Session, *, publish: bool = True, agents: bool = True) -> None:
    remote = session.project.remote
    workshop = session.workshop
    if agents:
        workshop.verify_agents()
    session.committer.verify(remote.base_commit())
    _ = session.open_pulls
    if publish:
        remote.verify_push(session.project.branch_name("autofix-probe"))


def _warn_of_a_newer_backlog(project: Project) -> None:
    git, base, name = project.git, project.remote.base_commit(), project.backlog.name
    if project.backlog.path.is_relative_to(git.root) and git.resolve("HEAD"):
        newer = git("--literal-pathspecs", "rev-list", "-1", base, "^HEAD", "--", name)
        if newer and git.resolve(f"{base}:{name}") != git("hash-object", "--", name):
            log.warning(f"{project.remote.base_name} has a newer {name} than this checkout. Pull.")


def _require_usable_prefix(session: Session) -> None:
    prefix, git = session.config.branch_prefix, session.git
    if prefix.startswith("-") or git.attempt("check-ref-format", f"refs/heads/{prefix}x")[0]:
        raise AutofixError(f'branch_prefix "{prefix}" cannot start the name of a git branch')
    for folder in map(str, PurePosixPath(f"{prefix}x").parents[:-1]):
        if git.resolve(f"refs/heads/{folder}") or session.project.remote.tip(folder):
            raise AutofixError(
                f'a branch named "{folder}" exists, so git can make none under "{prefix}". '
                'Rename it, or set another "branch_prefix" in autofix.toml.'
            )
