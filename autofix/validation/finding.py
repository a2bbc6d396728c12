"""What one check says about one candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from autofix.model import CheckResult, CheckState
from autofix.text import listed
from autofix.validation.run import Run
from autofix.workspace.trees import Change

_MOST_TRACES, _LONGEST_TRACE = 4, 2000


@dataclass
class Finding:
    name: str
    covers: Sequence[Change]
    command: str | None = None
    built_in: bool = True
    run: Run = field(default_factory=Run)
    """On the candidate's tree."""
    failure: str | None = None
    """Why the attempt fails."""
    unjudged: str | None = None
    """Why the check says nothing of the fix."""
    note: str = ""
    broken: set[str] = field(default_factory=set)
    already_failing: set[str] = field(default_factory=set)
    proving: set[str] = field(default_factory=set)
    flaky: set[str] = field(default_factory=set)
    bent: set[str] = field(default_factory=set)
    compared: set[str] = field(default_factory=set)
    """The changed files of tests in which a bent test would have shown."""

    def fail_for(self, broken: set[str]) -> None:
        self.broken = broken
        self.failure = f"{self.run.ending}; failing: {listed(sorted(broken))}"

    def doubt_for(self, flaky: set[str]) -> None:
        self.flaky |= flaky
        self.unjudged = (
            f"flaky tests both failed and passed on the same tree: {listed(sorted(flaky))}"
        )

    @property
    def result(self) -> CheckResult:
        state = CheckState.UNJUDGED if self.unjudged else CheckState.PASSED
        if self.failure:
            state = CheckState.FAILED
        seconds, tests = round(self.run.seconds, 2), len(self.run.ran)
        note = self.failure or self.unjudged or self.note
        return CheckResult(self.name, self.command, state, seconds, tests, note, self.built_in)

    @property
    def feedback(self) -> str:
        command = f"$ {self.command}\n" if self.command else ""
        return command + (traces(self.run, self.broken) or self.run.output)


def traces(run: Run, tests: set[str]) -> str:
    """Why these tests failed. A runner's output may bury that among other failures, or lack it."""
    known = [(test, run.traces[test].strip()) for test in sorted(tests) if test in run.traces]
    half = _LONGEST_TRACE // 2
    return "\n\n".join(
        f"{test}:\n{trace if len(trace) <= _LONGEST_TRACE else f'{trace[:half]} … {trace[-half:]}'}"
        for test, trace in known[:_MOST_TRACES]
    )
