"""Which forge a remote is, where its token comes from, and where the token goes."""

import base64
import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from autofix import forges
from autofix.config import Config
from autofix.errors import AutofixError
from autofix.forges.github import Site, find_site
from autofix.forges.local import Local
from autofix.workspace.git import Git
from autofix.workspace.remote import Remote
from tests.support.shop import issue, wait_for

PUBLIC = Site("github.com", "https://api.github.com", "acme/shop")
WRONG = "ghp_" + "wr0ng" * 8


@pytest.fixture
def site_of(shop, monkeypatch):
    """Reads configuration only: no host is contacted."""
    monkeypatch.setenv("HOME", str(shop.home))
    monkeypatch.setenv("GITHUB_TOKEN", WRONG)
    monkeypatch.delenv("GITHUB_API_URL", raising=False)
    (shop.home / ".ssh").mkdir()
    (shop.home / ".ssh/config").write_text("Host work\nHostName github.com\n")
    git = Git.discover(shop.root)

    def find(url, **forge):
        shop.git("config", "remote.origin.url", url)
        config = Config.model_validate({"base": "main", "forge": forge})
        remote = Remote(git, config)
        if isinstance(forges.connect(config, git, remote), Local):
            return None
        return find_site(config, remote)

    return find


def test_github_by_every_form_of_its_address(shop, site_of):
    shop.git("config", "url.https://github.com/.insteadOf", "gh:")
    for url in (
        *("https://github.com/acme/shop", "https://www.GitHub.com/acme/shop.git/"),
        *("https://me:word@github.com:443/acme/shop.git", "git://github.com/acme/shop.git"),
        *("git@github.com:acme/shop.git", "github.com:/acme/shop", "org-1@github.com:acme/shop"),
        *("ssh://git@ssh.github.com:443/acme/shop.git", "git+ssh://git@github.com/acme/shop"),
        "gh:acme/shop",
    ):
        assert site_of(url) == PUBLIC, url


@pytest.mark.real
def test_github_by_an_ssh_alias(site_of):
    assert site_of("git@work:acme/shop.git") == site_of("ssh://work/acme/shop") == PUBLIC


def test_paths_are_local(shop, site_of):
    shop.git("config", "url./srv/git/.insteadOf", "srv:")
    for url in ("../shop.git", "/srv/a:b/shop", "file:///srv/shop", "srv:shop"):
        assert site_of(url) is None, url


def test_another_host_has_to_be_named(site_of):
    for url in ("https://github.com.example/acme/shop", "git@git.example:github.com/shop"):
        with pytest.raises(AutofixError, match=r"forge\.kind"):
            site_of(url)
        assert site_of(url, kind="local") is None
    for url, api in {
        "https://git.example:8443/acme/shop.git": "https://git.example:8443/api/v3",
        "ssh://git@git.example:2222/acme/shop.git": "https://git.example/api/v3",
        "https://acme.ghe.com/acme/shop": "https://api.acme.ghe.com",
    }.items():
        site = site_of(url, kind="github")
        assert (site.api_url, site.repo) == (api, "acme/shop")


def program(shop, name, script):
    path = shop.folder / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    shop.env["PATH"] = f"{path.parent}:{shop.env['PATH']}"
    return path


def holders(shop, *secrets):
    """The files, of all that the test can see, that hold one of the secrets."""
    files = (path for path in shop.folder.rglob("*") if path.is_file())
    return [p for p in files if any(secret.encode() in p.read_bytes() for secret in secrets)]


@pytest.mark.slow
def test_the_first_source_with_a_token_is_used(make_shop, on_github):
    shop = make_shop(issues=[issue(status="fixed")])
    token = on_github(shop).token
    gh = 'test "$1 $2" = "auth token" && echo '
    program(shop, "gh", gh + WRONG)
    shop.write({".github_token": WRONG})
    shop.env["GH_TOKEN"] = WRONG
    assert shop.run().code == 0
    shop.env |= {"GITHUB_TOKEN": "", "GH_TOKEN": token}
    assert shop.run().code == 0
    del shop.env["GH_TOKEN"]
    shop.write({".github_token": f"\ufeff{token}\r\n"})
    assert shop.run().code == 0
    (shop.root / ".github_token").unlink()
    program(shop, "gh", gh + token)
    assert shop.run().code == 0


def test_the_token_reaches_git_and_the_api_only(make_shop, on_github):
    look = 'env >> "$NOTES/seen"; git config -l >> "$NOTES/seen"'
    shop = make_shop(agent=f"{look}; echo '# ok' >> app.py", setup=look, checks=[{"run": look}])
    github = on_github(shop)
    shop.git("config", "--global", "credential.helper", "store")
    program(shop, "git", f'echo "$@" >> "$NOTES/arguments"; exec {shutil.which("git")} "$@"')
    shop.env["UNDER_ANOTHER_NAME"] = f"Bearer {github.token}"

    ran = shop.run()

    assert ran.only["outcome"] == "opened"
    assert "push" in (shop.notes / "arguments").read_text()
    encoded = base64.b64encode(f"x-access-token:{github.token}".encode()).decode()
    assert holders(shop, github.token, encoded) == []
    assert github.token not in ran.out + ran.err + github.pulls[0].body


@pytest.mark.parametrize("login", ["me:{}", "{}"])
def test_a_token_in_the_remotes_url_goes_no_further(shop, on_github, login):
    github, secret = on_github(shop), "0a1b" * 10
    shop.git("remote", "set-url", "origin", github.url.replace("//", f"//{login.format(secret)}@"))
    shop.agent(f"""
        git remote -v > "$NOTES/seen"; echo '# ok' >> app.py
        git -C {shop.root} remote get-url origin | sed 's/@.*//; s/.*[:/]//'""")

    ran = shop.run()

    assert ran.only["outcome"] == "opened", ran
    assert holders(shop, secret) == [shop.root / ".git/config"]
    assert secret not in ran.out + ran.err + github.pulls[0].body + shop.remote("log", "--all")


def refuses(shop, cause):
    ran = shop.run()
    assert (ran.code, ran.out, shop.calls()) == (2, "", []), ran
    [message] = ran.err.splitlines()
    assert cause in message
    assert WRONG not in message


@pytest.mark.real
def test_a_wrong_token_or_remote_is_one_message_and_no_prompt(shop, on_github):
    github = on_github(shop)
    asks = program(shop, "asks", 'touch "$NOTES/asked"')
    program(shop, "gh", "echo 'not logged in' >&2; exit 1")
    shop.env |= {"GIT_ASKPASS": str(asks), "SSH_ASKPASS": str(asks), "GITHUB_TOKEN": WRONG}
    refuses(shop, "token")
    del shop.env["GITHUB_TOKEN"]
    refuses(shop, "no GitHub token")
    shop.write({".github_token": f"GITHUB_TOKEN = {WRONG}\n"})
    refuses(shop, ".github_token must hold the token and nothing else")

    shop.configure(forge={"kind": "local"})
    refuses(shop, 'cannot reach the remote "origin"')
    github.public = True  # It can be fetched, but not pushed to.
    refuses(shop, 'cannot reach the remote "origin"')
    shop.git("remote", "set-url", "origin", str(shop.folder / "nowhere"))
    refuses(shop, "nowhere")
    assert not (shop.notes / "asked").exists()


@pytest.fixture
def sshd(shop):
    """A real server on loopback that knows the key `user`. Yields its port."""
    keys = shop.folder / "keys"
    keys.mkdir()
    for name in ("host", "user", "stranger"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", keys / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (keys / "known").write_text(f"[127.0.0.1]:{port} {(keys / 'host.pub').read_text()}")
    (keys / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nPidFile {keys}/pid\n"
        f"AuthorizedKeysFile {keys}/user.pub\nStrictModes no\nSetEnv HOME={shop.home}\n"
    )
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with subprocess.Popen(["/usr/sbin/sshd", "-De", "-f", keys / "config"]) as server:
        try:
            wait_for((keys / "pid").exists)
            yield port
        finally:
            server.terminate()


@pytest.mark.real
def test_an_ssh_remote_is_pushed_to_over_ssh(shop, on_github, sshd):
    github, keys = on_github(shop), shop.folder / "keys"
    shop.configure(forge={"repo": github.name})
    shop.git(
        "remote", "set-url", "origin", f"ssh://{getpass.getuser()}@127.0.0.1:{sshd}{shop.bare}"
    )

    def use(key, known):
        options = f"-o IdentitiesOnly=yes -o UserKnownHostsFile={keys / known}"
        shop.git("config", "core.sshCommand", f"ssh -F none -i {keys / key} {options}")

    use("user", "unknown")
    refuses(shop, "Host key verification failed")
    use("stranger", "known")
    refuses(shop, "Permission denied")
    use("user", "known")
    shop.agent("echo '# ok' >> app.py; git push origin HEAD:refs/heads/other; true")

    assert shop.run().only["outcome"] == "opened"
    assert (shop.branches(), len(github.pulls)) == (["fix/ISS-1", "main"], 1)
