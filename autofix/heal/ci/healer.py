"""Reproduce, fix, rerun: from one failed check to its heal."""

from dataclasses import dataclass, field, replace

from autofix.config import Check
from autofix.errors import Declined, Interrupted, Outage, Postponed
from autofix.heal.ci import cause
from autofix.heal.ci.fixer import HealRecord, KnownPatchesFirst
from autofix.heal.ci.judge import HealValidator
from autofix.heal.ci.outcome import Failure, Heal, Status
from autofix.heal.ci.rerun import Match, Reproduction, Rerun, reproduce
from autofix.heal.ci.store import HealStore
from autofix.heal.ci.task import TaskBuilder
from autofix.model import Candidate, Fix, Step, Task
from autofix.pipeline.assignment import Assignment
from autofix.pipeline.deliver import deliver
from autofix.pipeline.destinations import Destination
from autofix.pipeline.failures import INTERRUPTED
from autofix.pipeline.fixers import AgentFixer
from autofix.pipeline.record import Progress
from autofix.pipeline.run import Run
from autofix.validation.run import Run as CheckRun
from autofix.workspace import trees
from autofix.workspace.issue_files import save_patch

_MOST_REPLAYS = 3


@dataclass
class Healer:
    """Heals the checks of one commit, in turn."""

    run: Run
    store: HealStore
    head: str
    since: str | None
    """Where the change under test began."""
    committed: list[Check] = field(default_factory=list)
    """Checks that this run has healed by a commit. The next patch must not break them again."""

    def heal(self, failure: Failure) -> Heal:
        try:
            self.run.errors.require_going()
            return self._heal(self.store.heals_file().next_id(), failure)
        except (Outage, Postponed, Interrupted) as error:
            return Heal(failure, Status.DEFERRED, str(error) or INTERRUPTED)
        except Declined as reason:
            return Heal(failure, Status.SKIPPED, str(reason))

    def advance(self, heal: Heal, commit: str) -> None:
        """The heal was pushed, so the next starts from it."""
        self.head = commit
        self.committed.append(Check.model_construct(name=heal.failure.check, run=heal.line))

    def _heal(self, id: str, failure: Failure) -> Heal:
        project = self.run.project

        def unchanged(rerun: Rerun) -> CheckRun:
            with self.run.pool.lease(id, self.head) as worktree:
                head = Candidate(self.head, worktree.base_tree)
                return rerun.on(worktree, head, self.run.validator)

        self.run.watch(Progress(id, Step.REPRODUCE, 0, None))
        builder = TaskBuilder(project.git, self.head, self.since, failure)
        found = reproduce(failure, project.config, builder.present, unchanged)
        output = "" if found.obstacle else found.run.output
        builder.failure = failure = replace(failure, log=failure.log or output)
        why = cause.of(failure.log, failure.check, output)
        command = found.rerun.shown if found.rerun else failure.shown
        heal = Heal(failure, Status.PENDING_VERIFY, why.diagnosis, why, command=command)
        if found.match == Match.PASSES:
            return self._passes_unchanged(heal, found.run)
        validator = self._validator(found, why, failure)
        scope = dict.fromkeys([*builder.scope, *builder.named_in(output)])
        files = [path for path in scope if not validator.rules.protects(path)]
        task = builder.task(
            id, files, validator.rerun, self.store.heals_file().with_key(why.key, finer=True)
        )
        if (step := failure.step) and step.uses and not validator.rerun:
            heal.summary = (
                f"An action is never patched. Pin {step.uses} to a commit that "
                f"worked, or change its `with:` settings in {step.path}."
            )
        if not heal.summary or (builder.named and why.is_known):
            self._fix(task, validator, heal)
        # A check that has come to pass by itself would vouch for any patch.
        if validator.rerun and not (again := unchanged(validator.rerun)).code:
            return self._passes_unchanged(heal, again)
        _conclude(heal, validator, self.head)
        return heal

    def _validator(self, found: Reproduction, why: cause.Cause, failure: Failure) -> HealValidator:
        usual, own = self.run.validator, found.rerun and found.rerun.shown
        config, triage = usual.config, usual.config.triage
        checks = [
            *(check for check in config.checks if check.run != own and not check.proves),
            *self.committed,
        ]
        triage = triage.model_copy(update={"protected": [*triage.protected, "/.learnings/"]})
        config = config.model_copy(update={"checks": checks})
        rules = replace(usual.rules, triage=triage)
        return HealValidator(
            config, rules, usual.baselines, found=found, cause=why, has_pr=bool(failure.pr)
        )

    def _fix(self, task: Task, validator: HealValidator, heal: Heal) -> None:
        """Finds a patch. Whether it is committed depends on the heal's status, so not yet."""
        project, record = self.run.project, HealRecord(self.run, task)
        start = Fix(Candidate(self.head, project.git.tree_of(self.head)))
        # With no check to run, a second attempt would know no more than the first.
        agent = AgentFixer(project, record, project.config.attempts if validator.rerun else 1)
        known = self.store.patches(validator.cause.key)[:_MOST_REPLAYS] if validator.rerun else []
        fixer, pool = KnownPatchesFirst(agent, start, known), self.run.pool
        assignment = Assignment(
            record, lambda _: start, fixer, validator, pool, setup_may_fail=True
        )
        deliver([assignment], Destination())
        if record.error:
            raise record.error
        heal.fix = fix = record.fix
        assert fix and fix.verdict
        if fixer.replayed:
            heal.cause, heal.replayed = replace(validator.cause, key=fixer.replayed.key), True
        if fix.passed:
            heal.patch, heal.files = trees.patch(project.git, fix.candidate), fix.verdict.files
            heal.summary = f"{fix.summary} {heal.summary}".strip() or f"Change {heal.files[0]}"
        else:
            save_patch(project.git, task.id, fix.candidate)

    def _passes_unchanged(self, heal: Heal, run: CheckRun) -> Heal:
        heal = Heal(heal.failure, Status.FLAKY, heal.diagnosis, heal.cause, command=heal.command)
        heal.evidence = "The check passes here with no change: it is flaky, or particular to CI."
        if self.committed:
            heal.status = Status.SKIPPED
            heal.evidence = f"The check passes on {self.head[:12]}, which healed another check."
        heal.note(run)
        return heal


def _conclude(heal: Heal, validator: HealValidator, head: str) -> None:
    """Gives the heal its status and evidence. The check has failed once more on `head`."""
    fix, times = heal.fix, validator.found.times
    doubts = "; ".join(fix.verdict.draft_reasons) if fix and fix.verdict else ""
    if not validator.rerun:
        heal.evidence = (
            f"The check cannot be run here: {validator.found.obstacle}. What would verify a fix is "
            f"a pass of {heal.failure.check} in CI, with the patch applied."
        )
        if doubts:
            heal.evidence += f" The patch {doubts}."
        return
    assert fix and fix.verdict
    rerun, run = validator.runs.get(fix.candidate.tree, (validator.rerun, validator.found.run))
    heal.command, heal.line = rerun.shown, rerun.line
    heal.note(run)
    if not fix.passed:
        heal.status = Status.ABANDONED
        heal.evidence = f"No fix in {fix.attempts} attempts. The last: {fix.verdict.failure}."
    elif doubts:
        rest = ", and a pass in CI." if run.code else ". The check passes with it."
        heal.evidence = f"The patch {doubts}. What would verify it is a person's review{rest}"
    else:
        heal.status = Status.VERIFIED
        heal.evidence = (
            f"The check failed {times + 1} times of {times + 1} on {head[:12]}, "
            f"and passed {times} of {times} with the patch."
        )
