"""Prints results to standard output and all else to standard error, masked and escaped."""

import errno
import json
import logging
import os
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from autofix import secrets
from autofix.cli.options import given
from autofix.text import CONTROL, log


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"warning: {record.getMessage()}")


def start() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log.handlers, log.propagate = [_Warnings()], False


def printable(text: str) -> str:
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], secrets.mask(text))


def note(text: str) -> None:
    try:
        sys.stderr.write(printable(text) + "\n")
        sys.stderr.flush()
    except OSError:  # A closed terminal must not end an issue.
        _discard(sys.stderr)


def show(document: dict[str, Any], lines: Iterable[str]) -> None:
    """Prints the document with `--json`, else the lines."""
    text = json.dumps(document, indent=2) if given("json") else printable("\n".join(lines))
    try:
        print(text, flush=True)
    except OSError as error:
        _discard(sys.stdout)
        if error.errno not in (errno.EPIPE, errno.EIO, errno.EBADF):  # Unless nobody reads it.
            raise


def _discard(stream: TextIO) -> None:
    """Python would try the rest again as it exits, and then exit with 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def columns(rows: list[tuple[str, ...]]) -> list[str]:
    """Aligns every column but the last."""
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
