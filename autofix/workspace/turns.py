"""Lets checks or agents run side by side or alone, across all autofix processes of a repository."""

import fcntl
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Literal

from autofix.workspace import process
from autofix.workspace.git import Git

_POLL_SECONDS = 0.02


@contextmanager
def turn(
    git: Git, among: Literal["checks", "agents"], *, alone: bool
) -> Iterator[Callable[[], bool]]:
    """Yields a function that tells whether another has run during this turn."""
    folder = git.folder / "autofix" / "locks" / among
    folder.mkdir(parents=True, exist_ok=True)
    newest, ours = folder / "newest", uuid.uuid4().hex
    with (folder / "running").open("ab") as running:
        # Whoever waits to be alone holds the queue, so later checks cannot keep them waiting.
        with (folder / "queue").open("ab") as queue:
            _wait(queue, fcntl.LOCK_EX)
            _wait(running, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            began_alone = _try(running, fcntl.LOCK_EX)
            if not alone:
                _wait(running, fcntl.LOCK_SH)
            newest.write_text(ours)
        yield lambda: not began_alone or newest.read_text() != ours


def _wait(file: IO[bytes], kind: int) -> None:
    while not _try(file, kind):
        process.pause(_POLL_SECONDS)


def _try(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
