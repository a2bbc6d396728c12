"""`autofix heal ui pr`: the recorded heals as one task, through the usual pipeline."""

import json
import posixpath
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from autofix.config import Check
from autofix.errors import AutofixError
from autofix.heal.ui import rewrite, store
from autofix.heal.ui.rewrite import CannotRewrite, Edit, Source
from autofix.model import (
    Candidate,
    Decision,
    DecisionKind,
    Fix,
    Issue,
    IssueStatus,
    Task,
    Verdict,
    digest,
)
from autofix.pipeline import preflight
from autofix.pipeline.admission import Admission
from autofix.pipeline.assignment import Assignment
from autofix.pipeline.deliver import deliver
from autofix.pipeline.destinations import ToPullRequest
from autofix.pipeline.failures import ending_on_error
from autofix.pipeline.fixers import NoFixer
from autofix.pipeline.interruption import until_interrupted
from autofix.pipeline.issue_record import IssueRecord
from autofix.pipeline.result import Result
from autofix.pipeline.run import Watch, open_run, open_validator
from autofix.project import Project
from autofix.state.journal import Fact
from autofix.text import listed, log
from autofix.validation.validator import Validator
from autofix.workspace import trees
from autofix.workspace.git import Git, fields
from autofix.workspace.worktree import Worktree

_DRAFT = Decision(
    DecisionKind.DRAFT, ("a person should confirm that each new locator means the same element",)
)
_SHOWN = ("tag", "role", "text", "label", "test_id", "id", "name", "class", "href", "xpath")

Heal = Mapping[str, Any]


@dataclass
class _Plan:
    edits: set[Edit] = field(default_factory=set)
    tests: list[str] = field(default_factory=list)
    heals: dict[tuple[str, str, str], Heal] = field(default_factory=dict)
    """By file, old locator and new locator."""


def propose(
    project: Project,
    directory: Path,
    pytest_arguments: Sequence[str],
    watch: Watch,
    *,
    retry: bool,
) -> Result:
    folder, heals = _recorded(project.git.root, directory)
    if not heals:
        return Result([])
    project = replace(project, has_backlog=False)
    with open_run(project, "heal ui pr", watch) as run:
        upstream = preflight.connect(project)
        base = project.remote.base_commit()
        files = trees.Files(project.git, base)
        sources = [Source(path, files.read(path)) for path in files.blobs if path.endswith(".py")]
        plan = _plan(heals, sources, folder)
        if not plan.edits:
            raise AutofixError(
                f"no healed locator can be rewritten in {project.remote.base_name}. "
                "Push the tests if they are new, or change the locators by hand."
            )
        validator = _validator(project, plan, folder, pytest_arguments)
        preflight.verify(run, upstream, agents=False)
        issue = Issue(_task(plan), store.HEALS, IssueStatus.OPEN, "UX")
        record = IssueRecord(run, upstream.write_back, issue, _DRAFT)
        run.journal.set_fact(Fact.COMPARISONS, issue.id, value=json.dumps(_comparisons(plan)))
        candidate = Candidate(base, _tree(project.git, base, sources, plan))
        fix = Fix(candidate, "Rewrite the locators that were healed in the browser.", attempts=1)
        with until_interrupted(run.events) as ending, ending_on_error(record):
            Admission(project, run.journal, upstream).admit(record, retry=retry)
            branch = project.branch(project.branch_name(issue.id))
            branch.require_ours()
            assignment = Assignment(record, lambda _: fix, NoFixer(), validator, run.pool)
            deliver([assignment], ToPullRequest(branch, upstream.forge, project.remote.base))
        return ending.result([record])


def _recorded(root: Path, directory: Path) -> tuple[str, dict[str, list[Heal]]]:
    """Pytest's root folder in the repo, and for each test the heals that change a locator."""
    here = directory.resolve()
    for folder in (here, *here.parents):
        if folder.is_relative_to(root.resolve()) and (folder / store.HEALS).exists():
            tests = store.read(folder / store.HEALS, "tests").items()
            found = {test: [h for h in heals.values() if h["rewrite"]] for test, heals in tests}
            inside = str(folder.relative_to(root.resolve()))
            return inside, {test: heals for test, heals in found.items() if heals}
    return ".", {}


def _plan(heals: Mapping[str, list[Heal]], sources: list[Source], folder: str) -> _Plan:
    """A test's heals go in together or not at all, since only then can it prove them."""
    plan = _Plan()
    for test, own in sorted(heals.items()):
        edits, named = set(plan.edits), {}
        try:
            for heal in own:
                statements = [
                    [posixpath.normpath(f"{folder}/{file}"), *rest]
                    for file, *rest in heal["rewrite"]["statements"]
                ]
                found = rewrite.edits({**heal["rewrite"], "statements": statements}, sources)
                edits.update(found)
                if _overlap(edits):
                    raise CannotRewrite("another heal gives it another new locator")
                old = ".".join(heal["rewrite"].get("calls", [heal["locator"]]))
                named[found[-1].path, old, heal["rewrite"]["shown"]] = heal
        except CannotRewrite as why:
            log.warning(f"{test} is left out: {heal['locator']}: {why}")
        else:
            plan = _Plan(edits, [*plan.tests, test], named | plan.heals)
    return plan


def _overlap(edits: set[Edit]) -> bool:
    ordered = sorted(edits)
    return any(a.path == b.path and b.start < a.end for a, b in pairwise(ordered))


def _task(plan: _Plan) -> Task:
    lines = [
        f"- {path}: `{old}` becomes `{new}` ({heal['strategy']})"
        for (path, old, new), heal in sorted(plan.heals.items())
    ]
    count = len(lines)
    return Task(
        f"UI-{digest(sorted(plan.heals))[:8]}",
        f"Mend {count} broken {'locators' if count > 1 else 'locator'}",
        "\n".join(["These locators no longer match, and were healed in the browser.", "", *lines]),
        tuple(sorted({edit.path for edit in plan.edits})),
    )


@dataclass(frozen=True, kw_only=True)
class _HealedTestsValidator(Validator):
    """Passes only if each healed test fails on the base and passes with the new locators."""

    doubts_relevance = False
    tests: Sequence[str]
    base_name: str

    def validate(self, worktree: Worktree, task: Task, candidate: Candidate) -> Verdict:
        verdict = super().validate(worktree, task, candidate)
        unproven = [test for test in self.tests if test not in verdict.proving]
        if verdict.failure or not unproven:
            return verdict
        why = (
            f"no proof that {listed(unproven)} fails on {self.base_name} and "
            "passes with the new locators. Is the redesign there, and does the test run there?"
        )
        return replace(verdict, failure=why)


def _validator(project: Project, plan: _Plan, folder: str, arguments: Sequence[str]) -> Validator:
    """Here a test file is the fix, not its proof. That is sound since only locators change."""
    config = project.config
    # The line goes into the pull request, where a path of this machine is of no use.
    on_path = Path(shutil.which("python") or "").parent == Path(sys.executable).parent
    line = shlex.join(
        ["python" if on_path else sys.executable, "-m", "pytest", *arguments, *plan.tests]
    )
    check = Check(name="healed tests, healing off", run=f"{line} --junitxml={{junit}}", cwd=folder)
    # On the base, each of them sits through a driver's time-out.
    check = check.model_copy(update={"timeout": check.timeout + 60 * len(plan.tests)})
    triage = config.triage.model_copy(update={"tests": []})
    checks = [check, *(other for other in config.checks if not other.proves)]
    config = config.model_copy(update={"triage": triage, "checks": checks})
    usual = vars(open_validator(replace(project, config=config)))
    return _HealedTestsValidator(**usual, tests=plan.tests, base_name=project.remote.base_name)


def _tree(git: Git, base: str, sources: list[Source], plan: _Plan) -> str:
    entries = []
    for source in sources:
        if any(edit.path == source.path for edit in plan.edits):
            mode = fields(git("--literal-pathspecs", "ls-tree", "-z", base, source.path))[0][:6]
            blob = git("hash-object", "-w", "--stdin", stdin=rewrite.apply(source, plan.edits))
            entries.append((mode, blob, source.path))
    return trees.with_entries(git, base, entries)


def _comparisons(plan: _Plan) -> list[dict[str, Any]]:
    return [
        {
            "title": f"{path}, by {heal['strategy']}",
            "score": heal["score"],
            "reasons": heal["reasons"],
            "pictures": [heal[side].get("picture", "") for side in ("old", "new")],
            "rows": [
                ["locator", old, new],
                *(
                    [key.replace("_", " "), heal["old"].get(key, ""), heal["new"].get(key, "")]
                    for key in _SHOWN
                    if heal["old"].get(key) or heal["new"].get(key)
                ),
            ],
        }
        for (path, old, new), heal in sorted(plan.heals.items())
    ]
