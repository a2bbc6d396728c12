"""Words a period's figures, for its page and its Markdown."""

from autofix.commands.report.period import Figures, Period
from autofix.commands.report.sections import dollars, plural

COLUMNS = (
    *("Opened", "Merged", "Closed", "Open", "Merge rate"),
    *("Failed", "Attempts", "Cost", "Cost per merge"),
)


def headline(period: Period) -> str:
    total = period.total
    opened = plural(total.opened, "pull request")
    return f"{period.since} to {period.until}: {opened} opened, {total.merged} merged"


def notice(period: Period) -> str:
    text = "Merges are as of the last autofix sync."
    if period.journal_since > period.since:
        text += f" This journal begins on {period.journal_since}, so nothing earlier is counted."
    return text


def tables(period: Period) -> dict[str, list[tuple[str, list[str]]]]:
    """For each heading, the name and the cells of each row."""
    return {
        heading: [(name, _cells(row)) for name, row in (*rows.items(), ("All", period.total))]
        for heading, rows in (("Evidence", period.by_evidence), ("Type", period.by_type))
    }


def _cells(row: Figures) -> list[str]:
    rate = "" if row.merge_rate is None else f"{row.merge_rate:.0%}"
    counts = (row.opened, row.merged, row.closed, row.open, rate, row.failed, row.attempts)
    cells = [*map(str, counts), dollars(row.cost_usd), dollars(row.cost_per_merged_usd)]
    return [cell or "-" for cell in cells]
