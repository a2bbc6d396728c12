"""Remembers what `copy` and `setup` made in a worktree, to tell it from everything else."""

import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_VERSION = 2
Mark = list[int]


class Provisions:
    def __init__(self, worktree: Path, record: Path) -> None:
        self._root, self._record = f"{worktree}/", record
        self.inputs = ""
        """A hash of all that the commands depend on."""
        self.commands: list[str] = []
        self.made: dict[str, Mark] = {}
        with suppress(OSError, ValueError):
            version, *stored = json.loads(record.read_text())
            if version == _VERSION:
                self.inputs, self.commands, self.made = stored

    def keep(self, inputs: str, commands: list[str], untracked: list[str]) -> None:
        self.inputs, self.commands = inputs, commands
        for top in untracked:
            # Python takes bytecode for current if its source has the same size and second.
            if Path(top).name == "__pycache__":
                remove(Path(self._root, top))
        self.made = {path: mark for top in untracked for path, mark in self._walk(top)}
        self._record.write_text(json.dumps([_VERSION, self.inputs, self.commands, self.made]))

    def forget(self) -> None:
        self.inputs, self.commands, self.made = "", [], {}
        self._record.unlink(missing_ok=True)

    def sweep(self, untracked: Iterable[str]) -> bool:
        """Removes every untracked file that is not as it was made. True if none is then missing."""
        intact = set()
        for top in untracked:
            for path, mark in self._walk(top):
                if self.made.get(path) == mark:
                    intact.add(path)
                else:
                    remove(Path(self._root, path))
        # Python rewrites its caches as it goes. A folder is not untracked once a fix adds to it.
        return all(
            path in intact
            or "__pycache__" in path
            or (stat.S_ISDIR(mark[0]) and Path(self._root, path).is_dir())
            for path, mark in self.made.items()
        )

    def _walk(self, top: str) -> Iterator[tuple[str, Mark]]:
        """Does not enter a folder that its caller has removed."""
        paths = [top.rstrip("/")]
        while paths:
            path = paths.pop()
            with suppress(FileNotFoundError):
                info = os.lstat(self._root + path)
                yield path, mark_of(info)
                if stat.S_ISDIR(info.st_mode):
                    paths += (f"{path}/{name}" for name in os.listdir(self._root + path))  # noqa: PTH208


def mark_of(info: os.stat_result) -> Mark:
    """Differs once a file has been touched in any way, or a folder's permissions have."""
    if stat.S_ISDIR(info.st_mode):
        return [info.st_mode]
    # The change time cannot be forged, but it also moves when pnpm or uv link the file again.
    changed = info.st_ctime_ns if info.st_nlink == 1 else 0
    return [info.st_mode, hash((info.st_ino, info.st_size, info.st_mtime_ns, changed))]


def remove(path: Path) -> None:
    """Removes a file, a link or a folder, read-only folders included (Go makes them)."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
