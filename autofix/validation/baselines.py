"""What the issues of a run share: the limit on checks at once, and the results on the base."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from autofix.model import digest
from autofix.validation.plain_results import PlainResults
from autofix.validation.plan import Command
from autofix.validation.run import Run

_VERSION = 3
_KEPT_SECONDS = 7 * 86400


class Baselines:
    def __init__(self, folder: Path, conditions: str, plain: PlainResults) -> None:
        """Results are stored in `folder` for later runs under the same `conditions`."""
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        self.cores = threading.Semaphore(len(cores) if cores else os.cpu_count() or 1)
        self._folder, self._conditions, self.plain = folder, conditions, plain
        self.colliding: set[str] = set()
        """The checks that have failed beside another and passed alone. They now run alone."""
        self.always_in_use: set[str] = set()
        """The checks that have found a port in use though no other check or agent was running."""
        self._runs: dict[str, Run] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, command: Command, key: str, make: Callable[[], Run], like: Run | None) -> Run:
        """The base's run for `key`, made at most once. A stored one is used only if it ended as
        `like` did, since a difference may come from a change to the machine."""
        path = self._folder / f"{digest(_VERSION, key, self._conditions)}.json"
        with self._locks.setdefault(key, threading.Lock()):
            if key in self._runs:
                return self._runs[key]
            with suppress(OSError, ValueError, TypeError):
                stored = Run(**json.loads(path.read_text()))
                if like and (stored.code, stored.failing) == (like.code, like.failing):
                    return stored
            run = self._runs[key] = make()
            if self._is_reliable(command, run):
                with suppress(OSError):
                    self._store(path, run)
            return run

    def _is_reliable(self, command: Command, run: Run) -> bool:
        """A failure may be our fault, unless `doctor` has seen it outside autofix too."""
        if not run.has_results:
            return not run.code
        return not run.wrong_code and run.failing <= set(self.plain.get(command).failing)

    def _store(self, path: Path, run: Run) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({**asdict(run), "output": ""}))
        for old in self._folder.iterdir():
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                old.unlink()
