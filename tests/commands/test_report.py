"""`autofix report`, on the journals of real runs and on ones written for the case."""

import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from autofix.commands.report import figures
from autofix.commands.report.diff import read_diff
from autofix.commands.report.record import Pull
from autofix.model import (
    Candidate,
    Conflict,
    Decision,
    Fix,
    Issue,
    Outcome,
    PullRequest,
    Task,
    Verdict,
)
from autofix.state.journal import Journal
from tests.support.shop import FIX_THE_FILES, issue, wait_for

AUTO = Decision("auto", ("one affected file",))
KEY = "ghp" + "_" + "a1B2" * 9
HEADER = "diff --git a/a b.py b/a b.py\nindex 1..2\n--- a/a b.py\n+++ b/a b.py\n@@ -1 +1 @@\n"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.links, self.attributes = html, set(), [], set()
        self._texts, self._section = {"head": ""}, "head"
        self.feed(html)
        self.sections = {key: " ".join(text.split()) for key, text in self._texts.items()}
        self.text = " ".join(self.sections.values())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.attributes |= set(attributes)
        if tag in ("section", "footer"):
            self._section = attributes.get("id", tag)
        if not attributes.get("href", "#").startswith("#"):
            self.links.append(attributes["href"])

    def handle_data(self, data):
        self._texts[self._section] = self._texts.get(self._section, "") + data


def report(shop, *args):
    ran = shop.autofix("report", *args)
    assert (ran.code, ran.err) == (0, "")
    path = ran.json["report"] if "--json" in args else ran.out.strip()
    return ran, Page((shop.root / path).read_text())


@pytest.fixture
def journal(shop):
    with closing(Journal(shop.root / ".git/autofix")) as journal:
        journal.begin_run("r1", "nobody", "run")
        yield journal


def add_opened(journal, id, text, patch, url, usd=None):
    verdict = Verdict(evidence="proven", proving=(text,), files=(text,))
    journal.add_step("r1", id, "agent", 1)
    journal.add_attempt("r1", id, Fix(Candidate("b", "t"), text, None, verdict, 1), patch)
    if usd:
        journal.add_cost("r1", id, usd)
    pull = PullRequest(id, "open", url=url)
    outcome = Outcome(id, AUTO, "opened", verdict=verdict, draft_reasons=(text,), pull=pull)
    outcome = replace(outcome, conflicts_with=(Conflict("OTHER", ("a.py",)),))
    journal.add_outcome("r1", Issue(Task(id, text), "", type="UX", severity=text), outcome)


def test_what_needs_a_person_comes_first_and_the_json_is_the_runs_own(make_shop, on_github):
    shop = make_shop(
        issues=[
            issue("GOOD", "a.py"),
            issue("DRAFT", "b.txt"),
            issue("BROKEN", "c.py"),
            issue("LEAK", "d.py"),
            issue("LIMIT", "e.py"),
            issue("VAGUE-1", "a.py", fix_plan="TBD"),
            issue("VAGUE-2", "a.py", fix_plan="TBD"),
        ],
        agent=f"""
        case $AUTOFIX_ISSUE.$AUTOFIX_ATTEMPT in
            BROKEN.*|GOOD.1) echo 'def broken(' > $FILES ;;
            GOOD.2) echo 'VALUE = 2' > $FILES ;;
            LEAK.*) echo 'KEY = "{KEY}"' > $FILES ;;
            LIMIT.*) echo 'rate limit'; exit 75 ;;
            *) {FIX_THE_FILES} ;;
        esac""",
        attempts=2,
    )
    on_github(shop)
    run = shop.run()

    ran, page = report(shop, "--json")

    shown = page.sections
    assert ran.json["report"] == str(shop.root / ".worktree/report.html")
    assert (ran.issues, ran.json["failed"], ran.json["state"]) == (run.issues, 2, "ended")
    order = ["failed", "refused", "faults", "drafts", "review", "skipped", "timeline", "merges"]
    assert list(shown)[1:-1] == order
    assert "2 pull requests opened, 3 issues went wrong" in shown["head"]
    for key, id in zip(order, ("BROKEN", "LEAK", "LIMIT", "DRAFT", "GOOD"), strict=False):
        assert f"{id} Mend {id}" in shown[key]
    assert run.issues["DRAFT"]["draft_reasons"][0] in shown["drafts"]
    for part in ("1. failed", "+def broken(", "2. passed", "-VALUE = 1 +VALUE = 2", "+1 −1"):
        assert part in shown["review"]
    assert "2 issues no plan" in shown["skipped"]
    assert sorted(page.links) == sorted(run.issues[id]["pr"]["url"] for id in ("GOOD", "DRAFT"))
    assert KEY not in page.html
    assert "report" not in shop.git("status", "--porcelain", "--untracked-files")


@pytest.mark.slow
def test_a_fix_from_an_earlier_run_keeps_its_diff_and_an_idle_run_hides_nothing(shop):
    for args in (["--no-publish"], [], []):
        shop.run(*args)

    _, latest = report(shop)
    first = latest.sections["footer"].split("--run ")[1].split()[0]
    ran, earlier = report(shop, "--run", first, "--output", "out/first.html")

    assert "+# ISS-1" in latest.sections["review"]
    assert "passed in an earlier run" in latest.sections["review"]
    assert ran.out == f"{shop.root}/out/first.html\n"
    assert "+# ISS-1" in earlier.sections["validated"]


def test_a_run_that_is_going_and_then_killed(make_shop):
    shop = make_shop(agent='while [ ! -e "$NOTES/stop" ]; do sleep 0.1; done')
    with shop.start("run", "--all") as process:
        try:
            wait_for(shop.calls)
            _, going = report(shop)
        finally:
            process.kill()
            (shop.notes / "stop").touch()

    ran, killed = report(shop, "--json")

    assert "still going" in going.sections["head"]
    assert "was killed" in killed.sections["head"]
    assert "ISS-1 Mend ISS-1 last step: agent, attempt 1" in killed.sections["unfinished"]
    assert (ran.json["state"], ran.json["issues"]) == ("killed", [])


def test_with_no_run_nothing_is_created(shop):
    ran = shop.autofix("report")

    assert (ran.code, ran.out) == (2, "")
    assert "there has been no run" in ran.err
    assert not (shop.root / ".git/autofix").exists()
    assert not (shop.root / ".worktree").exists()


def test_an_unknown_run_and_an_unwritable_path_are_named(shop, journal):
    add_opened(journal, "A", "text", HEADER, None)

    unknown, folder = (shop.autofix("report", *args) for args in (["--run", "%"], ["--output=."]))

    assert (unknown.code, folder.code) == (2, 2)
    assert "there is no run %" in unknown.err
    assert "Is a directory" in folder.err


def test_an_issues_text_stays_text(shop, journal):
    shop.env["GITHUB_TOKEN"] = token = "of-no-known-shape"
    markup = '"><img src=x onerror=y></style><script>z</script> [a](//b.test) **c** `d` &lt; |'
    text = f"{markup}\n# e \u202e\udc80 {KEY} {token} @someone"
    url = "https://example.com/pull/1"
    for id, address in (('A"<i>', url), ("B", "javascript:y()"), ("C", f'{url})"<u>')):
        add_opened(journal, id, text, f"{HEADER}+{text}\n", address)

    journal.begin_run("r2", "nobody", "sync")
    journal.add_step("r2", "B", "regression", 0)

    summary = shop.autofix("report", "--markdown", "--output", "page.html").out

    page = Page((shop.root / "page.html").read_text())
    rendered = Page(MarkdownIt().render(summary))
    assert rendered.tags == {"h2", "h3", "p", "ul", "li", "strong", "a", "br"}
    assert not page.tags & {"img", "script", "link", "u"}
    assert not page.attributes & {"src", "onerror"}
    assert "@someone" not in summary
    for view in (page, rendered):
        assert view.links == [url]
        assert markup in view.text
        assert "conflicts with OTHER: both change a.py" in view.text
        assert not any(hidden in view.html for hidden in (KEY, token, "\u202e"))


@pytest.mark.slow
def test_340_issues_with_long_texts_and_diffs_stay_small(shop, journal):
    for number in range(340):
        lines = "+x\n" * (350_000 if number < 3 else 3000)
        add_opened(journal, f"I-{number}", "界" * 600, HEADER + lines, None, usd=0.25)
    journal.end_run("r1")

    summary = shop.autofix("report", "--markdown", "--output", "page.html").out

    html = (shop.root / "page.html").read_text()
    assert len(summary.encode()) < 1 << 20
    assert "### Drafts (340)" in summary
    assert "The rest is on the page" in summary
    assert len(html) < 6 << 20
    assert html.count("The diff is cut here") == 340
    assert "+350000" in html
    assert "$85.00 in this run" in html


def test_a_diff_tells_headers_from_lines_that_look_like_them():
    binary = "diff --git a/x b/x\nnew file mode 100644\nGIT binary patch\nliteral 1\nIcmZ\n\n"

    diff = read_diff(f"{HEADER}--- a comment\n+++i\r\n{binary}".encode(), 1000)

    assert (diff.added, diff.removed, diff.cut) == (1, 1, False)
    assert diff.lines == [
        ("file", "a b.py"),
        ("hunk", "@@ -1 +1 @@"),
        ("removed", "--- a comment"),
        ("added", "+++i"),
        ("file", "x"),
        ("hunk", "new file mode 100644"),
        ("hunk", "GIT binary patch"),
    ]


def test_no_cut_shows_half_of_a_secret():
    patch = f"{HEADER}+{'x' * 390} {KEY}\n+{KEY}\n".encode()

    for room in range(0, 1000, 7):
        assert KEY[:6] not in str(read_diff(patch, room).lines)


def test_merge_rates_go_by_week_and_over_a_long_time_by_month():
    def on(month, day, state="merged"):
        return Pull("UX", state, time.mktime(datetime(2025, month, day, 12).timetuple()))

    recent = [on(3, 3), on(3, 3), on(3, 9, "closed"), on(3, 10), Pull("UX", "open", None)]

    weeks, [row] = figures.merges(recent)
    months, [long] = figures.merges([*recent, *(on(1, day) for day in (1, 8, 15, 22, 29))])

    assert weeks == ["week of Mar 03", "week of Mar 10"]
    assert [(r.merged, r.decided) for r in (*row.periods, row.overall)] == [(2, 3), (1, 1), (3, 4)]
    assert row.open == 1
    assert (months, [rate.merged for rate in long.periods]) == (["Jan 2025", "Mar 2025"], [5, 3])
