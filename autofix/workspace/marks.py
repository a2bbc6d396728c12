"""Reads what ties a worktree, its git folder and the checkout that made it to each other."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from autofix.errors import AutofixError

# These are stored, so they cannot change.
MARK_FILE = "autofix-checkout.json"
OLD_POOL = ".worktree/.pool"
"""Where the first release kept its worktrees. They have no mark."""
BEING_ADDED = "autofix is adding it"
"""The reason for which git keeps a worktree locked until it has its mark."""
FOLDER_NAME = re.compile(r"autofix-\d+-[0-9a-f]{8}")
"""Of a worktree's git folder. It is random, so that no later worktree or clone has the same."""

_IN_OLD_POOL = re.compile(rf"(.+)/{re.escape(OLD_POOL)}/\d+")


class Mark(NamedTuple):
    checkout: str
    linked_as: str
    """The name of the checkout's own git folder, if it is a linked worktree. A move keeps it."""
    version: int = 1


def read_mark(folder: Path) -> Mark | None:
    with suppress(OSError, ValueError, TypeError):
        return Mark(**json.loads((folder / MARK_FILE).read_bytes()))
    return None


def folder_of(worktree: Path) -> Path | None:
    """Returns the git folder that the worktree's `.git` names, whether or not it exists."""
    named = _read_path(worktree / ".git", "gitdir: ")
    # During a lease it names the scratch repository, which is one level further down.
    is_scratch = named and named.parent.name != "worktrees" == named.parent.parent.name
    return named.parent if named and is_scratch else named


def worktree_of(folder: Path) -> Path | None:
    """Returns where a git folder says that its worktree is, whether or not it exists."""
    pointer = _read_path(folder / "gitdir")
    return pointer.parent if pointer else None


def is_connected(worktree: Path) -> bool:
    """Tells whether the worktree and its git folder name each other."""
    folder = folder_of(worktree)
    named = folder and worktree_of(folder)
    return bool(named and (named == worktree or named.resolve() == worktree.resolve()))


def checkout_of(worktree: Path) -> Path | None:
    """Returns the checkout that made this worktree, or None if autofix did not make it."""
    if old := _IN_OLD_POOL.fullmatch(str(worktree)):
        return Path(old[1])
    folder = folder_of(worktree)
    mark = folder and read_mark(folder)
    return Path(mark.checkout) if mark else None


def existing_checkout_of(worktree: Path) -> Path | None:
    if (checkout := checkout_of(worktree)) and not checkout.is_dir():
        raise AutofixError(
            f"{worktree} belongs to {checkout}, which is gone. "
            "If you moved that checkout, run `autofix status` in it, and then come back."
        )
    return checkout


def is_half_added(folder: Path) -> bool:
    """Tells whether autofix began to add this worktree, and has not finished."""
    with suppress(OSError):
        reason = os.fsdecode((folder / "locked").read_bytes().strip())
        if reason == "initializing":  # Git's own word, which the first release left to it.
            return b"/.pool/" in (folder / "gitdir").read_bytes()
        return reason == BEING_ADDED
    return False


def _read_path(file: Path, prefix: str = "") -> Path | None:
    with suppress(OSError):
        text = os.fsdecode(file.read_bytes()).removesuffix("\n") if file.is_file() else ""
        if text and text.startswith(prefix) and "\0" not in text:
            return Path(os.path.normpath(file.parent / text.removeprefix(prefix)))
    return None
