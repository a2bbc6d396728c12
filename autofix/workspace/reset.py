"""Undoes what git neither sees nor resets: permissions, pipes, a `.git` in a tracked folder."""

import os
import shutil
import stat
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

# Git compares change times by the second, so it misses a chmod just after it wrote the file.
_MARGIN_SECONDS = 1.1


def reset_what_git_misses(
    worktree: Path, stamp: Path, keep: Container[str], subfolders: Mapping[str, Sequence[str]]
) -> bool:
    """Resets the folders that changed since `stamp`. Returns whether it removed anything."""
    since = stamp.stat().st_mtime - _MARGIN_SECONDS if stamp.exists() else 0
    stamp.unlink(missing_ok=True)
    stamp.touch()
    plain = stat.S_IMODE(stamp.stat().st_mode)  # What the umask gives a new file.
    executable = plain | ((plain & 0o444) >> 2)  # Whoever may read may execute.
    usual = (stat.S_IFREG | plain, stat.S_IFREG | executable)
    folders, removed = [""], False
    while folders:
        folder = folders.pop()
        place = f"{worktree}/{folder}"
        info = os.lstat(place)
        if stat.S_IMODE(info.st_mode) & ~stat.S_ISGID != executable:
            Path(place).chmod(executable | (info.st_mode & stat.S_ISGID))
        if info.st_ctime < since:
            known = (f"{folder}{name}" for name in subfolders.get(folder, ()))
            folders += (f"{path}/" for path in known if is_folder(worktree / path))
            continue
        for entry in list(os.scandir(place)):
            if (path := folder + entry.name) in keep or path == ".git":
                continue
            if entry.name != ".git" and entry.is_dir(follow_symlinks=False):
                folders.append(f"{path}/")
            elif entry.name == ".git" or not (entry.is_symlink() or entry.stat().st_mode in usual):
                remove(Path(entry))
                removed = True
    return removed


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def remove(path: Path) -> None:
    """Removes a file, a link or a folder, read-only folders included (Go makes them)."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
