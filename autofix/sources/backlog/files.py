"""Opens only regular files, and replaces a file that others may write without a lock."""

import errno
import fcntl
import os
import signal
import stat
import sys
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path

_WAIT_FOR_WRITER = 1.0
_WAIT_IF_UNKNOWN = 0.01


def open_regular(path: Path | str) -> FileIO:
    """Opens a regular file. Anything else raises, so a FIFO or a device cannot hang it."""
    file = FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(errno.EINVAL, "Not a regular file")
    return file


def read_up_to(file: FileIO, size: int) -> bytes:
    return file.readall() if os.fstat(file.fileno()).st_size < size else file.read(size)


def replace(path: Path, old: FileIO, seen: bytes, data: bytes) -> bool:
    """Puts `data` in place of `seen`, which was read from `old`, and keeps what was appended.

    False if someone saved the file in another way meanwhile: their version is then in place.
    """
    temporary = path.with_name(f"{path.name}.lock.new")
    try:
        _write(temporary, data, os.fstat(old.fileno()))
        now = _contents(old)
        if not now.startswith(seen) or not os.path.samestat(path.stat(), os.fstat(old.fileno())):
            return False
        if now != seen:
            _append(temporary, now[len(seen) :])
        temporary.replace(path)

        _wait_for_writers(old)
        last = _contents(old)
        if not last.startswith(now):
            _write(temporary, last, os.fstat(old.fileno()))
            temporary.replace(path)
            return False
        if last != now:
            _append(path, last[len(now) :])
    finally:
        temporary.unlink(missing_ok=True)
    _sync(path)
    _sync(path.parent)
    return True


def _contents(file: FileIO) -> bytes:
    file.seek(0)
    return file.readall()


def _write(path: Path, data: bytes, like: os.stat_result) -> None:
    path.unlink(missing_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        # Only root can give a file away, but any member can keep its group.
        for owner in (-1, like.st_uid):
            with suppress(OSError):
                os.fchown(file.fileno(), owner, like.st_gid)
        os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _wait_for_writers(old: FileIO) -> None:
    """Waits for programs that opened the file before the rename, and still write the old one."""
    deadline = time.monotonic() + _WAIT_FOR_WRITER
    while (writers := _has_writers(old)) and time.monotonic() < deadline:
        time.sleep(0.002)
    if writers is None:
        time.sleep(_WAIT_IF_UNKNOWN)


def _has_writers(file: FileIO) -> bool | None:
    """Whether it is open for writing: Linux then refuses a read lease. None if unknown."""
    if sys.platform != "linux":
        return None
    try:
        # A broken lease sends SIGIO, which would end us. SIGURG is ignored.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return True if error.errno == errno.EAGAIN else None
    return False
