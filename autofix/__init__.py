"""Turns a backlog of issues into pull requests that carry their evidence.

Only the names in `__all__` are public. Every submodule is internal and may change in any release.
"""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

from autofix.errors import AutofixError

if TYPE_CHECKING:
    from autofix.project import Project

__version__ = "0.1.0"
__all__ = ["AutofixError", "__version__", "assess", "run"]


def assess(
    ids: Iterable[str] = (),
    *,
    directory: str | PathLike[str] = ".",
    config: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """What `autofix assess --json` prints. Raises `AutofixError` where the command exits 2."""
    from autofix.pipeline import result

    project = _open(directory, config)
    return result.assessment(project.assess(project.select(_as_list(ids))))


def run(
    ids: Iterable[str] = (),
    *,
    all: bool = False,
    directory: str | PathLike[str] = ".",
    config: str | PathLike[str] | None = None,
    jobs: int | None = None,
    limit: int | None = None,
    agent: str | None = None,
    shared_branch: bool = False,
    retry: bool = False,
    dry_run: bool = False,
    publish: bool = True,
) -> dict[str, Any]:
    """What `autofix run --json` prints. Raises `AutofixError` where the command exits 2."""
    from autofix.commands import run as command
    from autofix.pipeline import result

    ids = _as_list(ids)
    if bool(ids) == all:
        raise AutofixError("give either issue ids or all=True")
    if (jobs is not None and jobs < 1) or (limit or 0) < 0:
        raise AutofixError("jobs must be at least 1, and limit at least 0")
    project = _open(directory, config, jobs=jobs, agent=agent)
    options = command.Options(limit, retry, publish, shared_branch)
    if dry_run:
        return result.dry_run(command.dry_run(project, ids, options))
    ended = command.run_issues(project, ids, options)
    if ended.interrupted:
        raise KeyboardInterrupt
    return ended.document()


def _as_list(ids: Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)


def _open(
    directory: str | PathLike[str], config: str | PathLike[str] | None, **overrides: Any
) -> "Project":
    from pathlib import Path

    from autofix.project import Project

    return Project.open(Path(directory), Path(config) if config else None, **overrides)
