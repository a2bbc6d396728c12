"""The numbered places of a pool, which other checkouts and the user's own folders may share."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from autofix.workspace.locks import try_removable_lock
from autofix.workspace.marks import FOLDER_NAME, OLD_POOL, folder_of, worktree_of
from autofix.workspace.reset import is_folder, remove


@dataclass(frozen=True)
class Slot:
    path: Path
    """Of its worktree: `POOL/N/NAME`, or `POOL/N` in the old pool."""

    @property
    def numbered(self) -> Path:
        return self.path.parent if self.path.parent.name.isdigit() else self.path

    @property
    def lock_file(self) -> Path:
        return self.numbered.with_suffix(".lock")

    @property
    def held_file(self) -> Path:
        """Exists while a person holds the worktree. Unlike the lease, it outlives the checkout."""
        return self._sibling("held")

    def try_lock(self) -> IO[bytes] | None:
        return try_removable_lock(self.lock_file)

    def is_vacant(self, git_folder: Path) -> bool:
        """Tells whether all that is here, if anything, is left over from this repository."""
        try:
            ours = {self.path, *self._siblings()}
            if self.numbered.is_symlink() or not ours.issuperset(self.numbered.iterdir()):
                return False
            inside = [entry.name for entry in self.path.iterdir()]
        except OSError as error:
            return isinstance(error, FileNotFoundError) and not self.path.is_symlink()
        folder = folder_of(self.path)
        if self.path.is_symlink() or not folder:
            return is_folder(self.path) and not inside
        # A kill while git added it, or else a checkout that was deleted and cloned again.
        was_ours = inside == [".git"] or FOLDER_NAME.fullmatch(folder.name)
        is_orphan = folder.parent == git_folder / "worktrees" and not folder.exists()
        return bool(was_ours) and is_orphan and not self.held_file.exists()

    def empty(self) -> None:
        """Removes the worktree and its private files. Hold the lock."""
        private = self._sibling("private")
        remove(private)
        # Half removed under its own name, it could have lost the `.git` that shows it is ours.
        with suppress(FileNotFoundError):
            self.path.rename(private)
        for sibling in self._siblings():
            remove(sibling)

    def give_up(self) -> None:
        """Also removes the lock file, and the folders above if that empties them. Hold the lock."""
        self.empty()
        with suppress(OSError):
            self.numbered.rmdir()
        self.remove_lock()

    def remove_lock(self) -> None:
        with suppress(OSError):
            if not self.lock_file.stat().st_size:  # Or it is a file of the user's.
                self.lock_file.unlink()
            self.lock_file.parent.rmdir()  # Fails while anyone has a lock or a worktree there.

    def _siblings(self) -> list[Path]:
        files = (self.held_file, self._sibling("git"))  # The second is a `.git` being written.
        return [self._sibling("private"), *filter(Path.is_file, files)]

    def _sibling(self, kind: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{kind}")


def sweep(pool: Path, name: str, git_folder: Path) -> None:
    """Removes what is left over in a pool, and then the pool if it is empty."""
    for number in _numbers(pool):
        slot = Slot(pool / number / name)
        was_used = slot.lock_file.exists() or folder_of(slot.path)
        if was_used and (lock := slot.try_lock()):
            with lock:
                if slot.is_vacant(git_folder):
                    slot.give_up()
                else:
                    slot.remove_lock()
    with suppress(OSError):
        pool.rmdir()


def sweep_old_pool(checkout: Path) -> None:
    """Removes the worktrees there that git has forgotten, unless an issue's link leads to one."""
    pool = checkout / OLD_POOL
    for number in _numbers(pool):
        slot, folder = Slot(pool.resolve() / number), folder_of(pool / number)
        is_linked = any(link.resolve() == slot.path for link in pool.parent.iterdir())
        is_forgotten = (folder and not worktree_of(folder)) or not slot.path.exists()
        if is_forgotten and not is_linked and (lock := slot.try_lock()):
            with lock:
                slot.give_up()


def _numbers(pool: Path) -> set[str]:
    with suppress(OSError):
        return {entry.stem for entry in pool.iterdir() if entry.stem.isdigit()}
    return set()
