"""What is stored stays within the retention limit, and nothing that is needed goes."""

import os
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support import many, nights
from tests.support.nights import stored
from tests.support.shop import issue

pytestmark = pytest.mark.slow
FAILS_FOR_BAD = 'echo "# ok" >> $FILES; [ $AUTOFIX_ISSUE != BAD ] || echo "def (" >> $FILES'


def age(shop, days):
    """Moves the journal and the files of the issues into the past."""
    times = {"runs": ("started", "ended"), "pulls": ("opened", "ended")}
    times |= dict.fromkeys(("steps", "attempts", "costs", "outcomes", "facts"), ("time",))
    with closing(sqlite3.connect(shop.root / ".git/autofix/journal.sqlite")) as journal, journal:
        for table, columns in times.items():
            for column in columns:
                journal.execute(f"UPDATE {table} SET {column} = {column} - {days * 86400}")
    for path in (shop.root / ".worktree").iterdir():
        os.utime(path, (time.time() - days * 86400,) * 2, follow_symlinks=False)


def make_issues(*ids):
    return [issue(id, f"{id}.py") for id in ids]


def test_quiet_nights_add_nothing_and_the_audit_log_keeps_its_last_days(make_shop):
    shop = make_shop(retention_days=2)
    many.write_backlog(shop, [issue(f"I{n}", status="fixed") for n in range(40)])
    nights.run(shop, range(1), of=6)
    first = stored(shop)

    nights.run(shop, range(1, 6), of=6)

    last = stored(shop)
    assert (last["rows"], last["journal"]) == (first["rows"], first["journal"])
    assert last["days"] <= 3
    assert shop.autofix("audit", "verify").code == 0
    min((shop.root / ".git/autofix/audit").glob("*.jsonl")).unlink()
    assert "were removed" in shop.autofix("audit", "verify").out


def test_nights_with_work_level_off_and_their_figures_stay(make_shop):
    shop = make_shop(issues=[issue(status="fixed")], retention_days=3)
    nights.run(shop, range(8), of=24, work_every=1)
    early = stored(shop)

    nights.run(shop, range(8, 24), of=24, work_every=1)

    late = stored(shop)
    for name in ("logs", "branches"):
        assert 0 < len(late[name]) <= 5
    assert late["days"] <= 4
    assert max(late[name] / early[name] for name in ("audit", "files", "journal")) < 1.5
    assert all(late["rows"][table] <= 25 for table in ("runs", "steps", "attempts", "facts"))
    total = shop.autofix("report", "--since", "30d", "--json").json["total"]
    assert [total[key] for key in ("opened", "merged", "attempts")] == [24, 23, 24]
    assert shop.autofix("audit", "verify").code == 0


@pytest.mark.parametrize("synced", [False, True])
@pytest.mark.parametrize("forge", ["github", "local"])
def test_clean_removes_merged_branches_with_their_logs(make_shop, on_github, forge, synced):
    shop = make_shop(issues=make_issues("MERGED", "OPEN"))
    github = on_github(shop) if forge == "github" else None
    number = shop.run().issues["MERGED"]["pr"]["number"]
    shop.git("branch", "fix/copy", "fix/MERGED")
    if github:
        github.merge(number, "squash")
    else:
        shop.remote("update-ref", "refs/heads/main", "fix/MERGED")
    if synced:
        shop.autofix("sync")

    pruned = shop.autofix("clean", "--json").json["pruned"]

    assert (pruned["branches"], pruned["logs"]) == (["fix/MERGED"], [".worktree/MERGED.log"])
    assert (stored(shop)["branches"], stored(shop)["logs"]) == (
        ["fix/OPEN", "fix/copy"],
        ["OPEN.log"],
    )
    assert "fix/MERGED" in shop.branches()
    shop.autofix("sync")
    assert shop.backlog()["MERGED"]["status"] == "fixed"


def test_clean_keeps_what_a_person_has_touched_and_works_without_the_forge(make_shop, on_github):
    ids = ("PLAIN", "AMENDED", "CHECKED-OUT", "REGRESSED", "CLOSED")
    shop = make_shop(issues=make_issues(*ids), regression="[ $AUTOFIX_ISSUE != REGRESSED ]")
    github = on_github(shop)
    for id, entry in shop.run().issues.items():
        (github.close if id == "CLOSED" else github.merge)(entry["pr"]["number"])
    shop.autofix("sync")
    mine = shop.git("commit-tree", "-p", "fix/AMENDED", "-m", "Mine", "main^{tree}")
    shop.git("branch", "-f", "fix/AMENDED", mine)
    shop.git("worktree", "add", "-q", str(shop.folder / "mine"), "fix/CHECKED-OUT")
    github.fail("expired token")

    offline = shop.autofix("clean")
    shop.autofix("clean")

    assert (offline.code, "cannot reach the remote" in offline.err) == (0, True)
    assert "Merged branches removed: fix/PLAIN, fix/REGRESSED\n" in offline.out
    assert stored(shop)["branches"] == ["fix/AMENDED", "fix/CHECKED-OUT", "fix/CLOSED"]
    assert stored(shop)["logs"] == ["CLOSED.log", "REGRESSED.log"]


def test_the_limit_removes_nothing_that_is_still_needed(make_shop):
    ids = ("S1", "S2", "BAD", "SAVED", "HELD", "GIVEN-UP", "DONE")
    shop = make_shop(issues=make_issues(*ids), agent=FAILS_FOR_BAD, attempts=1, retention_days=0)
    shop.run("DONE")
    shop.remote("update-ref", "refs/heads/main", "fix/DONE")
    shop.autofix("sync")
    shop.run("BAD")
    shop.run("S1", "S2", "--shared-branch")
    for id in ("HELD", "GIVEN-UP"):
        shop.autofix("start", id)
        shop.write({f".worktree/{id}/{id}.py": "VALUE = 'mine'\n"})
    shop.autofix("clean", "GIVEN-UP")
    shop.run("SAVED", "--no-publish")
    figures = shop.autofix("report", "--since", "500d", "--json").json
    age(shop, 400)
    before = stored(shop)
    shop.autofix("sync")
    assert (stored(shop)["logs"], stored(shop)["branches"]) == (before["logs"], before["branches"])
    shop.configure(retention_days=90)

    shop.autofix("sync")

    assert stored(shop)["logs"] == ["HELD.log"]
    assert set(before["branches"]) - set(stored(shop)["branches"]) == {"fix/DONE"}
    assert stored(shop)["rows"]["attempts"] == before["rows"]["attempts"] - 2
    after = shop.autofix("report", "--since", "500d", "--json").json
    assert (after["total"], after["by_evidence"]) == (figures["total"], figures["by_evidence"])
    assert (shop.root / ".worktree/BAD.patch").exists()
    calls = len(shop.calls())
    ran = shop.run("BAD", "SAVED", "GIVEN-UP")
    assert [ran.issues[id]["outcome"] for id in ("BAD", "SAVED")] == ["skipped", "opened"]
    assert shop.calls()[calls:] == ["GIVEN-UP"]
    assert "mine" in (shop.root / ".worktree/GIVEN-UP.by-hand.patch").read_text()
    assert shop.autofix("revise", "S1", "-m", "Go further").code == 0
    assert shop.autofix("check", "HELD").code == 0
