"""Remembers what `copy` and `setup` made in a worktree, to tell it from everything else."""

import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from autofix.workspace.reset import remove

_VERSION = 2
Fingerprint = list[int]


class SetupOutputs:
    def __init__(self, worktree: Path, file: Path) -> None:
        self._root, self._file = f"{worktree}/", file
        self.inputs = ""
        """A hash of all that the commands depend on."""
        self.commands: list[str] = []
        self.made: dict[str, Fingerprint] = {}
        with suppress(OSError, ValueError):
            version, *stored = json.loads(file.read_text())
            if version == _VERSION:
                self.inputs, self.commands, self.made = stored

    def record(self, inputs: str, commands: list[str], untracked: list[str]) -> None:
        self.inputs, self.commands = inputs, commands
        for top in untracked:
            # Python takes bytecode for current if its source has the same size and second.
            if Path(top).name == "__pycache__":
                remove(Path(self._root, top))
        self.made = {path: found for top in untracked for path, found in self._walk(top)}
        self._file.write_text(json.dumps([_VERSION, self.inputs, self.commands, self.made]))

    def forget(self) -> None:
        self.inputs, self.commands, self.made = "", [], {}
        self._file.unlink(missing_ok=True)

    def clean(self, untracked: Iterable[str]) -> bool:
        """Removes untracked files that are not as setup made them. True if its own all remain."""
        intact = set()
        for top in untracked:
            for path, found in self._walk(top):
                if self.made.get(path) == found:
                    intact.add(path)
                else:
                    remove(Path(self._root, path))
        # Python rewrites its caches as it goes. A folder is not untracked once a fix adds to it.
        return all(
            path in intact
            or "__pycache__" in path
            or (stat.S_ISDIR(mode) and Path(self._root, path).is_dir())
            for path, (mode, *_) in self.made.items()
        )

    def _walk(self, top: str) -> Iterator[tuple[str, Fingerprint]]:
        """Yields `top` and all below it, except in a folder that the caller has just removed."""
        paths = [top.rstrip("/")]
        while paths:
            path = paths.pop()
            with suppress(FileNotFoundError):
                info = os.lstat(self._root + path)
                yield path, fingerprint(info)
                if stat.S_ISDIR(info.st_mode):
                    paths += (f"{path}/{name}" for name in os.listdir(self._root + path))  # noqa: PTH208


def fingerprint(info: os.stat_result) -> Fingerprint:
    """Returns a value that changes when a file is touched, or a folder's permissions change."""
    if stat.S_ISDIR(info.st_mode):
        return [info.st_mode]
    # The change time cannot be forged, but it also moves when pnpm or uv link the file again.
    changed = info.st_ctime_ns if info.st_nlink == 1 else 0
    return [info.st_mode, hash((info.st_ino, info.st_size, info.st_mtime_ns, changed))]
