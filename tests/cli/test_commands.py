"""What all commands share: where they run, their help, their errors, and the Python API."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import autofix
from autofix.cli import autofix as group
from tests.support.shop import AUTOFIX, issue

REPO = Path(__file__).parents[2]


def commands(parent=group):
    yield parent
    for child in getattr(parent, "commands", {}).values():
        yield from commands(child)


def test_every_help_has_an_example():
    assert all(command.epilog.startswith("Example: autofix") for command in commands())


def test_help_and_version_import_nothing_heavy():
    for flag, expected in (("--help", "Usage: autofix"), ("--version", autofix.__version__)):
        argv = [sys.executable, "-X", "importtime", "-m", "autofix", flag]
        done = subprocess.run(argv, capture_output=True, text=True)
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

        assert expected in done.stdout
        assert not imported & {"pydantic", "git", "github", "ruamel", "anyio", "rich"}


def test_assess_lists_in_working_order_from_anywhere_and_changes_nothing(make_shop):
    shop = make_shop(
        issues=[
            issue("late", "src/a.py", severity="low"),
            issue("vague", "src/a.py", severity="P0", fix_plan="Investigate \x1b[2J it"),
            issue("flow", "src/a.py", severity="high", type="FLOW"),
            issue("risky", "acp.py", severity="high"),
        ]
    )
    before = sorted(shop.root.rglob("*"))

    ran = shop.autofix("assess", "--json", cwd=shop.root / "src")

    assert [(i["id"], i["decision"]) for i in ran.json["issues"]] == [
        *(("vague", "skip"), ("risky", "draft"), ("flow", "auto"), ("late", "auto"))
    ]
    assert set(ran.json["issues"][0]) == {"id", "decision", "reasons"}
    assert shop.autofix("-C", "shop", "--json", "assess", cwd=shop.folder).json == ran.json
    table = shop.autofix("assess", "late", "risky", "-C", "shop", cwd=shop.folder).out
    assert [line.split()[0] for line in table.splitlines()] == ["ISSUE", "risky", "late"]
    assert sorted(shop.root.rglob("*")) == before


@pytest.mark.parametrize(
    ("files", "args", "cause"),
    [
        ({}, ["run"], "either issue ids or --all"),
        ({}, ["run", "iss-1"], "has no issue iss-1. Did you mean ISS-1?"),
        ({}, ["run", "\x1b]0;x\x07"], r"no issue \x1b]0;x\x07"),
        ({}, ["run", "--all", "-C", "nowhere"], "nowhere is not a folder"),
        ({}, ["run", "--all", "-C", ".."], "not in a git checkout"),
        ({}, ["run", "--all", "--config", "none.toml"], "none.toml: No such file"),
        ({"issues.yaml": "- id: A\n  title: fix: it\n"}, ["run", "--all"], "issues.yaml:2:13"),
        ({"autofix.toml": "job = 2"}, ["run", "--all"], 'Did you mean "jobs"?'),
        ({"autofix.toml": 'backlog = "no.yaml"'}, ["assess"], "no.yaml does not exist"),
        ({"autofix.toml": 'base = "develop"'}, ["run", "--all"], "origin/develop does not exist"),
        ({"autofix.toml": 'agent.command = ["./gone"]'}, ["run", "--all"], "gone was not found"),
    ],
)
def test_wrong_input_gets_one_message_and_exit_2(shop, files, args, cause):
    shop.write(files)

    ran = shop.autofix(*args, "--json")

    assert (ran.code, ran.out, shop.calls()) == (2, "", [])
    assert ran.err.count(cause) == 1


def test_without_git_it_says_so(shop):
    shop.env["PATH"] = str(shop.notes)

    ran = shop.autofix("assess")

    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert "Install git" in ran.err


def test_the_shell_completes_issue_ids(make_shop):
    shop = make_shop(issues=[issue("ISS-1"), issue("ISS-2"), issue("OTHER")])
    shop.env |= {
        "_AUTOFIX_COMPLETE": "bash_complete",
        "COMP_WORDS": "autofix -C shop run IS",
        "COMP_CWORD": "4",
    }

    assert shop.autofix(cwd=shop.folder).out.split() == ["plain,ISS-1", "plain,ISS-2"]


def test_the_python_api_returns_what_json_prints(shop):
    script = (
        "import autofix, json\n"
        "print(json.dumps([autofix.assess(), autofix.run(all=True, dry_run=True),"
        " autofix.run(['ISS-1'], jobs=1)]))\n"
        "try: autofix.run('nothing')\n"
        "except autofix.AutofixError as error: print(error)"
    )
    printed = [shop.autofix("assess", "--json").json, shop.run("--dry-run").json]

    out = subprocess.check_output([sys.executable, "-c", script], cwd=shop.root, env=shop.env)

    documents, error = out.decode().splitlines()
    *returned, ran = json.loads(documents)
    assert returned == printed
    assert ran["issues"][0]["commit"] == shop.remote("rev-parse", "fix/ISS-1")
    assert "has no issue nothing" in error


def test_run_sh_passes_ids_and_exit_status_on(make_shop):
    shop = make_shop(issues=[issue("A", "a.py"), issue("B", "b.py")])
    script = REPO / "tools/autofix/run.sh"

    codes = [subprocess.call([script, id], cwd=shop.root, env=shop.env) for id in ("B", "C")]

    assert (codes, shop.calls()) == ([0, 2], ["B"])


def check_demo(command, shop):
    done = subprocess.run(
        [*command, "demo", "--json"],
        env={"PATH": shop.env["PATH"], "HOME": str(shop.notes), "TMPDIR": str(shop.folder)},
        cwd=shop.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    ends = [
        (i["outcome"], i["evidence"], i["pr"] and i["pr"]["draft"])
        for i in json.loads(done.stdout)["issues"]
    ]
    assert ends.count(("opened", "proven", False)) == 2
    assert {("opened", "checked", True), ("failed", None, None), ("skipped", None, None)} < set(
        ends
    )


def test_the_demo_shows_each_kind_of_ending(shop):
    check_demo(AUTOFIX, shop)


def test_the_demo_says_what_it_is_and_overwrites_nothing(shop):
    assert "No model was used" in shop.autofix("demo", "new", cwd=shop.folder).out
    assert shop.autofix("demo", "new", cwd=shop.folder).code == 2


@pytest.mark.real
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_elsewhere(shop, source):
    copy, venv = shop.folder / "source", shop.folder / "venv"
    shutil.copytree(REPO, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    subprocess.check_call([sys.executable, "-m", "venv", venv])
    pip = [venv / "bin/python", "-m", "pip", "--quiet"]
    if source == "wheel":
        subprocess.check_call([*pip, "wheel", "--no-deps", "-w", shop.notes, copy])
        [package] = shop.notes.glob("*.whl")
    else:
        for args in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            shop.git(*args, cwd=copy)
        package = f"git+{copy.as_uri()}"
    subprocess.check_call([*pip, "install", package])
    shutil.rmtree(copy)

    check_demo([venv / "bin/autofix"], shop)


def test_a_misspelt_field_is_named(shop):
    shop.write({"issues.yaml": "- {id: A, status: open, affect: app.py, fix-plan: Mend it.}\n"})

    warnings = shop.autofix("assess").err

    assert "issues.yaml:1: the field 'affect' is not read. Did you mean affects?" in warnings
    assert "'fix-plan' is not read. Did you mean fix_plan?" in warnings
