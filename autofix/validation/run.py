"""What one run of a check reported."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from autofix.patterns import matches
from autofix.validation.junit import Status

NOT_FOUND = 127
"""The shell's status for a missing program."""
_TEST_MODULES = ("test_*.py", "*_test.py", "*.test.*", "*.spec.*")
_FAILED_TEST = re.compile(r"Test Failed|\b[1-9]\d* failed|^FAIL|AssertionError", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Run:
    code: int = 0
    ending: str = ""
    output: str = ""
    seconds: float = 0
    tests: Mapping[str, Status] = field(default_factory=dict)
    failures: Sequence[str] = ()
    """Tells how its tests failed. See `junit.failures`."""
    had_no_file: bool = False
    rewrote: tuple[str, ...] = ()
    """Tracked files that the command changed."""
    installed_copies: tuple[str, ...] = ()
    """Changed modules of which it imported another copy."""
    wrong_code: str | None = None
    """Why it may have run other code than the worktree's."""
    incomplete: str | None = None
    """What its failing tests may hide."""
    crowded: bool = False
    """Another check ran at the same time."""
    port_in_use: bool = False
    """Its output says so. If it passed, it may have talked to another worktree's server."""
    flaky: Sequence[str] = ()
    """What failed in the run before this one, and not for the checks beside it."""
    surroundings: str | None = None
    """Why autofix or the machine may be to blame for its failure."""

    def having(self, *statuses: Status) -> set[str]:
        return {name for name, status in self.tests.items() if status in statuses}

    @property
    def passed(self) -> set[str]:
        return self.having(Status.PASSED)

    @property
    def failing(self) -> set[str]:
        return self.having(Status.FAILED, Status.ERRORED, Status.UNLOADABLE)

    @property
    def ran(self) -> set[str]:
        return self.having(Status.PASSED, Status.FAILED, Status.ERRORED, Status.FLAKY)

    @property
    def is_clean(self) -> bool:
        return not (self.code or self.failing)

    @property
    def has_results(self) -> bool:
        """Whether tests ran, and they account for the exit status."""
        return bool(self.ran) and self.code >= 0 and (self.code == 0 or bool(self.failing))

    @property
    def failed_a_test(self) -> bool:
        """Whether its output says that a test failed, as opposed to a linter or a build."""
        return bool(self.code and _FAILED_TEST.search(self.output))

    def dropped_since(self, base: "Run") -> set[str]:
        """Tests that ran on the base, and are skipped or gone here."""
        # A new case can renumber the others of a parametrised test, so those are only counted.
        shrunk = Counter(map(_function, base.tests)) - Counter(map(_function, self.tests))
        gone = {name for name in base.ran - self.tests.keys() if _function(name) in shrunk}
        return gone | (base.ran & self.having(Status.SKIPPED))

    def is_worse_than(self, base: "Run") -> bool:
        if not (self.has_results and base.has_results):
            return bool(self.code) and not base.code
        return bool(set(self.failures) - set(base.failures) or self.dropped_since(base))

    def ran_file(self, path: str) -> bool:
        """Whether tests of this file ran, as far as their names tell."""
        files = {name.partition("::")[0] for name in self.ran}
        named = [file for file in files if matches(file, _TEST_MODULES)]
        if named and matches(path, _TEST_MODULES):
            return any(f"/{path}".endswith(f"/{file}") for file in named)
        return bool(files)


def _function(test: str) -> str:
    return test.partition("[")[0]
