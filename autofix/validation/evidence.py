"""What one command says about a candidate, when compared with the base."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from autofix.model import CheckResult, Task
from autofix.validation.bench import Bench, Run
from autofix.validation.guards import Rules, listed
from autofix.validation.plan import Command
from autofix.workspace.trees import Change

_NOT_FOUND = 127
_RUNNER_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "pyproject.toml"),
    *("sitecustomize.", "package.json", "jest.", "vitest.", "vite.config.", ".mocharc", "Makefile"),
)


@dataclass
class Finding:
    name: str
    covers: Sequence[Change]
    command: str | None = None
    seconds: float = 0
    built_in: bool = True
    tests: int = 0
    failure: str | None = None
    output: str = ""
    unjudged: str | None = None
    already_failing: set[str] = field(default_factory=set)
    proving: set[str] = field(default_factory=set)
    flaky: set[str] = field(default_factory=set)
    bent: set[str] = field(default_factory=set)

    @property
    def result(self) -> CheckResult:
        return CheckResult(
            self.name,
            self.command,
            "failed" if self.failure else "unjudged" if self.unjudged else "passed",
            round(self.seconds, 2),
            self.tests,
            self.failure or self.unjudged or "",
            self.built_in,
        )


def examine(bench: Bench, command: Command, task: Task, rules: Rules) -> Finding | None:
    """None if the command has nothing to run on."""
    shown = command.line(change.path for change in command.covers if not change.deleted)
    if shown is None:
        return None
    fixed = bench.run(command, bench.changes)
    found = Finding(command.name, command.covers, shown, fixed.seconds, command.built_in)
    found.output = fixed.output
    if fixed.code == 0 and not command.per_test and not fixed.rewrote:
        found.unjudged = fixed.wrong_code
        return found
    base = bench.run(command, ())
    if not fixed.has_results:
        _without_results(found, command, base, fixed)
    elif fixed.failing == base.failing and fixed.code not in (0, base.code):
        found.failure = f"{fixed.ending}, and on the base it {base.ending}"
    else:
        _test_by_test(found, bench, command, base, fixed, task, rules)
    # A file that the command regenerates on the base as well is no part of the fix.
    paths = {change.path for change in bench.changes}
    if rewrote := [path for path in fixed.rewrote if path in paths or path not in base.rewrote]:
        found.unjudged = f"it changed {listed(rewrote)}, so it ran on another tree than is pushed"
    found.unjudged = fixed.wrong_code or found.unjudged
    return found


def _without_results(found: Finding, command: Command, base: Run, fixed: Run) -> None:
    new = _new(base, fixed)
    if fixed.code == 0 and not base.has_results:
        found.unjudged = "it reported no test in {junit}" if command.per_test else None
    elif fixed.code == _NOT_FOUND and (base.code or not base.seconds):
        found.unjudged = "a program is missing: " + fixed.output.strip().rpartition("\n")[2]
    elif base.code and not base.has_results and not (base.tests and new):
        found.unjudged = f"it fails on the base too, where it {base.ending}"
    elif new:
        found.failure = f"{fixed.ending}; failing: {listed(sorted(new))}"
    else:
        lost = command.per_test and not fixed.tests
        found.failure = fixed.ending + (" and reported no test" if lost else "")


def _test_by_test(
    found: Finding, bench: Bench, command: Command, base: Run, fixed: Run, task: Task, rules: Rules
) -> None:
    found.tests = len(fixed.tests) - len(fixed.having("skipped"))
    found.already_failing = base.failing & fixed.failing
    found.flaky = fixed.having("flaky")
    tests = [change for change in bench.changes if rules.is_test(change.path)]
    source = [change for change in bench.changes if change not in tests]

    if new := _new(base, fixed):
        # One more run tells a broken test from a flaky one. Neither counts as a pass.
        again = bench.run(command, bench.changes)
        if broken := new - again.having("passed"):
            found.failure = f"{fixed.ending}; failing: {listed(sorted(broken))}"
            return
        found.flaky |= new
        found.unjudged = (
            f"flaky tests failed and then passed on the same tree: {listed(sorted(new))}"
        )

    found.bent = _dropped(base, fixed)
    if tests and source:
        # What the old tests say of the new source: failing there and not here, a test was bent.
        old_tests = bench.run(command, source)
        passing = old_tests.having("passed")
        found.bent |= (base.having("passed") - passing - found.flaky) | (
            base.failing & old_tests.failing - fixed.failing
        )
    elif tests and not all(map(rules.is_test, task.files)):
        found.bent |= base.failing - fixed.failing

    if source and not found.unjudged and not _changes_the_runner(source, task):
        _prove(found, bench, command, base, fixed, tests)


def _prove(
    found: Finding, bench: Bench, command: Command, base: Run, fixed: Run, tests: Sequence[Change]
) -> None:
    """Red without the fix and green with it, each of them twice."""

    def red(run: Run) -> set[str]:
        # A new test that cannot import what it tests would fail for any code. An old one that
        # cannot is the bug itself.
        return run.having("failed") | (run.having("unloadable") & base.having("unloadable"))

    hopeful = red(bench.run(command, tests)) & fixed.having("passed")
    if not hopeful:
        return
    without, with_fix = bench.run(command, tests, turn=2), bench.run(command, bench.changes)
    found.proving = hopeful & red(without) & with_fix.having("passed")
    found.flaky |= (hopeful - found.proving) | (with_fix.failing ^ fixed.failing)
    if shaky := _new(base, with_fix):
        found.unjudged = (
            f"flaky tests passed and then failed on the same tree: {listed(sorted(shaky))}"
        )


def _new(base: Run, fixed: Run) -> set[str]:
    return fixed.failing - base.failing


def _dropped(base: Run, fixed: Run) -> set[str]:
    """Tests that ran on the base and are now skipped or gone."""
    ran = base.having("passed", "failed")
    # Adding a case to a parametrised test can renumber the others.
    before, after = (Counter(name.partition("[")[0] for name in run.tests) for run in (base, fixed))
    shrunk = before - after
    gone = {name for name in ran - fixed.tests.keys() if name.partition("[")[0] in shrunk}
    return gone | (ran & fixed.having("skipped"))


def _changes_the_runner(source: Sequence[Change], task: Task) -> bool:
    """Then a test may have turned green because of how it is run."""
    unasked = (posixpath.basename(c.path) for c in source if c.path not in task.files)
    return any(name.startswith(_RUNNER_SETTINGS) for name in unasked)
