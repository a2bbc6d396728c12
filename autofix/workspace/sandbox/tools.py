"""Finds the folders that installed programs need, wherever a version manager has put them."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from autofix.workspace import logins, places

_PROGRAM_FOLDERS = ("bin", "sbin", ".bin", "shims", "condabin")
_SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_SHARED = ("~/.local", "~/.local/share", "~/.config", "~/.cache", "~/go", "/tmp", "/run", "/var")


class Tools:
    def __init__(self, too_wide: Sequence[Path]) -> None:
        """Neither those of `too_wide` nor a folder above one is ever taken for a tool's."""
        wide = (real(path) for path in (*too_wide, *places.find(*_SHARED)))
        self._too_wide = {folder for path in wide for folder in (path, *path.parents)}
        self._linked: dict[Path, list[Path]] = {}

    def on_path(self, path: str) -> list[Path]:
        folders = (Path(entry) for entry in path.split(":") if entry.startswith("/"))
        return [found for folder in folders for found in self._of_folder(folder)]

    def of_program(self, file: Path, *, with_its_folder: bool = False) -> list[Path]:
        """The file, and the installation that it or the target of its link is a part of."""
        found = [file]
        for form in dict.fromkeys([file, real(file)]):
            modules = [up for up in form.parents if up.name == "node_modules"]
            found += modules[-1:]
            if with_its_folder or form != file or form.parent.name in _PROGRAM_FOLDERS:
                found += self._of_folder(form.parent)
        return found

    def narrow(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if real(path) not in self._too_wide]

    def _of_folder(self, folder: Path) -> list[Path]:
        """A folder of programs, the installation around it, and what its links lead to."""
        if folder not in self._linked:
            self._linked[folder] = found = self.narrow([folder])
            if found and str(folder) not in _SYSTEM_PROGRAMS:
                found += self._installation(folder)
                with suppress(OSError), os.scandir(folder) as entries:
                    links = [Path(e) for e in entries if e.is_symlink() and os.path.isfile(e)]
                    outside = (link for link in links if not is_system(real(link)))
                    found += [path for link in outside for path in self.of_program(link)]
                # A virtual environment that was made with --copies has no link to its Python.
                settings = logins.read(folder.parent / "pyvenv.cfg")
                for home in re.findall(r"(?m)^home = (/.*)", settings):
                    found += self._of_folder(Path(home))
        return list(dict.fromkeys(self._linked[folder]))

    def _installation(self, folder: Path) -> list[Path]:
        prefix = folder.parent
        # pyenv and its like are git clones too, but in dot folders.
        is_a_project = os.path.lexists(prefix / ".git") and not prefix.name.startswith(".")
        return self.narrow([prefix]) if folder.name in _PROGRAM_FOLDERS and not is_a_project else []


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not raise at a link that leads to itself."""
    return Path(os.path.realpath(path))


def is_system(path: Path) -> bool:
    return str(path).startswith(("/usr/", "/nix/", "/gnu/", "/snap/"))
