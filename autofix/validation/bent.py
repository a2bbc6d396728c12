"""Finds tests of the base that pass, or are silent, only because the fix has changed them."""

from autofix.model import Task
from autofix.validation.edited_tests import EditedTests
from autofix.validation.run import Run
from autofix.validation.runners.report import Status
from autofix.validation.trials import Trials


def bent_tests(trials: Trials, edited: EditedTests, task: Task) -> set[str]:
    runner, base, fixed = trials.runner, trials.base, trials.fixed
    dropped, turned_green = fixed.dropped_since(base), base.failing - fixed.failing
    if not runner.tests and not edited.restored:
        return dropped
    if not runner.source:
        return dropped if all(map(runner.is_test, task.files)) else dropped | turned_green
    with_old_tests = [edited.restored.get(change.path, change) for change in runner.source]
    if (concerned := None if base.crashed else edited.old_tests(base)) is not None:
        tests = (concerned | turned_green) - base.having(Status.SKIPPED) - fixed.failing
        if not tests:
            return dropped
        if old := trials.some(with_old_tests, tests, base):
            bent = _compare(base.only(tests), old, fixed) if old.tests else set()
            if old.tests and not trials.fails_when_picked_out(bent):
                return dropped | bent
    old = trials.whole(with_old_tests)
    if old.has_results:
        return dropped | _compare(base, old, fixed)
    hidden = old.failing - fixed.failing - base.having(Status.SKIPPED)
    if edited.restored and old.failed_a_test:  # In a command that writes no report.
        return dropped | (hidden or set(edited.restored))
    # Test files that do not load with the new source count as bent, all of them.
    return dropped | (hidden or (base.ran if runner.tests else set()))


def _compare(base: Run, old: Run, fixed: Run) -> set[str]:
    """`old` is the base's tests on the new source."""
    # A strict xfail, which the base reports as skipped, fails once its bug is fixed.
    hidden = old.failing - fixed.failing - base.having(Status.SKIPPED)
    # A test that the base could not load or reach shows in `old` alone.
    return hidden | old.dropped_since(base) | fixed.dropped_since(old)
