"""File locks. They exclude threads and processes alike, and end when their holder exits."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from autofix.errors import AutofixError
from autofix.workspace.process import waiting

_TRIES = 10


class LockHeld(AutofixError):
    pass


@contextmanager
def locked(path: Path, longest_wait: int = 3600) -> Iterator[None]:
    """Waits for the lock, in a way that Ctrl-C ends in any thread."""
    for seconds in waiting(longest_wait):
        if lock := try_lock(path):
            with lock:
                yield
            return
        time.sleep(min(seconds, 0.02))
    raise LockHeld(f"another process has held {path} for {longest_wait} s. End it, and run again.")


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
