"""`autofix heal ui pr`: the recorded heals as one task, through the usual pipeline."""

import json
import posixpath
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from autofix.config import Check
from autofix.errors import AutofixError
from autofix.heal.ui import rewrite, store
from autofix.heal.ui.rewrite import Edit, Source, Unplaced
from autofix.model import Candidate, Decision, Fix, Issue, Task, digest
from autofix.pipeline import batch, preflight
from autofix.pipeline import deliver as pipeline
from autofix.pipeline.fixers import Workshop
from autofix.pipeline.record import Job, Progress, Tally
from autofix.pipeline.result import Result
from autofix.pipeline.run import Session, open_session
from autofix.project import Project, log
from autofix.text import listed
from autofix.workspace import trees
from autofix.workspace.git import fields

_DRAFT = Decision(
    "draft", ("a person should confirm that each new locator means the same element",)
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
    watch: Callable[[Progress], None],
    *,
    retry: bool,
) -> Result:
    folder, heals = _recorded(project.git.root, directory)
    if not heals:
        return Result([])
    project = replace(project, has_backlog=False)
    with open_session(project, "heal ui pr") as session:
        preflight.connect(session)
        base = project.remote.base_commit()
        files = trees.Files(project.git, base)
        sources = [Source(path, files.read(path)) for path in files.blobs if path.endswith(".py")]
        plan = _plan(heals, sources, folder)
        if not plan.edits:
            raise AutofixError(
                f"no healed locator can be rewritten in {project.remote.base_name}. "
                "Push the tests if they are new, or change the locators by hand."
            )
        session.workshop = _workshop(session, plan, folder, pytest_arguments)
        preflight.verify(session, agents=False)
        job = Job(session, Tally(watch), Issue(_task(plan), store.HEALS, "open", "UX"), _DRAFT)
        session.journal.set_fact(f"comparisons {job.task.id}", json.dumps(_comparisons(plan)))
        with batch.stopping_on_signals() as stop, job.guarded():
            pipeline.admit(session, job, retry=retry)
            _deliver(session, job, Candidate(base, _tree(session, base, sources, plan)), plan)
        return Result([job.outcome] if job.outcome else [], interrupted=stop.is_set())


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
                trail = [
                    [posixpath.normpath(f"{folder}/{file}"), *rest]
                    for file, *rest in heal["rewrite"]["statements"]
                ]
                found = rewrite.edits({**heal["rewrite"], "statements": trail}, sources)
                edits.update(found)
                if _overlap(edits):
                    raise Unplaced("another heal gives it another new locator")
                old = ".".join(heal["rewrite"].get("calls", [heal["locator"]]))
                named[found[-1].path, old, heal["rewrite"]["shown"]] = heal
        except Unplaced as why:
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
        f"Mend {count} broken locator{'s' * (count > 1)}",
        "\n".join(["These locators no longer match, and were healed in the browser.", "", *lines]),
        tuple(sorted({edit.path for edit in plan.edits})),
    )


def _workshop(session: Session, plan: _Plan, folder: str, arguments: Sequence[str]) -> Workshop:
    """Here a test file is the fix, not its proof. That is sound since only locators change."""
    config = session.config
    # The line goes into the pull request, where a path of this machine is of no use.
    on_path = Path(shutil.which("python") or "").parent == Path(sys.executable).parent
    line = shlex.join(
        ["python" if on_path else sys.executable, "-m", "pytest", *arguments, *plan.tests]
    )
    check = Check(name="healed tests, healing off", run=f"{line} --junitxml={{junit}}", cwd=folder)
    # On the base, each of them sits through a driver's time-out.
    check = check.model_copy(update={"timeout": check.timeout + 60 * len(plan.tests)})
    triage = config.triage.model_copy(update={"tests": []})
    config = config.model_copy(update={"triage": triage, "checks": [check, *config.checks]})
    return Workshop(replace(session.project, config=config), session.pool)


def _tree(session: Session, base: str, sources: list[Source], plan: _Plan) -> str:
    git, entries = session.git, []
    for source in sources:
        if any(edit.path == source.path for edit in plan.edits):
            mode = fields(git("--literal-pathspecs", "ls-tree", "-z", base, source.path))[0][:6]
            blob = git("hash-object", "-w", "--stdin", stdin=rewrite.apply(source, plan.edits))
            entries.append((mode, blob, source.path))
    return trees.with_entries(git, base, entries)


def _deliver(session: Session, job: Job, candidate: Candidate, plan: _Plan) -> None:
    branch = session.branch(session.project.branch_name(job.task.id))
    branch.require_ours()
    job.step("setup", 0)
    with session.pool.lease(job.task.id, candidate.base, branch.name) as worktree:
        worktree.prepare(worktree.base_tree)
        fix = Fix(candidate, "Rewrite the locators that were healed in the browser.", attempts=1)
        fix = session.workshop.validate(worktree, job.task, fix, job)
    assert fix.verdict
    if fix.passed and (unproven := [t for t in plan.tests if t not in fix.verdict.proving]):
        why = (
            f"no proof that {listed(unproven)} fails on {session.project.remote.base_name} and "
            "passes with the new locators. Is the redesign there, and does the test run there?"
        )
        fix = replace(fix, verdict=replace(fix.verdict, failure=why))
    job.keep(fix)
    if fix.passed:
        job.branch, job.commit = branch.name, branch.commit(job.task, fix)
        pipeline.publish(session, [job], branch)
    else:
        job.fail()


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
