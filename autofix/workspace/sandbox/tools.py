"""Finds the folders that installed programs need, wherever a version manager has put them."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from autofix.workspace import places

_PROGRAM_FOLDERS = ("bin", "sbin", ".bin", "shims", "condabin")
_SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_SHARED = ("~/.local", "~/.local/share", "~/.config", "~/.cache", "~/go", "/tmp", "/run", "/var")


class Tools:
    def __init__(self, too_wide: Sequence[Path]) -> None:
        """Neither those of `too_wide` nor a folder above one is ever taken for a tool's."""
        wide = (path.resolve() for path in (*too_wide, *places.find(*_SHARED)))
        self._too_wide = {folder for path in wide for folder in (path, *path.parents)}
        self._linked: dict[Path, list[Path]] = {}

    def on_path(self, path: str) -> list[Path]:
        folders = (Path(entry) for entry in path.split(":") if entry.startswith("/"))
        return [found for folder in folders for found in self._of_folder(folder)]

    def of_program(self, file: Path, *, with_its_folder: bool = False) -> list[Path]:
        """The file, and the installation that it or the target of its link is a part of."""
        found = [file]
        for form in dict.fromkeys([file, file.resolve()]):
            modules = [up for up in form.parents if up.name == "node_modules"]
            found += modules[-1:]
            if with_its_folder or form != file or form.parent.name in _PROGRAM_FOLDERS:
                found += self._of_folder(form.parent)
        return found

    def narrow(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if path.resolve() not in self._too_wide]

    def _of_folder(self, folder: Path) -> list[Path]:
        """A folder of programs, the installation around it, and what its links lead to."""
        if folder not in self._linked:
            self._linked[folder] = found = self.narrow([folder])
            if found and str(folder) not in _SYSTEM_PROGRAMS:
                found += self._installation(folder)
                with suppress(OSError), os.scandir(folder) as entries:
                    links = [Path(e) for e in entries if e.is_symlink() and e.is_file()]
                    outside = (link for link in links if not _is_system(link.resolve()))
                    found += [path for link in outside for path in self.of_program(link)]
        return list(dict.fromkeys(self._linked[folder]))

    def _installation(self, folder: Path) -> list[Path]:
        prefix = folder.parent
        # pyenv and its like are git clones too, but in dot folders.
        is_a_project = os.path.lexists(prefix / ".git") and not prefix.name.startswith(".")
        return self.narrow([prefix]) if folder.name in _PROGRAM_FOLDERS and not is_a_project else []


def _is_system(path: Path) -> bool:
    return str(path).startswith(("/usr/", "/nix/", "/gnu/", "/snap/"))
