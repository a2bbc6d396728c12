"""The project that every rule is tried on: `button()` gives "#checkout", and should give "#pay"."""

import shlex
import sys
from dataclasses import dataclass, field

from tests.validation.cases import RUN_TESTS


def app(locator, doctest=None):
    docstring = f'    """\n    >>> button()\n    {doctest!r}\n    """\n' if doctest else ""
    return {"app.py": f'def button():\n{docstring}    return "{locator}"\n'}


def suite_file(name, assertion, module="app"):
    text = f"import {module}\n\n\ndef test_{name}():\n    assert {assertion}\n"
    return {f"tests/test_{name}.py": text}


ISSUE = "ISS-1"
OLD_TEST = suite_file("shape", 'app.button().startswith("#")')
FILES = {".gitignore": "__pycache__/\n", "other.py": "VALUE = 1\n", **app("#checkout"), **OLD_TEST}
FIX = app("#pay")
PROOF = suite_file("pay", 'app.button() == "#pay"')
SUITE = {"name": "suite", "run": RUN_TESTS}

OTHER = "OTHER"
OTHER_FIX = {"other.py": "VALUE = 2\n", **suite_file("other", "other.VALUE == 2", "other")}
"""A second issue, for the drivers that take several. Its own test proves it."""

WAIT = 'sleep 300 & echo $$ $! > "$NOTES/new"; mv "$NOTES/new" "$NOTES/waiting"; wait'
"""A shell line that names its processes and waits. The driver then presses Ctrl-C."""


@dataclass(frozen=True)
class Scenario:
    edits: list
    """For each attempt, the files that are written."""
    files: dict = field(default_factory=dict)
    """Of the base, beyond `FILES`."""
    config: dict = field(default_factory=dict)
    issue: dict = field(default_factory=dict)
    """Fields of the backlog's entry."""
    job: str = f"{shlex.quote(sys.executable)} -S -c 'import app; assert app.button() == \"#pay\"'"
    """The command that is red in CI."""
    says: str = ""
    """The agent's last line."""
    ctrl_c: str | None = None
    """While the "agent" works, a "check" runs, or git waits for the "signature" of the commit."""
    after_another: bool = False
    """A driver that can is given `OTHER` to finish first."""
