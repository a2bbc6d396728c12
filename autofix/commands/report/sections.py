"""What the page and the Markdown both say: the issues by what they ask of a person, and why."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from autofix.commands.report.record import Item, Run
from autofix.pipeline.result import reason_of

NOTICES = {
    "running": "This run is still going. Run autofix report again for the rest.",
    "killed": "This run was killed before it could finish. The next run takes up its work.",
    "interrupted": "This run was interrupted. The next run takes up its work.",
}
_PLACE = re.compile(r"(.{1,200}?:\d+): ")
_WEB_ADDRESS = re.compile(r"https?://[\w.:\[\]-]+/[\w./%~+-]*", re.ASCII)


@dataclass
class Section:
    key: str
    title: str
    tone: str
    """bad, warn and good ask something of a person; plain does not."""
    advice: str
    holds: Callable[[Item], object]
    worked: list[Item] = field(default_factory=list)
    untouched: dict[str, list[tuple[Item, str]]] = field(default_factory=lambda: defaultdict(list))
    """By reason: the issues that were not worked on, each with its place in the backlog."""

    @property
    def count(self) -> int:
        return len(self.worked) + sum(map(len, self.untouched.values()))


def sections(run: Run) -> list[Section]:
    """Most urgent first. An issue goes to the first one that holds it."""
    found = [
        Section(
            *("failed", "Failed", "bad", "Nothing was pushed. Change the plan, or pass --retry."),
            lambda item: item.kind == "failed" and not _refusals(item),
        ),
        Section(
            *("refused", "Refused changes", "bad"),
            "An attempt added a secret or touched a protected path. That attempt was not pushed.",
            _refusals,
        ),
        Section(
            *("faults", "Faults", "bad", "Not the issue's fault. Mend the cause and run again."),
            lambda item: item.outcome and item.outcome.fault,
        ),
        Section(
            *("drafts", "Drafts", "warn", "Each needs a closer look, for the reason given."),
            lambda item: item.kind == "opened" and item.outcome and item.outcome.draft_reasons,
        ),
        Section("review", "Ready to review", "good", "", lambda item: item.kind == "opened"),
        Section(
            *("unfinished", "In progress" if run.state == "running" else "Unfinished", "plain", ""),
            lambda item: not item.outcome,
        ),
        Section(
            *("validated", "Not published", "plain", "Validated. A later run publishes them."),
            lambda item: item.kind == "validated",
        ),
        Section(
            *("deferred", "Deferred", "plain", "A later run takes them."),
            lambda item: item.kind == "deferred",
        ),
        Section("skipped", "Skipped", "plain", "", lambda _: True),
    ]
    for item in run.items:
        section = next(section for section in found if section.holds(item))
        if item.outcome and item.kind in ("skipped", "deferred") and not _was_begun(item):
            reason = reason_of(item.outcome)
            place = _PLACE.match(reason) if item.kind == "skipped" else None
            reason = reason[place.end() :] if place else reason
            section.untouched[reason].append((item, place[1] if place else ""))
        else:
            section.worked.append(item)
    return [section for section in found if section.count]


def notes(item: Item) -> Iterator[str]:
    """What a person should know of an issue without opening it."""
    outcome = item.outcome
    if not outcome:
        step = item.steps[-1]
        yield f"last step: {step.name}" + f", attempt {step.attempt}" * bool(step.attempt)
    elif outcome.error or outcome.kind == "skipped":
        yield reason_of(outcome)
    for failure in _refusals(item):
        if not outcome or failure != outcome.error:
            yield f"an attempt was refused: {failure}"
    if outcome:
        yield from outcome.draft_reasons
        for clash in outcome.conflicts_with:
            yield f"conflicts with {clash.id}: {clash.why}"


def evidence(item: Item) -> str | None:
    return item.verdict.evidence if item.verdict and not item.verdict.failure else None


def link(item: Item) -> str | None:
    url = item.outcome and item.outcome.pull and item.outcome.pull.url
    return url if url and _WEB_ADDRESS.fullmatch(url) else None


def headline(run: Run) -> str:
    result = run.result
    pulls = {o.pull.name for o in result.outcomes if o.kind == "opened" and o.pull}
    said = [f"{plural(len(pulls), 'pull request')} opened" if pulls else "No pull request opened"]
    if validated := result.count("validated"):
        said.append(f"{plural(validated, 'issue')} validated")
    if wrong := sum(section.count for section in sections(run) if section.tone == "bad"):
        said.append(f"{plural(wrong, 'issue')} went wrong")
    return ", ".join(said) + " so far" * (run.state == "running")


def facts(run: Run) -> list[str]:
    return [
        moment(run.started),
        duration(run.until - run.started),
        "no cost reported" if run.spent is None else dollars(run.spent),
        f"run {run.id[:8]}",
    ]


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def moment(when: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(when))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1 if seconds < 10 else None):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min" + f" {rest} s" * bool(rest)
    return f"{minutes // 60} h" + f" {minutes % 60} min" * bool(minutes % 60)


def dollars(usd: float | None) -> str:
    return "" if usd is None else f"${usd:,.2f}"


def _refusals(item: Item) -> list[str | None]:
    return list(dict.fromkeys(a.verdict.failure for a in item.attempts if a.verdict.refused))


def _was_begun(item: Item) -> bool:
    return bool(item.steps or item.attempts)
