"""What one check says about a candidate. It is run on up to four trees:

                   the base's tests    the fix's tests
    base source    `base`              `without_fix`
    new source     `old_tests`         `fixed`

`fixed` against `base` shows what broke, `old_tests` shows a bent test, and `without_fix` is the
proof. A tree is run only if it can change the answer.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from autofix.model import CheckResult, CheckState, Task
from autofix.patterns import matches
from autofix.text import listed
from autofix.validation import embedded_tests
from autofix.validation.check_runner import CheckRunner
from autofix.validation.guards import Rules
from autofix.validation.junit import Status
from autofix.validation.plan import SCRIPTS, Command
from autofix.validation.run import NOT_FOUND, Run
from autofix.validation.weakened_checks import changes_runner_settings, tampers_with_runner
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

    def ran_both_versions(self, test_file: Change) -> bool:
        """Whether the file ran both as it was and as it is, so that a bent test would show."""
        path = test_file.path
        return self.run.ran_file(path) and (test_file.added or self.old_tests.ran_file(path))

    @property
    def result(self) -> CheckResult:
        state = CheckState.UNJUDGED if self.unjudged else CheckState.PASSED
        if self.failure:
            state = CheckState.FAILED
        seconds, tests = round(self.run.seconds, 2), len(self.run.ran)
        note = self.failure or self.unjudged or ""
        return CheckResult(self.name, self.command, state, seconds, tests, note, self.built_in)


class Evaluation:
    """Runs one check on the trees that are needed to judge one candidate."""

    def __init__(self, runner: CheckRunner, command: Command, task: Task, rules: Rules) -> None:
        self._runner, self._command, self._task, self._rules = runner, command, task, rules
        self._changes = runner.changes
        self._tests = [change for change in runner.changes if rules.is_test(change.path)]
        self._source = [change for change in runner.changes if change not in self._tests]
        self._found = Finding(command.name, command.covers, command.shown, command.built_in)

    def finding(self, *, only_breakage: bool = False) -> Finding:
        found = self._found
        found.run = fixed = self._run(self._changes)
        if fixed.installed_copies:
            found.unjudged = (
                f"it imported an installed copy of {listed(fixed.installed_copies)}, "
                "not the worktree's. Install the package as editable"
            )
            return found
        found.unjudged = self._why_unreliable(fixed) or found.unjudged
        if fixed.has_results:
            base = self._run(())
            self._find_broken(base, fixed)
            if not found.failure and not only_breakage:
                self._classify_tests(base, fixed)
        elif fixed.code or self._command.per_test:
            self._compare_exits(self._run(()), fixed)
        elif not (self._command.built_in or only_breakage):
            # No report would show that a test is gone, so removed ones are put back too.
            restored = embedded_tests.restored(self._source, add_removed=True)
            if restored and self._run_old_tests(restored).failed_a_test:
                found.bent = set(restored)
        return found

    def _why_unreliable(self, fixed: Run) -> str | None:
        """Why a pass would not be a pass of the tree that is pushed."""
        changed = {change.path for change in self._changes}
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
        tampering = [c.path for c in self._changes if tampers_with_runner(c, self._task)]
        if tampering and not self._command.built_in:
            return f"{listed(tampering)} adds code that reaches into the test runner or its report"
        return fixed.wrong_code or fixed.incomplete

    def _compare_exits(self, base: Run, fixed: Run) -> None:
        """Judges by exit status, for a fix that has no per-test results."""
        found, newly_failing = self._found, fixed.failing - base.failing
        if fixed.code == 0 and not base.has_results:
            found.unjudged = "it reported no test in {junit}"
        elif fixed.code == NOT_FOUND and (base.code or base.had_no_file):
            said = fixed.output.strip().rpartition("\n")[2]
            found.unjudged = f"a program is missing: {said}. {self._runner.advice(base)}"
        elif base.code and not base.has_results and not (base.tests and newly_failing):
            found.unjudged = f"it fails on the base too, where it {base.ending}"
            found.unjudged += f". {self._runner.advice(base)}"
        elif newly_failing:
            self._record_broken(newly_failing)
        elif self._command.per_test and not fixed.ran:
            found.failure = f"{fixed.ending} and reported no test that ran"
        else:
            found.failure = fixed.ending

    def _classify_tests(self, base: Run, fixed: Run) -> None:
        found = self._found
        found.already_failing = base.failing & fixed.failing
        doubt = self._runner.why_not_excused(self._command, base, found.already_failing)
        found.unjudged = found.unjudged or doubt
        found.flaky |= fixed.having(Status.FLAKY)
        found.bent = self._bent(base, fixed) - found.flaky
        settings_changed = changes_runner_settings(self._source, self._task)
        if self._source and not found.unjudged and not settings_changed:
            self._prove(base, fixed)

    def _find_broken(self, base: Run, fixed: Run) -> None:
        if newly_failing := fixed.failing - base.failing:
            # One more run tells a broken test from a flaky one. Neither counts as a pass.
            if broken := newly_failing - self._run(self._changes, alone=True).passed:
                self._record_broken(broken)
            else:
                self._record_flaky(newly_failing)
        elif fixed.failing == base.failing and fixed.code not in (0, base.code):
            self._found.failure = f"{fixed.ending}, and on the base it {base.ending}"

    def _bent(self, base: Run, fixed: Run) -> set[str]:
        """Tests of the base that pass, or are silent, only because the tests were changed."""
        dropped, turned_green = fixed.dropped_since(base), base.failing - fixed.failing
        restored = embedded_tests.restored(self._source, add_removed=False)
        if not self._tests and not restored:
            return dropped
        self._found.old_tests = old_tests = self._run_old_tests(restored) if self._source else base
        if not self._source:
            asked_for = all(map(self._rules.is_test, self._task.files))
            return dropped if asked_for else dropped | turned_green
        # A strict xfail, which the base reports as skipped, fails once its bug is fixed.
        hidden = old_tests.failing - fixed.failing - base.having(Status.SKIPPED)
        if not old_tests.has_results:
            if restored and old_tests.failed_a_test:  # In a command that writes no report.
                return dropped | (hidden or set(restored))
            # Test files that do not load with the new source count as bent, all of them.
            return dropped | (hidden or (base.ran if self._tests else set()))
        # A test that the base could not load or reach shows in `old_tests` alone.
        return dropped | hidden | old_tests.dropped_since(base) | fixed.dropped_since(old_tests)

    def _prove(self, base: Run, fixed: Run) -> None:
        """Finds the tests that fail twice without the fix and pass twice with it."""
        found, bent_to_pass = self._found, base.failing & self._found.bent
        first = self._run(self._tests, is_expected=lambda _: True)
        turned_green = self._failing_without_fix(fixed.passed - bent_to_pass, base, first, 1)
        if not turned_green:
            return
        second = self._run(self._tests, 2, alone=True)
        failing_again = self._failing_without_fix(turned_green, base, second, 2)
        if self._runner.has_collided(self._command, first):  # Then the others are not flaky.
            turned_green = failing_again | (turned_green & base.failing)
        fixed_again = self._run(self._changes)
        found.proving = failing_again & fixed_again.passed
        found.flaky |= (turned_green - found.proving) | (fixed_again.failing ^ fixed.failing)
        if newly_failing := fixed_again.failing - base.failing:
            self._record_flaky(newly_failing)

    def _failing_without_fix(self, among: set[str], base: Run, run: Run, repeat: int) -> set[str]:
        if self._tests and not run.has_results:
            run = Run()
        failing = among & _failing_for_the_bug(run, base)
        # An old test that the fix's test files keep from running here may still be proof.
        not_failing = run.having(Status.PASSED, Status.SKIPPED, Status.FLAKY)
        if silent := (among & base.failing) - failing - not_failing:
            failing |= silent & _failing_for_the_bug(self._run((), repeat), base)
        return failing

    def _record_broken(self, tests: set[str]) -> None:
        found = self._found
        found.broken, found.failure = tests, f"{found.run.ending}; failing: {listed(sorted(tests))}"

    def _record_flaky(self, tests: set[str]) -> None:
        self._found.flaky |= tests
        self._found.unjudged = (
            f"flaky tests both failed and passed on the same tree: {listed(sorted(tests))}"
        )

    def _run_old_tests(self, restored: dict[str, Change]) -> Run:
        return self._run([restored.get(change.path, change) for change in self._source])

    def _run(
        self,
        applied: Sequence[Change],
        repeat: int = 1,
        *,
        alone: bool = False,
        is_expected: Callable[[Run], bool] | None = None,
    ) -> Run:
        command, like, expected = self._command, self._found.run, is_expected or self._is_as_good
        run = self._runner.run(command, applied, repeat, like, alone=alone, is_expected=expected)
        if run.flaky and applied == self._changes:
            self._record_flaky(set(run.flaky))
        return run

    def _is_as_good(self, run: Run) -> bool:
        """As the base, which is not run for a check that just passes."""
        if not (run.code or run.tests):
            return True
        base = self._runner.run(self._command, (), like=run)
        return run.has_results == base.has_results and not run.is_worse_than(base)


def _failing_for_the_bug(run: Run, base: Run) -> set[str]:
    """The tests whose failure can be proof. A failed import or fixture counts only if the base
    has it too, since a new one would fail for any code."""
    not_started = run.having(Status.UNLOADABLE, Status.ERRORED)
    return run.having(Status.FAILED) | {t for t in not_started if base.tests.get(t) == run.tests[t]}
