"""What one check says about a candidate. It is run on up to four trees:

                   the base's tests    the fix's tests
    base source    `base`              `without_fix`
    new source     `old_tests`         `fixed`

`fixed` against `base` shows what broke, `old_tests` shows a bent test, and `without_fix` is the
proof. A tree is run only if it can change the answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from autofix.model import CheckResult, Task
from autofix.patterns import matches
from autofix.text import listed
from autofix.validation import guards
from autofix.validation.check_runner import CheckRunner
from autofix.validation.guards import Rules
from autofix.validation.plan import SCRIPTS, Command
from autofix.validation.run import NOT_FOUND, Run
from autofix.workspace.trees import Change


@dataclass
class Finding:
    name: str
    covers: Sequence[Change]
    command: str | None = None
    built_in: bool = True
    run: Run = field(default_factory=Run)
    """On the candidate's tree."""
    old_tests: Run = field(default_factory=Run)
    """The base's tests on the new source, if the fix changes tests."""
    failure: str | None = None
    """Why the attempt fails."""
    unjudged: str | None = None
    """Why the check says nothing of the fix."""
    broken: set[str] = field(default_factory=set)
    already_failing: set[str] = field(default_factory=set)
    proving: set[str] = field(default_factory=set)
    flaky: set[str] = field(default_factory=set)
    bent: set[str] = field(default_factory=set)

    def speaks_for(self, test_file: Change) -> bool:
        """Whether a bent test in it would show: the file ran both as it was and as it is."""
        path = test_file.path
        return self.run.reaches(path) and (test_file.added or self.old_tests.reaches(path))

    @property
    def result(self) -> CheckResult:
        return CheckResult(
            self.name,
            self.command,
            "failed" if self.failure else "unjudged" if self.unjudged else "passed",
            round(self.run.seconds, 2),
            len(self.run.ran),
            self.failure or self.unjudged or "",
            self.built_in,
        )


class Trial:
    """One command, tried on one candidate."""

    def __init__(self, bench: CheckRunner, command: Command, task: Task, rules: Rules) -> None:
        self._bench, self._command, self._task, self._rules = bench, command, task, rules
        self._tests = [change for change in bench.changes if rules.is_test(change.path)]
        self._source = [change for change in bench.changes if change not in self._tests]
        self._found = Finding(command.name, command.covers, command.shown, command.built_in)

    def finding(self, *, only_breakage: bool = False) -> Finding:
        found = self._found
        found.run = fixed = self._run(self._bench.changes)
        if fixed.installed_copies:
            found.unjudged = (
                f"it imported an installed copy of {listed(fixed.installed_copies)}, "
                "not the worktree's. Install the package as editable"
            )
            return found
        found.unjudged = self._distrust(fixed)
        if fixed.has_results:
            base = self._run(())
            self._find_broken(base, fixed)
            if not found.failure and not only_breakage:
                self._weigh_tests(base, fixed)
        elif fixed.code or self._command.per_test:
            self._compare_exits(self._run(()), fixed)
        return found

    def _distrust(self, fixed: Run) -> str | None:
        """Why a pass would not be a pass of the tree that is pushed."""
        changed = {change.path for change in self._bench.changes}
        rewrote = [
            path
            for path in fixed.rewrote
            # Data that it regenerates on the base as well is no part of the fix.
            if path in changed
            or matches(path, ("*.py", *SCRIPTS))
            or path not in self._run(()).rewrote
        ]
        if rewrote:
            return f"it changed {listed(rewrote)}, so it ran on another tree than is pushed"
        meddling = [c.path for c in self._bench.changes if guards.meddles(c, self._task)]
        if meddling and not self._command.built_in:
            return f"{listed(meddling)} adds code that reaches into the test runner or its report"
        return fixed.wrong_code or fixed.incomplete

    def _compare_exits(self, base: Run, fixed: Run) -> None:
        """The fix has no per-test results to show."""
        found, newly_failing = self._found, fixed.failing - base.failing
        if fixed.code == 0 and not base.has_results:
            found.unjudged = "it reported no test in {junit}"
        elif fixed.code == NOT_FOUND and (base.code or base.had_no_file):
            found.unjudged = "a program is missing: " + fixed.output.strip().rpartition("\n")[2]
        elif base.code and not base.has_results and not (base.tests and newly_failing):
            found.unjudged = f"it fails on the base too, where it {base.ending}"
        elif newly_failing:
            self._broke(newly_failing)
        elif self._command.per_test and not fixed.ran:
            found.failure = f"{fixed.ending} and reported no test that ran"
        else:
            found.failure = fixed.ending

    def _weigh_tests(self, base: Run, fixed: Run) -> None:
        found = self._found
        found.already_failing = base.failing & fixed.failing
        found.flaky |= fixed.having("flaky")
        found.bent = self._bent(base, fixed) - found.flaky
        rigged = guards.changes_runner_settings(self._source, self._task)
        if self._source and not found.unjudged and not rigged:
            self._prove(base, fixed)

    def _find_broken(self, base: Run, fixed: Run) -> None:
        if newly_failing := fixed.failing - base.failing:
            # One more run tells a broken test from a flaky one. Neither counts as a pass.
            if broken := newly_failing - self._run(self._bench.changes).passed:
                self._broke(broken)
            else:
                self._flipped(newly_failing)
        elif fixed.failing == base.failing and fixed.code not in (0, base.code):
            self._found.failure = f"{fixed.ending}, and on the base it {base.ending}"

    def _bent(self, base: Run, fixed: Run) -> set[str]:
        """Tests of the base that pass, or are silent, only because the tests were changed."""
        dropped, turned_green = fixed.dropped_since(base), base.failing - fixed.failing
        if not self._tests:
            return dropped
        self._found.old_tests = old_tests = self._run(self._source) if self._source else base
        if not self._source:
            asked_for = all(map(self._rules.is_test, self._task.files))
            return dropped if asked_for else dropped | turned_green
        # A strict xfail, which the base reports as skipped, fails once its bug is fixed.
        hidden = old_tests.failing - fixed.failing - base.having("skipped")
        if not old_tests.has_results:  # They no longer load, so none of them vouches for it.
            return dropped | (hidden or base.ran)
        # A test that the base could not load or reach shows in `old_tests` alone.
        return dropped | hidden | old_tests.dropped_since(base) | fixed.dropped_since(old_tests)

    def _prove(self, base: Run, fixed: Run) -> None:
        """Proof is a test that is red without the fix and green with it, each of them twice."""
        found, still_red_as_it_was = self._found, base.failing & self._found.bent
        hopeful = self._red_without_fix(fixed.passed - still_red_as_it_was, base, turn=1)
        if not hopeful:
            return
        red_again = self._red_without_fix(hopeful, base, turn=2)
        fixed_again = self._run(self._bench.changes)
        found.proving = red_again & fixed_again.passed
        found.flaky |= (hopeful - found.proving) | (fixed_again.failing ^ fixed.failing)
        if newly_failing := fixed_again.failing - base.failing:
            self._flipped(newly_failing)

    def _red_without_fix(self, among: set[str], base: Run, turn: int) -> set[str]:
        run = self._run(self._tests, turn)
        if self._tests and not run.has_results:
            run = Run()
        red = among & _red(run, base)
        # An old test that the fix's test files keep from running here may still be proof.
        if silent := (among & base.failing) - red - run.having("passed", "skipped", "flaky"):
            red |= silent & _red(self._run((), turn), base)
        return red

    def _broke(self, tests: set[str]) -> None:
        found = self._found
        found.broken, found.failure = tests, f"{found.run.ending}; failing: {listed(sorted(tests))}"

    def _flipped(self, tests: set[str]) -> None:
        self._found.flaky |= tests
        self._found.unjudged = (
            f"flaky tests both failed and passed on the same tree: {listed(sorted(tests))}"
        )

    def _run(self, applied: Sequence[Change], turn: int = 1) -> Run:
        return self._bench.run(self._command, applied, turn, like=self._found.run)


def _red(run: Run, base: Run) -> set[str]:
    """A failed import or fixture is the bug itself only if the bare base has it too. A new one
    would fail so for any code."""
    before_the_test = run.having("unloadable", "errored")
    return run.having("failed") | {t for t in before_the_test if base.tests.get(t) == run.tests[t]}
