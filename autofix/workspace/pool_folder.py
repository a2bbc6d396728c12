"""Chooses the folder for worktrees: outside the checkout, so that neither finds the other."""

import os
import re
from pathlib import Path

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import digest
from autofix.workspace.git import Git, as_pattern

_SUFFIX = "-autofix-worktrees"
_VARIABLE = re.compile(r"\$\{?(\w+)")


class UnusablePool(AutofixError):
    def __init__(self, folder: Path | str, problem: str) -> None:
        super().__init__(
            f"worktrees cannot be kept in {folder}: {problem}. "
            'Set "worktrees" in autofix.toml to another folder.'
        )


def worktree_name(checkout: Path) -> str:
    """Tests may depend on their folder's name, and many tools pass over a dot folder."""
    return checkout.name.lstrip(".") or "checkout"


def beside(checkout: Path) -> Path:
    return checkout.parent / f"{worktree_name(checkout)}{_SUFFIX}"


def choose_pool(git: Git, config: Config) -> Path:
    """Returns the pool's real path, without making it. Git ignores one inside the checkout."""
    chosen = git.root / _expand(config.worktrees) if config.worktrees else _default(git.root)
    pool = Path(os.path.realpath(chosen))
    if problem := _why_not_writable(pool):
        raise UnusablePool(pool, problem)
    if pool.is_relative_to(git.folder):
        raise UnusablePool(pool, "it is in git's own folder")
    if pool.is_relative_to(git.root):
        inside = str(pool.relative_to(git.root))
        if pool == git.root or git("--literal-pathspecs", "ls-files", "--", inside):
            raise UnusablePool(pool, "it holds files of the project")
        git.ignore(f"/{as_pattern(inside)}/")
    return pool


def _default(checkout: Path) -> Path:
    home = Path(os.path.realpath(os.environ.get("HOME", "/")))
    # Beside a submodule, say, is inside the project around it. HOME is no better if that is too.
    around = (folder for folder in checkout.parents if not home.is_relative_to(folder))
    is_nested = any(os.path.lexists(folder / ".git") for folder in around)
    if is_nested or _why_not_writable(beside(checkout)):
        return Path(_expand("~"), f"{worktree_name(checkout)}-{digest(str(checkout))[:8]}{_SUFFIX}")
    return beside(checkout)


def _expand(setting: str) -> str:
    for name in _VARIABLE.findall(setting):
        if not os.environ.get(name):
            raise UnusablePool(setting, f"${name} is not set")
    path = os.path.expanduser(os.path.expandvars(setting))  # noqa: PTH111
    if path.startswith("~"):
        raise UnusablePool(setting, "there is no such user")
    return path


def _why_not_writable(folder: Path) -> str | None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not os.path.isdir(nearest):  # noqa: PTH112
        return f"{nearest} is not a folder"
    return None if os.access(nearest, os.W_OK | os.X_OK) else f"{nearest} cannot be written"
