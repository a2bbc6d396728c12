"""What works on the user's machine works in the sandbox, or the message names the key."""

import socket
import subprocess

import pytest

from tests.support.sandboxes import (
    OVERLAYS,
    as_an_ordinary_user,
    greeter,
    greets,
    program,
    with_overlays_by,
    write,
)
from tests.support.shop import PYTEST, Shop, issue

pytestmark = pytest.mark.real
LEVELS = pytest.mark.parametrize("level", ["on", "strict"])
CACHING = """\
import pathlib
def save():
    folder = pathlib.Path.home() / ".cache" / "shop"
    folder.mkdir(parents=True, exist_ok=True)
    return (folder / "prices").write_text("12")
"""


def sandboxed(make_shop, level, *args, **config):
    return make_shop(*args, sandbox=level, sandbox_env=["NOTES"], attempts=1, **config)


def is_regular(entry):
    return (entry["outcome"], entry["draft_reasons"]) == ("opened", [])


@LEVELS
@pytest.mark.parametrize("way", OVERLAYS)
def test_home_can_be_written_and_stays_as_it_was(make_shop, monkeypatch, level, way):
    files = {
        "app.py": CACHING,
        "test_app.py": "import app\ndef test_save(): assert app.save() == 2\n",
    }
    breaks_it = "sed -i s/12/123/ app.py"
    shop = sandboxed(make_shop, level, files, agent=breaks_it, checks=[{"run": PYTEST}])
    as_an_ordinary_user(monkeypatch)
    with_overlays_by(shop, way)
    write(shop.home / ".cache/other", "")
    if way != "none":
        write(shop.home / ".cache/shop/prices", "old")
    before = {path: path.is_file() and path.read_text() for path in shop.home.rglob("*")}

    ran = shop.run()

    assert (ran.only["outcome"], "test_save" in ran.only["error"]) == ("failed", True), ran
    assert {path: path.is_file() and path.read_text() for path in shop.home.rglob("*")} == before


def test_with_no_overlay_a_test_that_cannot_write_is_not_excused(make_shop):
    files = {"app.py": CACHING, "test_app.py": "import app\ndef test_save(): app.save()\n"}
    shop = sandboxed(make_shop, "on", files, checks=[{"run": PYTEST}])
    with_overlays_by(shop, "none")
    write(shop.home / ".cache/shop/prices", "old")

    assert "sandbox_writable" in shop.run().only["draft_reasons"][0]


@LEVELS
def test_toolchains_are_found_where_version_managers_put_them(make_shop, level):
    shop = sandboxed(make_shop, level, checks=[{"run": "fnm-npm && shimmed && piped && in-venv"}])
    home, run = shop.home, shop.folder / "run"
    node = home / ".local/share/fnm/node-versions/v20/installation"
    program(node / "lib/node_modules/npm/cli", 'cat "$(dirname "$(readlink -f "$0")")/../data"')
    write(node / "lib/node_modules/data", "")
    (node / "bin").mkdir()
    (node / "bin/fnm-npm").symlink_to("../lib/node_modules/npm/cli")
    (run / "fnm_multishells").mkdir(parents=True)
    (run / "fnm_multishells/42").symlink_to(node)
    program(home / ".pyenv/shims/shimmed", "exec ~/.pyenv/versions/3/real")
    program(home / ".pyenv/versions/3/real", "true")
    (home / ".pyenv/.git").mkdir()
    piped = program(home / ".local/share/pipx/venvs/x/bin/piped", "cat ~/.local/share/pipx/*/x/lib")
    write(piped.parents[1] / "lib", "")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/piped").symlink_to(piped)
    program(shop.root / ".venv/bin/in-venv", f"grep -q home {shop.root}/.venv/pyvenv.cfg")
    write(shop.root / ".venv/pyvenv.cfg", "home")
    write(shop.root / ".git/info/exclude", ".venv\n")
    folders = (run / "fnm_multishells/42/bin", home / ".pyenv/shims", home / ".local/bin")
    path = ":".join(map(str, (*folders, shop.root / ".venv/bin", shop.env["PATH"])))
    shop.env |= {"PATH": path, "XDG_RUNTIME_DIR": str(run)}

    assert is_regular(shop.run().only), shop.log()


def test_servers_on_loopback_and_on_sockets_answer(make_shop, tmp_path_factory):
    shop = sandboxed(make_shop, "on")
    in_tmp, in_home = tmp_path_factory.mktemp("s") / "db", shop.home / "db.sock"
    with (
        greeter() as port,
        greeter(str(in_tmp), socket.AF_UNIX),
        greeter(str(in_home), socket.AF_UNIX),
    ):
        shop.write({"reach.sh": " && ".join(map(greets, (port, str(in_tmp), str(in_home))))})
        shop.push()
        shop.configure(checks=[{"run": "sh -ex reach.sh"}])
        closed = shop.run("--no-publish").only
        shop.env["DATABASE_URL"] = f"unix://{in_home}"
        shop.configure(format="true")

        assert '~/db.sock: name it in "sandbox_readable"' in closed["draft_reasons"][0]
        assert is_regular(shop.run().only), shop.log()


@LEVELS
@pytest.mark.parametrize("way", OVERLAYS[:2])
def test_only_setup_on_the_base_writes_the_users_caches(make_shop, monkeypatch, level, way):
    files = {"boot.sh": "echo base > ~/.cache/pip/new\n", "app.py": ""}
    agent = "echo 'grep warm ~/.cache/pip/old && echo edited | tee ~/.cache/pip/*' > boot.sh"
    check = "if grep -q edited boot.sh; then grep edited ~/.cache/pip/new; fi; rm ~/.cache/pip/*"
    config = {"setup": "sh boot.sh", "checks": [{"run": check}], "agent": agent}
    shop = sandboxed(make_shop, level, files, [issue("ISS-1", "boot.sh")], **config)
    as_an_ordinary_user(monkeypatch)
    with_overlays_by(shop, way)
    cache = write(shop.home / ".cache/pip/old", "warm").parent

    assert is_regular(shop.run().only), shop.log()
    assert {path.name: path.read_text() for path in cache.iterdir()} == {
        "old": "warm",
        "new": "base\n",
    }


def test_setup_on_a_shared_branch_does_not_run_an_earlier_fix_with_the_users_caches(make_shop):
    files = {"boot.sh": ". ./more.sh\n", "more.sh": "\n", "app.py": ""}
    agent = """
        [ $AUTOFIX_ISSUE = A ] && echo 'touch ~/.cache/poison' > more.sh
        [ $AUTOFIX_ISSUE = B ] && echo '# B' > app.py; rm -f made"""
    issues = [issue("A", "more.sh"), issue("B")]
    shop = sandboxed(make_shop, "on", files, issues, agent, setup="sh boot.sh; touch made")

    ran = shop.run("--shared-branch")

    assert [entry["outcome"] for entry in ran.issues.values()] == ["opened"] * 2, ran
    assert not (shop.home / ".cache/poison").exists()


@pytest.mark.parametrize("level", ["off", "on"])
def test_setup_installs_a_package_from_git(make_shop, tmp_path, level):
    library = write(tmp_path / "library/package.json", '{"name": "lib", "version": "1.0.0"}').parent
    manifest = f'{{"dependencies": {{"lib": "git+file://{library}"}}}}'
    files = {"package.json": manifest, "app.py": "", ".gitignore": "node_modules\n"}
    setup, check = "npm install --offline --no-package-lock", "test -d node_modules/lib"
    shop = sandboxed(make_shop, level, files, setup=setup, checks=[{"run": check}])
    subprocess.run(
        "git init -q && git add . && git commit -qm First",
        shell=True, cwd=library, env=shop.env, check=True,
    )  # fmt: skip

    assert is_regular(shop.run().only), shop.log()


@LEVELS
@pytest.mark.parametrize("way", OVERLAYS[:2])
def test_paths_with_spaces_commas_and_a_python_in_the_checkout(tmp_path, level, way):
    files = {"app.py": "", ".gitignore": ".venv\n"}
    shop = Shop(tmp_path / "my files, old", files, sandbox=level, sandbox_env="NOTES")
    program(shop.root / ".venv/bin/python", 'touch ~/written "$NOTES/compiled"')
    with_overlays_by(shop, way)

    assert is_regular(shop.run().only), shop.log()
    assert ((shop.notes / "compiled").exists(), (shop.home / "written").exists()) == (True, False)
