"""Collects what a program prints. Of a long output or log, only the start and the end are kept."""

import os
from collections import deque
from contextlib import suppress
from typing import IO

from autofix import secrets

_KEPT_OUTPUT = 1 << 19
_LONGEST_KEY = 1 << 14
_LOGGED_START = 4 << 20
_LONGEST_LOG = 16 << 20
_GAP = "\n[autofix] {} are left out here\n"


class Output:
    """Streams masked output to the log."""

    def __init__(self, log: IO[str] | None) -> None:
        self._log = log
        self._start = self._held = ""
        self._end: deque[str] = deque()
        self._size = self._dropped = self._logged = self._unlogged = 0

    def add(self, block: str) -> None:
        # A private key spans lines, and can only be masked whole.
        self._held += block
        begin = self._held.rfind("-----BEGIN")
        if begin < 0 or "-----END" in self._held[begin:] or len(self._held) - begin > _LONGEST_KEY:
            self._flush()

    def finish(self) -> str:
        """Completes the log, and returns the output."""
        self._flush()
        end = "".join(self._end)
        if self._log:
            rest = end[-min(self._unlogged, _KEPT_OUTPUT) :] if self._unlogged else ""
            self._log.write(_gap(self._unlogged - len(rest)) + rest)
            trim_log(self._log)
        return self._start + _gap(self._dropped) + end

    def _flush(self) -> None:
        block, self._held = secrets.mask(self._held.replace("\0", "")), ""
        if self._log and (self._logged < _LOGGED_START or len(self._start) < _KEPT_OUTPUT):
            self._logged += len(block.encode(errors="replace"))
            self._log.write(block)
            self._log.flush()
        elif self._log:
            self._unlogged += len(block)
            os.utime(self._log.fileno())  # `status` reads progress from its time.
        if len(self._start) < _KEPT_OUTPUT:
            self._start += block
            return
        self._end.append(block)
        self._size += len(block)
        while self._size - len(self._end[0]) > _KEPT_OUTPUT:
            dropped = len(self._end.popleft())
            self._size, self._dropped = self._size - dropped, self._dropped + dropped


def trim_log(log: IO[str]) -> None:
    """Takes the middle out of a log that has grown too long. It must be open for appending."""
    log.flush()
    with suppress(OSError):
        if (size := os.fstat(log.fileno()).st_size) > _LONGEST_LOG:
            with open(log.name, "r+b") as file:  # noqa: PTH123
                start = file.read(_LOGGED_START)
                file.seek(size - _LOGGED_START)
                # Neither cut may go through a character.
                start, end = (
                    part.decode(errors="ignore").encode() for part in (start, file.read())
                )
                file.seek(0)
                file.write(start + _GAP.format(f"{size - len(start + end)} bytes").encode() + end)
                file.truncate()


def _gap(characters: int) -> str:
    return _GAP.format(f"{characters} characters") if characters else ""
