"""The forge's open tickets that have a label. Anyone may write one, so only the label counts."""

import re
from dataclasses import replace

from autofix.errors import AutofixError, Postponed, Skipped
from autofix.forges.protocol import Edited, Forge, Labelling, Ticket
from autofix.model import Issue, IssueStatus, Task
from autofix.sources import ticket_comment
from autofix.sources.backlog import Loaded
from autofix.sources.backlog.entry import one_line
from autofix.sources.tickets import for_the_planner, with_wording
from autofix.state.tickets import TicketState

_UNSEEN = re.compile(r"(?s)(```.*?```|`[^`\n]*`)|<!--.*?(?:-->|\Z)|[\U000e0000-\U000e007f]")
"""What the maintainer who gave the label was not shown. Code is shown as it is."""
_LONGEST_ADVICE = 16_000


class ForgeTracker:
    closes_tickets = True

    def __init__(self, forge: Forge, label: str) -> None:
        if not forge.tickets:
            raise AutofixError(
                'source.kind is "forge", but the local forge has no tickets. Set forge.kind.'
            )
        self._forge, self._tickets, self._label = forge, forge.tickets, label
        self.name = f'{forge.repo} (label "{label}")'
        self._advice: dict[str, str] = {}

    def load(self) -> Loaded:
        self._forge.verify()
        return Loaded(tuple(map(_issue, self._tickets.labelled(self._label))), ())

    def confirm(self, issue: Issue, state: TicketState) -> TicketState:
        if not (now := self._tickets.details(int(issue.id), self._label)):
            raise Skipped(f'it is no longer open with the label "{self._label}"')
        elsewhere = ticket_comment.state_in(now.our_comment, issue.id)
        if elsewhere and elsewhere.time > state.time:
            state = elsewhere
        if state.status == IssueStatus.IN_PROGRESS:
            return state
        if not now.labelling.is_allowed:  # No comment, or anyone could make us write one.
            raise Skipped(f"{now.labelling.by} gave it the label, and has no right to label")
        if _issue(now.ticket).task.digest != issue.task.digest:
            raise Postponed("it has been edited since this run began")
        if why := _objection(now.labelling, issue.task, state):
            why += f'. A maintainer can read it, and take off and add the label "{self._label}"'
            return state if state.objection == why else replace(state, objection=why, is_told=False)
        said = (f"{comment.author}:\n{comment.text}" for comment in now.comments)
        self._advice[issue.id] = "\n\n".join(said)[-_LONGEST_ADVICE:]
        if state.status == IssueStatus.FIXED:
            state = replace(state, status=IssueStatus.OPEN, plan=None, fix_merged=None)
        return replace(with_wording(state, issue.task), labelling=now.labelling.id, objection=None)

    def advice(self, id: str) -> str:
        return self._advice.get(id, "")

    def tell(self, state: TicketState) -> None:
        text = ticket_comment.text(state, self._forge.pull_sign)
        # The forge has closed it already, unless the fix went into another branch than the default.
        closes = state.status == IssueStatus.FIXED and not state.objection
        self._tickets.tell(int(state.id), f"{text}\n\n{ticket_comment.mark(state)}", close=closes)


def _objection(labelling: Labelling, task: Task, state: TicketState) -> str | None:
    edited = labelling.edited_since
    if labelling.id == state.labelling:  # We have seen the wording that was queued.
        if state.status == IssueStatus.FIXED:
            return "it was opened again after its fix was merged"
        edited = Edited.NO if state.digest == task.digest else Edited.YES
    return {
        Edited.YES: "it was edited after it was labelled",
        Edited.UNKNOWN: "the forge does not show whether it was edited after it was labelled",
    }.get(edited)


def _issue(ticket: Ticket) -> Issue:
    id, text = str(ticket.number), ticket.text.replace("\r\n", "\n")
    title, text = (_UNSEEN.sub(r"\1", part) for part in (one_line(ticket.title), text))
    task = Task(id, title or id, closes=f"#{id}", description=text)
    return for_the_planner(Issue(task, f"ticket {id}", IssueStatus.OPEN))
