"""What the adapters of pytest and unittest share: which tests to run, and where results go."""

from __future__ import annotations

import os
from json import dumps, loads
from pathlib import Path
from tempfile import mkstemp

LONGEST_TRACE = 8000


class Report:
    """Writes one line of JSON for each event, at once, so that a crash loses none."""

    def __init__(self) -> None:
        # Without the variable, a runner that a test starts reports nothing.
        folder = os.environ.pop("AUTOFIX_REPORTS")
        selection = loads(Path(folder, "selection.json").read_bytes())
        self.files: list[str] = selection["files"]
        self.only = {tuple(test) for test in selection["only"]}
        self.skip = {tuple(test) for test in selection["skip"]}
        self._file = os.fdopen(mkstemp(".events", dir=folder)[0], "wb", buffering=0)
        self.write(language="python")

    def selects(self, file: str, name: str) -> bool:
        if self.only:
            return (file, name) in self.only or (file, "") in self.only
        return (file, name) not in self.skip and (not self.files or file in self.files)

    def write(self, **event: object) -> None:
        self._file.write(f"{dumps(event)}\n".encode())

    def end(self, *, is_complete: bool) -> None:
        self.write(complete=is_complete)
        self._file.close()
