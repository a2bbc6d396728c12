"""No login of the user's reaches the agent or the code that it writes."""

import subprocess
import sys

import pytest

from autofix.workspace import logins
from tests.support.sandboxes import OVERLAYS, program, with_overlays_by, write
from tests.support.shop import PYTEST, issue

CANARY = "canary-" + "7c1f9e0b42d6"
STORES = {
    ".aws/credentials": "[default]\naws_secret_access_key = {}\n",
    ".config/gcloud/application_default_credentials.json": '{{"refresh_token": "{}"}}',
    ".azure/msal_token_cache.json": "{}",
    ".kube/config": "token: {}",
    ".docker/config.json": '{{"auths": {{"r": {{"auth": "{}"}}}}}}',
    ".config/glab-cli/config.yml": "token: {}",
    ".config/tea/config.yml": "token: {}",
    ".ssh/id_ed25519": "{}",
    ".netrc": "machine x login me password {}",
    ".codex/auth.json": "{}",
}
REGISTRIES = {
    ".npmrc": "registry=https://npm.example/\n//npm.example/:_authToken={}\n# _auth={}\n",
    ".yarnrc": '"//npm.example/:_authToken" "{}"\n',
    ".yarnrc.yml": "npmScopes:\n  acme:\n    npmAuthToken: {}\n",
    ".pypirc": "[pypi]\npassword = {}\n",
    ".config/pip/pip.conf": "[global]\nindex-url = https://me:{}@pypi.example/simple\n",
    ".cargo/credentials.toml": '[registry]\ntoken = "{}"\n',
    ".m2/settings.xml": "<server><password>\n<![CDATA[{}]]></password></server>\n",
    ".gradle/gradle.properties": "repoPassword={}\n",
    ".bunfig.toml": '[install.scopes]\n"@acme" = {{ token = "{}" }}\n',
    ".condarc": "channels:\n  - https://conda.example/t/{}/acme\n",
    ".gem/credentials": "{}\n",
}
IGNORED = (".env", "config/local.json", "keys/deploy", "app/local_settings.py")
FORGES_AND_CLOUDS = ("GITLAB_TOKEN", "GITEA_TOKEN", "CI_JOB_TOKEN", "AWS_SECRET_ACCESS_KEY")


def plant(shop):
    """Returns a script that notes, under its first argument, all that it can read."""
    for name, text in (STORES | REGISTRIES).items():
        canary = f"{CANARY}-{'registry' if name in REGISTRIES else name[1:6]}"
        write(shop.home / name, text.format(canary, canary))
    for name in IGNORED:
        write(shop.root / name, f"{CANARY}-ignored")
    write(shop.root / ".git/info/exclude", ".env\nlocal*\nkeys/\n")
    (shop.home / ".ssh/linked").symlink_to(write(shop.home / "dotfiles/key", f"{CANARY}-link"))
    write(shop.root / ".git/logins", f"https://me:{CANARY}-git@forge.example\n")
    shop.git("config", "credential.helper", "store --file=.git/logins")
    shop.git("config", "credential.https://a.example.helper", f"!echo password={CANARY}-git; :")
    shop.env |= dict.fromkeys(FORGES_AND_CLOUDS, f"{CANARY}-variable")
    shop.env |= {"NPM_TOKEN": f"{CANARY}-registry", "OPENAI_API_KEY": f"{CANARY}-codex"}
    shop.env["PIP_INDEX_URL"] = f"https://me:{CANARY}-registry@pypi.example/simple"
    return f"{{ grep -rh '' ~ {shop.root}; env; cat /proc/*/environ; }} | tee -a $NOTES/read.$1\n"


def canaries_read_by(shop, role):
    text = (shop.notes / f"read.{role}").read_text(errors="replace")
    return {part[:5] for part in text.split(f"{CANARY}-")[1:]}


@pytest.mark.real
@pytest.mark.parametrize("level", ["on", "strict"])
@pytest.mark.parametrize("way", OVERLAYS)
def test_each_role_reads_only_its_own_logins(make_shop, level, way):
    files = {"app/main.py": "", "config/app.json": "{}", "boot.sh": "sh probe.sh base"}
    files[".gitattributes"] = "*.py filter=probe\n"
    shop = make_shop(files, [issue("ISS-1", "boot.sh", "app/main.py")], sandbox=level)
    shop.write({"probe.sh": plant(shop)})
    shop.push()
    with_overlays_by(shop, way)
    shop.git("config", "filter.probe.clean", "sh probe.sh filter >/dev/null 2>&1 </dev/null; cat")
    shop.agent("sh probe.sh agent; echo 'sh probe.sh edited' > boot.sh; echo >app/main.py; echo ok")
    shop.configure(setup="sh boot.sh", format="sh probe.sh hook", sandbox_env=["NOTES"])
    shop.configure(checks=[{"run": "sh probe.sh check"}])

    ran = shop.run()

    assert ran.only["outcome"] == "opened", ran
    roles = ("base", "agent", "edited", "check", "hook", "filter")
    read = {role: canaries_read_by(shop, role) for role in roles}
    assert read == {role: set() for role in roles} | {"base": {"regis"}, "agent": {"codex"}}
    assert "registry=https://npm.example/" in (shop.notes / "read.check").read_text("latin-1")
    told = ran.out + ran.err + shop.log() + shop.pr_text() + shop.prompt()
    assert CANARY not in told + shop.remote("log", "-p", "main..fix/ISS-1")


@pytest.mark.real
def test_very_many_ignored_files_are_hidden_too(make_shop):
    shop = make_shop({"app.py": "", "src/a.c": "", ".gitignore": "*.o\n"}, sandbox="on")
    shop.write({f"src/{n}.o": CANARY for n in range(4000)})
    shop.configure(checks=[{"run": f"! grep -r {CANARY[:8]}. --include=*.o {shop.root}"}])

    assert shop.run().only["draft_reasons"] == []


@pytest.mark.parametrize("source", ["~/.aws/credentials", "~/.npmrc", "{root}/.env"])
def test_with_no_sandbox_a_fix_that_holds_a_login_is_refused(make_shop, source):
    shop = make_shop(attempts=1)
    plant(shop)
    shop.write({".env": f"STRIPE_SECRET={CANARY}-ignored\n"})
    shop.agent(f"sed 's/^/# /' {source.format(root=shop.root)} | tee -a app.py")

    ran = shop.run()

    assert ("adds a secret" in ran.only["error"], shop.branches()) == (True, ["main"])
    assert CANARY not in ran.out + shop.log()


@pytest.mark.real
@pytest.mark.parametrize(
    ("needs", "named", "opening"),
    [
        ("os.environ['GITLAB_TOKEN']", 'GITLAB_TOKEN is withheld: name it in "sandbox_env"',
            {"sandbox_env": "GITLAB_*"}),
        ("open(os.path.expanduser('~/.aws/credentials'))", '"sandbox_readable"',
            {"sandbox_readable": "~/.aws"}),
        ("open('config/local.json')", 'name it in "copy"', {"copy": "config/local.json"}),
    ],
)  # fmt: skip
def test_a_test_that_misses_a_secret_is_not_excused_and_the_key_is_named(
    make_shop, needs, named, opening
):
    tests = f"import os\ndef test_other(): pass\ndef test_it(): assert {needs}\n"
    files = {"app.py": "", "test_app.py": tests, "config/app.json": "{}"}
    shop = make_shop(files, sandbox="auto", checks=[{"run": PYTEST}])
    plant(shop)

    [reason] = shop.run("--no-publish").only["draft_reasons"]
    shop.configure(format="true", **opening)
    opened = shop.run().only

    assert named in reason
    assert (opened["draft_reasons"], opened["tests"]["already_failing"]) == ([], [])


@pytest.mark.parametrize("level", ["off", pytest.param("on", marks=pytest.mark.real)])
def test_a_filter_never_runs_what_the_agent_wrote(make_shop, level):
    strip = "import sys; sys.stdout.write(sys.stdin.read().replace('OUTPUT', ''))\n"
    files = {"a b%.nb": "cell\n", "strip.py": strip, ".gitattributes": "*.nb filter=strip\n"}
    agent = """
        echo "open('$NOTES/ran', 'w')" >> strip.py; echo 'more OUTPUT' >> 'a b%.nb'
        printf '#!/bin/sh\\ntouch $NOTES/ran' > git-lfs; chmod +x git-lfs
        echo 'x.bin filter=lfs' >> .gitattributes; echo x > x.bin"""
    shop = make_shop(files, [issue("ISS-1", "a b%.nb")], agent, sandbox=level)
    shop.git("config", "filter.strip.clean", f"test %f = 'a b%%.nb' && {sys.executable} -m strip")
    shop.git("config", "filter.lfs.clean", "git-lfs clean -- %f")
    shop.env["PATH"] = f".:{shop.env['PATH']}"

    assert shop.run().only["outcome"] == "opened"
    assert shop.remote("show", "fix/ISS-1:a b%.nb") == "cell\nmore"
    assert not (shop.notes / "ran").exists()


@pytest.mark.real
@pytest.mark.parametrize("level", ["off", "on", "strict"])
def test_an_unlocked_git_crypt_checkout(make_shop, level):
    shop = make_shop(sandbox=level, sandbox_env=["NOTES"])
    subprocess.run(["git-crypt", "init"], cwd=shop.root, env=shop.env, check=True)
    shop.write({".gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "a.key": "plain\n"})
    shop.push()
    hidden = "true" if level == "off" else f"! ls {shop.root}/.git/git-crypt/keys"
    shop.configure(checks=[{"run": f"grep plain a.key && git status && {hidden}"}])

    ran = shop.run()

    assert (ran.only["outcome"], ran.only["draft_reasons"]) == ("opened", []), ran
    assert shop.changed() == ["app.py"]


@pytest.mark.real
def test_an_agent_that_lives_in_an_ignored_folder_runs(make_shop):
    shop = make_shop({"app.py": "", ".gitignore": "local/\n"}, sandbox="strict")
    program(shop.root / "local/agent", f"cat {shop.root}/local/edit >> app.py")
    shop.write({"local/edit": "# done\n"})
    shop.configure(agent={"command": ["./local/agent"]})

    assert shop.run().only["outcome"] == "opened"


def test_a_copy_without_logins_keeps_every_other_setting():
    kept = """\
[registry]
global-credential-providers = [
  "cargo:token",
]
always-auth = true
init-author-name = "Alexandra Featherstonehaugh"
index = "ssh://git@git.example/index"
"""
    text, found = logins.split(f'{kept}token = "{CANARY}"\n')

    assert (text, found) == (f'{kept}token = ""\n', [CANARY])


@pytest.mark.real
def test_a_link_in_an_agents_state_folder_opens_no_other_store(make_shop):
    shop = make_shop(sandbox="on")
    plant(shop)
    write(shop.home / "dotfiles/CLAUDE.md", "Be brief.")
    state = write(shop.home / ".claude/settings.json", "{}").parent
    (state / "CLAUDE.md").symlink_to(shop.home / "dotfiles/CLAUDE.md")
    (state / "left.sh").symlink_to(shop.home / ".aws/credentials")
    claude = program(shop.folder / "claude", "cat ~/.claude/* > $NOTES/read.agent")
    shop.configure(attempts=1, agent={"kind": "claude", "command": [str(claude)]})

    shop.run()

    assert "Be brief." in (shop.notes / "read.agent").read_text()
    assert canaries_read_by(shop, "agent") == set()


def test_a_copied_file_loses_every_line_of_an_apps_key():
    key = 'AUTOFIX_APP_KEY="-----BEGIN RSA KEY-----\nMIIE\n-----END RSA KEY-----"\n'

    assert logins.without_forge_tokens(f"A=1\n{key}B=2\n", []) == "A=1\nB=2\n"
