"""The report for a job summary: no diffs, and within GitHub's limit of 1 MiB."""

import re
from collections.abc import Iterator

from autofix import escaping
from autofix.commands.report import figures, period_tables, sections
from autofix.commands.report.period import Period
from autofix.commands.report.record import Item, Run

_MAX_BYTES = 100_000
"""Bytes for each section, so that a long one crowds out no other."""
_MOST_IDS = 20
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def render(run: Run) -> str:
    blocks = [f"## autofix: {sections.headline(run)}"]
    blocks.append(" · ".join([_text(run.project), *sections.facts(run)]))
    if notice := sections.NOTICES.get(run.state):
        blocks.append(f"**{notice}**")
    for section in sections.sections(run):
        blocks += [f"### {section.title} ({section.count})", section.advice, _fit(_list(section))]
    blocks.append(_fit(_merge_rates(run)))
    return "\n\n".join(filter(None, blocks))


def render_period(period: Period) -> str:
    blocks = [f"## autofix: {period_tables.headline(period)}"]
    blocks.append(f"{_text(period.project)} · {period_tables.notice(period)}")
    for heading, rows in period_tables.tables(period).items():
        lines = ["|".join(["", heading, *period_tables.COLUMNS, ""])]
        lines.append("|-" + "|-:" * len(period_tables.COLUMNS) + "|")
        lines += ["|".join(["", *map(_text, [name, *cells]), ""]) for name, cells in rows]
        blocks += [f"### By {heading.lower()}", _fit(iter(lines))]
    return "\n\n".join(blocks)


def _list(section: sections.Section) -> Iterator[str]:
    yield from map(_issue, section.worked)
    for reason, group in section.untouched.items():
        ids = ", ".join(_text(item.id) for item, _ in group[:_MOST_IDS])
        more = f" and {len(group) - _MOST_IDS} more" if group[_MOST_IDS:] else ""
        yield f"- **{ids}**{more}: {_text(reason)}"


def _issue(item: Item) -> str:
    outcome, about = item.outcome, [sections.evidence(item), sections.dollars(item.spent)]
    if outcome and outcome.attempts > 1:
        about.append(f"{outcome.attempts} attempts")
    if outcome and outcome.worker:
        about.append(f"on {_text(outcome.worker)}")
    if outcome and outcome.pull:
        name, url = _text(outcome.pull.name), sections.link(item)
        about.insert(0, f"[{name}]({url})" if url else name)
    head = " · ".join(filter(None, [f"- **{_text(item.id)}** {_text(item.title)}", *about]))
    return head + "".join(f"<br>{_text(note)}" for note in sections.notes(item))


def _merge_rates(run: Run) -> Iterator[str]:
    periods, rows = figures.merges(run.pulls)
    if periods:
        yield "### Merged, of those merged or closed\n"
        yield "|".join(["", "Type", *periods, "All time", "Open", ""])
        yield "|-" + "|-:" * (len(periods) + 2) + "|"
        for row in rows:
            rates = (*row.periods, row.overall)
            cells = (f"{rate.merged} of {rate.decided}" if rate.decided else " " for rate in rates)
            yield "|".join(["", _text(row.type), *cells, str(row.open), ""])


def _fit(lines: Iterator[str]) -> str:
    kept, room = [], _MAX_BYTES
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            kept.append("- … The rest is on the page that `autofix report` writes.")
            break
        kept.append(line)
    return "\n".join(kept)


def _text(raw: str) -> str:
    """Escapes the text, so that it pings nobody and is neither a link nor other markup."""
    return _MARKUP.sub(r"\\\g<0>", escaping.line(raw))
