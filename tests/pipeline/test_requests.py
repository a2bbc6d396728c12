"""What GitHub is asked does not grow with the backlog, nor edits with the open pull requests."""

from dataclasses import replace

import pytest

from autofix.model import Proposal
from autofix.pipeline import known_pulls
from autofix.pipeline.known_pulls import KnownPulls
from autofix.publishing import conflict_note
from tests.forges.test_github import connect
from tests.support import many
from tests.support.many import ADD_TO_THE_CHANGELOG, edits, requests_of
from tests.support.nights import stored
from tests.support.shop import issue

slow = pytest.mark.slow
FILES = {"app.py": "VALUE = 1\n", "CHANGELOG.md": "Changes\n"}


def api(requests):
    return [r for r in requests if r.path.startswith("/api")]


@pytest.fixture
def shop(make_shop):
    return make_shop(FILES, [], ADD_TO_THE_CHANGELOG)


@pytest.mark.parametrize(
    ("budget", "waiting"),
    [
        ({"open_prs": 3}, 60),
        pytest.param({"open_prs": 3}, 3400, marks=slow),
        pytest.param({"run_usd": 0}, 60, marks=slow),
    ],
)
def test_issues_that_wait_for_a_budget_cost_no_request_row_or_entry(
    shop, on_github, budget, waiting
):
    github = on_github(shop)
    github.page_size = 3
    for number in range(30):  # Too many pages to read them all.
        github.add_pull(f"topic-{number}", state="merged")
    entries = many.open_pulls(shop, github, many.changelog_lines(3))
    many.write_backlog(shop, [*entries, *(issue(f"W{n}") for n in range(waiting))])
    shop.configure(budget=budget)

    ran, requests = requests_of(github, shop.run)

    assert (ran.code, ran.json["deferred"], shop.calls()) == (0, waiting, [])
    assert len(api(requests)) == 4
    assert len(requests) < 20
    assert sum(stored(shop)["rows"].values()) == 3
    assert shop.autofix("audit", "verify", "--json").json["entries"] == 3
    assert shop.autofix("report", "--json").issues == ran.issues


@slow
def test_a_full_budget_still_writes_back_the_pull_requests_that_exist(shop, on_github):
    github = on_github(shop)
    many.open_pulls(shop, github, many.changelog_lines(3))
    github.close(2)
    github.merge(3)
    ids = ("P000", "P001", "P002", "W")
    shop.write_backlog([issue(id, "CHANGELOG.md") for id in ids])
    shop.configure(budget={"open_prs": 1})

    ran, requests = requests_of(github, shop.run)

    assert [ran.issues[id]["outcome"] for id in ids] == ["skipped"] * 3 + ["deferred"]
    assert [shop.backlog()[id].get("fixed_in") for id in ids] == ["PR#1", None, "PR#3", None]
    assert len(api(requests)) == 4


@slow
def test_new_fixes_are_not_looked_up_one_by_one(make_shop, on_github):
    shop = make_shop(issues=[issue(id, f"{id}.py") for id in "ABCDE"])

    ran, requests = requests_of(on_github(shop), shop.run)

    assert ran.json["processed"] == 5
    assert sorted(r.method for r in api(requests)) == ["GET"] * 3 + ["POST"] * 6  # One is a trial.


@slow
def test_sync_and_status_read_pages(shop, on_github):
    github = on_github(shop)
    github.page_size = 10
    changes = {f"P{n}": {f"{n}.txt": "new\n"} for n in range(40)}
    many.write_backlog(shop, many.open_pulls(shop, github, changes))
    for pull in github.pulls[20:]:
        pull.state = "closed"

    seen, asked = requests_of(github, lambda: shop.autofix("status", "--json"))
    synced, requests = requests_of(github, lambda: shop.autofix("sync", "--json"))

    assert len(seen.json["findings"]) == 20
    assert [i["outcome"] for i in synced.json["issues"]] == ["open"] * 20 + ["rejected"] * 20
    assert max(len(api(asked)), len(api(requests))) <= 8


def test_what_the_pages_read_so_far_lack_is_asked_for(shop, on_github, monkeypatch):
    github = on_github(shop)
    github.page_size = 2
    for branch in ("fix/A", "fix/A", *"bcdefg"):
        github.add_pull(branch, state="closed")
    github.add_pull("fix/B", fork="mia/shop")
    known = KnownPulls(connect(github))

    assert (known.find("fix/A").number, known.named("PR#1").branch) == (2, "fix/A")
    found, requests = requests_of(github, lambda: [known.find(f"fix/{n}") for n in "BCDEFGHIJK"])
    assert (found, len(requests)) == ([None] * 10, 5)

    github.add_pull("fix/C")
    assert known.find("fix/C") is None
    monkeypatch.setattr(known_pulls, "_FRESH_SECONDS", -1)
    assert known.find("fix/C").number == 10


def test_a_text_that_has_not_changed_is_not_sent(shop, on_github):
    github = on_github(shop)
    github.add_pull("fix/A", title="Mend", body="One\r\nTwo")
    forge, same = connect(github), Proposal("fix/A", "main", "Mend", "One\nTwo\n", False)
    pull = forge.find("fix/A")

    assert requests_of(github, lambda: forge.update(pull, same)) == (pull, [])
    assert forge.update(pull, replace(same, body="Three")).body == "Three"


@pytest.mark.parametrize(
    ("count", "severity"), [(7, "P3"), pytest.param(50, "P0", marks=slow)], ids=["7", "50"]
)
def test_one_more_pull_request_edits_fewer_than_four(shop, on_github, count, severity):
    github = on_github(shop)
    entries = many.open_pulls(shop, github, many.changelog_lines(count))
    many.write_backlog(shop, [*entries, issue("NEW", "CHANGELOG.md", severity=severity)])
    shop.configure(budget={"open_prs": 99})

    ran, requests = requests_of(github, shop.run)

    assert edits(requests) == [count + 1, 1, 2]
    assert len(ran.issues["NEW"]["conflicts_with"]) == count
    note = conflict_note.read(github.pull(count + 1).body)
    assert (note.count("both change CHANGELOG.md"), note.endswith("and more")) == (5, True)


@slow
def test_notes_that_are_right_are_left_alone_with_what_people_added(shop, on_github):
    github = on_github(shop)
    shop.write_backlog([issue(f"I{n}", "CHANGELOG.md") for n in range(8)])
    shop.run(*(f"I{n}" for n in range(7)))
    assert all("## Conflicts" in pull.body for pull in github.pulls)
    for pull in github.pulls:
        pull.body = pull.body.replace("\n", "\r\n") + "Looks good to me"

    _, requests = requests_of(github, shop.run)
    _, quiet = requests_of(github, shop.run)

    assert (edits(requests), len(api(quiet))) == ([8], 1)


@slow
def test_many_conflicts_are_listed_in_part_and_leave_no_objects(shop, on_github):
    github = on_github(shop)
    entries = many.open_pulls(shop, github, many.changelog_lines(70))
    many.write_backlog(shop, [*entries, issue("NEW", "CHANGELOG.md", severity="P3")])
    shop.configure(budget={"open_prs": 99})

    ran = shop.run()

    assert ran.json["merge_order"] == ["P000"]
    assert {len(entry["conflicts_with"]) for entry in ran.json["issues"]} == {50}
    assert ran.issues["NEW"]["conflicts_with"][0]["id"] == "P000"
    assert int(shop.git("count-objects").split()[0]) < 300
