"""Lets a worktree find a folder that lies beside the checkout, as in `../fixtures`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autofix.config import Config
from autofix.workspace import places

_MOST = 500


def opened(checkout: Path, config: Config) -> list[str]:
    """Those that the settings open, or open a part of."""
    named = places.expand([*config.sandbox_readable, *config.sandbox_writable])
    paths = (Path(os.path.normpath(checkout / path)) for path in named if path.parts[:1] == ("..",))
    return [
        up.name for path in paths for up in (path, *path.parents) if up.parent == checkout.parent
    ]


def missing(checkout: Path, worktree: Path) -> list[str]:
    """The folders beside the checkout that are not beside the worktree."""
    with suppress(OSError):
        folders = [path for path in checkout.parent.iterdir() if os.path.isdir(path)]  # noqa: PTH112
        names = (path.name for path in folders[:_MOST] if not worktree.is_relative_to(path))
        absent = (name for name in names if not os.path.lexists(worktree.parent / name))
        return sorted(name for name in absent if name != checkout.name and name[0] != ".")
    return []


@contextmanager
def linked(checkout: Path, worktree: Path, names: Iterable[str]) -> Iterator[None]:
    links = {worktree.parent / name: checkout.parent / name for name in names}
    for link, target in links.items():
        with suppress(FileExistsError):
            link.symlink_to(target)
    try:
        yield
    finally:
        for link, target in links.items():
            if link.is_symlink() and link.readlink() == target:
                link.unlink()
