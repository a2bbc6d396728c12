"""Records who holds which worktree of the pool. Worktrees are reused, and we never move one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import Candidate
from autofix.workspace.files import replace_file
from autofix.workspace.git import Git, GitError
from autofix.workspace.idle_worktrees import IdleWorktrees
from autofix.workspace.issue_files import FOLDER, issue_file, save_patch
from autofix.workspace.own_worktrees import LEASE_FILE, Own, OwnWorktrees
from autofix.workspace.shell import Shell
from autofix.workspace.slots import Slot
from autofix.workspace.worktree import INDEX_FILE, Worktree, link


@dataclass(frozen=True, slots=True)
class Lease:
    id: str
    base: str
    branch: str | None
    branch_was: str | None
    """Where the branch goes back to: only a validated commit may stay on it."""
    by_person: bool = False
    version: int = 1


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

    def repair_links(self) -> None:
        """Mends git's links and `.worktree/ID` after a move, a copy or a deletion."""
        self.idle.reconnect()
        with suppress(OSError, ValueError):  # No command needs them, and some only read.
            for path, folder, lease in self._held():
                if (self._git.root / FOLDER / lease.id).resolve() != path:
                    with self._own.locked(Own(folder, path)) as is_locked:
                        if is_locked and _read(folder) == lease:
                            self._link(lease.id, path)

    def recover(self, giving_up: str | None = None) -> None:
        """Ends the leases of dead runs, and a person's lease of one id. Edits are saved first."""
        for own in self._own.all():
            lease = _read(own.folder)
            if not lease or (lease.by_person and lease.id != giving_up and own.path):
                continue
            with self._own.locked(own) as is_locked:
                if is_locked and _read(own.folder) == lease:
                    self._save_and_release(own.path, own.folder, lease)

    @contextmanager
    def take(self, lease: Lease) -> Iterator[tuple[Path, Path]]:
        """Yields a free worktree and its git folder. A person keeps it unless the block fails."""
        with self.idle.lock_one(lease.base) as (path, folder):
            # Until the block ends it is this run's, so that the next run recovers it after a kill.
            taken = replace(lease, by_person=False)
            _write(folder, taken)
            try:
                if lease.by_person:
                    self._set_head(folder, lease.base, lease.branch)
                    Slot(path).held_file.write_text(f"A person works on {lease.id} here.\n")
                self._link(lease.id, path)
                yield path, folder
                taken = lease
            finally:
                if taken.by_person:
                    _write(folder, taken)
                else:
                    self._release(path, folder, taken)

    def _held(self) -> Iterator[tuple[Path, Path, Lease]]:
        for folder in self._git.folder.glob("worktrees/*"):
            lease = _read(folder)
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
        for lock in folder.glob("*.lock"):
            lock.unlink()
        saved = False
        # Leases for checks alone have names that no issue can have, and hold nobody's edits.
        if path and (folder / INDEX_FILE).exists() and not lease.id.startswith("."):
            try:
                tree = Worktree(self._git, self._config, folder, Shell(path), lease.base).snapshot()
                save_patch(self._git, lease.id, Candidate(lease.base, tree))
                saved = True
            except GitError as error:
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
        issue_file(self._git, lease.id).unlink(missing_ok=True)
        (folder / LEASE_FILE).unlink()

    def _was_published(self, lease: Lease) -> bool:
        """Tells whether the branch is at a validated commit, this issue's or another's."""
        tip = self._git.resolve(f"refs/heads/{lease.branch}")
        if not tip or tip == lease.base:
            return False
        return f"\nAutofix-Tree: {self._git.tree_of(tip)}".encode() in self._git.read(tip)


def _read(folder: Path) -> Lease | None:
    try:
        return Lease(**json.loads((folder / LEASE_FILE).read_text()))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _write(folder: Path, lease: Lease) -> None:
    replace_file(folder / LEASE_FILE, json.dumps(asdict(lease)).encode())
