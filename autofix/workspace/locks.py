"""File locks. They exclude threads and processes alike, and end when their holder exits."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_TRIES = 10


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with _open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def try_lock(path: Path) -> IO[bytes] | None:
    """Takes the lock if it is free. Closing the file gives it back."""
    file = _open(path)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def try_removable_lock(path: Path) -> IO[bytes] | None:
    """Like `try_lock`, for a file that its holder may remove, along with its folder."""
    for _ in range(_TRIES):
        with suppress(FileNotFoundError, FileExistsError):
            if not (file := try_lock(path)):
                return None
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    return file
            file.close()
    raise OSError(f"{path} cannot be made")


def _open(path: Path) -> IO[bytes]:
    with suppress(FileNotFoundError):  # First, since a lease tries many locks.
        return path.open("ab")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("ab")
