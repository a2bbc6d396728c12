"""Remembers what `copy` and `setup` made in a worktree, to tell it from everything else."""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from autofix.workspace import compiled
from autofix.workspace.reset import is_folder, remove

COPIES_FOLDER, AFTER_A_CHECK_FILE = "autofix-copies", "autofix-after-a-check"
_VERSION = 3
_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|\.?venv|site-packages|vendor|\.git|\.tox)/")
_MOST_COPIES, _MOST_COPIED_BYTES = 2000, 256 << 20
Fingerprint = list[int]


class SetupOutputs:
    def __init__(self, worktree: Path, file: Path) -> None:
        self._root, self._file = f"{worktree}/", file
        self._copies = file.with_name(COPIES_FOLDER)
        self._after_a_check = file.with_name(AFTER_A_CHECK_FILE)
        self.inputs = ""
        """A hash of all that the commands depend on."""
        self.commands: list[str] = []
        self.made: dict[str, Fingerprint] = {}
        self.compiled: dict[str, Fingerprint] = {}
        """What checks have compiled since."""
        self._copied: dict[str, Fingerprint] = {}
        """The spare copy of each output that a check may write to, such as a database."""
        with suppress(OSError, ValueError, TypeError):
            version, *stored = json.loads(file.read_text())
            if version == _VERSION:
                self.inputs, self.commands, self.made, self.compiled, self._copied = stored

    def record(self, inputs: str, commands: list[str], untracked: list[str]) -> None:
        self.inputs, self.commands, self.compiled = inputs, commands, {}
        for top in untracked:
            # Python takes bytecode for current if its source has the same size and second.
            if Path(top).name == "__pycache__":
                remove(Path(self._root, top))
        self.made = {path: found for top in untracked for path, found in self._walk(top)}
        self._copied = dict(self._copy_outputs())
        self._save()

    def forget(self) -> None:
        self.inputs, self.commands, self.made, self.compiled = "", [], {}, {}
        self._file.unlink(missing_ok=True)
        self.note_what_ran(only_a_check=False)

    def note_what_ran(self, *, only_a_check: bool) -> None:
        """Since the last `clean`. What an agent compiles is never kept."""
        if only_a_check:
            self._after_a_check.touch()
        else:
            self._after_a_check.unlink(missing_ok=True)

    def clean(self, untracked: Iterable[str]) -> bool:
        """Removes untracked files that are not as setup made them. True if its own all remain."""
        present = {path: found for top in untracked for path, found in self._walk(top)}
        others = {path: found for path, found in present.items() if self.made.get(path) != found}
        noted = before = self.compiled
        if self._after_a_check.exists():
            files = (path for path, (mode, *_) in others.items() if stat.S_ISREG(mode))
            noted = {p: others[p] for p in files if p not in self.made and compiled.is_compiled(p)}
            self.note_what_ran(only_a_check=False)
        self.compiled = compiled.still_good(Path(self._root), noted, present)
        kept, gone = compiled.with_their_folders(self.compiled), set()
        for path in others:  # Each folder comes before what it holds.
            if path not in kept or path in self.made or path.rpartition("/")[0] in gone:
                if path.rpartition("/")[0] not in gone:
                    remove(Path(self._root, path))
                gone.add(path)
        gone.update(path for path in present if gone and path.rpartition("/")[0] in gone)
        # Python rewrites its caches as it goes. A folder is not untracked once a fix adds to it.
        lost = [
            path
            for path, (mode, *_) in self.made.items()
            if (path in gone or path not in present) and "__pycache__" not in path
            if not (stat.S_ISDIR(mode) and is_folder(Path(self._root, path)))
        ]
        if not all(map(self._restore, lost)):
            return False
        if lost or self.compiled != before:
            self._save()
        return True

    def _copy_outputs(self) -> Iterator[tuple[str, Fingerprint]]:
        remove(self._copies)
        files = (path for path, (mode, *_) in self.made.items() if stat.S_ISREG(mode))
        own = [
            path for path in files if not (_INSTALLED.search(path) or compiled.is_compiled(path))
        ]
        room = _MOST_COPIED_BYTES
        for path in sorted(own, key=lambda path: path.count("/"))[:_MOST_COPIES]:
            with suppress(OSError):
                if (size := Path(self._root, path).stat().st_size) <= room:
                    room -= size
                    (self._copies / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self._root + path, self._copies / path)
                    yield path, fingerprint((self._copies / path).lstat())

    def _restore(self, path: str) -> bool:
        target, mode = Path(self._root, path), self.made[path][0]
        with suppress(OSError):
            if os.path.lexists(target) or target.parent.resolve() != self._real / Path(path).parent:
                return False  # The fix has put something in its place.
            if stat.S_ISDIR(mode):
                target.mkdir(stat.S_IMODE(mode))
            elif self._copied.get(path) == fingerprint((self._copies / path).lstat()):
                shutil.copy2(self._copies / path, target)
            else:
                return False
            self.made[path] = fingerprint(target.lstat())
            return True
        return False

    @property
    def _real(self) -> Path:
        return Path(self._root).resolve()

    def _save(self) -> None:
        stored = [self.inputs, self.commands, self.made, self.compiled, self._copied]
        self._file.write_text(json.dumps([_VERSION, *stored]))

    def _walk(self, top: str) -> Iterator[tuple[str, Fingerprint]]:
        """Yields `top` and all below it."""
        paths = [top.rstrip("/")]
        while paths:
            path = paths.pop()
            with suppress(FileNotFoundError, PermissionError):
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
