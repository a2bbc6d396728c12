"""Groups a run's issues into sections, and words what the page and the Markdown both show."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from autofix.commands.report.record import Item, Run, RunState
from autofix.model import OutcomeKind
from autofix.pipeline.result import reason_of

NOTICES = {
    RunState.RUNNING: "This run is still going. Run autofix report again for the rest.",
    RunState.KILLED: "This run was killed before it could finish. The next run takes up its work.",
    RunState.INTERRUPTED: "This run was interrupted. The next run takes up its work.",
}
_REFUSED = "An attempt added a secret or touched a protected path. That attempt was not pushed."
_PLACE = re.compile(r"(.{1,200}?:\d+): ")
_WEB_ADDRESS = re.compile(r"https?://[\w.:\[\]-]+/[\w./%~+-]*", re.ASCII)


@dataclass
class Section:
    key: str
    title: str
    tone: str = "plain"
    """A CSS class: bad, warn or good if a person has to act, else plain."""
    advice: str = ""
    worked: list[Item] = field(default_factory=list)
    untouched: dict[str, list[tuple[Item, str]]] = field(default_factory=lambda: defaultdict(list))
    """By reason: the issues that were not worked on, each with its place in the backlog."""

    @property
    def count(self) -> int:
        return len(self.worked) + sum(map(len, self.untouched.values()))


def sections(run: Run) -> list[Section]:
    """Returns the sections that have an issue, the most urgent first."""
    found = [
        Section("failed", "Failed", "bad", "Nothing was pushed. Change the plan, or pass --retry."),
        Section("refused", "Refused changes", "bad", _REFUSED),
        Section("faults", "Faults", "bad", "Not the issue's fault. Mend the cause and run again."),
        Section("drafts", "Drafts", "warn", "Each needs a closer look, for the reason given."),
        Section("review", "Ready to review", "good"),
        Section("unfinished", "In progress" if run.state == RunState.RUNNING else "Unfinished"),
        Section("validated", "Not published", advice="Validated. A later run publishes them."),
        Section("deferred", "Deferred", advice="A later run takes them."),
        Section("skipped", "Skipped"),
    ]
    by_key = {section.key: section for section in found}
    for item in run.items:
        section = by_key[_section_key(item)]
        was_put_off = item.kind in (OutcomeKind.SKIPPED, OutcomeKind.DEFERRED)
        if item.outcome and was_put_off and not (item.steps or item.attempts):
            reason = reason_of(item.outcome)
            place = _PLACE.match(reason) if item.kind == OutcomeKind.SKIPPED else None
            reason = reason[place.end() :] if place else reason
            section.untouched[reason].append((item, place[1] if place else ""))
        else:
            section.worked.append(item)
    return [section for section in found if section.count]


def _section_key(item: Item) -> str:
    if _refusals(item):
        return "refused"
    if item.outcome and item.outcome.fault and item.kind != OutcomeKind.FAILED:
        return "faults"
    if item.outcome and item.kind == OutcomeKind.OPENED:
        return "drafts" if item.outcome.draft_reasons else "review"
    return item.kind


def notes(item: Item) -> Iterator[str]:
    """What a person should know of an issue without opening it."""
    outcome = item.outcome
    if not outcome:
        step = item.steps[-1]
        yield f"last step: {step.name}" + (f", attempt {step.attempt}" if step.attempt else "")
    elif outcome.error or outcome.kind == OutcomeKind.SKIPPED:
        yield reason_of(outcome)
    for failure in _refusals(item):
        if not outcome or failure != outcome.error:
            yield f"an attempt was refused: {failure}"
    if outcome:
        yield from outcome.draft_reasons
        for conflict in outcome.conflicts_with:
            yield f"conflicts with {conflict.id}: {conflict.why}"


def evidence(item: Item) -> str | None:
    return item.verdict.evidence if item.verdict and not item.verdict.failure else None


def link(item: Item) -> str | None:
    url = item.outcome and item.outcome.pull and item.outcome.pull.url
    return url if url and _WEB_ADDRESS.fullmatch(url) else None


def headline(run: Run) -> str:
    result = run.result
    pulls = {o.pull.name for o in result.outcomes if o.kind == OutcomeKind.OPENED and o.pull}
    parts = [f"{plural(len(pulls), 'pull request')} opened" if pulls else "No pull request opened"]
    if validated := result.count(OutcomeKind.VALIDATED):
        parts.append(f"{plural(validated, 'issue')} validated")
    if wrong := sum(section.count for section in sections(run) if section.tone == "bad"):
        parts.append(f"{plural(wrong, 'issue')} went wrong")
    return ", ".join(parts) + (" so far" if run.state == RunState.RUNNING else "")


def facts(run: Run) -> list[str]:
    return [
        moment(run.started),
        duration(run.until - run.started),
        "no cost reported" if run.spent is None else dollars(run.spent),
        f"run {run.id[:8]}",
    ]


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def moment(when: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(when))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1 if seconds < 10 else None):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"


def dollars(usd: float | None) -> str:
    return "" if usd is None else f"${usd:,.2f}"


def _refusals(item: Item) -> list[str | None]:
    return list(dict.fromkeys(a.verdict.failure for a in item.attempts if a.verdict.refused))
