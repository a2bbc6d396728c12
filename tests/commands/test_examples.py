"""The examples under tools/examples do what they say."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "tools" / "examples"


@pytest.fixture
def server(make_shop, on_github):
    """A checkout, and a folder with the two programs, in place of the examples' /srv."""
    shop = make_shop(write_back="push", regression="grep -q ISS-1 app.py")
    github, programs = on_github(shop), shop.folder / "autofix" / "bin"
    github.public = True
    programs.mkdir(parents=True)
    (programs / "autofix").symlink_to(Path(sys.executable).with_name("autofix"))
    (programs / "git").symlink_to(shutil.which("git"))
    (shop.home / ".gitconfig").unlink()
    shop.env |= {"EMAIL": "tester@example.com"}
    shop.env |= {"GIT_AUTHOR_NAME": "Tester", "GIT_COMMITTER_NAME": "Tester"}
    shop.agent('echo "# ISS-1" >> app.py')
    script = shop.folder / "agent.sh"
    script.write_text(script.read_text().replace("$NOTES", str(shop.notes)))
    shop.write({".gitignore": ".github_token\n", ".github_token": f"{github.token}\n"})
    shop.push()
    shop.git("branch", "--set-upstream-to=origin/main")
    return shop, github


def example(name, shop):
    return (EXAMPLES / name).read_text().replace("/srv", str(shop.folder))


def bare(shop, line, path, cwd=None, **more):
    env = {"HOME": str(shop.home), "LOGNAME": "cron", "SHELL": "/bin/sh", "PATH": path, **more}
    options = {"stdin": subprocess.DEVNULL, "start_new_session": True, "timeout": 280}
    return subprocess.run(["/bin/sh", "-c", line], env=env, cwd=cwd or shop.home, **options)


def written(shop):
    return YAML(typ="safe").load(shop.remote("show", "main:issues.yaml"))[0]["status"]


@pytest.mark.slow
def test_three_nights_of_cron_take_an_issue_from_open_to_fixed(server):
    shop, github = server
    setting, job = re.findall(r"^[^#\n].*", example("crontab", shop), re.MULTILINE)
    line, seen = job.split(maxsplit=5)[5], [written(shop)]
    assert "%" not in line  # To cron that is a line break.

    for night in (1, 2, 3):
        if night == 3:
            github.merge(1, "squash", delete_branch=True)
        code = bare(shop, line, setting.removeprefix("PATH=")).returncode
        log = (shop.home / "autofix.log").read_text()
        assert (code, "error" in log, "fatal" in log) == (0, False, False), log
        seen.append(written(shop))

    assert seen == ["open", "in_progress", "in_progress", "fixed"]
    assert (len(github.pulls), shop.calls()) == (1, ["ISS-1"])
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_the_commands_of_the_service_open_a_pull_request(server):
    shop, _ = server
    unit = example("autofix.service", shop)
    [folder] = re.findall("^WorkingDirectory=(.*)", unit, re.MULTILINE)
    [path] = re.findall("^Environment=PATH=(.*)", unit, re.MULTILINE)

    for line in re.findall("^ExecStart=-?(.*)", unit, re.MULTILINE):
        assert bare(shop, line, path, folder).returncode == 0

    assert written(shop) == "in_progress"


@pytest.mark.slow
def test_the_workflows_step_keeps_its_state_in_the_folder_that_is_cached(server):
    shop, github = server
    job = YAML(typ="safe").load(EXAMPLES / "github-actions.yml")["jobs"]["fix"]
    restore, step, save = job["steps"][-3:]
    secrets = {**dict.fromkeys(step["env"], ""), "GITHUB_TOKEN": github.token}
    shop.clone()

    done = bare(shop, step["run"], shop.env["PATH"], shop.root, **job["env"], **secrets)

    assert (done.returncode, written(shop)) == (0, "in_progress")
    for cache in (restore, save):
        assert Path(cache["with"]["path"].replace("~", str(shop.home)), "journal.sqlite").exists()


@pytest.mark.real
def test_actionlint_accepts_the_workflows():
    path = f"{os.environ['PATH']}:{ROOT / '.tools/conda/bin'}"
    actionlint = shutil.which("actionlint", path=path)
    assert actionlint, "actionlint is not installed: run tools/install-test-programs"
    workflows = [*EXAMPLES.glob("*.yml"), *ROOT.glob(".github/workflows/*")]

    done = subprocess.run([actionlint, *workflows], capture_output=True)

    assert (done.returncode, done.stdout) == (0, b"")
