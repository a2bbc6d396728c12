"""Remembers what `copy` and `setup` made in a worktree, to tell it from everything else."""

import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_VERSION = 1
_FOLDER = 0


class Provisions:
    def __init__(self, worktree: Path, record: Path) -> None:
        self._root, self._record = f"{worktree}/", record
        self.inputs = ""
        """A hash of all that the commands depend on."""
        self.commands: list[str] = []
        self.made: dict[str, int] = {}
        with suppress(OSError, ValueError):
            version, *stored = json.loads(record.read_text())
            if version == _VERSION:
                self.inputs, self.commands, self.made = stored

    def keep(self, inputs: str, commands: list[str], untracked: Iterable[str]) -> None:
        self.inputs, self.commands = inputs, commands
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
        # Python rewrites its caches as it goes, and does not miss them.
        return all(
            path in intact or mark == _FOLDER or path.endswith(".pyc")
            for path, mark in self.made.items()
        )

    def _walk(self, top: str) -> Iterator[tuple[str, int]]:
        """Does not enter a folder that its caller has removed."""
        paths = [top.rstrip("/")]
        while paths:
            path = paths.pop()
            with suppress(FileNotFoundError):
                info = os.lstat(self._root + path)
                yield path, _mark(info)
                if stat.S_ISDIR(info.st_mode):
                    paths += (f"{path}/{name}" for name in os.listdir(self._root + path))  # noqa: PTH208


def _mark(info: os.stat_result) -> int:
    if stat.S_ISDIR(info.st_mode):
        return _FOLDER
    # The change time cannot be forged, but it also moves when pnpm or uv link the file again.
    changed = info.st_ctime_ns if info.st_nlink == 1 else 0
    return hash((info.st_ino, info.st_mode, info.st_size, info.st_mtime_ns, changed))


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
