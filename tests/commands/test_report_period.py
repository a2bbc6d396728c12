"""`autofix report --since`: the figures of a period."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest

from autofix.model import Decision, Issue, Outcome, PullRequest, Task, Verdict
from autofix.state.journal import Journal
from tests.commands.test_report import Page
from tests.commands.test_retention import age

NASTY = "<B>|@MIA"


def add_try(journal, run, id, type, usd, attempts, evidence=None, number=None, state="open"):
    issue, pull = Issue(Task(id), "", type=type), number and PullRequest(id, "open", number=number)
    journal.add_cost(run, id, usd)
    verdict = Verdict(evidence=evidence) if pull else Verdict("it broke")
    kind = "opened" if pull else "failed"
    outcome = Outcome(id, Decision("auto", ()), kind, verdict=verdict, attempts=attempts, pull=pull)
    for _ in range(2):  # As when conflicts are noted afterwards.
        journal.add_outcome(run, issue, outcome)
    if pull:
        journal.note_pull(issue, pull.name, state)


@pytest.fixture
def shop(shop):
    (shop.root / ".worktree").mkdir()
    with closing(Journal(shop.root / ".git/autofix")) as journal:
        journal.begin_run("old", "nobody", "run")
        add_try(journal, "old", "OLD", "UX", 8, 1, "proven", 1, "merged")
        add_try(journal, "old", "LOST", "UX", 16, 3)
        journal.begin_run("by hand", "nobody", "check")
        add_try(journal, "by hand", "HAND", "UX", 0, 1)
        age(shop, 200)
        for run in ("new", "revise"):
            journal.begin_run(run, "nobody", "run")
        add_try(journal, "new", "A", "UX", 1, 1, "checked", 2)
        add_try(journal, "revise", "A", "UX", 0.5, 1, "proven", 2, "merged")
        add_try(journal, "new", "B", NASTY, 2, 2, "checked", 3, "closed")
        add_try(journal, "new", "C", NASTY, 4, 3)
        journal.add_cost("new", "D", 0.25)
    return shop


@pytest.mark.slow
def test_figures_by_evidence_and_type_outlive_their_runs(shop):
    shop.configure(retention_days=90)
    month = shop.autofix("report", "--since", "30d", "--json").json
    before = shop.autofix("report", "--since", "52w", "--json").json
    assert shop.autofix("clean", "--json").json["pruned"]["runs"] == 2
    after = shop.autofix("report", "--since", "52w", "--json").json

    assert month["total"] == {
        **{"opened": 2, "merged": 1, "closed": 1, "open": 0, "failed": 1, "unfinished": 1},
        **{"merge_rate": 0.5, "attempts": 7, "cost_usd": 7.75, "cost_per_merged_usd": 7.75},
    }
    assert {
        level: (row["merge_rate"], row["attempts"], row["cost_usd"])
        for level, row in month["by_evidence"].items()
    } == {"proven": (1, 2, 1.5), "checked": (0, 2, 2), "no pull request": (None, 3, 4.25)}
    assert month["by_type"][NASTY]["cost_usd"] == 6
    assert (after["by_type"]["UX"]["merged"], after["total"]["failed"]) == (2, 2)
    assert (after["total"], after["by_evidence"]) == (before["total"], before["by_evidence"])
    with closing(sqlite3.connect(shop.root / ".git/autofix/journal.sqlite")) as journal:
        assert journal.execute("SELECT count(*) FROM outcomes WHERE run ISNULL").fetchone() == (2,)


def test_the_page_and_the_markdown_name_their_period_and_keep_text_as_text(shop):
    ran = shop.autofix("report", "--since", "2001-01-01", "--markdown", "--output", "p.html")

    page = Page((shop.root / "p.html").read_text())
    for text in (page.text, ran.out):
        assert f"2001-01-01 to {date.today()}: 3 pull requests opened, 2 merged" in text
        assert f"This journal begins on {date.today() - timedelta(200)}" in text
    assert NASTY in page.sections["type"]
    assert "|\\<B\\>\\|" in ran.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--since", "lately"], "--since takes a day"),
        (["--until", "99999999999d"], "--until takes a day"),
        (["--since", "1d", "--until", "2d"], "after its end"),
        (["--since", "1d", "--run", "a"], "either --run or a period"),
    ],
)
def test_a_period_that_is_none_is_refused(shop, args, words):
    ran = shop.autofix("report", *args)

    assert (ran.code, ran.out, words in ran.err) == (2, "", True)
