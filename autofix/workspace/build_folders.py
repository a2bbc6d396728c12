"""Gives each worktree its own build folders, where the user has one for all projects."""

from collections.abc import Mapping
from pathlib import Path

from autofix.workspace import logins, places

FOLDER = ".autofix-build"
"""In the worktree, where it is reset with the ignored files."""
_VARIABLES = (
    *("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "MIX_BUILD_PATH"),
    *("MIX_BUILD_ROOT", "MIX_DEPS_PATH", "UV_PROJECT_ENVIRONMENT", "TOX_WORK_DIR", "COVERAGE_FILE"),
    *("MYPY_CACHE_DIR", "RUFF_CACHE_DIR", "PYTHONPYCACHEPREFIX", "ZIG_LOCAL_CACHE_DIR"),
)
_CARGO_KEYS = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def shared_variables(environment: Mapping[str, str]) -> list[str]:
    """The variables that move a build folder which worktrees would share."""
    names = [name for name in _VARIABLES if environment.get(name, "").startswith(("/", "~", ".."))]
    cargo = "".join(map(logins.read, places.find("~/.cargo/config.toml", "~/.cargo/config")))
    return names + [name for key, name in _CARGO_KEYS.items() if key in cargo]


def inside(worktree: Path, names: list[str]) -> dict[str, str]:
    return {name: str(worktree / FOLDER / name.lower()) for name in names}
