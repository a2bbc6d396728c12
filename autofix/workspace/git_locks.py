"""Removes git's lock files that a kill has left, and never one that a live process may hold."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from autofix.text import listed, log
from autofix.workspace import process
from autofix.workspace.git import Git
from autofix.workspace.marks import worktree_of

_LOOKS, _SECONDS = 30, 1
_ONLY_READING = {"cat-file", "fsmonitor--daemon", "credential-cache--daemon", "log", "show"}
"""Commands that may run for days, and take no lock."""


def clear(git: Git, paths: Iterable[Path]) -> None:
    """Waits a while for those that are in use, and then leaves them."""
    locks = _identified(paths)
    for _ in range(_LOOKS):
        if not locks:
            return
        # Git holds one for milliseconds. This also covers a holder that we cannot see.
        process.pause(_SECONDS)
        held = set(_held(git, {path for path, _ in locks}))
        locks &= _identified(path for path, _ in locks)
        for path, _ in locks:
            if path not in held:
                path.unlink(missing_ok=True)
        locks = {lock for lock in locks if lock[0] in held}
    if locks:
        log.warning(f"another process may hold {listed(str(path) for path, _ in locks)}")


def _identified(paths: Iterable[Path]) -> set[tuple[Path, int]]:
    found = set()
    for path in paths:
        with suppress(FileNotFoundError):
            found.add((path, path.stat().st_mtime_ns))
    return found


def _held(git: Git, locks: set[Path]) -> Iterator[Path]:
    """Git closes a lock file while it holds it, so any git in this repository counts."""
    worktrees = filter(None, map(worktree_of, git.folder.glob("worktrees/*")))
    main = [git.folder.parent] if git.folder.name == ".git" else []
    places = [git.root, git.folder, *main, *worktrees]
    for other in psutil.process_iter():
        with suppress(*process.UNREADABLE):
            if other.status() == psutil.STATUS_ZOMBIE:
                continue
            if other.name().startswith("git") and _may_write_in(other, places):
                yield from locks
            yield from locks.intersection(Path(file.path) for file in other.open_files())


def _may_write_in(git: psutil.Process, places: list[Path]) -> bool:
    words = git.cmdline()
    if _ONLY_READING.intersection(words[1:2]) or "--batch-command" in words:
        return False
    try:
        cwd, named = git.cwd(), [*words[1:], git.environ().get("GIT_DIR", "")]
    except psutil.AccessDenied:  # Another user's, who cannot write here unless it is shared.
        return git.uids().effective == 0 or bool(places[1].stat().st_mode & 0o022)
    paths = (Path(os.path.realpath(Path(cwd, word.rpartition("=")[2]))) for word in named)
    return any(path.is_relative_to(place) for path in paths for place in places)
