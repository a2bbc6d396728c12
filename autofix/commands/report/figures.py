"""The numbers behind the timeline, the cost table and the merge rates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from autofix.commands.report.record import Item, Pull, Run, Step
from autofix.model import OutcomeKind, PullState

_PERIODS = 6
_TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)
UNTYPED = "(no type)"


@dataclass(frozen=True)
class Bar:
    """One issue on the timeline, in seconds since the run began."""

    item: Item
    start: float
    end: float
    parts: list[tuple[Step, float]]
    """Each step, and how long it took."""


@dataclass
class Cost:
    type: str
    issues: int = 0
    opened: int = 0
    usd: float = 0


@dataclass(frozen=True)
class Rate:
    merged: int
    decided: int


@dataclass(frozen=True)
class Merges:
    type: str
    periods: list[Rate]
    overall: Rate
    open: int


def lanes(run: Run) -> list[list[Bar]]:
    """Lays the issues out in rows of the timeline, as many as were in work at once."""
    found: list[list[Bar]] = []
    bars = (_bar(run, item) for item in run.items if item.steps)
    for bar in sorted(bars, key=lambda bar: bar.start):
        lane = next((lane for lane in found if lane[-1].end <= bar.start), None)
        if lane is None:
            found.append(lane := [])
        lane.append(bar)
    return found


def ticks(seconds: float) -> list[float]:
    gap = next((gap for gap in _TICKS if seconds / gap <= 6), seconds / 6)
    return [gap * index for index in range(int(seconds * 0.92 / gap) + 1)]


def costs(run: Run) -> list[Cost]:
    rows: dict[str, Cost] = {}
    for item in run.items:
        if item.spent is not None:
            row = rows.setdefault(item.type or UNTYPED, Cost(item.type or UNTYPED))
            row.issues += 1
            row.opened += int(item.kind == OutcomeKind.OPENED)
            row.usd += item.spent
    return sorted(rows.values(), key=lambda row: -row.usd)


def merges(pulls: Sequence[Pull]) -> tuple[list[str], list[Merges]]:
    """Returns the last weeks, or months if there are too many, and each type's merge rates."""
    days = {pull: date.fromtimestamp(pull.ended) for pull in pulls if pull.ended}
    period = {pull: day - timedelta(day.weekday()) for pull, day in days.items()}
    form = "week of %b %d"
    if len(set(period.values())) > _PERIODS:
        period, form = {pull: day.replace(day=1) for pull, day in days.items()}, "%b %Y"
    shown = sorted(set(period.values()))[-_PERIODS:]
    rows = []
    for type in sorted({pull.type for pull in pulls}):
        own = [pull for pull in pulls if pull.type == type]
        rates = [_rate([pull for pull in own if period.get(pull) == start]) for start in shown]
        overall = _rate(own)
        rows.append(Merges(type or UNTYPED, rates, overall, len(own) - overall.decided))
    return [start.strftime(form) for start in shown], rows


def _rate(pulls: Sequence[Pull]) -> Rate:
    states = Counter(pull.state for pull in pulls)
    return Rate(states[PullState.MERGED], states[PullState.MERGED] + states[PullState.CLOSED])


def _bar(run: Run, item: Item) -> Bar:
    end = item.ended or run.until
    # Between its verdict and its turn to be published, a fix only waits.
    waits = [Step(a.time, "wait", 0) for a in item.attempts if not (a.earlier or a.verdict.failure)]
    marks = [*sorted(waits + item.steps, key=lambda step: step.time), Step(end, "", 0)]
    parts = [(step, max(following.time - step.time, 0)) for step, following in pairwise(marks)]
    return Bar(item, marks[0].time - run.started, end - run.started, parts)
