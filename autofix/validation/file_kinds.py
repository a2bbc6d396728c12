"""Files that a maintainer judges by another standard than code."""

import re

from autofix.patterns import matches
from autofix.validation.run import TEST_MODULES
from autofix.workspace.trees import Change

_CHANGELOG = re.compile(
    r"(?i)(?:^|/)(?:(?:change[-_]?log|changes|history|news|release[-_]?notes|whats[-_]?new)"
    r"(?:\.(?:md|markdown|rst|txt|adoc))?"
    r"|(?:\.?changesets?|\.?changes|changelogs?(?:\.d)?|news(?:fragments|\.d)?|releasenotes)/"
    r"(?:[^/]+/)*[^/]+\.(?:md|rst|txt|ya?ml|bugfix|fix(?:ed)?|feature|misc|doc))$"
)
_FIXTURE_FOLDERS = ("fixtures/", "__fixtures__/", "testdata/", "test-data/", "data/", "samples/")
_PROSE = ("*.md", "*.markdown", "*.rst", "*.adoc", "doc*/**/*.txt", "!SKILL.md")
_CODE = ("*.py", "*.pyi")


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path))


def is_prose(path: str) -> bool:
    return is_changelog(path) or matches(path, _PROSE)


def only_adds_to_a_changelog(change: Change) -> bool:
    new_lines = iter(change.new.split())
    return is_changelog(change.path) and all(word in new_lines for word in change.old.split())


def is_fixture(path: str) -> bool:
    """Whether a file among the tests is data, which may be malformed on purpose."""
    is_code = matches(path, _CODE) and not matches(path, _FIXTURE_FOLDERS)
    return not (is_code or matches(path, TEST_MODULES))
