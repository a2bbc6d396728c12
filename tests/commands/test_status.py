"""`autofix status` reports on the real state, and changes none of it."""

import os
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support import many
from tests.support.shop import finish, issue, wait_for

pytestmark = pytest.mark.slow


def status(shop):
    ran = shop.autofix("status", "--json")
    return ran.code, ran.json


def findings(document):
    return [(finding["kind"], finding["id"]) for finding in document["findings"]]


def files(shop):
    """Git's objects and our locks aside."""
    paths = (p for p in shop.root.rglob("*") if p.is_file() and "objects" not in p.parts)
    return {path: path.read_bytes() for path in paths if "locks" not in path.parts}


def test_a_long_queue_is_a_finding_that_does_not_fail(make_shop):
    others = [issue("R", type="REASONING"), issue("T", fix_plan="TODO"), issue("F", status="fixed")]
    shop = make_shop(issues=[*(issue(f"I{n}") for n in range(15)), *others])
    before = sorted(shop.root.rglob("*"))

    assert status(shop) == (
        0,
        {
            "version": 1,
            "counts": {"open": 17, "in_progress": 0, "fixed": 1},
            "eligible": 15,
            "running": [],
            "held": [],
            "findings": [],
            "failed": [],
            "rejected": [],
            "conflicting": [],
        },
    )
    assert sorted(shop.root.rglob("*")) == before

    shop.write_backlog([issue(f"I{n}") for n in range(16)])
    ran = shop.autofix("status")
    assert (ran.code, "waiting: 16 eligible issues are waiting" in ran.out) == (0, True)


def test_a_run_is_shown_then_stalled_then_gone(make_shop):
    shop = make_shop(agent="touch $NOTES/begun; until [ -f $NOTES/go ]; do sleep 0.1; done")
    running = shop.start("run", "--all")
    try:
        wait_for((shop.notes / "begun").exists)
        with closing(sqlite3.connect(shop.root / ".git/autofix/journal.sqlite")) as journal:
            journal.executescript("UPDATE steps SET time = time - 1860")

        code, seen = status(shop)  # Its log has just grown.
        [now] = seen["running"]
        assert (code, seen["eligible"]) == (0, 0)
        assert [now[key] for key in ("command", "id", "step")] == ["run", "ISS-1", "agent"]

        os.utime(shop.root / ".worktree/ISS-1.log", (time.time() - 1860,) * 2)
        code, seen = status(shop)
        assert (code, findings(seen)) == (1, [("stalled", "ISS-1")])
    finally:
        running.kill()
        (shop.notes / "go").touch()
        finish(running)

    code, seen = status(shop)
    assert (code, seen["running"], findings(seen)) == (1, [], [("disagreement", None)])
    shop.autofix("clean")
    assert status(shop)[0] == 0


def test_the_fourth_error_in_a_row_counts_across_runs_and_a_success_clears_it(make_shop):
    shop = make_shop(
        issues=[issue(id) for id in "ABCDE"],
        agent='[ $AUTOFIX_ISSUE != E ] || echo "# ok" >> app.py',
        attempts=1,
    )
    shop.run("A", "B", "C")
    shop.autofix("start", "E")
    assert shop.autofix("check", "E").code == 1  # A person's failure is no error of autofix.
    shop.autofix("clean", "E")
    assert status(shop)[0] == 0

    shop.run("D")
    code, seen = status(shop)
    assert (code, findings(seen)) == (1, [("errors", None)])
    assert seen["findings"][0]["problem"].startswith("4 errors in a row, the last on D")

    shop.run("E")
    assert status(shop)[0] == 0


def test_each_disagreement_with_github_is_named_and_its_advice_mends_it(make_shop, on_github):
    ids = ("MERGED", "CLOSED", "RESET", "UNDONE", "EARLY", "TYPO", "FINE")
    shop = make_shop(issues=[issue(id, f"{id}.py") for id in ids])
    github = on_github(shop)
    shop.run()
    entries = shop.backlog()
    number = {id: int(entry["fixed_in"][3:]) for id, entry in entries.items()}
    github.merge(number["MERGED"])
    github.merge(number["UNDONE"])
    github.close(number["CLOSED"])
    mistaken = {id: issue(id, f"{id}.py") for id in ("RESET", "UNDONE")}
    typed = {"EARLY": {**entries["EARLY"], "status": "fixed"}}
    typed |= {"TYPO": {**entries["TYPO"], "fixed_in": "PR#99"}}
    shop.write_backlog(list((entries | mistaken | typed).values()))
    before, asked = files(shop), len(github.requests)

    code, seen = status(shop)

    assert (code, set(findings(seen))) == (1, {("disagreement", id) for id in ids[:-1]})
    assert files(shop) == before
    assert {r.method for r in github.requests[asked:] if r.path.startswith("/api")} == {"GET"}
    shop.write_backlog(list((entries | mistaken).values()))
    shop.run("RESET", "UNDONE")
    shop.autofix("sync")
    assert status(shop)[1]["findings"] == []


def test_the_local_forge_is_asked_as_it_is_now_and_no_ref_moves(shop):
    shop.run()
    shop.commit_on_remote("fix/ISS-1", {"more.txt": "x"})
    shop.remote("update-ref", "refs/heads/main", "fix/ISS-1")
    before = files(shop)

    ran = shop.autofix("status")

    assert ran.code == 1
    assert "fix/ISS-1 is merged, but the backlog says in_progress" in ran.out
    assert files(shop) == before

    shop.bare.rename(shop.folder / "gone.git")
    assert findings(status(shop)[1]) == [("unreachable", None)]


def test_a_github_that_cannot_be_asked_is_no_agreement(shop, on_github):
    on_github(shop).fail("expired token")

    code, seen = status(shop)

    assert (code, findings(seen), seen["counts"]["open"]) == (1, [("unreachable", None)], 1)


def test_a_checkout_that_has_not_pulled_its_statuses_agrees(make_shop):
    shop = make_shop(write_back="push")
    shop.run()

    code, seen = status(shop)

    assert (code, seen["eligible"], seen["counts"]["in_progress"]) == (0, 0, 1)


def test_failed_issues_and_conflicting_pull_requests_are_shown_and_fail_nothing(
    make_shop, on_github
):
    shop = make_shop({"a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n"}, [], "true", attempts=1)
    github = on_github(shop)
    files = {"ONE": "a.txt", "TWO": "a.txt", "STALE": "b.txt", "CALM": "c.txt"}
    entries = many.open_pulls(shop, github, {id: {file: id} for id, file in files.items()})
    shop.write_backlog([*entries, issue("BAD", "c.txt")])
    shop.run("BAD")
    shop.commit_on_remote("main", {"b.txt": "moved\n"})

    code, seen = status(shop)

    assert (code, seen["findings"], [one["id"] for one in seen["failed"]]) == (0, [], ["BAD"])
    assert [(one["id"], one["pr"], one["conflicts_with"]) for one in seen["conflicting"]] == [
        ("ONE", "PR#1", ["TWO"]),
        ("STALE", "PR#3", ["origin/main"]),
        ("TWO", "PR#2", ["ONE"]),
    ]
    github.close(2)
    shop.write_backlog([*entries, issue("BAD", "c.txt", fix_plan="Another plan.")])
    said = shop.autofix("status").out
    assert "Conflicting: STALE (PR#3) with origin/main" in said
    assert not any(gone in said for gone in ("Failed", "ONE"))


def test_fixes_that_fail_together_and_rejected_ones_are_shown(make_shop):
    check = '[ "$(cat *.py | grep -c "^#")" -lt 2 ]'
    shop = make_shop(issues=[issue(id, f"{id}.py") for id in "AB"], checks=[{"run": check}])
    shop.run()

    assert [one["conflicts_with"] for one in status(shop)[1]["conflicting"]] == [["B"], ["A"]]

    shop.remote("branch", "-D", "fix/B")
    shop.autofix("sync")
    _, seen = status(shop)
    assert (seen["conflicting"], seen["failed"], seen["rejected"][0]["id"]) == ([], [], "B")
