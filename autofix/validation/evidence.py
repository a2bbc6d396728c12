"""Asks one check about a candidate. The whole check runs on two trees, and parts on two more:

                   the base's tests          the fix's tests
    base source    what already fails        the proof (`proof.py`)
    new source     bent tests (`bent.py`)    what the fix breaks

A tree is run only if it can change the answer.
"""

from dataclasses import replace

from autofix.model import Task
from autofix.patterns import matches
from autofix.text import listed
from autofix.validation import embedded_tests, lint, proof
from autofix.validation.bent import bent_tests
from autofix.validation.edited_tests import EditedTests
from autofix.validation.finding import Finding
from autofix.validation.plan import SCRIPTS
from autofix.validation.probed_code import ProbedCode
from autofix.validation.run import NOT_FOUND, Run
from autofix.validation.runners.report import Status
from autofix.validation.trials import Trials
from autofix.validation.weakened_checks import changes_runner_settings, tampers_with_runner


class Evaluation:
    def __init__(self, trials: Trials, task: Task, code: ProbedCode) -> None:
        self._trials, self._task, self._code = trials, task, code
        self._runner, self._command = trials.runner, trials.command
        command = trials.command
        self._found = Finding(command.name, command.covers, command.shown, command.built_in)

    def finding(self, *, only_breakage: bool = False) -> Finding:
        found, trials = self._found, self._trials
        found.run = fixed = trials.run_the_fix()
        if fixed.installed_copies:
            found.unjudged = (
                f"it imported an installed copy of {listed(fixed.installed_copies)}, "
                "not the worktree's. Install the package as editable"
            )
            return found
        found.unjudged = self._why_unreliable(fixed)
        if self._command.issue:
            self._judge_the_replay(fixed)
        elif fixed.has_results:
            self._judge_each_test(fixed, only_breakage=only_breakage)
        elif fixed.code or fixed.languages or self._command.runs_tests:
            self._compare_exits(trials.base, fixed)
        is_plain_pass = not (fixed.tests or fixed.code or found.failure or found.unjudged)
        if is_plain_pass and not (self._command.built_in or only_breakage):
            # No report would show that a test is gone, so removed ones are put back too.
            source = self._runner.source
            restored = embedded_tests.restored(source, add_removed=True)
            if restored and trials.whole([restored.get(c.path, c) for c in source]).failed_a_test:
                found.bent = set(restored)
        if trials.flaky:
            found.doubt_for(trials.flaky)
        if found.broken:
            self._runner.baselines.last_broken[self._question] = found.run.only(found.broken)
        return found

    @property
    def _question(self) -> tuple[str, str]:
        return self._task.id, self._runner.base_key(self._command)

    def last_failure_again(self) -> Finding | None:
        """Runs the tests that failed the last attempt. While one fails, all else can wait."""
        trials, changes = self._trials, self._runner.changes
        last = self._runner.baselines.last_broken.pop(self._question, None)
        if not last or not self._task.id:
            return None
        first = trials.some(changes, last.failing, last)
        if not first or not (failing := first.failing & last.failing):
            return None
        second = trials.some(changes, failing, last, alone=True)
        if not second or not failing <= second.failing:
            trials.flaky |= failing & second.passed if second else set()
            return None
        trials.fixed = second
        if trials.fails_when_picked_out(failing):
            return None
        self._found.run = second
        self._found.fail_for(failing)
        self._runner.baselines.last_broken[self._question] = second.only(failing)
        return self._found

    def _why_unreliable(self, fixed: Run) -> str | None:
        """Why a pass would not be a pass of the tree that is pushed."""
        changes = self._runner.changes
        changed = {change.path for change in changes}
        rewrote = [
            path
            for path in fixed.rewrote
            # Data that it regenerates on the base as well is no part of the fix.
            if path in changed
            or matches(path, ("*.py", *SCRIPTS))
            or path not in self._trials.base.rewrote
        ]
        if rewrote:
            return f"it changed {listed(rewrote)}, so it ran on another tree than is pushed"
        tampering = [c.path for c in changes if tampers_with_runner(c, self._task)]
        if tampering and not self._command.built_in:
            return f"{listed(tampering)} adds code that reaches into the test runner or its report"
        return fixed.wrong_code or fixed.incomplete

    def _compare_exits(self, base: Run, fixed: Run) -> None:
        """Judges by exit status, for a fix that has no per-test results."""
        found, newly_failing = self._found, fixed.failing - base.failing
        if fixed.code == 0 and not base.has_results:
            if self._command.writes_junit:
                found.unjudged = "it reported no test in {junit}"
        elif fixed.code == NOT_FOUND and (base.code or base.had_no_file):
            found.unjudged = self._missing_program(fixed, base)
        elif fixed.messages and base.messages and fixed.code == base.code:
            self._compare_messages(base, fixed)
        elif base.code and not base.has_results and not (base.tests and newly_failing):
            found.unjudged = (
                f"it fails on the base too: it {base.ending}. {self._runner.advice(base)}"
            )
        elif newly_failing:
            found.fail_for(newly_failing)
        elif (self._command.writes_junit or base.ran) and not fixed.ran:
            found.failure = f"{fixed.ending} and reported no test that ran"
        else:
            found.failure = fixed.ending

    def _missing_program(self, fixed: Run, base: Run) -> str:
        said = fixed.output.strip().rpartition("\n")[2]
        return f"a program is missing: {said}. Check this run's PATH. {self._runner.advice(base)}"

    def _compare_messages(self, base: Run, fixed: Run) -> None:
        found = self._found
        if new := lint.new_messages(base.messages, fixed.messages, self._runner.changes):
            found.failure = f"it has findings that the base lacks: {listed(map(str, new), 2)}"
            found.run = replace(fixed, output="\n".join(map(str, new[:50])))
        else:
            found.note = "it has only findings that the base has too"

    def _judge_the_replay(self, fixed: Run) -> None:
        found = self._found
        if fixed.code == NOT_FOUND:
            found.unjudged = self._missing_program(fixed, fixed)
        elif fixed.code:
            found.failure = f"it still shows the issue's failure: it {fixed.ending}"
        elif not found.unjudged:
            proof.prove_by_command(self._trials, found, self._task)

    def _judge_each_test(self, fixed: Run, *, only_breakage: bool) -> None:
        found, trials, runner = self._found, self._trials, self._runner
        edited = EditedTests(runner, trials.base, fixed)
        trials.moved = edited.same_for_a_moved_test
        base = trials.base
        self._find_broken(base, fixed)
        if found.failure or only_breakage:
            return
        found.already_failing = base.failing & fixed.failing
        doubt = runner.why_not_excused(self._command, base, found.already_failing)
        if fixed.crashed:
            doubt = "the runner crashes on the base too, before it has come to every test"
        found.unjudged = found.unjudged or doubt
        found.flaky |= fixed.having(Status.FLAKY)
        found.bent = bent_tests(trials, edited, self._task) - found.flaky - trials.flaky
        found.compared = edited.files_that_ran()
        is_trusted = not (found.unjudged or trials.flaky)
        if is_trusted and runner.source and not changes_runner_settings(runner.source, self._task):
            proof.prove_by_tests(trials, found, edited, self._code)
        if not fixed.places and runner.tests:
            found.note = "its tests cannot be selected, so all of them ran each time"

    def _find_broken(self, base: Run, fixed: Run) -> None:
        found, trials, changes = self._found, self._trials, self._runner.changes
        if newly_failing := fixed.failing - base.failing:
            # One more run tells a broken test from a flaky one. Neither counts as a pass.
            again = trials.some(changes, newly_failing, fixed, alone=True)
            if not again or newly_failing <= again.passed:  # They may fail only among the others.
                again = trials.whole(changes, alone=True)
            if broken := newly_failing - again.passed:
                trials.require_passing_base(broken)
                found.fail_for(broken)
                return
            if not again.crashed:  # A crash takes down whichever test runs beside it.
                trials.flaky |= newly_failing
                return
        if fixed.crashed and not base.crashed:
            found.failure = f"it {fixed.ending} before it had come to every test"
        elif fixed.failing == base.failing and fixed.code not in (0, base.code):
            found.failure = f"{fixed.ending}, and on the base it {base.ending}"
