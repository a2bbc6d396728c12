"""Adds and finds this checkout's worktrees, also after it has been moved or copied."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from autofix.workspace.files import replace_file
from autofix.workspace.git import Git, to_bytes
from autofix.workspace.locks import try_lock
from autofix.workspace.marks import (
    BEING_ADDED,
    MARK_FILE,
    OLD_POOL,
    Mark,
    folder_of,
    is_connected,
    read_mark,
    worktree_of,
)
from autofix.workspace.pool_folder import beside
from autofix.workspace.slots import Slot
from autofix.workspace.worktree import link

LEASE_FILE = "autofix-lease.json"


class Own(NamedTuple):
    folder: Path
    """Its git folder."""
    path: Path | None
    """None if it was deleted, or if it is the original's and this checkout is a copy."""
    has_moved: bool = False


class OwnWorktrees:
    def __init__(self, git: Git) -> None:
        self._git, self._folders = git, git.folder / "worktrees"
        self._own_folder = own = folder_of(git.root)
        self._mark = Mark(str(git.root), own.name if own and own.parent == self._folders else "")

    def all(self) -> list[Own]:
        return [own for folder in sorted(self._folders.glob("*")) if (own := self.find(folder))]

    def at(self, path: Path) -> Path | None:
        """Returns the git folder of the worktree at `path`, if it is ours."""
        folder = folder_of(path)
        if folder and folder.parent == self._folders and read_mark(folder) == self._mark:
            return folder if worktree_of(folder) == path else None
        return None

    def find(self, folder: Path) -> Own | None:
        """Returns the worktree of a git folder, if it is ours."""
        if not (recorded := worktree_of(folder)):
            return None
        if not (mark := read_mark(folder)):
            return self._find_in_old_pool(folder, recorded)
        if not self._is_ours(mark):
            return None
        is_leased, root = (folder / LEASE_FILE).exists(), self._git.root
        if mark == self._mark and folder_of(recorded) == folder:
            return Own(folder, recorded)
        places = (
            Path(os.path.normpath(root / os.path.relpath(recorded, mark.checkout))),
            recorded,
            beside(root) / recorded.parent.name / recorded.name,  # Renamed to match the checkout.
        )
        for path in places:
            if _belongs_to(path, folder):
                return Own(folder, path.resolve(), has_moved=True)
        # Whoever works in it may have removed its `.git`.
        slot = Slot(recorded)
        is_in_use = is_leased and (slot.lock_file.exists() or slot.held_file.exists())
        if mark == self._mark and is_in_use and recorded.is_dir() and not is_connected(recorded):
            return Own(folder, recorded)
        return Own(folder, None)

    @contextmanager
    def locked(self, own: Own) -> Iterator[bool]:
        """Yields whether the worktree could be locked, and is still where it was found."""
        lost = self._git.folder / "autofix" / "locks" / "lost-worktrees"
        lock = Slot(own.path).try_lock() if own.path else try_lock(lost)
        with lock or nullcontext():
            now = self.find(own.folder) if lock else None
            yield bool(now and now.path == own.path)

    def add(self, slot: Slot, base: str) -> Path:
        """Adds a worktree with no files, and returns its git folder. Lock the repository."""
        # Forced, since git may still list a worktree that was deleted from this path.
        options = ("-qf", "--no-checkout", "--detach", "--lock", f"--reason={BEING_ADDED}")
        self._git("worktree", "add", *options, str(slot.path), base)
        added = folder_of(slot.path)
        assert added
        folder = added.rename(
            self._folders / f"autofix-{slot.numbered.name}-{secrets.token_hex(4)}"
        )
        link(slot.path, folder)
        self.write_mark(folder)
        (folder / "locked").unlink()
        return folder

    def listed_at(self, slot: Slot) -> list[Path]:
        """Returns the git folders, of any checkout, that have their worktree in this slot."""
        folders = self._folders.glob(f"autofix-{slot.numbered.name}-*")
        return [folder for folder in folders if worktree_of(folder) == slot.path]

    def connect(self, path: Path, folder: Path) -> None:
        """Rewrites the absolute paths to and from a worktree."""
        link(path, folder)
        replace_file(folder / "gitdir", to_bytes(f"{path}/.git\n"))
        if (folder / MARK_FILE).exists():
            self._connect_submodules(path, folder)
            self.write_mark(folder)

    def _connect_submodules(self, path: Path, folder: Path) -> None:
        """Their paths are relative, and break when the checkout moves without the pool."""
        for head in folder.glob("modules/**/HEAD"):
            config = ("config", "--file", str(head.with_name("config")), "core.worktree")
            before = self._git.attempt(*config)[1].removesuffix("\n")
            inside = before.partition(f"/{path.parent.name}/{path.name}/")[2]
            if inside and (path / inside / ".git").is_file():
                self._git.attempt(*config, str(path / inside))
                replace_file(path / inside / ".git", to_bytes(f"gitdir: {head.parent}\n"))

    def has_marked(self, folder: Path) -> bool:
        return read_mark(folder) == self._mark

    def write_mark(self, folder: Path) -> None:
        replace_file(folder / MARK_FILE, json.dumps(self._mark._asdict()).encode())

    def _is_ours(self, mark: Mark) -> bool:
        if mark.checkout == self._mark.checkout:
            return True
        if mark.linked_as != self._mark.linked_as:  # We take over from a checkout that was removed.
            return bool(mark.linked_as) and not (self._folders / mark.linked_as).exists()
        # We have moved, unless we are a copy that shares its git folder with the original.
        return not self._own_folder or folder_of(Path(mark.checkout)) != self._own_folder

    def _find_in_old_pool(self, folder: Path, recorded: Path) -> Own | None:
        if not recorded.name.isdigit():
            return None
        path = (self._git.root / OLD_POOL / recorded.name).resolve()
        if recorded.resolve() == path:
            named = folder_of(path)
            has_moved = bool(named and named != folder and named.name == folder.name)
            return Own(folder, path if path.is_dir() else None, has_moved)
        if recorded.match(f"{OLD_POOL}/*") and _belongs_to(path, folder):
            return Own(folder, path, has_moved=True)
        return None


def _belongs_to(path: Path, folder: Path) -> bool:
    """Tells whether `path` is the worktree of `folder`, and not of the one it was copied from."""
    named = folder_of(path)
    if not named or named.name != folder.name:
        return False
    return named.resolve() == folder.resolve() or not is_connected(path)
