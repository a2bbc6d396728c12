"""The audit log: JSON lines, a file a day, each entry signed together with the one before it."""

import hmac
import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from secrets import token_hex
from typing import Any

from autofix import secrets
from autofix.errors import AutofixError
from autofix.workspace.files import replace_file
from autofix.workspace.locks import locked

VERSION = 1
KEY_VARIABLE = "AUTOFIX_AUDIT_KEY"
_LONGEST_WAIT = 10
"""No work waits longer for the log. An entry that is not written goes with the next."""
_LONGEST_ENTRY = 1 << 16
_PRUNED = "pruned_through"
_GAP = "entries before this one were removed or reordered"

Entry = dict[str, Any]
_START: Entry = {"number": 0, "signature": ""}


class AuditLog:
    def __init__(self, state: Path) -> None:
        self.folder, self.key_file = state / "audit", state / "audit.key"
        self._head, self._lock = self.folder / "head.json", state / "audit.lock"
        self._waiting = deque[Entry]()

    def start(self) -> str | None:
        """Makes the key and the head, once. Returns what is damaged, as far as a quick look tells.

        Raises if the variable holds another key than the log's, which no power cut explains.
        """
        with locked(self._lock, _LONGEST_WAIT):
            self.folder.mkdir(exist_ok=True)
            key = self._key()
            if not (self._files() or self.key_file.exists()):
                # The head comes first: a key without one would look like a removed log.
                generated, key = not key, key or token_hex(32)
                if generated or not self._head.exists():
                    self._write_head(key, _START)
                if generated:
                    replace_file(self.key_file, key.encode(), mode=0o600, sync=True)
            secrets.remember(key)
            problem = self._wrong_key(key)
            if problem and os.environ.get(KEY_VARIABLE, "").strip():
                raise AutofixError(problem)
            if problem:
                return None  # The first entry that cannot be written tells of it.
            head, newest = self._read_head(key), self._newest(key, self._files())
            if head and head["number"] <= (newest["number"] if newest else 0):
                return None
            return "the audit log is damaged: `autofix audit verify` tells how"

    def append(self, event: str, **details: str | float | bool | None) -> None:
        content, name = _content(event, details)
        self._waiting.append(content)
        with locked(self._lock, _LONGEST_WAIT):
            # Whoever has the lock writes all that has queued up, so threads share the disk's wait.
            if contents := [self._waiting.popleft() for _ in range(len(self._waiting))]:
                self._write(contents, name)

    def verify(self) -> tuple[int, list[str]]:
        """The number of entries, and each thing that is wrong."""
        if not (self._files() or self._head.exists() or self.key_file.exists()):
            return 0, []
        with locked(self._lock):
            return self._verify()

    def prune(self, before: float) -> int:
        """Removes the days that ended before then, and returns how many entries they had.

        A signed entry says how far that went, so that `verify` finds any further removal.
        """
        with locked(self._lock):
            key, old, last = self._key(), [], _START
            for path in self._files()[:-1]:
                # The signed time decides, since anyone can rename a file.
                entry = _last_entry(key, path)
                if entry and datetime.fromisoformat(entry["time"]).timestamp() >= before:
                    break
                old.append(path)
                last = entry or last
            if not old:
                return 0
            count, problems = self._verify()
            if problems:  # Removing the damage would hide it.
                raise AutofixError(f"the audit log is damaged, so it is kept whole: {problems[0]}")
            detail = f"entries up to number {last['number']} have reached retention_days"
            nobody = dict.fromkeys(("run", "issue", "priority"))
            details = {**nobody, "detail": detail, _PRUNED: last["number"]}
            content, name = _content("log pruned", details)
            self._write([content], name)
            for path in old:
                path.unlink()
            return count + 1 - sum(1 for _ in self._lines())

    def _verify(self) -> tuple[int, list[str]]:
        key = self._key()
        if problem := self._wrong_key(key):
            return sum(1 for _ in self._lines()), [problem]
        head, problems, count = self._read_head(key), [], 0
        last: Entry | None = None
        has_last, first, pruned = head is not None and head["number"] == 0, None, 0
        for place, line in self._lines():
            entry, count = _checked(key, line), count + 1
            if not entry:
                problems.append(f"{place}: the entry was edited")
            elif count == 1:
                first = place, entry
            elif last and entry.get("previous") != last["signature"]:
                problems.append(f"{place}: {_GAP}")
            has_last |= bool(entry and head and entry["signature"] == head["signature"])
            last, pruned = entry, max(pruned, (entry or {}).get(_PRUNED, 0))
        if first and first[1].get("previous") != "" and not 1 < first[1]["number"] <= pruned + 1:
            problems.insert(0, f"{first[0]}: {_GAP}")
        if not head:
            problems.append(f"{self._head.name} was removed or edited")
        elif not has_last:
            problems.append(f"the log is cut off: entry {head['number']}, its last, is not there")
        return count, problems

    def _write(self, contents: list[Entry], name: str) -> None:
        key, files = self._key(), self._files()
        if problem := self._wrong_key(key):
            raise OSError(problem)
        last, lines = self._last(key, files), b""
        for content in contents:
            last = _signed(key, content, number=last["number"] + 1, previous=last["signature"])
            lines += _line(last)
        # A clock that was set back must not put an entry before its predecessor.
        with max([*files[-1:], self.folder / name]).open("a+b", 0) as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                lines = b"\n" + lines
            if file.write(lines) != len(lines):
                file.truncate(size)
                raise OSError(f"no room for an entry in {file.name}")
            os.fsync(file.fileno())  # Else a power cut could leave the head ahead of the log.
        self._write_head(key, last)

    def _wrong_key(self, key: str) -> str | None:
        """A log has one key. Writing on with another would spoil it for both."""
        if key and (self._read_head(key) or any(_checked(key, line) for _, line in self._lines())):
            return None
        head = [self._head.read_bytes()] if self._head.exists() else []
        lines = chain(head, (line for _, line in self._lines()))
        if key and not any(line.endswith(b"}\n") for line in lines):
            return None  # Nothing whole is left to tell by, or to spoil.
        if os.environ.get(KEY_VARIABLE, "").strip() and self.key_file.exists():
            advice = f"Unset {KEY_VARIABLE} to go on with the key in {self.key_file.name}"
        else:
            advice = f"Set {KEY_VARIABLE} to the key that it was begun with"
        names = " and ".join(path.name for path in (self.folder, self.key_file) if path.exists())
        return (
            f"the audit log was signed with another key, or it or its key is damaged. {advice}, "
            f"or move {names} out of {self.folder.parent} to begin a new log."
        )

    def _last(self, key: str, files: list[Path]) -> Entry:
        """Goes on from the head, so that a later entry cannot hide that the log was cut off."""
        head = self._read_head(key) or {"number": 0, "signature": "no head"}
        entry = self._newest(key, files)  # A crash may have come between an entry and its head.
        if entry and entry["number"] > head["number"] and head["signature"] != "no head":
            return entry
        return head

    def _newest(self, key: str, files: list[Path]) -> Entry | None:
        if not (files := [path for path in files if path.stat().st_size]):
            return None
        return _last_entry(key, files[-1])

    def _read_head(self, key: str) -> Entry | None:
        with suppress(FileNotFoundError):
            if (head := _checked(key, self._head.read_bytes())) and "last" in head:
                return {"number": head["number"], "signature": head["last"]}
        return None

    def _write_head(self, key: str, entry: Entry) -> None:
        head = _signed(key, {}, number=entry["number"], last=entry["signature"])
        replace_file(self._head, _line(head), mode=0o600, sync=True)

    def _lines(self) -> Iterator[tuple[str, bytes]]:
        for path in self._files():
            with path.open("rb") as file:
                yield from ((f"{path.name}:{n}", line) for n, line in enumerate(file, 1))

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("*.jsonl"))

    def _key(self) -> str:
        with suppress(FileNotFoundError):
            given = os.environ.get(KEY_VARIABLE, "").strip()
            return given or os.fsdecode(self.key_file.read_bytes()).strip()
        return ""


def _content(event: str, details: Entry) -> tuple[Entry, str]:
    """An entry that is yet to be signed, and the name of its day's file."""
    now = datetime.now(UTC)
    masked = {k: secrets.mask(v)[:1000] if isinstance(v, str) else v for k, v in details.items()}
    content = {"time": now.isoformat("T", "milliseconds"), "event": event, **masked}
    return content, f"{now:%Y-%m-%d}.jsonl"


def _last_entry(key: str, path: Path) -> Entry | None:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LONGEST_ENTRY, 0))
        return _checked(key, b"".join(file.readlines()[-1:]))


def _signed(key: str, content: Entry, **place: object) -> Entry:
    entry = {**content, **place, "version": VERSION}
    return {**entry, "signature": _signature(key, entry)}


def _checked(key: str, line: bytes) -> Entry | None:
    """The entry, if the line is byte for byte what this key would have written."""
    with suppress(ValueError, TypeError, RecursionError):
        entry = {**json.loads(line)}
        entry.pop("signature", None)
        entry["signature"] = _signature(key, entry)
        if hmac.compare_digest(_line(entry), line):
            return entry
    return None


def _signature(key: str, entry: Entry) -> str:
    return hmac.digest(os.fsencode(key), _line(entry).rstrip(b"\n"), "sha256").hex()


def _line(entry: Entry) -> bytes:
    return json.dumps(entry, sort_keys=True).encode() + b"\n"
