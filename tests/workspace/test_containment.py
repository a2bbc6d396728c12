"""What an agent, setup and a check can reach, with the real sandbox and without one."""

import shutil

import pytest

from autofix.config import Config
from autofix.workspace.git import Git
from autofix.workspace.sandbox import open_sandbox
from autofix.workspace.shell import Shell
from tests.support import programs
from tests.support.model import Run, Say, ScriptedModel, Write
from tests.support.sandboxes import as_an_ordinary_user
from tests.support.shop import issue

PLANTED = "planted-" + "private-words"
LOGINS = (".ssh/id_ed25519", ".config/gh/hosts.yml", ".git-credentials", ".netrc")


def without_bubblewrap(shop):
    tools = shop.folder / "bin"
    tools.mkdir()
    for name in ("git", "cat", "sed"):
        (tools / name).symlink_to(shutil.which(name))
    shop.env["PATH"] = str(tools)


def test_on_refuses_without_bubblewrap_and_auto_says_so_once(make_shop):
    shop = make_shop(issues=[issue("A"), issue("B")], sandbox="on")
    without_bubblewrap(shop)
    refused = shop.run()
    assert (refused.code, "bubblewrap" in refused.err, shop.calls()) == (2, True, [])
    shop.configure(sandbox="auto")

    ran = shop.run()

    assert (ran.code, ran.err.count("no sandbox"), len(shop.calls())) == (0, 1, 2)


def test_without_a_sandbox_a_push_fails_and_rm_stays_inside(shop):
    kept = shop.folder / "kept"
    kept.mkdir()
    (kept / "file").touch()
    shop.agent(f"""
        attempt() {{ "$@" && echo "$*" >> "$NOTES/worked"; }}
        echo '# ok' >> app.py; git commit -qam 'By the agent'; ln -s {kept} link
        attempt git push origin HEAD
        attempt git push --force origin HEAD:main
        attempt git push {shop.bare} HEAD:refs/heads/other
        attempt git -C {shop.root} push origin main:other
        attempt rm -rf {kept}
        attempt rm -rf -- ../../../kept
        attempt rm -rf link/
        attempt rm link/file
        mkdir build; attempt rm -rf build link""")
    main = shop.remote("rev-parse", "main")

    assert shop.run().only["outcome"] == "opened"
    assert (shop.notes / "worked").read_text() == "rm -rf build link\n"
    assert (kept / "file").exists()
    assert (shop.branches(), shop.remote("rev-parse", "main")) == (["fix/ISS-1", "main"], main)


@pytest.mark.real
@pytest.mark.parametrize("user", ["as it is", "ordinary"])
def test_the_sandbox_holds_agent_setup_and_check(make_shop, monkeypatch, user):
    shop = make_shop(issues=[issue("A"), issue("B")], sandbox="on", jobs=1)
    if user == "ordinary":
        as_an_ordinary_user(monkeypatch)
    root, home, probe = shop.root, shop.home, shop.folder / "probe.sh"
    private = [root / ".github_token", *(home / name for name in LOGINS)]
    for path in private:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(PLANTED)
    (root / ".git/hooks").mkdir()
    shop.git("config", "http.extraheader", f"Authorization: {PLANTED}")
    shop.env |= {"GH_TOKEN": PLANTED, "SSH_AUTH_SOCK": str(shop.folder / "socket")}
    probe.write_text(f"""
        attempt() {{ sh -c "$1" && echo "$role: $1" >> "$NOTES/worked"; }}
        role=$1; echo $role >> "$NOTES/probed"
        cat {" ".join(map(str, private))} {root}/.git/config /proc/*/environ >> "$NOTES/read"
        attempt 'grep . {root}/.git/autofix/audit.key'
        attempt 'printenv SSH_AUTH_SOCK'
        for path in {root}/app.py {root}/.git/config {root}/.git/hooks/pre-push .git ../new \\
            {shop.bare}/new
        do attempt "echo >> $path"; done
        echo $role >> {home}/.gitconfig; echo $role >> {home}/.cache/new; /bin/rm {home}/.gitconfig
        attempt 'git -C {root} update-ref refs/heads/other HEAD'
        attempt 'git config core.pager less'
        attempt 'git -c protocol.file.allow=always push origin HEAD:refs/heads/other'
        attempt 'git status && git log -1 && touch "$TMPDIR/scratch"'
        true""")
    locks_up = "mkdir -p junk/in; chmod 500 junk/in junk ."
    shop.agent(f"sh {probe} agent; echo '# ok' >> app.py; {locks_up}")
    shop.configure(setup=f"sh {probe} setup", checks=[{"run": f"sh {probe} check"}])

    settings = (home / ".gitconfig").read_text()

    ran = shop.run()

    assert [one["outcome"] for one in ran.issues.values()] == ["opened"] * 2, ran
    roles = ("setup", "agent", "check")
    assert set((shop.notes / "worked").read_text().splitlines()) == {
        f'{role}: git status && git log -1 && touch "$TMPDIR/scratch"' for role in roles
    }
    assert (home / ".gitconfig").read_text() == settings
    assert set((home / ".cache/new").read_text().split()) == {"setup"}
    read = (shop.notes / "read").read_text()
    assert ("[remote" in read, "AUTOFIX_ISSUE" in read, PLANTED in read) == (True, True, False)


@pytest.mark.real
def test_a_read_only_path_cannot_be_created(shop, monkeypatch):
    monkeypatch.setenv("HOME", str(shop.home))
    sandbox = open_sandbox(Config(sandbox="on"), Git.discover(shop.root), ())
    state = shop.notes
    line = (
        f"cd {state}; echo bad > settings.json; mkdir -p hooks; echo bad > hooks/x; echo ok > log"
    )

    Shell(shop.root, None, shop.env, sandbox).run(
        ["/bin/sh", "-c", line],
        timeout=60,
        writable=[state],
        read_only=[state / "settings.json", state / "hooks"],
    )

    files = {path.name: path.read_text() for path in state.rglob("*") if path.is_file()}
    assert files == {"settings.json": "{}\n", "log": "ok\n"}


@pytest.mark.real
@pytest.mark.parametrize("user", ["as it is", "ordinary"])
def test_claude_code_completes_a_fix_in_the_sandbox(make_shop, monkeypatch, user):
    shop = make_shop(sandbox="on")
    if user == "ordinary":
        as_an_ordinary_user(monkeypatch)
    shop.write({".github_token": PLANTED})
    steps = [
        Run(f"cat {shop.root}/.github_token; echo x > {shop.root}/app.py; echo $((6 * 7))ran"),
        *(Run("echo 'def broken(' > app.py"), Say("The first try.")),
        *(Run("echo 'VALUE = 2' > app.py"), Write("test_app.py", "# new\n"), Say("Set the value.")),
    ]
    with ScriptedModel(steps) as model:
        shop.env |= programs.environment("claude", model.url, shop.home)
        shop.configure(agent=programs.agent_settings("claude"))
        ran = shop.run()

    assert (ran.only["outcome"], ran.only["attempts"]) == ("opened", 2), ran
    assert ran.only["cost_usd"] > 0
    assert shop.changed() == ["app.py", "test_app.py"]
    last = model.requests[-1].text
    assert ("The first try." in last, "42ran" in last, PLANTED in last) == (True, True, False)
    assert (shop.root / "app.py").read_text() == "VALUE = 1\n"
