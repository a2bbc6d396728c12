"""A fix is rebuilt from its own change when the base is rewritten or moves under it."""

import pytest

from tests.support.shop import FIX_THE_FILES, issue

pytestmark = pytest.mark.slow
WORKFLOWS_MUST_MATCH = """while read old new ref; do
    git diff --quiet main $new -- .github/workflows || { echo 'refusing to allow'; exit 1; }
done"""


@pytest.fixture
def leaked(make_shop):
    """A shop whose newest commit adds a file and a line that are to be purged."""
    files = {"a.py": "ONE = 1\nTWO = 2\n", "b.py": "VALUE = 1\n"}
    shop = make_shop(files, [issue("A", "a.py"), issue("B", "b.py")])
    shop.write({"leak.txt": "hunter2\n", "a.py": f"# hunter2\n{files['a.py']}"})
    shop.push()
    clean = shop.remote("rev-parse", "main^")
    shop.purge = f"git -C {shop.bare} update-ref refs/heads/main {clean}"
    return shop


def purge(shop):
    shop.remote("update-ref", "refs/heads/main", "main^")


def assert_only_fixes_are_published(shop, count):
    assert "hunter2" not in shop.remote("log", "--all", "--patch")
    assert len(shop.remote("rev-list", "--all", "--not", "main").split()) == count


@pytest.mark.parametrize("flags", [[], ["--shared-branch"]])
def test_a_purge_while_the_agent_works(leaked, flags):
    leaked.agent(f"[ $AUTOFIX_ISSUE = B ] || {leaked.purge}; {FIX_THE_FILES}")
    leaked.configure(jobs=1)

    ran = leaked.run(*flags)

    assert (ran.code, leaked.calls()) == (0, ["A", "B"]), ran.out
    assert_only_fixes_are_published(leaked, 2)


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_a_purge_while_a_fix_is_saved(leaked, journal):
    leaked.run("A", "--no-publish")
    purge(leaked)
    if journal == "lost":
        (leaked.root / ".git/autofix/journal.sqlite").unlink()

    assert (leaked.run("A").only["outcome"], leaked.calls()) == ("opened", ["A"])
    assert_only_fixes_are_published(leaked, 1)


def test_a_fix_that_changed_what_is_purged_is_made_again(leaked):
    leaked.agent(f"[ ! -e leak.txt ] || echo more >> leak.txt; {leaked.purge}; {FIX_THE_FILES}")

    assert (leaked.run("A").only["outcome"], leaked.calls()) == ("opened", ["A", "A"])
    assert_only_fixes_are_published(leaked, 1)


def test_refresh_takes_a_purged_commit_out_of_a_revised_pull_request_and_a_persons(leaked):
    leaked.run("A")
    assert leaked.autofix("revise", "A", "-m", "Go further").code == 0
    leaked.autofix("start", "B")
    leaked.write({".worktree/B/b.py": "VALUE = 2\n"})
    leaked.autofix("check", "B")
    assert leaked.autofix("publish", "B").code == 0
    purge(leaked)

    assert "sync --refresh" in leaked.autofix("revise", "A", "-m", "And further").out
    assert leaked.autofix("sync").out.count("removed from the base") == 2
    assert leaked.autofix("sync", "--refresh").out.count("refreshed") == 2

    assert leaked.calls() == ["A", "A"]
    assert leaked.remote("show", "fix/A:a.py").count("# A") == 2
    assert leaked.remote("show", "fix/B:b.py") == "VALUE = 2"
    assert_only_fixes_are_published(leaked, 2)


def test_the_workflows_of_the_base_change_while_a_fix_is_saved(shop):
    shop.run("--no-publish")
    base = shop.commit_on_remote("main", {".github/workflows/ci.yml": "on: push\n"})
    shop.refuse_pushes(WORKFLOWS_MUST_MATCH)

    assert (shop.run().only["outcome"], shop.calls()) == ("opened", ["ISS-1"])
    assert (shop.remote("rev-parse", "fix/ISS-1^"), shop.changed()) == (base, ["app.py"])
