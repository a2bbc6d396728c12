"""Worktrees are reused. What `setup` made passes from one issue to the next, and nothing else."""

import shutil
import sys

import pytest

from tests.support.shop import issue

FILES = {"app.py": "VALUE = 1\n", "lib/a.py": "", "lib/b.py": "", ".gitignore": "*.log\n.env\n"}
SETUP = 'echo ran >> "$NOTES/setup"; mkdir deps; echo 1 > deps/x; echo made > setup.log'


def issues(ids):
    return [issue(id) for id in ids]


def outcomes(ran):
    return [one["outcome"] for one in ran.issues.values()]


def setups(shop):
    return len((shop.notes / "setup").read_text().split())


def slots(shop):
    return sorted(shop.folder.glob("*-autofix-worktrees/*/*/"))


def test_there_are_only_as_many_worktrees_as_are_busy_at_once(make_shop):
    agent = """
        test "$(cd $NOTES/../shop/.worktree/$AUTOFIX_ISSUE && pwd -P)" = "$(pwd -P)" &&
        echo '# ok' >> app.py"""
    shop = make_shop(FILES, issues("ABCDEF"), agent, jobs=2, setup=SETUP)

    assert outcomes(shop.run()) == ["opened"] * 6
    assert setups(shop) == len(slots(shop)) <= 2
    assert not (shop.root / ".worktree/A").is_symlink()

    shop.autofix("clean")
    assert (slots(shop), len(shop.git("worktree", "list").splitlines())) == ([], 1)


def test_nothing_passes_from_one_issue_to_the_next(make_shop):
    survey = (
        "import os, glob; "
        "print([(p, os.lstat(p).st_mode, os.path.isfile(p) and open(p).read()) "
        "for p in ['.', *sorted(glob.glob('**', recursive=True, include_hidden=True))]])"
    )
    agent = f"""
        {{ {sys.executable} -c "{survey}"; git ls-files -v; git status -s; git stash list
        git tag; git config --local -l; }} > "$NOTES/$AUTOFIX_ISSUE.saw"
        echo "# $AUTOFIX_ISSUE" >> app.py; touch new.py junk.log deps/extra.log; mkdir empty
        git tag left; git config left.over 1; git update-index --skip-worktree lib/a.py
        git update-index --assume-unchanged lib/b.py; echo 'HIDDEN = 1' > lib/a.py
        git init -q nested; git init -q lib; mkfifo pipe lib/pipe
        mkdir -p locked/in; touch locked/in/x.log; chmod 500 locked/in locked
        chmod 600 lib/b.py .gitignore; chmod 555 lib; chmod 700 . deps; rm .git"""
    shop = make_shop(FILES, issues("AB"), agent, jobs=1, setup=SETUP)

    assert outcomes(shop.run()) == ["opened"] * 2
    assert (shop.notes / "B.saw").read_text() == (shop.notes / "A.saw").read_text()
    assert shop.changed("B") == ["app.py", "lib/a.py", "new.py"]


def test_setup_runs_again_only_when_its_inputs_change(make_shop):
    agent = """
        set -e; test "$(cat deps/x)" = 1; echo '# ok' >> app.py
        [ $AUTOFIX_ISSUE != TOUCHES ] || echo 2 > deps/x
        [ $AUTOFIX_ISSUE != ADDS ] || echo more >> requirements.txt"""
    setup = f"{SETUP}; cp requirements.txt deps/installed; echo '# by setup' >> lib/a.py"
    check = {"run": "cmp requirements.txt deps/installed && grep 1 deps/x && touch report.xml"}
    backlog = issues(["A", "B", "C", "TOUCHES", "ADDS"])
    files = {**FILES, "requirements.txt": "one\n"}
    shop = make_shop(files, backlog, agent, jobs=1, setup=setup, checks=[check])

    assert (outcomes(shop.run("A", "B")), setups(shop)) == (["opened"] * 2, 1)
    shop.commit_on_remote("main", {"lib/b.py": "NEW = 1\n"})
    assert (outcomes(shop.run("C", "TOUCHES")), setups(shop)) == (["opened"] * 2, 1)
    assert (outcomes(shop.run("ADDS")), setups(shop)) == (["opened"], 2)
    assert shop.changed("A") == shop.changed("TOUCHES") == ["app.py"]
    assert shop.changed("ADDS") == ["app.py", "requirements.txt"]


def test_copied_files_are_there_without_the_token_and_never_committed(make_shop):
    agent = 'cat .env local/* > "$NOTES/$AUTOFIX_ISSUE"; echo "# ok" >> app.py; : > .gitignore'
    shop = make_shop(FILES, issues("AB"), agent, copy=[".env", "local"])
    shop.write({".env": "PORT=1\nexport GH_TOKEN=private\n", "local/a b": "one\n"})
    shop.run("A")
    shop.write({".env": "PORT=22\n"})
    shop.run("B")

    assert (shop.notes / "A").read_text() == "PORT=1\none\n"
    assert (shop.notes / "B").read_text() == "PORT=22\none\n"
    assert shop.changed("A") == [".gitignore", "app.py"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"setup": "echo No registry; exit 7"}, "with 7: No registry"), ({"copy": ".env"}, '".env"')],
)
def test_a_failed_setup_or_copy_defers_before_an_agent_is_paid(make_shop, config, cause):
    shop = make_shop(**config)

    ran = shop.run()

    assert (ran.code, ran.only["outcome"], ran.only["attempts"]) == (1, "deferred", 0)
    assert (cause in ran.only["error"], shop.calls()) == (True, [])


@pytest.mark.slow
def test_the_pool_outlives_a_move_a_deletion_and_old_locks(make_shop):
    setup = 'pwd -P > setup.log; echo ran >> "$NOTES/setup"'
    agent = 'test "$(cat setup.log)" = "$(pwd -P)" && echo "# ok" >> app.py'
    shop = make_shop(FILES, issues("ABC"), agent, setup=setup)
    assert outcomes(shop.run("A")) == ["opened"]

    shop.root = shop.root.rename(shop.folder / "moved")
    [folder] = shop.root.glob(".git/worktrees/*")
    for name in ("index.lock", "autofix-index.lock"):
        (folder / name).touch()
    assert outcomes(shop.run("B")) == ["opened"]

    shutil.rmtree(shop.root / ".worktree")
    shutil.rmtree(shop.folder / "moved-autofix-worktrees")
    assert outcomes(shop.run("C")) == ["opened"]
    assert len(shop.git("worktree", "list").splitlines()) == 2
    assert shop.git("status", "--porcelain") == "M issues.yaml"


def test_a_persons_work_outlives_a_move_and_a_deletion(make_shop):
    shop = make_shop(FILES, issues("AB"))
    assert shop.autofix("start", "A").code == 0
    (shop.root / ".worktree/A/app.py").write_text("MINE = 1\n")

    shop.root = shop.root.rename(shop.folder / "moved")
    assert outcomes(shop.run("B")) == ["opened"]
    shop.git("commit", "-qam", "Mine", cwd=shop.root / ".worktree/A")

    shutil.rmtree(shop.root / ".worktree")
    shutil.rmtree(shop.folder / "shop-autofix-worktrees")
    shop.autofix("clean")
    assert shop.git("show", "fix/A:app.py") == "MINE = 1"


def test_line_endings_that_git_overlooks_do_not_reach_the_next_issue(make_shop):
    agent = r"""
        cp lib/a.py "$NOTES/$AUTOFIX_ISSUE.saw"
        printf 'A = 1\r\n' > lib/a.py; echo '# ok' >> app.py"""
    shop = make_shop({**FILES, "lib/a.py": "A = 1\n"}, issues("AB"), agent, jobs=1)
    shop.git("config", "core.autocrlf", "input")

    assert outcomes(shop.run()) == ["opened"] * 2
    assert (shop.notes / "B.saw").read_bytes() == b"A = 1\n"


def test_bytecode_from_setup_never_stands_in_for_the_source(make_shop):
    setup = f"{sys.executable} -m compileall -q --invalidation-mode unchecked-hash ."
    check = {"run": f"{sys.executable} -c 'import app; assert app.VALUE == 1'"}
    agent = "echo 'VALUE = 2' > app.py"
    shop = make_shop(FILES, issues("A"), agent, attempts=1, setup=setup, checks=[check])

    assert outcomes(shop.run()) == ["failed"]


@pytest.mark.parametrize(
    "last",
    [
        {"gitdir": ""},
        {"HEAD": "0" * 40 + "\n", "commondir": ""},
        {"HEAD": "0" * 40 + "\n", "commondir": "../..\n"},
    ],
)
@pytest.mark.parametrize(
    ("path", "name", "reason"),
    [
        ("shop-autofix-worktrees/1/shop", "shop", "autofix is adding it"),
        ("shop/.worktree/.pool/1", "1", "initializing"),
    ],
)
def test_a_worktree_that_a_kill_left_half_added_is_added_again(make_shop, last, path, name, reason):
    shop = make_shop(FILES, issues("A"))
    shop.git("worktree", "add", "--detach", "--lock", "--reason=initializing", "../theirs")
    shop.commit_on_remote("main", {"lib/b.py": "NEW = 1\n"})
    written = {"locked": f"{reason}\n", "gitdir": f"{shop.folder}/{path}/.git\n", **last}
    shop.write({f".git/worktrees/{name}/{file}": text for file, text in written.items()})
    shop.write({f"../{path}/.git": f"gitdir: {shop.root}/.git/worktrees/{name}\n"})

    assert outcomes(shop.run()) == ["opened"]
    shop.git("fetch")
    listed = [line.split()[0] for line in shop.git("worktree", "list").splitlines()]
    assert listed == [str(path) for path in (shop.root, *slots(shop), shop.folder / "theirs")]
    assert slots(shop) == [shop.folder / "shop-autofix-worktrees/1/shop"]
    assert not (shop.root / ".worktree/.pool").exists()
