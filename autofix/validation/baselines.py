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
from autofix.validation.run import Run

_VERSION = 2
_KEPT_SECONDS = 7 * 86400


class Baselines:
    def __init__(self, folder: Path, conditions: str) -> None:
        """Results are stored in `folder` for later runs under the same `conditions`."""
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        self.cores = threading.Semaphore(len(cores) if cores else os.cpu_count() or 1)
        self._folder, self._conditions = folder, conditions
        self._runs: dict[str, Run] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, key: str, make: Callable[[], Run], like: Run | None) -> Run:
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
            with suppress(OSError):
                self._store(path, run)
            return run

    def _store(self, path: Path, run: Run) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({**asdict(run), "output": ""}))
        for old in self._folder.iterdir():
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                old.unlink()
