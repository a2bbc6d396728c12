"""Reproduce, fix, rerun: from one failed check to its heal."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from autofix.config import Check
from autofix.errors import Outage, Postponed
from autofix.heal.ci import cause
from autofix.heal.ci.judge import Gate
from autofix.heal.ci.outcome import Failure, Heal
from autofix.heal.ci.rerun import Likeness, Reproduction, Rerun, reproduce
from autofix.heal.ci.store import Memory
from autofix.heal.ci.task import Brief
from autofix.model import Candidate, Fix, Task
from autofix.pipeline import attempts as steps
from autofix.pipeline.fixers import Workshop
from autofix.pipeline.run import Session
from autofix.validation.run import Run
from autofix.workspace import trees
from autofix.workspace.git import GitError
from autofix.workspace.issue_files import save_patch
from autofix.workspace.worktree import Worktree

Say = Callable[[str], None]
_MOST_REPLAYS = 3


@dataclass
class _Witness:
    session: Session
    id: str
    costs: list[float]
    say: Say

    def step(self, name: str, attempt: int) -> None:
        self.say(f"{self.id}: {name}, attempt {attempt}")

    def allowance(self, fix: Fix) -> float:
        return steps.allowance(self.session.config.budget, fix, sum(self.costs))

    def paid(self, usd: float | None) -> None:
        if usd:
            self.costs.append(usd)
            self.session.journal.add_cost(self.session.id, self.id, usd)

    def keep(self, fix: Fix) -> None:
        if (verdict := fix.verdict) and verdict.failure:
            event = "attempt refused" if verdict.refused else "attempt failed"
            self.session.record(event, self.id, verdict.failure, "P0" * verdict.refused)


@dataclass
class Healer:
    """Heals the checks of one commit, in turn."""

    session: Session
    memory: Memory
    head: str
    since: str | None
    """Where the change under test began."""
    costs: list[float]
    """Of the whole run."""
    say: Say
    committed: list[Check] = field(default_factory=list)
    """Checks that this run has healed by a commit. The next patch must not break them again."""

    def heal(self, failure: Failure) -> Heal:
        id = self.memory.ledger().next_id()
        self.say(f"{id}: reproducing {failure.check}")
        try:
            with self.session.pool.lease(id, self.head) as worktree:
                return self._heal(worktree, id, failure)
        except (Outage, Postponed) as error:
            return Heal(failure, "deferred", str(error))

    def advance(self, heal: Heal, commit: str) -> None:
        """The heal was pushed, so the next starts from it."""
        self.head = commit
        self.committed.append(Check.model_construct(name=heal.failure.check, run=heal.line))

    def _heal(self, worktree: Worktree, id: str, failure: Failure) -> Heal:
        session, usual = self.session, self.session.workshop.validator

        def unchanged(rerun: Rerun) -> Run:
            return rerun.on(worktree, Candidate(self.head, worktree.base_tree), usual)

        brief = Brief(session.git, self.head, self.since, failure)
        found = reproduce(failure, session.config, brief.present, unchanged)
        output = "" if found.obstacle else found.run.output
        brief.failure = failure = replace(failure, log=failure.log or output)
        why = cause.of(failure.log, failure.check, output)
        command = found.rerun.shown if found.rerun else failure.shown
        heal = Heal(failure, "pending-verify", why.diagnosis, why, command=command)
        if found.likeness == Likeness.PASSES:
            return self._passes_unchanged(heal, found.run)
        gate = self._gate(found, why, failure)
        scope = dict.fromkeys([*brief.scope, *brief.named_in(output)])
        files = [path for path in scope if not gate.rules.protects(path)]
        task = brief.task(id, files, gate.rerun, self.memory.ledger().kin(why.key, finer=True))
        if (step := failure.step) and step.uses and not gate.rerun:
            heal.summary = (
                f"An action is never patched. Pin {step.uses} to a commit that "
                f"worked, or change its `with:` settings in {step.path}."
            )
        if not heal.summary or (brief.named and why.is_known):
            self._fix(worktree, task, gate, heal)
        # A check that has come to pass by itself would vouch for any patch.
        if gate.rerun and not (again := unchanged(gate.rerun)).code:
            return self._passes_unchanged(heal, again)
        gate.judge(heal, self.head)
        return heal

    def _gate(self, found: Reproduction, why: cause.Cause, failure: Failure) -> Gate:
        usual, own = self.session.workshop.validator, found.rerun and found.rerun.shown
        config, triage = usual.config, usual.config.triage
        checks = [*(check for check in config.checks if check.run != own), *self.committed]
        triage = triage.model_copy(update={"protected": [*triage.protected, "/.learnings/"]})
        config = config.model_copy(update={"checks": checks})
        rules = replace(usual.rules, triage=triage)
        return Gate(config, rules, usual.baselines, found=found, cause=why, has_pr=bool(failure.pr))

    def _fix(self, worktree: Worktree, task: Task, gate: Gate, heal: Heal) -> None:
        session = self.session
        fix = self._replay(worktree, task, gate, heal) if gate.rerun else None
        if not fix:
            workshop = Workshop(session.project, session.pool)
            workshop.validator = gate
            witness = _Witness(session, task.id, self.costs, self.say)
            start = Fix(Candidate(self.head, worktree.base_tree))
            workshop.lay_out(worktree, start)
            # With no check to run, a second attempt would know no more than the first.
            attempts = session.config.attempts if gate.rerun else 1
            fix = workshop.iterate(worktree, task, start, workshop.crew(), witness, attempts)
        assert fix.verdict
        heal.fix = fix
        if fix.passed:
            heal.patch, heal.files = trees.patch(session.git, fix.candidate), fix.verdict.files
            heal.summary = f"{fix.summary} {heal.summary}".strip() or f"Change {heal.files[0]}"
        else:
            save_patch(session.git, task.id, fix.candidate)

    def _replay(self, worktree: Worktree, task: Task, gate: Gate, heal: Heal) -> Fix | None:
        for entry, patch in self.memory.patches(gate.cause.key)[:_MOST_REPLAYS]:
            with suppress(GitError):  # It does not apply.
                candidate = Candidate(self.head, trees.apply(self.session.git, self.head, patch))
                verdict = gate.validate(worktree, task, candidate)
                if not verdict.failure and not verdict.draft_reasons:
                    heal.cause, heal.replayed = replace(gate.cause, key=entry.key), True
                    return Fix(candidate, f"Apply the patch of {entry.id} again", verdict=verdict)
        return None

    def _passes_unchanged(self, heal: Heal, run: Run) -> Heal:
        heal = Heal(heal.failure, "flaky", heal.diagnosis, heal.cause, command=heal.command)
        heal.evidence = "The check passes here with no change: it is flaky, or particular to CI."
        if self.committed:
            heal.status = "skipped"
            heal.evidence = f"The check passes on {self.head[:12]}, which healed another check."
        heal.note(run)
        return heal
