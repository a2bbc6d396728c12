"""Records who holds which worktree of the pool. Worktrees are reused, and never move."""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import Candidate
from autofix.workspace.files import replace_file
from autofix.workspace.git import POOL, Git, GitError, to_bytes, to_text
from autofix.workspace.issue_files import issue_file, save_patch
from autofix.workspace.locks import try_lock
from autofix.workspace.reset import remove
from autofix.workspace.scratch_repo import SCRATCH_FOLDER
from autofix.workspace.shell import Shell
from autofix.workspace.worktree import INDEX_FILE, OUTPUTS_FILE, RESET_FILE, Worktree, link

_LEASE_FILE = "autofix-lease.json"
# Anything else in a worktree's git folder is left over from an agent or a crash.
_KEPT = {"HEAD", "commondir", "gitdir", "modules", "refs", "reftable"}
_KEPT |= {INDEX_FILE, OUTPUTS_FILE, RESET_FILE}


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
        self._git, self._config, self._root = git, config, git.root / POOL

    def held(self) -> list[Lease]:
        """Returns the leases that people hold."""
        leases = filter(None, map(_read, self._git.folder.glob("worktrees/*")))
        if not any(lease.by_person for lease in leases):  # The usual case, asked for each issue.
            return []
        return [lease for path, _, lease in self._leases() if lease.by_person and path.is_dir()]

    def is_held(self, id: str) -> bool:
        return any(lease.id == id for lease in self.held())

    def recover(self, giving_up: str | None = None) -> None:
        """Ends the leases of dead runs, and a person's lease of one id. Edits are saved first."""
        self._repair_links()
        for path, folder, lease in self._leases():
            if lease.by_person and lease.id != giving_up and path.is_dir():
                continue
            if lock := try_lock(path.with_suffix(".lock")):
                with lock:
                    if _read(folder) == lease:
                        self._save_and_release(path, folder, lease)

    def drop(self) -> int:
        """Removes every worktree that is not in use. Returns how many."""
        dropped = 0
        for path, folder in self._worktrees().items():
            if lock := try_lock(path.with_suffix(".lock")):
                with lock, self._git.exclusively():
                    if not _is_taken(folder):
                        remove(folder)
                        remove(path)
                        dropped += 1
        return dropped

    @contextmanager
    def take(self, lease: Lease) -> Iterator[tuple[Path, Path]]:
        """Yields a free worktree and its git folder. A person keeps it unless the block fails."""
        with self._lock_free_worktree(lease.base) as (path, folder):
            # Until the block ends it is this run's, so that the next run recovers it after a kill.
            taken = replace(lease, by_person=False)
            _write(folder, taken)
            try:
                if lease.by_person:
                    self._set_head(folder, lease.base, lease.branch)
                symlink = issue_file(self._git, lease.id)
                symlink.unlink(missing_ok=True)
                symlink.symlink_to(path.relative_to(self._root.parent))
                yield path, folder
                taken = lease
            finally:
                if taken.by_person:
                    _write(folder, taken)
                else:
                    self._release(path, folder, taken)

    def of_a_person(self, id: str) -> tuple[Path, Path, Lease]:
        for path, folder, lease in self._leases():
            if lease.id == id and lease.by_person and path.is_dir():
                return path, folder, lease
        raise AutofixError(f"{id} has no worktree. Run `autofix start {id}` first.")

    @contextmanager
    def _lock_free_worktree(self, base: str) -> Iterator[tuple[Path, Path]]:
        issue_file(self._git, "")  # Makes the folder above the pool, and has git ignore it.
        for number in itertools.count(1):
            path = self._root / str(number)
            if lock := try_lock(path.with_suffix(".lock")):
                with lock:
                    folder = self._worktrees(path.name).get(path)
                    if not (folder and _is_taken(folder)):
                        yield path, self._ensure_worktree(path, folder, base)
                        return

    def _ensure_worktree(self, path: Path, folder: Path | None, base: str) -> Path:
        """Returns the git folder of the worktree, which is added anew if a part is missing."""
        if not (folder and path.is_dir() and (folder / INDEX_FILE).exists()):
            remove(path)
            with self._git.exclusively():
                if folder:
                    remove(folder)
                # Forced, in case git still has the path under another name.
                self._git("worktree", "add", "-qf", "--no-checkout", "--detach", str(path), base)
            folder = self._worktrees(path.name)[path]
        for entry in folder.iterdir():
            if entry.name not in _KEPT:
                remove(entry)
        return folder

    def _repair_links(self) -> None:
        """Rewrites git's absolute paths to and from each worktree after the checkout has moved."""
        for file in self._root.glob("*/.git"):
            with suppress(OSError):
                folder = Path(to_text(file.read_bytes()).strip().removesuffix(f"/{SCRATCH_FOLDER}"))
                pointer = self._git.folder / "worktrees" / folder.name / "gitdir"
                old = pointer.parent / to_text(pointer.read_bytes().strip())
                if old.match(f"{POOL}/{file.parent.name}/.git") and not old.parent.exists():
                    pointer.write_bytes(to_bytes(f"{file}\n"))
                    link(file.parent, pointer.parent)

    def _set_head(self, folder: Path, base: str, branch: str | None) -> None:
        env = {"GIT_DIR": str(folder)}
        if branch:
            self._git.set_branch(branch, base)
            self._git("symbolic-ref", "HEAD", f"refs/heads/{branch}", env=env)
        else:
            self._git("update-ref", "--no-deref", "HEAD", base, env=env)

    def _save_and_release(self, path: Path, folder: Path, lease: Lease) -> None:
        for lock in folder.glob("*.lock"):
            lock.unlink()
        saved = False
        # Leases for checks alone have names that no issue can have, and hold nobody's edits.
        if path.is_dir() and (folder / INDEX_FILE).exists() and not lease.id.startswith("."):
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

    def _release(self, path: Path, folder: Path, lease: Lease) -> None:
        if lease.branch:
            self._set_head(folder, lease.base, None)
            if not self._was_published(lease):
                self._git.set_branch(lease.branch, lease.branch_was)
        with suppress(OSError):  # The next lease repairs a worktree that is gone or read-only.
            link(path, folder)
        issue_file(self._git, lease.id).unlink(missing_ok=True)
        (folder / _LEASE_FILE).unlink()

    def _was_published(self, lease: Lease) -> bool:
        """Tells whether the branch is at a validated commit, this issue's or another's."""
        tip = self._git.resolve(f"refs/heads/{lease.branch}")
        if not tip or tip == lease.base:
            return False
        return f"\nAutofix-Tree: {self._git.tree_of(tip)}".encode() in self._git.read(tip)

    def _leases(self) -> list[tuple[Path, Path, Lease]]:
        worktrees = self._worktrees().items()
        return [(path, folder, lease) for path, folder in worktrees if (lease := _read(folder))]

    def _worktrees(self, name: str = "") -> dict[Path, Path]:
        """Returns the worktrees of the pool that start with `name`, each with its git folder."""
        found = {}
        # Git names a worktree's folder after the worktree, with a number added if that is taken.
        for pointer in self._git.folder.glob(f"worktrees/{name}*/gitdir"):
            with suppress(OSError):
                path = (pointer.parent / to_text(pointer.read_bytes().strip())).parent
                if path.parent == self._root or path.parent.resolve() == self._root.resolve():
                    found[self._root / path.name] = pointer.parent
        return found


def _is_taken(folder: Path) -> bool:
    """Tells whether a worktree is leased, or locked by a person with `git worktree lock`."""
    return bool(_read(folder)) or ((folder / "locked").exists() and (folder / INDEX_FILE).exists())


def _read(folder: Path) -> Lease | None:
    try:
        return Lease(**json.loads((folder / _LEASE_FILE).read_text()))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _write(folder: Path, lease: Lease) -> None:
    replace_file(folder / _LEASE_FILE, json.dumps(asdict(lease)).encode())
