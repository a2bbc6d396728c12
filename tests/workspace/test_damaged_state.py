"""After a power cut, any file of ours may be empty, cut short or gone."""

import json
import shutil
import subprocess

import pytest

from tests.support.shop import Shop, finish, issue, wait_for

pytestmark = pytest.mark.slow
DAMAGES = {
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "gone": lambda path: path.unlink(),
}
AGENT = """
    echo "# $AUTOFIX_ISSUE" >> $FILES
    [ ! -e "$NOTES/wait" ] || { mv "$NOTES/wait" "$NOTES/waiting"; sleep 600; }"""


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A is proposed, B is saved, a person has committed in C's worktree, and D's run was killed."""
    folder = tmp_path_factory.mktemp("night") / "now"
    checks, setup = [{"run": "true"}], "echo made > made.txt"
    issues = [issue(id, f"{id}.py") for id in "ABCD"]
    shop = Shop(folder, issues=issues, agent=AGENT, checks=checks, setup=setup, jobs=1)
    shop.write({".gitignore": "made.txt\n"})
    shop.push()
    assert shop.autofix("start", "C").code == 0
    shop.write({".worktree/C/C.py": "VALUE = 2\n"})
    shop.git("commit", "-qam", "Mine", cwd=shop.root / ".worktree/C")
    assert shop.run("A").code == shop.run("B", "--no-publish").code == 0
    (shop.notes / "wait").touch()
    killed = shop.start("run", "D")
    wait_for((shop.notes / "waiting").exists)
    killed.kill()
    finish(killed)
    subprocess.run(["cp", "-a", folder, folder.with_name("saved")], check=True)
    return shop


def restore(shop):
    shutil.rmtree(shop.folder)
    subprocess.run(["cp", "-a", shop.folder.with_name("saved"), shop.folder], check=True)


def state_files(shop):
    """Every file that autofix wrote and that has content, with a few for all that are alike.

    Objects and reflogs are git's own.
    """
    places = (".git/autofix", ".git/worktrees", ".git/refs/heads/fix", ".git/refs/remotes")
    folders = [*(shop.root / place for place in places), shop.folder / "shop-autofix-worktrees"]
    files = [path for folder in folders for path in folder.rglob("*")]
    files += (shop.root / ".worktree").iterdir()
    persons = (shop.root / ".worktree/C").resolve()
    alike = ("A.py", "B.py", "C.py", "issues.yaml", "autofix.toml", "A.log", "C.log")
    return sorted(
        path
        for path in files
        if path.is_file() and path.stat().st_size and "logs" not in path.parts
        if path.name not in alike and (not path.is_relative_to(persons) or path.name == ".git")
    )


def assert_all_is_finished(shop):
    ran = shop.run()
    outcomes = {id: entry["outcome"] for id, entry in ran.issues.items()}
    assert outcomes == {"A": "skipped", "B": "opened", "C": "deferred", "D": "opened"}, ran
    assert ran.code == 0, ran
    assert shop.calls() == ["A", "B", "D", "D"]
    assert shop.remote("rev-list", "--count", "--branches", "--not", "main") == "3"
    assert shop.remote("show", "fix/D:D.py") == "VALUE = 1\n# D"
    assert shop.autofix("clean", "C").code == 0
    assert "+VALUE = 2" in (shop.root / ".worktree/C.patch").read_text()
    assert shop.git("status", "--porcelain") == "M issues.yaml"
    assert not (shop.folder / "shop-autofix-worktrees").exists()


@pytest.mark.parametrize("damage", ["emptied", "truncated"])
def test_each_file_in_turn(night, damage):
    restore(night)
    files, problems = state_files(night), {}
    names = {path.name for path in files}
    assert names >= {"journal.sqlite", "autofix-lease.json", "audit.key", "A.pr.md", "gitdir"}
    for path in files:
        restore(night)
        DAMAGES[damage](path)
        try:
            assert_all_is_finished(night)
            if "audit" in str(path.relative_to(night.folder)):
                assert night.autofix("audit", "verify").code == 1
        except (AssertionError, ValueError, OSError) as error:
            problems[str(path.relative_to(night.folder))] = str(error)[:600]
    print(f"{len(files)} files")
    assert not problems, json.dumps(problems, indent=1)


@pytest.mark.parametrize(
    "name",
    ["autofix-lease.json", "autofix-checkout.json", "autofix-index", "HEAD", "gitdir", ".git"],
)
def test_a_file_of_each_worktree_is_gone(night, name):
    restore(night)
    for path in state_files(night):
        if path.name == name and "refs" not in path.parts:
            path.unlink()

    assert_all_is_finished(night)


@pytest.mark.parametrize("name", ["audit.key", "audit/head.json"])
@pytest.mark.parametrize("damage", ["truncated", "gone"])
def test_a_damaged_audit_log_is_warned_of_once_and_stays_damaged(night, name, damage):
    restore(night)
    DAMAGES[damage](night.root / ".git/autofix" / name)

    ran = night.run("B")

    assert (ran.code, ran.err.count("warning: the audit log")) == (0, 1)
    assert night.autofix("audit", "verify").code == 1


def test_a_journal_that_is_cut_short_keeps_the_rows_that_are_left(make_shop):
    shop = make_shop(agent="true", attempts=1)
    shop.run()
    journal = shop.root / ".git/autofix/journal.sqlite"
    journal.write_bytes(journal.read_bytes()[:-5000])

    ran = shop.run()

    assert (ran.only["outcome"], shop.calls()) == ("skipped", ["ISS-1"])
    assert "the journal was damaged" in ran.err


@pytest.mark.parametrize("damage", DAMAGES)
def test_an_idle_worktree_whose_link_is_damaged_is_used_again(make_shop, damage):
    shop = make_shop(issues=[issue("A", "a.py"), issue("B", "b.py")])
    shop.run("A")
    pool = shop.folder / "shop-autofix-worktrees"
    DAMAGES[damage](pool / "1/shop/.git")

    assert (shop.run("B").code, (pool / "2").exists()) == (0, False)
    assert (shop.autofix("clean").code, pool.exists()) == (0, False)
