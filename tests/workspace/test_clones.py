"""However people clone, configure and name things, the fix is the same and their checkout stays."""

import os
import shutil

import pytest

from tests.support.shop import Shop, issue

pytestmark = pytest.mark.slow
MEDDLES = """
    git branch --show-current > "$NOTES/branch"; git describe --tags > "$NOTES/version"
    git stash pop; git stash clear
    git config user.name Mallory; git config --global user.email mallory@example.com
    git tag theirs; git tag -d v1; git branch -f mine; git remote remove origin
    echo x > stashed.py; git stash -u
    git checkout mine && git commit --allow-empty -m "On the user's branch"
    git checkout -b theirs && echo '# mended' >> app.py && git commit -am "By the agent"
"""


def state(shop):
    """All of the user's that a run may not change."""
    refs = shop.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash").splitlines()
    return (
        [ref for ref in refs if "refs/heads/fix/" not in ref],
        [line for line in shop.git("status", "-bs").splitlines()[1:] if "issues.yaml" not in line],
        shop.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"),
        shop.git("ls-files", "--stage", "-v"),
        shop.git("stash", "list"),
        shop.git("config", "--list"),
    )


def fixed(shop, *, base="main", cwd=None):
    before = state(shop)
    ran = shop.autofix("run", "--all", "--json", cwd=cwd)
    assert (ran.code, ran.only["outcome"]) == (0, "opened"), ran
    assert state(shop) == before
    tip, base = "refs/heads/fix/ISS-1", f"refs/heads/{base}"
    assert shop.remote("rev-parse", f"{tip}^") == shop.remote("rev-parse", base)
    assert shop.remote("diff", "--name-only", base, tip) == "app.py"
    return ran


def test_an_agent_that_uses_git_reaches_nothing_of_a_busy_checkout(make_shop):
    shop = make_shop(agent=MEDDLES)
    shop.git("tag", "v1")
    shop.git("branch", "mine")
    shop.write({"app.py": "STASHED = 1\n"})
    shop.git("stash")
    shop.git("checkout", "-q", "--detach")
    shop.write({"app.py": "STAGED = 1\n", "loose.txt": ""})
    shop.git("add", "app.py")
    shop.write({"app.py": "EDITED = 1\n"})

    fixed(shop)

    assert shop.remote("show", "fix/ISS-1:app.py") == "VALUE = 1\n# mended"
    assert (shop.notes / "branch").read_text() == "fix/ISS-1\n"
    assert (shop.notes / "version").read_text() == "v1\n"
    assert (shop.root / "app.py").read_text() == "EDITED = 1\n"


@pytest.mark.parametrize("options", [["--depth=1"], ["--filter=blob:none", "--sparse"]])
def test_a_thin_clone_that_is_behind(make_shop, options):
    shop = make_shop({"app.py": "VALUE = 1\n", "lib/far.py": ""})
    shop.agent("test -f lib/far.py && git status && git log -1 && echo '# ok' >> app.py")
    shop.push()
    shop.remote("config", "uploadpack.allowFilter", "true")
    shop.clone(*options)
    shop.commit_on_remote("main", {"lib/new.py": "NEW = 1\n"})

    fixed(shop)

    shop.git("checkout", "issues.yaml")
    assert shop.run().only["outcome"] == "skipped"
    assert shop.calls() == ["ISS-1"]


def test_a_linked_worktree_of_a_bare_clone_entered_by_a_link_to_a_subfolder(tmp_path):
    files = {"app.py": "VALUE = 1\n", "lib/x.py": "", os.fsdecode(b"caf\xe9.txt"): ""}
    shop = Shop(tmp_path / "my [new] 项目", files, agent="git status && echo '# ok' >> app.py")
    bare, linked = shop.folder / "bare.git", shop.folder / "linked é"
    shop.git("clone", "-q", "--bare", str(shop.bare), str(bare))
    shop.git("worktree", "add", "-q", str(linked), "main", cwd=bare)
    shop.root = linked
    (tmp_path / "link").symlink_to(linked / "lib")

    fixed(shop, cwd=tmp_path / "link")


def test_a_default_branch_that_was_renamed_on_a_remote_of_another_name(shop):
    shop.git("remote", "set-head", "origin", "main")
    shop.git("remote", "rename", "origin", "up/stream")
    shop.commit_on_remote("main", {"new.py": ""})
    shop.remote("branch", "-m", "main", "release/2")
    refused = shop.run()
    assert (refused.code, 'no git remote "origin" (found: up/stream)' in refused.err) == (2, True)
    shop.configure(remote="up/stream")

    fixed(shop, base="release/2")

    shop.write_backlog([issue("NEW", "new.py")])
    assert shop.autofix("assess", "--json").only["decision"] == "auto"


def test_settings_and_hooks_change_neither_the_commit_nor_what_is_pushed(shop):
    hooks = shop.folder / "hooks"
    hooks.mkdir()
    shop.git("tag", "-am", "Private", "private")
    shop.git("tag", "fix/ISS-1")
    shop.git("tag", "origin/main")
    for name in ("pre-commit", "post-checkout", "pre-push", "reference-transaction"):
        (hooks / name).write_text('#!/bin/sh\ntouch "$NOTES/hook"; exit 1\n')
        (hooks / name).chmod(0o755)
    (shop.home / ".gitconfig").write_text("[core]\nexcludesFile = ~/ignore\n")
    (shop.home / "ignore").write_text("*.swp\n")
    for setting in (
        *(f"core.hooksPath={hooks}", "push.default=matching", "push.followTags=true"),
        *("remote.origin.mirror=true", "remote.origin.push=refs/heads/*:refs/heads/review/*"),
        *("remote.origin.fetch=+refs/heads/main:refs/remotes/origin/main", "color.ui=always"),
        *("fetch.prune=true", "fetch.pruneTags=true", "user.useConfigOnly=true"),
    ):
        shop.git("config", *setting.split("=", 1))
    shop.agent("echo '# ok' >> app.py; touch .app.py.swp; git commit -am 'By the agent'")

    fixed(shop)

    assert shop.remote("for-each-ref", "--format=%(refname)").split() == [
        *("refs/heads/fix/ISS-1", "refs/heads/main")
    ]
    assert shop.remote("log", "-1", "--format=%an %cn", "fix/ISS-1") == "autofix autofix"
    assert not (shop.notes / "hook").exists()


@pytest.mark.parametrize("rule", [".gitattributes", "shop/.git/info", "home/.config/git"])
def test_line_endings_stay_as_they_are_committed(make_shop, rule):
    files = {"app.py": "VALUE = 1\n", "old.txt": "committed\r\nbefore the rule\r\n"}
    shop = make_shop(files, agent=r"printf '# ok\r\n' >> app.py", checks=[{"run": "true"}])
    if rule == ".gitattributes":
        shop.commit_on_remote("main", {rule: "*.txt text\n"})
    else:
        shop.write({f"../{rule}/attributes": "*.txt text\n"})
    shop.git("config", "core.autocrlf", "true")

    ran = fixed(shop)

    assert ran.only["draft_reasons"] == []
    assert shop.remote("cat-file", "-s", "fix/ISS-1:app.py") == str(len("VALUE = 1\n# ok\n"))


def test_many_warnings_from_git_stop_nothing(make_shop):
    rules = "".join(f"!*.e{number} text\n" for number in range(2000))
    shop = make_shop({"app.py": "VALUE = 1\n", ".gitattributes": rules})

    assert fixed(shop).only["evidence"] == "checked"


def test_sha256(shop):
    shutil.rmtree(shop.bare)
    shutil.rmtree(shop.root / ".git")
    shop.git("init", "-q", "--object-format=sha256", "-b", "main", "--bare", str(shop.bare))
    shop.git("init", "-q", "--object-format=sha256", "-b", "main")
    shop.git("remote", "add", "origin", str(shop.bare))
    shop.agent("git log -1 && echo '# ok' >> app.py")
    shop.push()

    assert len(fixed(shop).only["commit"]) == 64


def test_no_remote_and_no_commit(shop):
    shutil.rmtree(shop.root / ".git")
    shop.git("init", "-q", "-b", "trunk")
    empty = shop.run()
    assert (empty.code, "has no commit" in empty.err) == (2, True)
    shop.git("add", "-A")
    shop.git("commit", "-qm", "Begin")

    assert shop.run().only["outcome"] == "opened"
    assert shop.git("diff", "--name-only", "trunk", "fix/ISS-1") == "app.py"


def test_every_kind_of_change_and_name_reaches_the_commit(make_shop):
    files = dict.fromkeys(["app.py", "file", "folder/a", "moved/a"], "VALUE = 1\n")
    agent = r"""
        rm file; mkdir file; echo x > file/a; rm -r folder; echo x > folder
        mv moved there; echo y > there/a; ln -s there moved; chmod +x app.py
        echo x > "$(printf 'caf\351 "*\n.txt')"; echo x > ./-n; echo x > ':(top)x'"""
    shop = make_shop(files, agent=agent)

    assert shop.run().only["outcome"] == "opened"
    assert shop.remote("ls-tree", "-r", "--name-only", "fix/ISS-1").splitlines() == [
        *("-n", ":(top)x", "app.py", "autofix.toml", r'"caf\351 \"*\n.txt"', "file/a", "folder"),
        *("issues.yaml", "moved", "there/a"),
    ]


def test_a_local_branch_is_taken_over_only_if_no_person_has_worked_on_it(make_shop):
    ids = ("STALE", "WORKED", "OPEN", "MEANWHILE")
    shop = make_shop(issues=[issue(id) for id in ids])
    shop.git("branch", "fix/STALE")
    theirs = shop.git("commit-tree", "-p", "HEAD", "-m", "Mine", "HEAD^{tree}")
    shop.git("branch", "fix/WORKED", theirs)
    shop.git("worktree", "add", "-q", "-b", "fix/OPEN", str(shop.folder / "open"))
    shop.agent(
        f"""echo '# ok' >> app.py
        [ $AUTOFIX_ISSUE != MEANWHILE ] || git -C {shop.root} branch fix/MEANWHILE {theirs}"""
    )
    base = shop.commit_on_remote("main", {"new.py": ""})

    ran = shop.run()

    assert [ran.issues[id]["outcome"] for id in ids] == ["opened", *["skipped"] * 3]
    assert shop.remote("rev-parse", "fix/STALE^") == base
    assert shop.git("rev-parse", "fix/WORKED", "fix/MEANWHILE").split() == [theirs] * 2
    assert sorted(shop.calls()) == ["MEANWHILE", "STALE"]


def test_a_commit_that_a_person_pushes_meanwhile_is_not_erased(shop):
    theirs = shop.commit_on_remote("side", {"theirs.py": ""})
    shop.agent(f"echo '# ok' >> app.py; git -C {shop.bare} branch fix/ISS-1 side")

    assert shop.run().only["outcome"] == "skipped"
    assert shop.remote("rev-parse", "fix/ISS-1") == theirs


def test_a_refused_push_loses_no_work(shop):
    hook = shop.bare / "hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\necho 'Closed for the night'; exit 1\n")
    hook.chmod(0o755)
    refused = shop.run()
    assert (refused.code, "Closed for the night" in refused.only["error"]) == (1, True)
    hook.unlink()

    assert shop.run().only["outcome"] == "opened"
    assert shop.calls() == ["ISS-1"]


def test_a_branch_in_the_way_of_the_prefix_stops_the_run(shop):
    shop.git("branch", "bot")
    shop.configure(branch_prefix="bot/fix/")

    ran = shop.run()

    assert (ran.code, 'a branch named "bot" exists' in ran.err, shop.calls()) == (2, True, [])


def test_submodules_are_filled_and_reset_between_issues(make_shop):
    shop = make_shop(issues=[issue("A"), issue("B")], jobs=1)
    library = Shop(shop.folder / "library", {"lib.py": "LIB = 1\n"})
    library.git("-c", "protocol.file.allow=always", "submodule", "add", str(shop.bare), "inner")
    library.push()
    url = "../library/remote.git"
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", url, "third party/lib")
    shop.agent("""
        set -e; echo '# ok' >> app.py; git status; cd 'third party/lib'
        test -f inner/app.py; test ! -e junk; test "$(cat lib.py)" = 'LIB = 1'
        git push origin HEAD:refs/heads/pushed || true
        git update-index --skip-worktree lib.py; echo 'LIB = 2' > lib.py; touch junk""")
    shop.push()
    shop.clone()
    before = state(shop)

    ran = shop.run()

    assert [one["outcome"] for one in ran.issues.values()] == ["opened"] * 2, ran
    assert shop.changed("A") == shop.changed("B") == ["app.py"]
    assert (state(shop), library.branches()) == (before, ["main"])


@pytest.mark.real
@pytest.mark.parametrize("sandbox", ["off", "on"])
def test_lfs_files_are_whole_in_the_worktree_and_new_ones_are_uploaded(shop, sandbox):
    shop.git("lfs", "install", "--skip-repo")
    shop.git("lfs", "track", "*.bin")
    shop.write({"old.bin": "old content\n"})
    shop.agent("set -e; grep 'old content' old.bin; echo 'new content' > new.bin; git status")
    shop.configure(sandbox=sandbox)
    shop.push()
    shop.clone()
    before = state(shop)

    ran = shop.run()

    assert (ran.only["outcome"], shop.changed()) == ("opened", ["new.bin"]), ran
    assert state(shop) == before
    assert shop.remote("show", "fix/ISS-1:new.bin").startswith("version https://git-lfs")
    shop.clone("-b", "fix/ISS-1")
    assert (shop.root / "new.bin").read_text() == "new content\n"
