"""Runs a challenger's tests. An objection counts only if its test fails here, twice."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import unified_diff

from autofix import secrets
from autofix.model import CheckResult, CheckState, TestFile, Verdict
from autofix.patterns import matches
from autofix.text import listed
from autofix.validation import guards
from autofix.validation.check_runner import CheckRunner
from autofix.validation.code import test_files
from autofix.validation.edited_tests import tests_named
from autofix.validation.finding import traces
from autofix.validation.guards import Rules
from autofix.validation.plan import Command
from autofix.validation.run import Run
from autofix.validation.runners.report import Selection, Status
from autofix.validation.weakened_checks import is_check_setting
from autofix.workspace.trees import Change

NAME = "challenger"
_MOST_CHARACTERS = 64_000


def tests_among(changes: Sequence[Change], rules: Rules) -> tuple[TestFile, ...]:
    """What counts of all that a challenger has written."""
    with_secrets = guards.added_secrets(changes)
    return tuple(
        TestFile(change.path, change.new)
        for change in changes
        if rules.is_test(change.path) and not (change.deleted or change.is_link)
        if not (is_check_setting(change.path) or matches(change.path, ["__mocks__/"]))
        if change.path not in with_secrets and change.growth <= _MOST_CHARACTERS
        if change.added or _gains_a_test(change)
    )


def _gains_a_test(change: Change) -> bool:
    edit = test_files.compare(change.path, change.old, change.new)
    return bool(edit.added) if edit else change.new.startswith(change.old)


def apply(
    runner: CheckRunner, checks: Sequence[Command], files: Sequence[Change], verdict: Verdict
) -> Verdict:
    """`files` are the challenger's changes to the candidate, whose `verdict` has passed."""
    regressions, unfixed, failures, ran = set[str](), set[str](), [], 0
    for command in checks:
        command = replace(command, selection=Selection(tuple(file.path for file in files)))
        on_the_fix = _with(runner.changes, files)
        first = runner.run(command, on_the_fix, is_expected=lambda _: True)
        ran += len(first.ran - _old_tests(first, files)) if first.tests else not first.code
        if not (failing := _objections(first, files, verdict, command)):
            continue
        failing &= _objections(runner.run(command, on_the_fix, alone=True), files, verdict, command)
        if not failing:
            continue
        base = runner.run(command, _with(runner.tests, files), alone=True)
        # A file that loads only on the base has all its tests broken by the fix.
        cannot_load = first.having(Status.UNLOADABLE) & failing
        passed = base.passed | (cannot_load - base.failing if base.passed else set())
        regressions |= failing & (passed if first.tests or base.code else failing)
        if first.tests or first.failed_a_test:
            unfixed |= failing - cannot_load
        failures.append(traces(first, failing) or first.output)
    shown = secrets.mask("\n\n".join([*map(_added_text, files), *failures]))
    if regressions:
        why = f"the {NAME}'s test passes on the base and fails with the fix"
        return Verdict(secrets.mask(f"{why}: {listed(sorted(regressions))}"), feedback=shown)
    if unfixed:
        why = secrets.mask(
            f"the {NAME}'s test fails with and without the fix: {listed(sorted(unfixed))}"
        )
        result = CheckResult(NAME, None, CheckState.FAILED, note=why)
        reasons, checks_so_far = (*verdict.draft_reasons, why), (*verdict.checks, result)
        return replace(verdict, draft_reasons=reasons, checks=checks_so_far, objection=shown)
    if ran:
        return _no_objection(verdict, "its tests pass")
    return replace(verdict, notes=(*verdict.notes, f"None of the {NAME}'s tests could be run"))


def without_a_test(verdict: Verdict, error: str | None) -> Verdict:
    if not error:
        return _no_objection(verdict, "it found nothing against the fix")
    why = secrets.mask(f"the {NAME} did not finish: {error}")
    checks = (*verdict.checks, CheckResult(NAME, None, CheckState.UNJUDGED, note=why))
    return replace(verdict, checks=checks, draft_reasons=(*verdict.draft_reasons, why))


def _no_objection(verdict: Verdict, note: str) -> Verdict:
    result = CheckResult(NAME, None, CheckState.PASSED, note=note)
    return replace(verdict, checks=(*verdict.checks, result))


def _with(changes: Sequence[Change], files: Sequence[Change]) -> list[Change]:
    return list({change.path: change for change in (*changes, *files)}.values())


def _objections(run: Run, files: Sequence[Change], verdict: Verdict, command: Command) -> set[str]:
    if not run.tests:
        return {command.name} if run.code else set()
    known = {*verdict.already_failing, *verdict.flaky} | _old_tests(run, files)
    own = set[str]().union(*(run.tests_in(file.path) for file in files))
    return (run.failing & (own or run.failing)) - known


def _old_tests(run: Run, files: Sequence[Change]) -> set[str]:
    """It may only add tests, so what it has made of those that were there does not count."""
    names = set()
    for file in files:
        old, new = (
            {(p.group, p.name) for p in test_files.parts(file.path, text) or () if p.is_test}
            for text in (file.old, file.new)
        )
        names |= {name for _, name in old} - {name for _, name in new - old}
    return set[str]().union(*(tests_named(run, name) for name in names))


def _added_text(file: Change) -> str:
    diff = unified_diff(file.old.splitlines(), file.new.splitlines(), lineterm="")
    text = file.new if file.added else "\n".join(list(diff)[2:])
    return f"{file.path}:\n{text[:8000].rstrip()}"
