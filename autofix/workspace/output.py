"""Collects what a program prints."""

from collections import deque
from typing import IO

from autofix import secrets

_KEPT_OUTPUT = 1 << 19
_LONGEST_KEY = 1 << 14


class Output:
    """Streams masked output to the log, and keeps only its start and its end in memory."""

    def __init__(self, log: IO[str] | None) -> None:
        self._log = log
        self._start = self._held = ""
        self._end: deque[str] = deque()
        self._size = 0

    def add(self, block: str) -> None:
        # A private key spans lines, and can only be masked whole.
        self._held += block
        begin = self._held.rfind("-----BEGIN")
        if begin < 0 or "-----END" in self._held[begin:] or len(self._held) - begin > _LONGEST_KEY:
            self._flush()

    def text(self) -> str:
        self._flush()
        return self._start + "".join(self._end)

    def _flush(self) -> None:
        block, self._held = secrets.mask(self._held.replace("\0", "")), ""
        if self._log:
            self._log.write(block)
            self._log.flush()
        if len(self._start) < _KEPT_OUTPUT:
            self._start += block
            return
        self._end.append(block)
        self._size += len(block)
        while self._size - len(self._end[0]) > _KEPT_OUTPUT:
            self._size -= len(self._end.popleft())
