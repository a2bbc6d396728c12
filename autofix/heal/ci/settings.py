"""Chooses the configuration, so that a pull request cannot choose it."""

import os
from dataclasses import replace

from autofix.config import FILE_NAME, Config, parse_config
from autofix.runner.project import Project


def to_connect(project: Project) -> Project:
    """Enough to reach GitHub. The checkout may be the pull request's, and the token is at stake."""
    if _is_the_users(project):
        return project
    config = project.config
    remote = replace(project, config=config.model_copy(update={"base": None})).remote
    if base := remote.tip(remote.base):
        return of_base(project, base)
    # A shallow checkout has no base yet.
    url = os.environ.get("GITHUB_API_URL") or config.forge.api_url
    forge = config.forge.model_copy(update={"api_url": url})
    kept = config.model_dump(include={"remote", "branch_prefix"}, exclude_unset=True)
    return replace(project, config=Config(**kept, forge=forge))


def of_base(project: Project, base: str) -> Project:
    if _is_the_users(project):
        return project
    blob = project.git.resolve(f"{base}:{FILE_NAME}")
    name = f"{FILE_NAME} of the base branch"
    return replace(project, config=parse_config(project.git.read(blob), name) if blob else Config())


def _is_the_users(project: Project) -> bool:
    """A file from `--config`, or with edits that are not committed, is from no pull request."""
    git, path = project.git, project.config_path
    if path != git.root / FILE_NAME:
        return True
    return (
        path.is_file()
        and not path.is_symlink()
        and git.resolve(f"HEAD:{FILE_NAME}") != git("hash-object", "--", FILE_NAME)
        and git.resolve(f"HEAD:{FILE_NAME}") != git("hash-object", "--no-filters", "--", FILE_NAME)
    )
