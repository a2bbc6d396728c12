"""Records who holds which worktree of the pool. Worktrees are reused, and we never move one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import Candidate
from autofix.workspace import finished_edits, git_locks, repair
from autofix.workspace.git import Git, GitError
from autofix.workspace.idle_worktrees import IdleWorktrees
from autofix.workspace.issue_files import FOLDER, issue_file, save_patch
from autofix.workspace.lease_file import (
    EDITED_BY_HAND_FILE,
    HELD,
    Lease,
    read_lease,
    rebuild_lease,
    write_lease,
)
from autofix.workspace.own_worktrees import LEASE_FILE, Own, OwnWorktrees
from autofix.workspace.shell import Shell
from autofix.workspace.slots import Slot
from autofix.workspace.worktree import INDEX_FILE, Worktree, link


class Leases:
    def __init__(self, git: Git, config: Config) -> None:
        self._git, self._config, self._own = git, config, OwnWorktrees(git)
        self.idle = IdleWorktrees(git, config, self._own)

    def held(self) -> list[Lease]:
        """Returns the leases that people hold."""
        return [lease for _, _, lease in self._held()]

    def is_held(self, id: str) -> bool:
        return any(lease.id == id for lease in self.held())

    def of_a_person(self, id: str) -> tuple[Path, Path, Lease]:
        for path, folder, lease in self._held():
            if lease.id == id:
                return path, folder, lease
        raise AutofixError(f"{id} has no worktree. Run `autofix start {id}` first.")

    def repair(self) -> None:
        """Mends worktrees and `.worktree/ID` after a move, a copy, a deletion or a power cut."""
        with suppress(OSError, AutofixError):
            repair.repair_pointers(self._git, self._own, self.idle.place_of)
        self.idle.reconnect()
        for own in self._own.all():
            with suppress(OSError, GitError):
                self._repair_one(own)
        with suppress(OSError, ValueError):  # No command needs them, and some only read.
            for path, folder, lease in self._held():
                if (self._git.root / FOLDER / lease.id).resolve() != path:
                    with self._own.locked(Own(folder, path)) as is_locked:
                        if is_locked and read_lease(folder) == lease:
                            self._link(lease.id, path)

    def recover(self, giving_up: str | None = None) -> None:
        """Ends the leases of dead runs, and a person's lease of one id. Edits are saved first."""
        for own in self._own.all():
            lease = read_lease(own.folder)
            if not lease or (lease.by_person and lease.id != giving_up and own.path):
                continue
            with self._own.locked(own) as is_locked:
                if is_locked and read_lease(own.folder) == lease:
                    self._save_and_release(own.path, own.folder, lease)

    @contextmanager
    def take(self, lease: Lease) -> Iterator[tuple[Path, Path]]:
        """Yields a free worktree and its git folder. A person keeps it unless the block fails."""
        with self.idle.lock_one(lease.base) as (path, folder):
            # Until the block ends it is this run's, so that the next run recovers it after a kill.
            taken = replace(lease, by_person=False)
            write_lease(folder, taken)
            try:
                if lease.by_person:
                    self._set_head(folder, lease.base, lease.branch)
                    Slot(path).held_file.write_text(HELD.format(lease.id))
                self._link(lease.id, path)
                yield path, folder
                taken = lease
            finally:
                if taken.by_person:
                    write_lease(folder, taken)
                elif not finished_edits.marks(folder):
                    self._release(path, folder, taken)

    def _repair_one(self, own: Own) -> None:
        folder, path = own.folder, own.path

        def head() -> str:
            lease = read_lease(folder)
            if lease and lease.branch:
                return f"ref: refs/heads/{lease.branch}"
            return lease.base if lease else self._git("rev-list", "-1", "--branches", "--remotes")

        def is_lost() -> bool:
            was_leased = (folder / LEASE_FILE).exists() or (path and Slot(path).held_file.exists())
            return bool(was_leased) and not read_lease(folder)

        repair.repair_head(folder, head)
        if is_lost():
            with self._own.locked(own) as is_locked:
                if is_locked and is_lost():
                    if rebuilt := path and rebuild_lease(self._git, folder, path):
                        write_lease(folder, rebuilt)
                    elif not (path and Slot(path).held_file.exists()):
                        (folder / LEASE_FILE).unlink(missing_ok=True)
        if path and (lease := read_lease(folder)) and lease.by_person:
            repair.rebuild_indexes(self._git, folder, lease.base)

    def _held(self) -> Iterator[tuple[Path, Path, Lease]]:
        for folder in self._git.folder.glob("worktrees/*"):
            lease = read_lease(folder)
            if lease and lease.by_person and (own := self._own.find(folder)) and own.path:
                yield own.path, folder, lease

    def _link(self, id: str, path: Path) -> None:
        symlink = issue_file(self._git, id)
        symlink.unlink(missing_ok=True)
        symlink.symlink_to(path)

    def _set_head(self, folder: Path, base: str, branch: str | None) -> None:
        env = {"GIT_DIR": str(folder)}
        if branch:
            self._git.set_branch(branch, base)
            self._git("symbolic-ref", "HEAD", f"refs/heads/{branch}", env=env)
        else:
            self._git("update-ref", "--no-deref", "HEAD", base, env=env)

    def _save_and_release(self, path: Path | None, folder: Path, lease: Lease) -> None:
        git_locks.clear(self._git, list(folder.glob("*.lock")))
        saved = False
        # Leases for checks alone have names that no issue can have, and hold nobody's edits.
        if path and (folder / INDEX_FILE).exists() and not lease.id.startswith("."):
            try:
                repair.rebuild_indexes(self._git, folder, lease.base)
                tree = Worktree(self._git, self._config, folder, Shell(path), lease.base).snapshot()
                finished_edits.store(self._git, folder, Candidate(lease.base, tree))
                whole = lease.by_person or (folder / EDITED_BY_HAND_FILE).exists()
                save_patch(self._git, lease.id, Candidate(lease.base, tree), whole=whole)
                saved = True
            except (GitError, OSError) as error:
                if lease.by_person:
                    problem = f"{path} is kept: its edits cannot be saved. {error}"
                    raise AutofixError(problem) from error
        if lease.branch and not saved:  # A person's commits may be all that is left of their work.
            tip = self._git.resolve(f"refs/heads/{lease.branch}")
            if tip != lease.base:
                lease = replace(lease, branch_was=tip)
        self._release(path, folder, lease)

    def _release(self, path: Path | None, folder: Path, lease: Lease) -> None:
        if lease.branch:
            self._set_head(folder, lease.base, None)
            if not self._was_published(lease):
                self._git.set_branch(lease.branch, lease.branch_was)
        if path:
            Slot(path).held_file.unlink(missing_ok=True)
            with suppress(OSError):  # The next lease repairs a worktree that is gone or read-only.
                link(path, folder)
        finished_edits.unmark(folder)
        issue_file(self._git, lease.id).unlink(missing_ok=True)
        (folder / LEASE_FILE).unlink()

    def _was_published(self, lease: Lease) -> bool:
        """Tells whether the branch is at a validated commit, this issue's or another's."""
        tip = self._git.resolve(f"refs/heads/{lease.branch}")
        if not tip or tip == lease.base:
            return False
        return f"\nAutofix-Tree: {self._git.tree_of(tip)}".encode() in self._git.read(tip)
