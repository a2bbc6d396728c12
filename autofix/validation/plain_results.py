"""What `doctor` saw when it ran a check outside autofix, kept for later runs."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from autofix.model import digest
from autofix.validation.plan import Command
from autofix.workspace.files import replace_file

_VERSION = 1


@dataclass(frozen=True, slots=True)
class Comparison:
    failing: list[str] = field(default_factory=list)
    """The tests that fail outside autofix too."""
    differing: dict[str, str] = field(default_factory=dict)
    """Why each of the others has another result there."""


class PlainResults:
    def __init__(self, folder: Path, settings: str) -> None:
        """A comparison holds for as long as `settings`, a hash, stays the same."""
        self._folder, self._settings = folder, settings

    def get(self, command: Command) -> Comparison:
        with suppress(OSError, ValueError, TypeError):
            return Comparison(**json.loads(self._file(command).read_text()))
        return Comparison()

    def set(self, command: Command, comparison: Comparison) -> None:
        replace_file(self._file(command), json.dumps(asdict(comparison)).encode())

    def _file(self, command: Command) -> Path:
        return self._folder / f"{digest(_VERSION, self._settings, command.run, command.cwd)}.json"
