"""Who holds which worktree. Worktrees are reused, and never move."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import Candidate
from autofix.workspace.git import POOL, Git, GitError, to_bytes
from autofix.workspace.issue_files import issue_file, save_patch
from autofix.workspace.locks import try_lock
from autofix.workspace.setup_outputs import remove
from autofix.workspace.shell import Shell
from autofix.workspace.worktree import Worktree, link

_LEASE = "autofix-lease.json"
# Anything else in a worktree's git folder is left over from an agent or a crash.
_KEPT = {"HEAD", "commondir", "gitdir", "modules", "refs", "reftable"}
_KEPT |= {"autofix-index", "autofix-provisions.json", "autofix-stamp"}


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
        leases = filter(None, map(_read, self._git.folder.glob("worktrees/*")))
        if not any(lease.by_person for lease in leases):  # Asked for each issue, and rarely so.
            return []
        return [lease for path, _, lease in self._leases() if lease.by_person and path.is_dir()]

    def is_held(self, id: str) -> bool:
        return any(lease.id == id for lease in self.held())

    def recover(self, giving_up: str | None = None) -> None:
        """Ends the leases of dead runs, and a person's lease of one id. Edits are saved first."""
        self._follow_a_move()
        for path, folder, lease in self._leases():
            if lease.by_person and lease.id != giving_up and path.is_dir():
                continue
            if lock := try_lock(path.with_suffix(".lock")):
                with lock:
                    if _read(folder) == lease:
                        self._rescue(path, folder, lease)

    def drop(self) -> int:
        """Removes every worktree that is not in use. Returns how many."""
        dropped = 0
        for path, folder in self._slots().items():
            if lock := try_lock(path.with_suffix(".lock")):
                with lock, self._git.exclusively():
                    if not _taken(folder):
                        remove(folder)
                        remove(path)
                        dropped += 1
        return dropped

    @contextmanager
    def take(self, lease: Lease) -> Iterator[tuple[Path, Path]]:
        """A free worktree and its git folder. A person's lease outlasts a block that ends well."""
        with self._free_slot() as path:
            folder, taken = self._open(path, lease.base), replace(lease, by_person=False)
            _write(folder, taken)
            try:
                if lease.by_person:
                    self._point_head(folder, lease.base, lease.branch)
                name = issue_file(self._git, lease.id)
                name.unlink(missing_ok=True)
                name.symlink_to(path.relative_to(self._root.parent))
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
    def _free_slot(self) -> Iterator[Path]:
        issue_file(self._git, "")
        for number in itertools.count(1):
            path = self._root / str(number)
            if lock := try_lock(path.with_suffix(".lock")):
                with lock:
                    if not _taken(self._folder(path)):
                        yield path
                        return

    def _open(self, path: Path, base: str) -> Path:
        """The slot's git folder. A slot that is not whole is made again."""
        folder = self._folder(path)
        if not (folder and path.is_dir() and (folder / "autofix-index").exists()):
            remove(path)
            with self._git.exclusively():
                if folder:
                    remove(folder)
                folder = self._register(path, base)
        for entry in folder.iterdir():
            if entry.name not in _KEPT:
                remove(entry)
        return folder

    def _register(self, path: Path, base: str) -> Path:
        """What `git worktree add` writes. That command is slow, and a kill can leave half of it."""
        folders = (
            self._git.folder / "worktrees" / f"{path.name}{n or ''}" for n in itertools.count()
        )
        folder = next(folder for folder in folders if not folder.exists())
        remove(draft := self._git.folder / "autofix" / "new-worktree")
        for new in (draft, path, folder.parent):
            new.mkdir(exist_ok=True)
        link(path, folder)
        files = {"HEAD": base, "commondir": "../..", "gitdir": path.resolve() / ".git"}
        for name, text in files.items():
            (draft / name).write_bytes(to_bytes(f"{text}\n"))
        draft.rename(folder)
        if (self._git.folder / "reftable").exists():  # Such a repository does not read that HEAD.
            (folder / "reftable").mkdir()
            self._point_head(folder, base, None)
        return folder

    def _follow_a_move(self) -> None:
        """Git links a worktree by absolute paths, which break when the checkout is moved."""
        for file in self._root.glob("*/.git"):
            with suppress(OSError):
                name = re.search(r"/worktrees/(\d+)(/twin)?$", os.fsdecode(file.read_bytes()))
                pointer = self._git.folder / "worktrees" / (name[1] if name else "") / "gitdir"
                old = pointer.parent / os.fsdecode(pointer.read_bytes().strip())
                if old.match(f"{POOL}/{file.parent.name}/.git") and not old.parent.exists():
                    pointer.write_bytes(to_bytes(f"{file}\n"))
                    link(file.parent, pointer.parent)

    def _point_head(self, folder: Path, base: str, branch: str | None) -> None:
        env = {"GIT_DIR": str(folder)}
        if branch:
            self._git.set_branch(branch, base)
            self._git("symbolic-ref", "HEAD", f"refs/heads/{branch}", env=env)
        else:
            self._git("update-ref", "--no-deref", "HEAD", base, env=env)

    def _rescue(self, path: Path, folder: Path, lease: Lease) -> None:
        for lock in folder.glob("*.lock"):
            lock.unlink()
        saved = False
        # Leases for checks alone have names that no issue can have, and hold nobody's edits.
        if path.is_dir() and (folder / "autofix-index").exists() and not lease.id.startswith("."):
            shell = Shell(path)
            try:
                tree = Worktree(self._git, self._config, folder, shell, lease.base).snapshot()
                save_patch(self._git, lease.id, Candidate(lease.base, tree))
                saved = True
            except GitError as error:
                if lease.by_person:
                    raise AutofixError(
                        f"{path} is kept: its edits cannot be saved. {error}"
                    ) from error
        if lease.branch and not saved:  # A person's commits may be all that is left of their work.
            tip = self._git.resolve(f"refs/heads/{lease.branch}")
            lease = lease if tip == lease.base else replace(lease, branch_was=tip)
        self._release(path, folder, lease)

    def _release(self, path: Path, folder: Path, lease: Lease) -> None:
        if lease.branch:
            self._point_head(folder, lease.base, None)
            if not self._was_published(lease):
                self._git.set_branch(lease.branch, lease.branch_was)
        with suppress(OSError):  # The next lease mends a worktree that is gone or locked up.
            link(path, folder)
        issue_file(self._git, lease.id).unlink(missing_ok=True)
        (folder / _LEASE).unlink()

    def _was_published(self, lease: Lease) -> bool:
        """Another issue of a shared branch may have moved it since."""
        tip = self._git.resolve(f"refs/heads/{lease.branch}")
        if not tip or tip == lease.base:
            return False
        return f"\nAutofix-Tree: {self._git.tree_of(tip)}".encode() in self._git.read(tip)

    def _leases(self) -> list[tuple[Path, Path, Lease]]:
        slots = self._slots().items()
        return [(path, folder, lease) for path, folder in slots if (lease := _read(folder))]

    def _folder(self, path: Path) -> Path | None:
        # Git names a worktree's folder after the worktree, with a number added if that is taken.
        return self._slots(f"{path.name}*").get(path)

    def _slots(self, pattern: str = "*") -> dict[Path, Path]:
        """Each registered worktree of the pool, with its git folder."""
        slots = {}
        for pointer in self._git.folder.glob(f"worktrees/{pattern}/gitdir"):
            with suppress(OSError):
                path = (pointer.parent / os.fsdecode(pointer.read_bytes().strip())).parent
                if path.parent == self._root or path.parent.resolve() == self._root.resolve():
                    slots[self._root / path.name] = pointer.parent
        return slots


def _taken(folder: Path | None) -> bool:
    """Leased, or locked by a person with `git worktree lock`."""
    if not folder:
        return False
    return bool(_read(folder)) or all((folder / n).exists() for n in ("locked", "autofix-index"))


def _read(folder: Path) -> Lease | None:
    try:
        return Lease(**json.loads((folder / _LEASE).read_text()))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _write(folder: Path, lease: Lease) -> None:
    draft = folder / f"{_LEASE}.new"
    draft.write_text(json.dumps(asdict(lease)))
    draft.replace(folder / _LEASE)
