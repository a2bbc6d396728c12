"""Mends the files of our worktrees that a power cut has emptied, cut short or lost."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autofix.workspace.files import replace_file
from autofix.workspace.git import Git, to_bytes, to_text
from autofix.workspace.marks import FOLDER_NAME, folder_of, read_mark, worktree_of
from autofix.workspace.own_worktrees import OwnWorktrees
from autofix.workspace.scratch_repo import SCRATCH_FOLDER
from autofix.workspace.slots import Slot
from autofix.workspace.worktree import FALSELY_MODIFIED_FILE, INDEX_FILE, link


def repair_pointers(git: Git, own: OwnWorktrees, place_of: Callable[[str], Path]) -> None:
    """Mends what ties a worktree to its git folder. Git trips over these in the user's own work.

    `place_of` gives the path of a worktree of the current pool, by its number.
    """
    for folder in git.folder.glob("worktrees/*"):
        if not FOLDER_NAME.fullmatch(folder.name) or (folder / "locked").exists():
            continue
        if _is_cut(folder / "commondir"):
            replace_file(folder / "commondir", b"../..\n")
        if _is_cut(folder / "gitdir"):
            path = place_of(folder.name.split("-")[1])
            if _names(git, path, folder):
                replace_file(folder / "gitdir", to_bytes(f"{path}/.git\n"))
        if not (recorded := worktree_of(folder)) or not _names(git, recorded, folder):
            continue
        if not read_mark(folder) and recorded == place_of(recorded.parent.name):
            own.write_mark(folder)
        # During a lease, whoever works there may have done this, and the release mends it.
        is_cut = _is_cut(recorded / ".git") and own.has_marked(folder)
        if is_cut and (lock := Slot(recorded).try_lock()):
            with lock:
                link(recorded, folder)


def repair_head(folder: Path, head: Callable[[], str]) -> None:
    if _is_cut(folder / "HEAD"):
        replace_file(folder / "HEAD", to_bytes(f"{head()}\n"))


def rebuild_indexes(git: Git, folder: Path, base: str) -> None:
    """For a worktree that holds edits. No file of the worktree is touched."""
    if not _is_json_or_absent(folder / FALSELY_MODIFIED_FILE):
        (folder / FALSELY_MODIFIED_FILE).unlink()
    for name, commit in ((INDEX_FILE, base), ("index", "HEAD")):
        if not is_whole_index(folder / name):
            (folder / name).unlink(missing_ok=True)
            env = {"GIT_DIR": str(folder), "GIT_INDEX_FILE": str(folder / name)}
            git("read-tree", commit, env=env)


def is_whole_index(path: Path) -> bool:
    """An index ends with the hash of the rest, or with zeros under `index.skipHash`."""
    data = _read(path)
    return data.startswith(b"DIRC") and any(
        data[-size:] in (hashlib.new(name, data[:-size]).digest(), bytes(size))
        for name, size in (("sha1", 20), ("sha256", 32))
    )


def drop_broken_refs(git: Git, prefixes: list[str], *, or_dangling: bool) -> None:
    """Git neither updates such a ref nor fetches beside it. A fetch or a commit makes it anew."""
    for ref in git.folder.glob("refs/**/*"):
        is_ours = str(ref.relative_to(git.folder)).startswith(tuple(prefixes))
        if is_ours and ref.suffix != ".lock" and ref.is_file():
            with suppress(OSError):
                text = to_text(ref.read_bytes()).strip()
                is_whole = re.fullmatch(r"ref: .+|[0-9a-f]{40}|[0-9a-f]{64}", text)
                is_dangling = or_dangling and " " not in text and not git.resolve(text)
                if not is_whole or is_dangling:
                    ref.unlink()


def drop_empty_objects(git: Git) -> None:
    """Git does not wait for the disk with these, and takes an empty file for the object."""
    for path in git.folder.glob("objects/??/*"):
        with suppress(OSError):
            if not path.name.startswith("tmp") and not path.stat().st_size:
                path.unlink()


def _names(git: Git, worktree: Path, folder: Path) -> bool:
    """Whether the worktree's `.git` names the folder, as far as any of it is left."""
    pointer = worktree / ".git"
    if not _is_cut(pointer):
        return folder_of(worktree) == folder
    if pointer.is_file():
        return to_bytes(f"gitdir: {folder}/{SCRATCH_FOLDER}").startswith(_read(pointer))
    return worktree.is_dir() and _has_a_file_of_ours(git, worktree, folder)


def _has_a_file_of_ours(git: Git, worktree: Path, folder: Path) -> bool:
    """By inode and time stamps, since the user may have made another folder in its place."""
    env = {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(worktree)}
    env["GIT_INDEX_FILE"] = str(folder / INDEX_FILE)
    _, written, _ = git.attempt("ls-files", "-z", env=env)
    code, touched, _ = git.attempt("diff-files", "-z", "--name-only", env=env)
    return not code and bool(set(written.split("\0")) - set(touched.split("\0")))


def _is_cut(path: Path) -> bool:
    """Each of these files is one line."""
    return not path.is_dir() and not _read(path).endswith(b"\n")


def _is_json_or_absent(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError)
    return True


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
