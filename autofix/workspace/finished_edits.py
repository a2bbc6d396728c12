"""Keeps an agent's finished edit if git, the disk or a kill keeps it from the journal.

An empty file marks the worktree, which a full disk still allows. The lease then stays, and the
run that ends it stores the edit.
"""

from contextlib import suppress
from pathlib import Path

from autofix.model import Candidate, digest
from autofix.workspace.files import replace_file
from autofix.workspace.git import Git

_MARK = "autofix-finished-"


def mark(folder: Path, id: str, key: str) -> None:
    with suppress(OSError):
        (folder / f"{_MARK}{digest(id, key)}").touch()


def unmark(folder: Path) -> None:
    for file in marks(folder):
        file.unlink()


def marks(folder: Path) -> list[Path]:
    return list(folder.glob(f"{_MARK}*"))


def store(git: Git, folder: Path, candidate: Candidate) -> None:
    for file in marks(folder):
        text = f"{candidate.base} {candidate.tree}"
        replace_file(_place(git, file.name.removeprefix(_MARK)), text.encode())


def take(git: Git, id: str, key: str) -> Candidate | None:
    file = _place(git, digest(id, key))
    with suppress(FileNotFoundError, ValueError):
        text = file.read_text()
        file.unlink()
        base, tree = text.split()
        return Candidate(base, tree) if len(base) == len(tree) else None
    return None


def _place(git: Git, name: str) -> Path:
    return git.folder / "autofix" / "finished" / name
