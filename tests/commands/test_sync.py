"""`autofix sync` follows pull requests to their end."""

import pytest

from tests.support.inbox import Inbox
from tests.support.shop import issue

pytestmark = pytest.mark.slow
SKILL = "---\nname: refunds\n---\n\n# Refunds\n"
WAYS = [(how, gone) for how in ("merge", "squash", "rebase") for gone in (False, True)]


def issues(*ids):
    return [issue(id, f"{id}.py") for id in ids]


def sync(shop, *args):
    ran = shop.autofix("sync", "--json", *args)
    assert ran.code == 0, ran.out + ran.err
    return {id: entry["outcome"] for id, entry in ran.issues.items()}


def statuses(shop):
    return {id: entry["status"] for id, entry in shop.backlog().items()}


def number(shop, id):
    return int(shop.backlog()[id]["fixed_in"].removeprefix("PR#"))


class Maintainer:
    """Merges and closes, on any of the forges."""

    def __init__(self, shop, forge, on_github):
        self.shop, self.forge = shop, forge
        self.github = on_github(shop) if forge == "github" else None
        if forge == "no remote":
            shop.git("remote", "remove", "origin")

    def merge(self, id, how="merge", gone=False):
        if self.github:
            how = how.removeprefix("reworded ")
            return self.github.merge(number(self.shop, id), how, delete_branch=gone)
        branch, place = self.shop.backlog()[id]["fixed_in"], self.shop.root
        if self.forge == "local":
            place = self.shop.folder / f"merging-{id}"
            self.shop.git("clone", "-q", str(self.shop.bare), str(place))
        tip = f"origin/{branch}" if self.forge == "local" else branch
        steps = {
            "merge": [("merge", "--no-ff", "--no-edit", tip)],
            "squash": [("merge", "--squash", tip), ("commit", "--no-edit")],
            "reworded squash": [("merge", "--squash", tip), ("commit", "-m", "Tidy up")],
            "rebase": [("cherry-pick", "-x", f"HEAD..{tip}")],
        }[how]
        for step in steps + [("push", "origin", "main")] * (self.forge == "local"):
            self.shop.git(*step, cwd=place)
        return self.close(id) if gone else None

    def close(self, id):
        if self.github:
            return self.github.close(number(self.shop, id))
        git = self.shop.remote if self.forge == "local" else self.shop.git
        return git("branch", "-D", self.shop.backlog()[id]["fixed_in"])


@pytest.mark.parametrize("forge", ["github", "local", "no remote"])
def test_every_kind_of_merge_is_found_here_and_in_a_fresh_checkout(make_shop, on_github, forge):
    merged = {f"M{n}": way for n, way in enumerate([*WAYS, ("reworded squash", False)])}
    shop = make_shop(issues=issues(*merged, "OPEN"))
    maintainer = Maintainer(shop, forge, on_github)
    assert shop.run().code == 0
    proposed = (shop.root / "issues.yaml").read_text()
    for id, way in merged.items():
        maintainer.merge(id, *way)
    expected = {**dict.fromkeys(merged, "fixed"), "OPEN": "open"}

    assert sync(shop) == expected
    assert statuses(shop) == {**expected, "OPEN": "in_progress"}

    if forge != "no remote":
        shop.clone()
        shop.write({"issues.yaml": proposed})
        assert sync(shop) == expected


def test_the_local_forge_never_guesses_at_a_branch_that_left_no_trace(make_shop, on_github):
    shop = make_shop(issues=issues("A", "B"))
    maintainer = Maintainer(shop, "local", on_github)
    shop.run()
    proposed = (shop.root / "issues.yaml").read_text()
    maintainer.merge("A", "reworded squash", gone=True)
    maintainer.close("B")
    shop.commit_on_remote("main", {"note.txt": "x"}, "Prepare for fix(B): it is still to come")

    assert sync(shop) == {"A": "fixed", "B": "rejected"}

    shop.clone()
    shop.write({"issues.yaml": proposed})
    assert sync(shop) == {"A": "held", "B": "held"}
    assert (shop.root / "issues.yaml").read_text() == proposed


def test_a_reopened_issue_is_not_taken_for_its_squashed_branch(make_shop, on_github):
    shop = make_shop(issues=issues("A"))
    shop.run()
    Maintainer(shop, "local", on_github).merge("A", "squash")
    shop.write_backlog([issue("A", "A.py", fix_plan="Go further.", fixed_in="fix/A")])

    assert shop.run().only["outcome"] == "opened"


@pytest.mark.parametrize("forge", ["github", "local"])
def test_the_regression_decides_and_alerts_once_for_a_base_commit(make_shop, on_github, forge):
    check = (
        'grep -q "# $AUTOFIX_ISSUE" $AUTOFIX_ISSUE.py && [ $AUTOFIX_ISSUE = A -o -f mended.txt ]'
    )
    with Inbox() as inbox:
        shop = make_shop(issues=issues("A", "B"), regression=check)
        maintainer = Maintainer(shop, forge, on_github)
        shop.run()
        shop.configure(notify={"urls": [inbox.url]})
        maintainer.merge("A", "squash")
        maintainer.merge("B")

        assert sync(shop) == {"A": "fixed", "B": "regressed"}
        assert sync(shop) == {"B": "regressed"}
        assert statuses(shop) == {"A": "fixed", "B": "in_progress"}
        [alert] = inbox.urgent
        assert alert.startswith("B: regression failed")
        [finding] = shop.autofix("status", "--json").json["findings"]
        assert "regression fails" in finding["problem"]

        shop.commit_on_remote("main", {"other.txt": "x"})
        assert (sync(shop), len(inbox.urgent)) == ({"B": "regressed"}, 2)
        shop.commit_on_remote("main", {"mended.txt": "x"})
        assert (sync(shop), len(inbox.urgent)) == ({"B": "fixed"}, 2)


@pytest.mark.parametrize("forge", ["github", "local"])
def test_a_skill_or_expected_cases_wait_for_the_replay(make_shop, on_github, forge):
    files = {"s/SKILL.md": SKILL, "t/SKILL.md": SKILL, "E.py": "", "U.py": ""}
    files |= {"E/plan.md": "Change the code.", "E/expected.md": "- CASE-1"}
    shop = make_shop(
        files,
        [issue("S", "s/SKILL.md"), issue("E", "E.py", fix_plan="E/plan.md"), issue("U", "U.py")],
        """for file in $FILES; do echo "VALUE = 2" >> $file; done
        [ $AUTOFIX_ISSUE != U ] || echo "Unannounced." >> t/SKILL.md""",
    )
    maintainer = Maintainer(shop, forge, on_github)
    shop.run()
    proposed, merges = (shop.root / "issues.yaml").read_text(), {}
    for id in "SEU":
        maintainer.merge(id, "squash", gone=True)
        merges[id] = shop.remote("rev-parse", "main")

    for _ in ("here", "in a fresh checkout"):
        assert sync(shop) == dict.fromkeys("SEU", "merged")
        waiting = {id: (e["status"], e["fix_merged"]) for id, e in shop.backlog().items()}
        assert waiting == {id: ("in_progress", sha) for id, sha in merges.items()}
        assert shop.autofix("status").code == 0
        shop.clone()
        shop.write({"issues.yaml": proposed})


@pytest.mark.parametrize("forge", ["github", "local", "no remote"])
def test_a_closed_pull_request_is_a_no_until_the_plan_changes(shop, on_github, forge):
    maintainer = Maintainer(shop, forge, on_github)
    shop.run()
    name = shop.backlog()["ISS-1"]["fixed_in"]
    maintainer.close("ISS-1")

    assert sync(shop) == {"ISS-1": "rejected"}
    entry = shop.backlog()["ISS-1"]
    assert (entry["status"], entry["fix_rejected"], "fixed_in" in entry) == ("open", name, False)
    if forge == "github":
        shop.clone()
        shop.write_backlog([entry])
    assert (shop.run().only["outcome"], len(shop.calls())) == ("skipped", 1)

    shop.write_backlog([{**entry, "fix_plan": "Do it another way."}])
    assert shop.run().only["outcome"] == "opened"
    assert "fix_rejected" not in shop.backlog()["ISS-1"]


@pytest.mark.parametrize("forge", ["github", "local"])
@pytest.mark.parametrize("end", ["fixed", "rejected"])
def test_a_shared_branch_ends_all_its_issues(make_shop, on_github, forge, end):
    shop = make_shop(issues=issues("A", "B"))
    maintainer = Maintainer(shop, forge, on_github)
    shop.run("--shared-branch")
    maintainer.merge("A", "rebase", gone=True) if end == "fixed" else maintainer.close("A")

    assert sync(shop) == {"A": end, "B": end}
    assert shop.run().json["processed"] == 0


def test_a_forge_that_fails_changes_no_status(shop, on_github):
    github = on_github(shop)
    shop.run()
    github.close(1)
    github.fail("expired token", matching="GET /pulls")

    ran = shop.autofix("sync", "--json")

    assert (ran.code, ran.only["outcome"]) == (1, "error")
    assert statuses(shop) == {"ISS-1": "in_progress"}


@pytest.mark.parametrize("forge", ["github", "local"])
def test_refresh_redoes_only_what_is_ours_and_passes(make_shop, on_github, forge):
    ids = ("GOOD", "THEIRS", "FAILS", "RACED")
    shop = make_shop(issues=issues(*ids, "CALM"), attempts=1)
    github = Maintainer(shop, forge, on_github).github
    shop.run()
    shop.commit_on_remote("fix/THEIRS", {"more.txt": "mine"})
    raced = shop.commit_on_remote("elsewhere", {"more.txt": "mine"}, start="fix/RACED")
    base = shop.commit_on_remote("main", {f"{id}.py": "VALUE = 1\n# moved\n" for id in ids})
    before = {id: shop.remote("rev-parse", f"fix/{id}") for id in ("THEIRS", "FAILS", "CALM")}
    shop.agent(f"""
        echo "# again" >> $FILES
        case $AUTOFIX_ISSUE in
            FAILS) echo "def broken(" >> $FILES ;;
            RACED) echo {raced} > {shop.bare}/refs/heads/fix/RACED ;;  # A person pushes meanwhile.
        esac""")
    conflicting = {**dict.fromkeys(ids, "conflicting"), "CALM": "open"}
    assert (sync(shop), len(shop.calls())) == (conflicting, 5)

    assert sync(shop, "--refresh") == {**conflicting, "GOOD": "refreshed"}

    assert shop.remote("rev-parse", "fix/GOOD^") == base
    assert shop.remote("show", "fix/GOOD:GOOD.py") == "VALUE = 1\n# moved\n# again"
    text = github.pull(number(shop, "GOOD")).body if github else shop.pr_text("GOOD")
    assert shop.remote("rev-parse", "fix/GOOD^{tree}") in text
    for id, tip in {**before, "RACED": raced}.items():
        assert shop.remote("rev-parse", f"fix/{id}") == tip
    assert set(statuses(shop).values()) == {"in_progress"}
    assert not github or len(github.pulls) == 5
    assert sorted(shop.calls()[5:]) == ["FAILS", "GOOD", "RACED"]
    assert (sync(shop, "--refresh"), len(shop.calls())) == ({**conflicting, "GOOD": "open"}, 8)


def test_a_refresh_that_was_not_pushed_is_not_paid_again_when_the_base_moves(shop):
    shop.run()
    shop.commit_on_remote("main", {"app.py": "VALUE = 1\n# moved\n"})
    hook = shop.refuse_pushes()
    assert sync(shop, "--refresh") == {"ISS-1": "conflicting"}
    hook.unlink()
    shop.commit_on_remote("main", {"other.txt": "More\n"})

    assert (sync(shop, "--refresh"), len(shop.calls())) == ({"ISS-1": "refreshed"}, 2)


def test_a_refresh_that_was_pushed_and_not_described_is_finished_for_free(shop, on_github):
    github = on_github(shop)
    shop.run()
    shop.commit_on_remote("main", {"app.py": "VALUE = 1\n# moved\n"})
    github.fail("expired token", matching="PATCH /pulls/1")
    assert sync(shop, "--refresh") == {"ISS-1": "conflicting"}
    tip, tree = shop.remote("rev-parse", "fix/ISS-1", "fix/ISS-1^{tree}").split()
    assert tree not in github.pull(1).body

    assert sync(shop, "--refresh") == {"ISS-1": "refreshed"}

    assert tree in github.pull(1).body
    assert (shop.remote("rev-parse", "fix/ISS-1"), len(shop.calls())) == (tip, 2)


def test_a_shared_branch_is_refreshed_whole_or_not_at_all(make_shop, on_github):
    shop = make_shop(issues=issues("A", "B"), attempts=1)
    Maintainer(shop, "no remote", on_github)
    shop.run("--shared-branch")
    tip = shop.git("rev-parse", "fix/batch-A")

    def move_the_base(text):
        shop.write({"A.py": f"VALUE = 1\n# {text}\n"})
        shop.git("commit", "-qm", text, "A.py")

    move_the_base("moved")
    shop.agent("true")
    assert sync(shop, "--refresh") == {"A": "conflicting", "B": "conflicting"}
    assert shop.git("rev-parse", "fix/batch-A") == tip

    move_the_base("moved on")
    shop.agent('echo "# again" >> $FILES')
    entries = shop.backlog()
    shop.write_backlog([entries["A"], {**entries["B"], "status": "parked"}])
    assert "would lose the fix of B" in shop.autofix("sync", "--refresh").out

    shop.write_backlog(list(entries.values()))
    assert sync(shop, "--refresh") == {"A": "refreshed", "B": "refreshed"}
    assert shop.git("rev-parse", "fix/batch-A~2") == shop.git("rev-parse", "main")
    assert shop.calls().count("B") == 1  # Its change had no conflict.


def test_refresh_shows_the_agent_a_revision_and_never_drops_a_persons_fix(make_shop):
    shop = make_shop(issues=issues("A", "B"))
    shop.run("A")
    shop.agent('echo "# as reviewed" >> A.py')
    assert shop.autofix("revise", "A", "-m", "Go further").code == 0
    shop.autofix("start", "B")
    shop.write({".worktree/B/B.py": "VALUE = 2\n"})
    shop.autofix("check", "B")
    assert shop.autofix("publish", "B").code == 0
    shop.commit_on_remote("main", dict.fromkeys(("A.py", "B.py"), "VALUE = 3\n"))
    theirs = shop.remote("rev-parse", "fix/B")

    assert sync(shop, "--refresh") == {"A": "refreshed", "B": "conflicting"}
    assert (shop.remote("rev-parse", "fix/B"), shop.calls()) == (theirs, ["A", "A", "A"])
    assert "+# as reviewed" in shop.prompt("A")
    assert shop.remote("show", "fix/A:A.py") == "VALUE = 3\n# as reviewed"


def test_a_merge_into_another_branch_fixes_nothing(shop, on_github):
    github = on_github(shop)
    shop.run()
    shop.remote("branch", "release", "main")
    github.pull(1).base = "release"
    github.merge(1)

    assert (sync(shop), statuses(shop)) == ({"ISS-1": "held"}, {"ISS-1": "in_progress"})
