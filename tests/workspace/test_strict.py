"""`sandbox = "strict"` shows only what is on its lists."""

import socket

import pytest

from tests.support import programs
from tests.support.model import Say, ScriptedModel, Write
from tests.support.sandboxes import as_an_ordinary_user, greeter, greets, with_overlays_by, write
from tests.support.shop import PYTEST, issue

pytestmark = pytest.mark.real


def probing(shop, attempts):
    """Has base setup, agent, edited setup and check note which of these commands work."""
    lines = (f'({line}) && echo {name} >> "$NOTES/$1"' for name, line in attempts.items())
    shop.write({"probe.sh": "\n".join([': >> "$NOTES/$1"', *lines, "true"])})
    shop.write({"boot.sh": "sh probe.sh base"})
    shop.write_backlog([issue("ISS-1", "boot.sh")])
    shop.push()
    shop.agent("sh probe.sh agent; echo 'sh probe.sh edited' > boot.sh")
    shop.configure(sandbox="strict", setup="sh boot.sh", checks=[{"run": "sh probe.sh check"}])
    ran = shop.run()
    assert ran.only["outcome"] == "opened", ran
    roles = ("base", "agent", "edited", "check")
    return {role: set((shop.notes / role).read_text().split()) for role in roles}


def test_other_files_and_variables_are_hidden_unless_they_are_named(make_shop):
    shop = make_shop(sandbox_env=["NOTES", "SHOP_*"], sandbox_readable=["~/data"])
    paths = {
        "diary": shop.home / "diary.txt",
        "cache": shop.home / ".cache/browser/page",
        "project": shop.folder / "other-project/main.py",
        "data": shop.home / "data/prices.csv",
        "pip": shop.home / ".cache/pip/wheel",
        "certificate": shop.home / "company.pem",
    }
    names = ("EDITOR", "DATABASE_URL", "SHOP_MODE", "LANG", "HTTPS_PROXY", "RUSTFLAGS", "GOFLAGS")
    shop.env |= dict.fromkeys(names, "C") | {"SSL_CERT_FILE": str(paths["certificate"])}
    attempts = {name: f"cat {write(path, '')}" for name, path in paths.items()}

    seen = probing(shop, attempts | {name: f"printenv {name}" for name in names})

    expected = {"data", "pip", "certificate", *names[2:]}
    assert seen == dict.fromkeys(seen, expected)


@pytest.mark.parametrize(("user", "way"), [("as it is", "bubblewrap"), ("ordinary", "unshare")])
def test_each_role_reaches_only_its_hosts(make_shop, monkeypatch, user, way):
    with greeter() as db, greeter() as model, greeter() as registry, greeter() as other:
        shop = make_shop(sandbox_env=["NOTES"], sandbox_hosts=[f"localhost:{db[1]}"])
        if user == "ordinary":
            as_an_ordinary_user(monkeypatch)
        with_overlays_by(shop, way)
        shop.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{model[1]}"
        write(shop.home / ".npmrc", f"registry=http://localhost:{registry[1]}/\n")
        servers = {"db": db, "model": model, "registry": registry, "other": other}

        seen = probing(shop, {name: greets(address) for name, address in servers.items()})

    assert seen == {
        "base": set(servers),
        "agent": {"db", "model"},
        "edited": {"db", "registry"},
        "check": {"db"},
    }


def test_a_host_is_reached_by_its_name_or_its_address(make_shop):
    name = socket.gethostname()
    with greeter(("127.0.0.9", 0)) as by_address, greeter(("127.0.0.1", 0)) as (_, port):
        # The name is one that the machine's own hosts file leads to loopback.
        name = name if socket.gethostbyname(name) == "127.0.0.1" else "localhost"
        hosts = [f"127.0.0.9:{by_address[1]}", f"{name}:{port}"]
        shop = make_shop(sandbox_env=["NOTES"], sandbox_hosts=hosts)

        seen = probing(shop, {"address": greets(by_address), "name": greets((name, port))})

    assert seen["check"] == {"address", "name"}


def test_a_test_that_misses_the_network_is_not_excused(make_shop):
    with greeter() as db:
        tests = (
            f"import socket\ndef test_a(): pass\ndef test_db(): socket.create_connection({db})\n"
        )
        files = {"app.py": "", "test_app.py": tests}
        shop = make_shop(files, sandbox="strict", sandbox_env="NOTES", checks=[{"run": PYTEST}])

        assert '"sandbox_hosts"' in shop.run().only["draft_reasons"][0]


@pytest.mark.parametrize("kind", ["claude", "codex", "gemini", "opencode"])
def test_a_real_agent_keeps_its_login_and_its_model(make_shop, kind):
    shop = make_shop(sandbox="strict", checks=[{"run": "! env | grep _API_KEY"}])
    with ScriptedModel([Write("new.py", "VALUE = 2\n"), Say("Set the value.")]) as model:
        shop.env |= programs.environment(kind, model.url, shop.home)
        shop.configure(agent=programs.agent_settings(kind))
        ran = shop.run()

    assert (ran.only["outcome"], ran.only["evidence"]) == ("opened", "checked"), ran
    assert shop.changed() == ["new.py"]


def test_init_writes_it_only_where_bubblewrap_works(shop):
    (shop.root / "autofix.toml").unlink()
    shop.autofix("init")
    assert '\nsandbox = "strict"\n' in (shop.root / "autofix.toml").read_text()

    (shop.root / "autofix.toml").unlink()
    write(shop.folder / "bin/bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    shop.env["PATH"] = f"{shop.folder}/bin:{shop.env['PATH']}"
    shop.autofix("init")
    assert "sandbox" not in (shop.root / "autofix.toml").read_text()

    shop.configure(sandbox="strict")
    refused = shop.run()
    assert (refused.code, 'sandbox = "strict", but' in refused.err) == (2, True)
