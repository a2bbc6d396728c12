"""Undoes what git neither sees nor resets: permissions, pipes, a `.git` in a tracked folder."""

import os
import stat
from collections.abc import Container
from pathlib import Path

from autofix.workspace.provisions import remove

# Git compares change times by the second, so it misses a chmod just after it wrote the file.
_BLIND_SECONDS = 1.1


def undo_oddities(worktree: Path, stamp: Path, spared: Container[str]) -> None:
    """Looks closely only at folders that changed since `stamp`. Git then restores what is gone."""
    since = stamp.stat().st_mtime - _BLIND_SECONDS if stamp.exists() else 0
    stamp.unlink(missing_ok=True)
    stamp.touch()
    plain = stat.S_IMODE(stamp.stat().st_mode)
    executable = plain | (plain & 0o444) >> 2
    usual = (stat.S_IFREG | plain, stat.S_IFREG | executable)
    folders = [""]
    while folders:
        folder = folders.pop()
        place = f"{worktree}/{folder}"
        info = os.lstat(place)
        changed = info.st_ctime >= since
        if stat.S_IMODE(info.st_mode) & ~stat.S_ISGID != executable:
            Path(place).chmod(executable | info.st_mode & stat.S_ISGID)
        for entry in list(os.scandir(place)):
            is_folder = entry.is_dir(follow_symlinks=False)
            if not (changed or is_folder) or (path := folder + entry.name) in spared:
                continue
            if entry.name == ".git":
                remove(Path(entry))
            elif is_folder:
                folders.append(f"{path}/")
            elif not entry.is_symlink() and entry.stat().st_mode not in usual:
                remove(Path(entry))
