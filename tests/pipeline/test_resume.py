"""Whatever became of one run, the next goes on from what is true."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.shop import FIX_THE_FILES, finish, issue, wait_for
from tools import stress

pytestmark = pytest.mark.slow


def issues(ids):
    return [issue(id, f"{id}.py") for id in ids]


def outcomes(ran):
    return {id: entry["outcome"] for id, entry in ran.issues.items()}


@pytest.mark.parametrize("seeds", [range(1), range(1, 24)])
def test_runs_killed_at_random_moments(tmp_path, seeds):
    length = stress.length_of_a_run(tmp_path / "whole")
    for seed in seeds:
        stress.killed(tmp_path / str(seed), seed, length)


def test_the_next_run_ends_what_a_killed_one_started_and_nothing_else(tmp_path):
    agent = f'[ -e "$NOTES/hung" ] || {{ touch "$NOTES/hung"; sleep 600; }}; {FIX_THE_FILES}'
    with (
        stress.serving(tmp_path / "ours", 1, agent=agent) as (shop, github),
        stress.serving(tmp_path / "theirs", 1, agent=agent) as (other, _),
    ):
        run, bystander = shop.start(*stress.RUN), other.start(*stress.RUN)
        wait_for(lambda: (shop.notes / "hung").exists() and (other.notes / "hung").exists())
        run.kill()
        finish(run)
        assert stress.processes_of(shop)
        [folder] = shop.root.glob(".git/worktrees/*")
        shop.write({".git/refs/heads/fix/I1.lock": "", folder / "autofix-index.lock": ""})

        stress.assert_next_run_settles(shop, github)

        assert other.calls() == ["I1"]
        bystander.terminate()
        ran = finish(bystander)
        assert (ran.code, ran.only["error"]) == (130, "interrupted")
        assert not stress.processes_of(other)


def test_a_later_run_publishes_what_no_publish_validated(make_shop, on_github):
    shop = make_shop(issues=issues("ABC"), checks=[stress.NOTING_CHECK])
    github = on_github(shop)
    shop.env["AUTOFIX_STATE_DIR"] = str(shop.folder / "state")

    ran = shop.run("--no-publish")

    assert (ran.code, set(outcomes(ran).values())) == (0, {"validated"})
    assert (shop.branches(), github.pulls) == (["main"], [])
    assert shop.git("diff", "issues.yaml") == ""
    calls, tree = shop.calls(), shop.git("rev-parse", "fix/B^{tree}")

    assert shop.run("A").only["commit"] == ran.issues["A"]["commit"]
    shop.clone()
    assert shop.run("B").only["outcome"] == "opened"
    assert shop.remote("rev-parse", "fix/B^{tree}") == tree
    assert shop.calls() == calls

    # This clone lacks the commit that C was made on, so C is moved and checked again.
    shop.commit_on_remote("main", {"news.txt": "Open on Sundays\n"})
    shop.clone("--depth", "1")
    assert shop.run("C").only["outcome"] == "opened"
    assert shop.calls() == [*calls, "C.py"]
    assert shop.changed("C") == ["C.py"]


def test_saved_work_counts_only_for_the_same_issue_and_the_same_checks(make_shop):
    shop = make_shop(issues=issues("AB"))
    shop.run("--no-publish")
    shop.write_backlog([issue("A", "A.py"), issue("B", "B.py", fix_plan="Do it another way.")])
    shop.configure(checks=[{"run": 'echo {files} >> "$NOTES/calls"'}])

    assert shop.run().code == 0
    assert sorted(shop.calls()) == ["A", "A.py", "B", "B", "B.py"]


def test_the_remote_alone_avoids_duplicates_and_repairs_the_backlog(make_shop, on_github):
    ids = ["open", "reworded", "merged", "closed", "replanned", "wiped", "pushed"]
    shop = make_shop(issues=issues(ids))
    github = on_github(shop)
    ran = shop.run(*ids[:-1])
    number = {id: entry["pr"]["number"] for id, entry in ran.issues.items()}
    github.fail("expired token", matching="POST /pulls")
    pushed = shop.run("pushed").only["commit"]
    github.merge(number["merged"], "squash", delete_branch=True)
    for id in ("closed", "replanned", "wiped"):
        github.close(number[id])
    for id in ("reworded", "wiped"):
        github.pull(number[id]).body = "In a person's own words"
    shop.clone()
    changed = {"replanned": {"fix_plan": "Try it this way."}, "wiped": {"title": "Another title"}}
    shop.write_backlog([issue(id, f"{id}.py", **changed.get(id, {})) for id in ids])
    github.page_size = 2

    ran = shop.run()

    opened = {id for id, outcome in outcomes(ran).items() if outcome == "opened"}
    assert (ran.code, opened) == (0, {"replanned", "wiped", "pushed"})
    assert sorted(shop.calls()[len(ids) :]) == ["replanned", "wiped"]
    assert ran.issues["pushed"]["commit"] == pushed
    assert len(github.pulls) == len(ids) + 2
    backlog = shop.backlog()
    for id in ("open", "reworded", "merged"):
        assert backlog[id]["status"] == "in_progress"
        assert backlog[id]["fixed_in"] == f"PR#{number[id]}"
    assert backlog["closed"]["status"] == "open"
    assert backlog["closed"]["fix_rejected"] == f"PR#{number['closed']}"
    assert "--retry" in ran.issues["closed"]["reasons"][0]

    assert shop.run("closed", "--retry").only["outcome"] == "opened"
    assert "fix_rejected" not in shop.backlog()["closed"]


def test_with_the_local_forge_the_remote_is_enough_too(make_shop):
    shop = make_shop(issues=issues("AB"))
    shop.run()
    shop.remote("update-ref", "refs/heads/main", "fix/A")
    shop.remote("branch", "-D", "fix/A")
    shop.clone()

    assert outcomes(shop.run()) == {"A": "skipped", "B": "opened"}
    assert sorted(shop.calls()) == ["A", "B"]
    assert [entry["fixed_in"] for entry in shop.backlog().values()] == ["fix/A", "fix/B"]


def test_a_newer_journal_stops_the_run_and_a_damaged_one_does_not(shop):
    journal = shop.root / ".git/autofix/journal.sqlite"
    journal.parent.mkdir()
    with closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 99")
    newer = shop.run()
    shutil.copy(shop.root / "issues.yaml", journal)
    damaged = shop.run()

    assert (newer.code, damaged.code, shop.calls()) == (2, 0, ["ISS-1"])
    assert "newer autofix" in newer.err
    assert "the journal was damaged" in damaged.err


def test_a_fresh_clone_adopts_a_revised_or_shared_branch_of_the_local_forge(make_shop):
    shop = make_shop(issues=issues("ABC"))
    shop.run("A")
    assert shop.autofix("revise", "A", "-m", "Go further").code == 0
    shop.run("B", "C", "--shared-branch")
    refs, calls = shop.remote("for-each-ref"), shop.calls()
    shop.clone()

    assert outcomes(shop.run()) == dict.fromkeys("ABC", "skipped")
    assert (shop.remote("for-each-ref"), shop.calls()) == (refs, calls)
    written = [entry["fixed_in"] for entry in shop.backlog().values()]
    assert written == ["fix/A", "fix/batch-B", "fix/batch-B"]


def test_a_pull_request_gets_its_labels_after_a_kill_just_before_them(make_shop, on_github):
    shop = make_shop(forge={"labels": ["bot"]})
    github = on_github(shop)
    github.fail("expired token", matching="POST /labels")
    process = shop.start("run", "--all")
    github.on_request = lambda request: request.path.endswith("/labels") and process.kill()
    process.communicate()
    assert [pull.labels for pull in github.pulls] == [[]]

    assert shop.run().code == 0
    assert ([pull.labels for pull in github.pulls], shop.calls()) == ([["bot"]], ["ISS-1"])
