"""Tells which runs are alive, and cleans up after those that were killed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autofix.config import Config
from autofix.workspace import process
from autofix.workspace.git import Git
from autofix.workspace.leases import Leases
from autofix.workspace.locks import try_lock


@contextmanager
def alive(git: Git) -> Iterator[None]:
    """Holds this process's lock file. A killed run leaves its file behind, unlocked."""
    path = _folder(git) / process.OWNER
    with git.exclusively():
        lock = try_lock(path)
    try:
        yield
    finally:
        if lock:
            path.unlink(missing_ok=True)
            lock.close()


def is_alive(git: Git, owner: str) -> bool:
    path = _folder(git) / owner
    if path.exists() and (lock := try_lock(path)):
        lock.close()
        return False
    return path.exists()


def clear(git: Git, config: Config) -> None:
    """Ends the processes of killed runs, and frees their locks and worktrees."""
    with git.exclusively():
        dead = [path for path in _folder(git).glob("*") if not is_alive(git, path.name)]
        for path in dead:
            process.end_marked(path.name)
        # Git holds these for milliseconds, so one that stays for a second has no holder.
        if dead and (locks := _ref_locks(git)):
            time.sleep(1)
            for lock, _ in locks & _ref_locks(git):
                lock.unlink(missing_ok=True)
        for path in dead:
            path.unlink(missing_ok=True)
    Leases(git, config).recover()


def _ref_locks(git: Git) -> set[tuple[Path, int]]:
    paths = [*git.folder.glob("refs/**/*.lock"), *git.folder.glob("packed-refs.[ln]*")]
    found = set()
    for path in paths:
        with suppress(FileNotFoundError):
            found.add((path, path.stat().st_mtime_ns))
    return found


def _folder(git: Git) -> Path:
    return git.folder / "autofix" / "locks" / "runs"
