"""Talks to one long-lived `git cat-file --batch-command`."""

import os
import re
import select
import signal
import subprocess
from contextlib import suppress

from autofix.workspace import process


class CatFile:
    """After any exception it may be in the middle of a reply, and has to be stopped."""

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdin and child.stdout
        self._child, self._input, self._output = child, child.stdin.fileno(), child.stdout.fileno()
        self._poller = select.poll()
        self._poller.register(self._output, select.POLLIN)

    def ask(self, verb: str, name: bytes, timeout: float) -> tuple[str, int, bytes] | None:
        """The object's SHA, size and, if asked, contents. Raises `OSError` without an answer."""
        os.write(self._input, b"%s %s\n" % (verb.encode(), name))
        reply = bytearray()
        while b"\n" not in reply:
            reply += self._read(timeout)
        if reply.endswith((b" missing\n", b" ambiguous\n")) and reply.count(b"\n") == 1:
            return None
        if not (found := re.match(rb"([0-9a-f]+) \w+ (\d+)\n", bytes(reply[:200]))):
            raise OSError("its answer cannot be read")
        size = int(found[2])
        while verb == "contents" and len(reply) <= found.end() + size:
            reply += self._read(timeout)
        return found[1].decode(), size, bytes(reply[found.end() : -1])

    def stop(self) -> None:
        with self._child:
            if self._child.poll() is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._child.pid, signal.SIGKILL)

    def _read(self, timeout: float) -> bytes:
        for seconds in process.waiting(timeout):
            if self._poller.poll(seconds * 1000):
                if data := os.read(self._output, 1 << 16):
                    return data
                raise OSError("it stopped")
        raise OSError(f"no answer in {timeout:g} s")
