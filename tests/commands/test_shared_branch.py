"""`run --shared-branch`: a commit for each issue, and one pull request."""

import pytest

from tests.support.shop import FIX_THE_FILES, finish, issue, wait_for

SHARED = "--shared-branch"


def issues(ids):
    return [issue(id, f"{id}.py") for id in ids]


def breaking(id):
    return f"{FIX_THE_FILES}; [ $AUTOFIX_ISSUE != {id} ] || echo 'def (' >> $FILES"


def commits(shop, branch):
    subjects = shop.remote("log", "--reverse", "--format=%s", f"main..{branch}")
    return "".join(subject[-1] for subject in subjects.splitlines())


def test_the_issues_build_on_each_other_and_a_failed_one_leaves_nothing(make_shop, on_github):
    backlog = [issue("A"), issue("B"), issue("C", type="REASONING"), issue("D")]
    shop = make_shop(issues=[*backlog[:2], backlog[3], backlog[2]], agent=breaking("B"), attempts=1)
    github = on_github(shop)

    ran = shop.run(*"ABCD", SHARED)

    [pull] = github.pulls
    assert (ran.code, ran.json["failed"], pull.head, pull.draft) == (1, 1, "fix/batch-A", True)
    assert commits(shop, pull.head) == "ADC"
    assert shop.remote("show", f"{pull.head}:app.py") == "VALUE = 1\n# A\n# D\n# C"
    shas = shop.remote("rev-list", "--reverse", f"main..{pull.head}").split()
    assert [ran.issues[id]["commit"] for id in "ADC"] == shas
    written = {id: entry.get("fixed_in") for id, entry in shop.backlog().items()}
    assert written == {"A": "PR#1", "B": None, "C": "PR#1", "D": "PR#1"}


def test_a_killed_batch_goes_on_where_it_was(make_shop):
    hangs = '[ $AUTOFIX_ISSUE != C ] || [ -e "$NOTES/go" ] || sleep 600'
    shop = make_shop(issues=issues("ABC"), agent=f"{breaking('A')}; {hangs}", attempts=1)
    run = shop.start("run", "--all", SHARED)
    wait_for(lambda: "C" in shop.calls())
    run.kill()
    finish(run)
    (shop.notes / "go").touch()

    assert shop.run(SHARED).code == 0
    assert shop.calls() == ["A", "B", "C", "C"]
    assert shop.branches() == ["fix/batch-A", "main"]
    assert commits(shop, "fix/batch-A") == "BC"


@pytest.mark.slow
def test_a_fresh_clone_finishes_a_batch_by_the_journal_or_by_the_remote(make_shop, on_github):
    shop = make_shop(issues=issues("AB"))
    github = on_github(shop)
    shop.env["AUTOFIX_STATE_DIR"] = str(shop.folder / "state")
    shop.run(SHARED, "--no-publish")
    shop.clone()
    shop.git("config", "user.name", "Another name, so other commits")
    github.fail("expired token", matching="POST /pulls")
    assert shop.run(SHARED).json["deferred"] == 2
    pushed = shop.remote("rev-parse", "fix/batch-A")
    del shop.env["AUTOFIX_STATE_DIR"]
    shop.clone()

    assert shop.run(SHARED).issues["B"]["commit"] == pushed
    assert (shop.calls(), len(github.pulls)) == (["A", "B"], 1)


@pytest.mark.slow
def test_an_ended_batch_is_remembered_and_is_no_obstacle(make_shop, on_github):
    shop = make_shop(issues=issues("AB"))
    github = on_github(shop)
    shop.run(SHARED)
    github.close(1)
    shop.clone()

    assert "PR#1 was closed" in shop.run("B").only["reasons"][0]
    assert shop.run(SHARED, "--retry").issues["B"]["pr"]["number"] == 2

    theirs = shop.commit_on_remote("fix/batch-A", {"notes.txt": "Reviewed\n"})
    github.merge(2, "squash")
    shop.clone()
    assert shop.run().json["processed"] == 0
    assert [entry["fixed_in"] for entry in shop.backlog().values()] == ["PR#2", "PR#2"]

    shop.write_backlog([issue("A", "A.py", title="Once more A")])
    assert shop.run(SHARED).only["pr"]["number"] == 3
    assert commits(shop, github.pull(3).head) == "A"
    assert shop.remote("rev-parse", "fix/batch-A") == theirs


@pytest.mark.slow
def test_a_batch_in_review_is_not_overwritten_by_one_of_the_same_name(make_shop, on_github):
    shop = make_shop(issues=issues("AB"), agent=breaking("A"), attempts=1, write_back="push")
    github = on_github(shop)
    shop.run(SHARED)
    shop.agent(FIX_THE_FILES)

    assert shop.run(SHARED, "--retry").code == 0
    heads = {pull.head: commits(shop, pull.head) for pull in github.pulls}
    assert heads == {"fix/batch-A": "B", "fix/batch-A-2": "A"}
