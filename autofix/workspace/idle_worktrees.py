"""Finds a worktree that nobody uses, or adds one, and removes those that are not needed."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from autofix.config import Config
from autofix.text import log
from autofix.workspace.git import Git
from autofix.workspace.issue_files import FOLDER, issue_file
from autofix.workspace.marks import MARK_FILE, worktree_of
from autofix.workspace.own_worktrees import LEASE_FILE, Own, OwnWorktrees
from autofix.workspace.pool_folder import UnusablePool, choose_pool, worktree_name
from autofix.workspace.repair import is_whole_index
from autofix.workspace.reset import remove
from autofix.workspace.setup_outputs import AFTER_A_CHECK_FILE, COPIES_FOLDER
from autofix.workspace.slots import Slot, sweep, sweep_old_pool
from autofix.workspace.worktree import INDEX_FILE, OUTPUTS_FILE, RESET_FILE

# Anything else in a worktree's git folder is left over from an agent or a crash.
_KEPT = {"HEAD", "commondir", "gitdir", "modules", "refs", "reftable"}
_KEPT |= {INDEX_FILE, MARK_FILE, OUTPUTS_FILE, RESET_FILE, COPIES_FOLDER, AFTER_A_CHECK_FILE}


class IdleWorktrees:
    def __init__(self, git: Git, config: Config, own: OwnWorktrees) -> None:
        self._git, self._config, self._own = git, config, own
        self._name = worktree_name(git.root)

    @cached_property
    def _pool(self) -> Path:
        return choose_pool(self._git, self._config)

    def place_of(self, number: str) -> Path:
        return self._pool.joinpath(number, self._name)

    @contextmanager
    def lock_one(self, base: str) -> Iterator[tuple[Path, Path]]:
        """Yields a worktree of the current pool, and its git folder."""
        for number in itertools.count(1):
            slot = Slot(self.place_of(str(number)))
            try:
                lock = slot.try_lock()
            except OSError as error:
                raise UnusablePool(self._pool, str(error)) from error
            if lock:
                with lock:
                    if folder := self._reuse_or_add(slot, base):
                        yield slot.path, folder
                        return

    def drop(self) -> int:
        """Removes every worktree that is not in use. Returns how many."""
        dropped = sum(map(self._drop, self._own.all()))
        sweep_old_pool(self._git.root)
        with suppress(UnusablePool):
            sweep(self._pool, self._name, self._git.folder)
        return dropped

    def drop_outside_the_pool(self) -> None:
        """Removes those that no lease would reuse. Inside the checkout, its tools see them."""
        pool = self._pool
        if (self._git.root / FOLDER).is_dir():
            issue_file(self._git, "")  # The first release did not keep linters out of it.
        try:
            for own in self._own.all():
                if not own.path or own.path != pool / own.path.parent.name / self._name:
                    self._drop(own)
            sweep_old_pool(self._git.root)
        except OSError as error:
            log.warning(f"a worktree that is no longer used cannot be removed: {error}")

    def reconnect(self) -> None:
        """Ties each worktree to the checkout again after a move, where that can be written."""
        for own in self._own.all():
            if own.path and own.has_moved:
                with suppress(OSError), self._own.locked(own) as is_locked:
                    if is_locked:
                        # What setup made may hold the old paths, so the next lease makes it anew.
                        if not _is_taken(own.folder):
                            (own.folder / INDEX_FILE).unlink(missing_ok=True)
                        self._own.connect(own.path, own.folder)

    def _reuse_or_add(self, slot: Slot, base: str) -> Path | None:
        """Returns the git folder of the slot's worktree, or None if the slot is not free."""
        folder = self._own.at(slot.path)
        if folder and _is_taken(folder):
            return None
        if not (folder and is_whole_index(folder / INDEX_FILE)):
            with self._git.exclusively():
                listed = self._own.listed_at(slot)
                if any(map(_is_taken, listed)) or not (folder or slot.is_vacant(self._git.folder)):
                    return None
                slot.empty()
                for stale in listed:
                    remove(stale)
                folder = self._own.add(slot, base)
        for entry in folder.iterdir():
            if entry.name not in _KEPT:
                remove(entry)
        return folder

    def _drop(self, own: Own) -> bool:
        if _is_taken(own.folder):  # Asked first, so that our lock does not get in a person's way.
            return False
        recorded = worktree_of(own.folder)
        with self._own.locked(own) as is_locked:
            if not is_locked or _is_taken(own.folder):
                return False
            if own.path:
                Slot(own.path).give_up()
            with self._git.exclusively():
                remove(own.folder)
        if not own.path and recorded:
            self._drop_remains(Slot(recorded))
        return True

    def _drop_remains(self, slot: Slot) -> None:
        """Removes the private files and the lock of a worktree that was deleted."""
        if not slot.path.exists() and slot.lock_file.exists() and (lock := slot.try_lock()):
            with lock:
                if slot.is_vacant(self._git.folder):
                    slot.give_up()


def _is_taken(folder: Path) -> bool:
    """Tells whether a worktree is leased, or locked by a person with `git worktree lock`."""
    is_locked = (folder / "locked").exists() and (folder / INDEX_FILE).exists()
    return is_locked or (folder / LEASE_FILE).exists()
