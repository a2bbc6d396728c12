"""What a run may spend, and what it does not pay for twice."""

import pytest

from tests.support.shop import FIX_THE_FILES, issue

CLAUDE = """#!/bin/sh
[ "$1" = -p ] || exit 0
FILE=$(sed -n '/^affected files:/,/^<\\/issue>/s/^- //p')
echo "${FILE%.py}" >> "$NOTES/calls"
echo "$*" | sed 's/.*--max-budget-usd \\([^ ]*\\).*/\\1/' >> "$NOTES/allowed"
say() { echo "{\\"type\\": \\"result\\", $1}"; }
"""
WORKS = """echo "# ok" >> $FILE; say '"result": "Mend it", "total_cost_usd": 2'"""
BREAKS = """echo "def (" >> $FILE; say '"result": "Mend it", "total_cost_usd": 2'"""
LIMITED = """say '"is_error": true, "api_error_status": 429, "result": "Slow down"'"""


def issues(ids):
    return [issue(id, f"{id}.py") for id in ids]


def use_claude(shop, script):
    path = shop.folder / "claude"
    path.write_text(f"{CLAUDE}{script}\n")
    path.chmod(0o755)
    shop.configure(agent={"kind": "claude", "command": [str(path)]})


def column(ran, key):
    return [entry[key] for entry in ran.json["issues"]]


def test_the_budget_of_a_run_defers_the_rest_before_their_setup(make_shop):
    shop = make_shop(issues=issues("ABC"), jobs=1, budget={"run_usd": 3})
    use_claude(shop, WORKS)

    ran = shop.run()

    assert (ran.code, column(ran, "outcome")) == (0, ["opened", "opened", "deferred"])
    assert column(ran, "cost_usd") == [2, 2, None]
    assert "budget.run_usd" in ran.issues["C"]["error"]
    assert [float(usd) for usd in (shop.notes / "allowed").read_text().split()] == [3, 1]
    assert not (shop.root / ".worktree/C.log").exists()


def test_the_budget_of_an_issue_holds_across_runs(make_shop):
    shop = make_shop(issues=issues("A"), budget={"issue_usd": 3})
    use_claude(shop, BREAKS)

    for ran in (shop.run(), shop.run()):
        assert (ran.code, ran.only["outcome"]) == (0, "deferred")
        assert (ran.only["attempts"], ran.only["cost_usd"]) == (2, 4)
        assert "budget.issue_usd" in ran.only["error"]
    assert shop.calls() == ["A", "A"]

    use_claude(shop, WORKS)
    ran = shop.run("--retry")
    assert (ran.only["outcome"], ran.only["attempts"], ran.only["cost_usd"]) == ("opened", 1, 2)


def test_open_prs_counts_our_open_pull_requests_and_those_on_their_way(make_shop, on_github):
    shop = make_shop(issues=issues("ABCD"), budget={"open_prs": 3})
    github = on_github(shop)
    github.add_pull("feature")
    shop.run("A")

    ran = shop.run()

    assert (ran.code, column(ran, "outcome")) == (0, ["skipped", "opened", "opened", "deferred"])
    assert "budget.open_prs" in ran.issues["D"]["error"]
    assert "D" not in shop.calls()
    assert ran.err.count("reports no cost") == 1


@pytest.mark.parametrize("flags", [[], ["--shared-branch"]])
def test_more_than_three_outages_in_a_row_stop_the_run(make_shop, flags):
    shop = make_shop(issues=issues("ABCDEFGHIJ"), jobs=1)
    use_claude(shop, f"if [ $FILE = D.py ]; then {WORKS}; else {LIMITED}; fi")

    ran = shop.run(*flags)

    assert (ran.code, ran.json["deferred"], ran.json["failed"]) == (1, 9, 0)
    assert shop.calls() == list("ABCDEFGH")
    assert column(ran, "attempts") == [0, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    assert "Slow down" in ran.issues["H"]["error"]
    assert "4 errors in a row" in ran.issues["I"]["error"]


def test_a_failed_issue_waits_for_a_change_or_for_retry(make_shop):
    shop = make_shop(issues=issues("ABCD"), agent="true", attempts=1)
    assert shop.run().json["failed"] == 4
    shop.agent(FIX_THE_FILES)
    shop.write_backlog(
        [
            issue("A", "A.py", title="Another title"),
            issue("B", "B.py", "A.py"),
            issue("C", "C.py", fix_plan="Another plan."),
            issue("D", "D.py", owner="mia"),
        ]
    )

    ran = shop.run()

    assert (ran.code, column(ran, "outcome")) == (0, ["opened", "opened", "opened", "skipped"])
    assert "--retry" in ran.issues["D"]["reasons"][0]
    assert shop.run("D", "--retry").only["outcome"] == "opened"


def test_limit_counts_work_in_working_order_and_a_dry_run_foretells_it(make_shop):
    done, urgent = issue("A", "A.py", status="fixed"), issue("D", "D.py", severity="P0")
    shop = make_shop(issues=[done, *issues("BC"), urgent])

    dry = shop.run("--dry-run", "--limit", "2")

    assert (dry.code, shop.calls(), shop.branches()) == (0, [], ["main"])
    assert not (shop.root / ".git/autofix").exists()
    assert shop.git("status", "--porcelain", "--ignored") == ""
    ran = shop.run("--limit", "2")
    assert column(dry, "id") == column(ran, "id") == ["D", "A", "B"]
    assert column(ran, "outcome") == ["opened", "skipped", "opened"]
