"""Runs the command on a real pseudo-terminal, and types at it."""

import os
import pty
import select
import subprocess
from contextlib import suppress

from tests.support.shop import AUTOFIX, wait_for


class Terminal:
    def __init__(self, shop, *args):
        self._ours, theirs = pty.openpty()
        self.process = subprocess.Popen(
            [*AUTOFIX, *args],
            cwd=shop.root,
            env={"TERM": "xterm", **shop.env},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        self.screen, self._seen = "", 0

    def answer(self, question, typed):
        """Waits for `question` to appear once more. Returns what was shown before it."""
        wait_for(lambda: question in self._read()[self._seen :] or self.process.poll() is not None)
        shown, found, _ = self._read()[self._seen :].partition(question)
        assert found, self.screen
        self._seen += len(shown + found)
        self.type(typed)
        return shown

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def finish(self):
        wait_for(lambda: self._read() is not None and self.process.poll() is not None)
        assert "Traceback" not in self._read(), self.screen
        os.close(self._ours)
        return self.process.returncode

    def _read(self):
        with suppress(OSError):
            while select.select([self._ours], [], [], 0)[0] and (
                data := os.read(self._ours, 65536)
            ):
                self.screen += data.decode(errors="replace")
        return self.screen
