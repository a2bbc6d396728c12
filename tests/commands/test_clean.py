"""`autofix clean` removes worktrees, and no work."""

import pytest

from tests.support.shop import finish, issue, wait_for

WAITS = """
    echo "# half" >> $FILES; touch $NOTES/begun
    until [ -f $NOTES/go ]; do sleep 0.1; done"""


def worktrees(shop):
    return len(shop.git("worktree", "list").splitlines()) - 1


def test_idle_worktrees_go_and_branches_and_patches_stay(make_shop):
    shop = make_shop(
        issues=[issue("A", "a.py"), issue("B", "b.py")],
        agent='echo "# ok" >> $FILES; [ $AUTOFIX_ISSUE = A ] || echo "def broken(" >> $FILES',
        attempts=1,
        jobs=1,
    )
    shop.run()

    ran = shop.autofix("clean", "--json")

    nothing = {"branches": [], "logs": [], "runs": 0, "audit_entries": 0}
    patches = [".worktree/B.patch"]
    assert ran.json == {
        "version": 1,
        "removed": 1,
        "held": [],
        "patches": patches,
        "pruned": nothing,
    }
    assert worktrees(shop) == 0
    assert shop.git("rev-parse", "fix/A") == shop.remote("rev-parse", "fix/A")
    shop.git("apply", "--check", ".worktree/B.patch")
    assert "Did you mean A?" in shop.autofix("clean", "a").err


def test_a_persons_worktree_goes_only_by_name_and_as_a_patch(shop):
    assert shop.autofix("start", "ISS-1").code == 0
    held = shop.root / ".worktree/ISS-1"
    (held / "app.py").write_text("VALUE = 2\n")
    shop.git("commit", "-qam", "Mine", cwd=held)
    (held / "new.py").write_text("NEW = 1\n")

    assert shop.autofix("clean", "--json").json["held"] == ["ISS-1"]
    assert "Held by a person: .worktree/ISS-1" in shop.autofix("status").out
    assert (held / "new.py").exists()

    assert "kept in .worktree/ISS-1.patch" in shop.autofix("clean", "ISS-1").out
    assert worktrees(shop) == 0
    shop.git("apply", ".worktree/ISS-1.patch")
    assert shop.git("status", "--porcelain").split() == ["M", "app.py", "??", "new.py"]


@pytest.mark.slow
def test_a_live_run_keeps_its_worktree_and_a_killed_one_leaves_a_patch(make_shop):
    shop = make_shop(agent=WAITS)
    running = shop.start("run", "--all")
    try:
        wait_for((shop.notes / "begun").exists)
        assert shop.autofix("clean", "--json").json["removed"] == 0
        assert "held by another run" in shop.autofix("clean", "ISS-1").err
    finally:
        running.kill()
        (shop.notes / "go").touch()
        finish(running)

    assert shop.autofix("clean", "--json").json["patches"] == [".worktree/ISS-1.patch"]
    assert worktrees(shop) == 0
    assert "+# half" in (shop.root / ".worktree/ISS-1.patch").read_text()
