from dataclasses import dataclass

import pytest

from autofix.config import TriageSettings
from autofix.model import Issue, Task
from autofix.triage import decide


@dataclass
class Base:
    files: dict
    name: str = "origin/main"

    def has(self, path):
        return path in self.files or self.is_folder(path)

    def is_folder(self, path):
        return any(file.startswith(f"{path}/") for file in self.files)

    def read(self, path):
        return self.files[path]


@pytest.fixture
def triage():
    """Decides an open UX issue. The base holds `base`, or else the affected files, empty."""

    def triage(*files, plan="Rename x to y.", base=None, earlier=None, **fields):
        fields = {"status": "open", "type": "UX"} | fields
        issue = Issue(Task("A", "A title", plan, files), "issues.yaml:7", **fields)
        tree = Base(dict.fromkeys(files, "") if base is None else base)
        return decide(issue, TriageSettings(), tree, earlier=earlier)

    return triage
