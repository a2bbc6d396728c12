"""`write_back = "push"` and `"pr"`: statuses reach the base, and the checkout stays clean."""

import pytest
from ruamel.yaml import YAML

from tests.support.shop import issue

ROLLING = "autofix/backlog"
NEW_ENTRY = "- id: NEW\n  title: Found last night\n  status: parked\n"


@pytest.fixture
def prepare(make_shop, on_github):
    def made(mode, ids="A", github=True, **config):
        shop = make_shop(issues=[issue(id, f"{id}.py") for id in ids], write_back=mode, **config)
        served = on_github(shop) if github else None
        shop.push()
        return shop, served

    return made


def written(shop, branch="main"):
    entries = YAML(typ="safe").load(shop.remote("show", f"{branch}:issues.yaml"))
    return {entry["id"]: entry["status"] for entry in entries}


def add_an_entry(shop):
    backlog = shop.remote("show", "main:issues.yaml")
    return shop.commit_on_remote("main", {"issues.yaml": f"{backlog}\n{NEW_ENTRY}"})


def pull(shop):
    assert shop.git("status", "--porcelain") == ""
    shop.git("pull", "-q", "--ff-only", str(shop.bare), "main")


def rolling(github):
    return [pull for pull in github.pulls if pull.head == ROLLING]


@pytest.mark.parametrize("when", ["/info/refs", "/git-receive-pack"])
def test_push_adds_one_commit_to_a_base_that_moves_under_it(prepare, when):
    shop, github = prepare("push", "AB")
    theirs, seen = [], []

    def overtake(request):
        # After the last pull request: the fetch's request, then those of the push.
        seen.extend([request.path] * (len(github.pulls) == 2 and request.path.endswith(when)))
        if len(seen) == (2 if when == "/info/refs" else 1) and not theirs:
            theirs.append(add_an_entry(shop))

    github.on_request = overtake

    assert shop.run().code == 0

    assert written(shop) == {"A": "in_progress", "B": "in_progress", "NEW": "parked"}
    assert [shop.remote("rev-parse", "main^")] == theirs
    assert shop.remote("diff", "--name-only", "main^", "main") == "issues.yaml"
    pull(shop)
    assert shop.backlog()["A"]["fixed_in"].startswith("PR#")


def test_push_to_a_protected_base_says_what_to_do_and_loses_nothing(prepare):
    shop, github = prepare("push")
    github.protect("main")

    ran = shop.run()

    assert (ran.code, ran.only["outcome"]) == (1, "deferred")
    assert 'set write_back = "pr"' in ran.only["error"]
    shop.configure(write_back="pr")
    assert shop.run().code == 0
    assert (written(shop), written(shop, ROLLING)) == ({"A": "open"}, {"A": "in_progress"})
    assert (len(github.pulls), shop.calls()) == (2, ["A"])


@pytest.mark.slow
def test_push_works_from_checkouts_that_are_thrown_away(prepare):
    shop, github = prepare("push", "AB", jobs=1)
    shop.run()
    github.merge(1, "squash", delete_branch=True)
    github.close(2)
    shop.clone("--depth=1")

    assert shop.autofix("sync").code == 0

    assert written(shop) == {"A": "fixed", "B": "open"}
    tip = shop.remote("rev-parse", "main")
    shop.clone("--depth=1")
    assert (shop.run().json["processed"], shop.remote("rev-parse", "main")) == (0, tip)


def test_an_entry_that_the_base_lacks_is_named(prepare):
    shop, _ = prepare("push", github=False)
    shop.write_backlog([issue("B", "A.py")])

    assert "B is not in the backlog of origin/main" in shop.run().err


@pytest.mark.slow
def test_one_rolling_pull_request_follows_the_runs_and_the_base(prepare):
    shop, github = prepare("pr", "ABC")
    github.protect("main")
    shop.run("A")
    add_an_entry(shop)
    shop.run("B")
    github.merge(1)
    assert shop.autofix("sync").code == 0

    [first] = rolling(github)
    expected = {"A": "fixed", "B": "in_progress", "C": "open", "NEW": "parked"}
    assert written(shop, ROLLING) == expected
    assert "status: fixed, fixed_in: PR#1" in first.body
    assert shop.autofix("status", "--json").json["findings"] == []

    # A person's word on the base stands, and the pull request can still be merged.
    edited = shop.remote("show", "main:issues.yaml").replace("status: open", "status: wontfix", 1)
    base = shop.commit_on_remote("main", {"issues.yaml": f"{edited}\n"})
    shop.autofix("sync")
    assert shop.remote("rev-parse", f"{ROLLING}^") == base
    github.merge(first.number, "squash")
    pull(shop)
    assert written(shop) == {**expected, "A": "wontfix"}

    shop.run("C")
    assert [pull.state for pull in rolling(github)] == ["merged", "open"]
    assert written(shop, ROLLING) == {**expected, "A": "wontfix", "C": "in_progress"}


@pytest.mark.slow
def test_a_checkout_that_lags_behind_the_rolling_pull_request_redoes_nothing(make_shop, on_github):
    files = {"s/SKILL.md": "# Refunds\n", "B.py": ""}
    entries = [issue("A", "s/SKILL.md"), issue("B", "B.py")]
    shop = make_shop(files, entries, 'echo "VALUE = 2" >> $FILES', write_back="pr")
    github = on_github(shop)
    shop.run("--shared-branch")
    github.merge(1, "squash", delete_branch=True)
    shop.autofix("sync")
    tip = shop.remote("rev-parse", ROLLING)
    shop.clone()

    assert shop.run().json["processed"] == 0

    assert "fix_merged" in shop.remote("show", f"{ROLLING}:issues.yaml")
    assert shop.remote("rev-parse", ROLLING) == tip


@pytest.mark.slow
def test_a_rolling_pull_request_that_a_person_closed_or_added_to_is_respected(prepare):
    shop, github = prepare("pr", "AB")
    shop.run("A")
    github.close(2)
    add_an_entry(shop)

    assert (shop.autofix("sync").code, len(github.pulls)) == (0, 2)
    assert "has no open pull request" in shop.autofix("status").out

    theirs = shop.commit_on_remote(ROLLING, {"note.txt": "mine"})
    ran = shop.run("B")
    assert (ran.code, "someone else's commit" in ran.only["error"]) == (1, True)
    assert shop.remote("rev-parse", ROLLING) == theirs


def test_the_local_forge_rolls_a_branch(prepare):
    shop, _ = prepare("pr", "AB", github=False)
    shop.run("A")
    shop.run("B")

    assert written(shop, ROLLING) == {"A": "in_progress", "B": "in_progress"}
    assert shop.remote("rev-list", "--count", f"main..{ROLLING}") == "1"
    assert "fix/B" in shop.pr_text("autofix-backlog")
    pull(shop)
