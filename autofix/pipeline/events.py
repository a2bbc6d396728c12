"""Writes events to the audit log, and tells a person of those that carry an alert."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from autofix.model import Alert, Fix, Outcome, OutcomeKind
from autofix.pipeline.notify import Notifier
from autofix.project import Project
from autofix.state.audit import AuditLog
from autofix.text import listed, log
from autofix.workspace.locks import LockHeld


class EventLog:
    def __init__(self, project: Project) -> None:
        self.run_id = uuid.uuid4().hex
        self.audit = AuditLog(project.state)
        self._has_warned = False
        self.notifier = Notifier(project.config.notify.urls, project.git.root.name)

    def start(self) -> None:
        with self._warning_once():
            if damage := self.audit.start():
                log.warning(damage)

    def record(
        self, event: str, issue: str | None = None, detail: str = "", alert: Alert | None = None
    ) -> None:
        with self._warning_once():
            self.audit.append(event, run=self.run_id, issue=issue, detail=detail, priority=alert)
        if alert:
            self.notifier.alert(alert, ": ".join(filter(None, [issue, event, detail])))

    def record_waiting(self, outcomes: Iterable[Outcome]) -> None:
        """Writes one entry for all the issues that one reason has deferred."""
        groups = defaultdict(list)
        for outcome in outcomes:
            if outcome.kind == OutcomeKind.DEFERRED:
                groups[outcome.error or ""].append(outcome.id)
        for reason, ids in groups.items():
            if len(ids) == 1:
                self.record(OutcomeKind.DEFERRED, ids[0], reason)
            else:
                self.record(OutcomeKind.DEFERRED, None, f"{reason}: {listed(ids, 20)}")

    def record_attempt(self, id: str, fix: Fix) -> None:
        verdict = fix.verdict
        assert verdict
        if not verdict.failure:
            self.record("attempt passed", id, f"{verdict.evidence}, tree {fix.candidate.tree}")
        elif verdict.refused:
            self.record("attempt refused", id, verdict.failure, Alert.P0)
        else:
            self.record("attempt failed", id, verdict.failure)

    @contextmanager
    def _warning_once(self) -> Iterator[None]:
        try:
            yield
        except (OSError, LockHeld) as error:
            if not self._has_warned:
                log.warning(f"the audit log could not be written: {error}")
            self._has_warned = True
