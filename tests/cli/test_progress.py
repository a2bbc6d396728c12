"""The live table, on a real pseudo-terminal."""

import fcntl
import os
import pty
import re
import signal
import struct
import termios
from contextlib import suppress

from rich.console import Console

from autofix.cli.progress import _Board
from autofix.pipeline.record import Progress
from tests.support.shop import FIX_THE_FILES, issue

NEW_FRAME = re.compile(r"\r\x1b\[2K(?:\x1b\[1A\x1b\[2K)*")
COLOUR = re.compile(r"\x1b\[(?:\d+;)*3\dm")
AGENT = f"case $AUTOFIX_ISSUE in BAD) exit;; SLOW) sleep 600;; esac; {FIX_THE_FILES}"


class Terminal:
    def __init__(self, shop, columns, rows):
        shop.env |= {"TERM": "xterm-256color", "COLUMNS": str(columns), "LINES": str(rows)}
        self.fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.process = shop.start("run", "--all", "--jobs", "1", stderr=child)
        os.close(child)
        self.seen = b""

    def read_until(self, pattern):
        while not re.search(pattern, self.plain):
            with suppress(OSError):  # Linux raises at the end; macOS reads nothing.
                if chunk := os.read(self.fd, 65536):
                    self.seen += chunk
                    continue
            raise AssertionError(f"the run ended first:\n{self.frames[-1]}")

    @property
    def raw(self):
        return self.seen.decode(errors="replace")

    @property
    def plain(self):
        return "\f".join(self.frames)

    @property
    def frames(self):
        parts = NEW_FRAME.split(self.raw)
        return [re.sub(r"\x1b\[[\d;]*m|\r", "", part) for part in parts]


def test_a_small_window_keeps_the_work_and_the_failure_and_ctrl_c_gives_the_cursor_back(make_shop):
    ids = ["BAD", "a-very-long-id-that-cannot-fit-in-the-window", "B", "C", "SLOW"]
    shop = make_shop(issues=[issue(id, f"{id}.txt") for id in ids], agent=AGENT, attempts=1)
    terminal = Terminal(shop, 36, 7)

    terminal.read_until(r"BAD +failed.*\n\S+ +opened.*\nSLOW +agent +1 +0:\d\d\nand 2 opened")
    terminal.process.send_signal(signal.SIGINT)
    terminal.read_until(r"\x1b\[\?25h")
    out, _ = terminal.process.communicate(timeout=60)
    os.close(terminal.fd)

    assert terminal.process.returncode == 130
    assert re.search(r"SLOW +deferred", terminal.frames[-1])
    assert out.endswith("5 issues processed, 1 failed\n")
    assert COLOUR.search(terminal.raw)
    [warned] = [frame for frame in terminal.frames if "warning" in frame]
    assert warned.removeprefix("\x1b[?25l").startswith("warning: the agent reports no cost")
    for frame in terminal.frames[1:-1]:
        assert max(map(len, frame.split("\n"))) <= 36
        assert frame == warned or frame.count("\n") < 7


def test_no_color_and_a_window_that_is_closed(make_shop):
    shop = make_shop(issues=[issue("SLOW")], agent=AGENT)
    shop.env["NO_COLOR"] = "1"
    terminal = Terminal(shop, 80, 24)

    terminal.read_until(r"issue +step +attempt +time\nSLOW +agent")
    os.close(terminal.fd)
    terminal.process.send_signal(signal.SIGHUP)
    out, _ = terminal.process.communicate(timeout=60)

    assert not COLOUR.search(terminal.raw)
    assert (terminal.process.returncode, out.splitlines()[1]) == (130, "  SLOW: interrupted")


def test_an_id_is_never_markup_and_a_narrow_window_keeps_the_cost():
    board, console = _Board(), Console(width=40, color_system=None)
    for id in ("[/bold]", ":smile:", "\x1b[2J", "x" * 90):
        board.update(Progress(id, "validate", 2, 12.5))

    with console.capture() as capture:
        console.print(board.draw(40, 24))

    rows = [line.split() for line in capture.get().splitlines()[1:5]]
    assert [row[0] for row in rows[:3]] == ["[/bold]", ":smile:", "\\x1b[2J"]
    assert {(row[1], row[2], row[4]) for row in rows} == {("validate", "2", "$12.50")}
