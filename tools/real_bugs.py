#!/usr/bin/env python3
"""Takes real bugs of released packages from a backlog entry to a pull request.

    .venv/bin/python tools/real_bugs.py [ID...]

Each repository is a source distribution, its check is its own test suite, and the agent replays
the upstream fix. GitHub and the model are stand-ins. Needs a package index, and
tools/install-test-programs. Exits 1 on any miss.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.support import programs  # noqa: E402
from tests.support.github import FakeGitHub  # noqa: E402
from tests.support.model import Read, Say, ScriptedModel, Write  # noqa: E402
from tests.support.shop import Shop, issue  # noqa: E402

BUGS = json.loads((ROOT / "tools" / "real-bugs.json").read_text())
CACHE = ROOT / ".tools" / "real-bugs"
THROUGH_CLAUDE = ("humanize-fractional-bytes", "mistune-empty-toc", "toolz-curried-getters")
MAX_LINES = 400
NEVER_EXECUTED = {
    "parse-hyphen-field": "parse.py:483, parse.py:632-633",
    "toolz-tlz-import": "tlz/_build_tlz.py:40",
}
"""Lines of the upstream fix. The upstream tests also pass with an abort in their place."""


def environment(bug):
    """The `bin` of a virtual environment that holds what the suite needs, and not the package."""
    venv = CACHE / ("venv-" + re.sub(r"\W+", "-", " ".join(bug["needs"])))
    if not (venv / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", *bug["needs"]], check=True)
        (venv / "ready").touch()
    return venv / "bin"


def release(bug, version, folder):
    """Unpacks a source distribution, and returns its root."""
    package, sha256 = bug["package"], bug["sha256"][version]
    archive = CACHE / f"{package}-{version}.tar.gz"
    if not archive.exists():
        # Given the hash, pip checks it before it runs any of the archive's code.
        wanted = folder / "requirement.txt"
        wanted.write_text(f"{package}=={version} --hash=sha256:{sha256}\n")
        options = ["-q", "--no-deps", "--no-binary", package, "-d", CACHE, "-r", wanted]
        subprocess.run([environment(bug) / "pip", "download", *options], check=True)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
        sys.exit(f"{archive} does not have the listed SHA-256. Delete it and run again.")
    with tarfile.open(archive) as tar:
        members = [member for member in tar if member.isfile() or member.isdir()]
        tar.extractall(folder, members)
    return folder / f"{package}-{version}"


@contextmanager
def repository(bug, base, folder):
    """A checkout of `base` on the stand-in for GitHub, with the bug as its one open issue."""
    affects = [{"file": path, "new": not (base / path).exists()} for path in bug["source"]]
    entry = issue(bug["id"], title=bug["title"], fix_plan=bug["plan"], affects=affects)
    check = {"name": "tests", "run": bug["test_command"] + " --junitxml={junit}"}
    shop = Shop(folder, {}, [entry], attempts=1, sandbox="auto", checks=[check])
    shop.env["PATH"] = f"{environment(bug)}:{os.environ['PATH']}"
    shutil.copytree(base, shop.root, dirs_exist_ok=True)
    shop.git("add", "-Af")  # Some ship files that their .gitignore lists.
    shop.push()
    with FakeGitHub(shop.bare) as github:
        shop.use_github(github)
        yield shop, github


def replay(shop, tree, paths):
    """Runs autofix with an agent that copies these files from `tree`."""
    copies = (
        shlex.join(["cp", str(tree / path), path]) for path in paths if (tree / path).exists()
    )
    shop.agent("\n".join(["set -e", *copies, "echo Replay the upstream change"]))
    return shop.run("--retry").only


def replay_through_claude(shop, tree, paths):
    steps = [step for p in paths for step in (Read(p), Write(p, (tree / p).read_text()))]
    with ScriptedModel([*steps, Say("Replay the upstream change")]) as model:
        shop.env = programs.environment("claude", model.url, shop.home) | shop.env
        shop.configure(agent=programs.agent_settings("claude"))
        return shop.run("--retry").only


def refused(what, result, github):
    if github.pulls or not re.match("check .* failed|no change", result["error"] or ""):
        yield f"{what} was not refused by validation: {result}"


def delivered(bug, result, shop, github, broken, fixed):
    if result["outcome"] != "opened":
        yield f"no pull request: {result['error'] or result['reasons']}"
        return
    [pull], tests = github.pulls, result["tests"]
    bent = {name.rpartition("::")[2] for name in tests["bent"]}
    removed = test_names(bug, broken) - test_names(bug, fixed)
    should_bend = {n.rpartition("::")[2] for n in bug.get("source_alone_breaks", [])} | removed
    counts = shop.remote("diff", "--numstat", f"main...{pull.head}").splitlines()
    lines = sum(int(count) for row in counts for count in row.split()[:2])
    unexecuted = NEVER_EXECUTED.get(bug["id"], "")
    has_cause = (
        bool(should_bend or unexecuted) or result["decision"] == "draft" or lines > MAX_LINES
    )
    upstream = [shop.git("hash-object", str(fixed / path)) for path in bug["source"]]
    pushed = [shop.remote("rev-parse", f"{pull.head}:{path}") for path in bug["source"]]
    named = [*bug["fail_to_pass"], *tests["bent"], *tests["already_failing"]]
    still_failing = set(bug["already_failing"]) - set(bug["fail_to_pass"])
    for what, got, expected in (
        ("evidence", result["evidence"], "proven"),
        ("proving tests", set(tests["proving"]), set(bug["fail_to_pass"])),
        ("already failing", set(tests["already_failing"]) & still_failing, still_failing),
        ("bent tests", bent, should_bend),
        ("tests that the PR does not name", [n for n in named if n not in pull.body], []),
        ("names the lines not executed", unexecuted in pull.body, True),
        (f"draft {result['draft_reasons']}", pull.draft, has_cause),
        ("pushed source", pushed, upstream),
    ):
        if got != expected:
            yield f"{what}: {got}, not {expected}"


def test_names(bug, tree):
    texts = ((tree / path).read_text() for path in bug["tests"] if (tree / path).exists())
    return {name for text in texts for name in re.findall(r"def (test\w+)", text)}


def misses(bug, folder):
    broken, fixed = (release(bug, bug[version], folder) for version in ("broken", "fixed"))
    with repository(bug, broken, folder / "bug") as (shop, github):
        yield from refused("the test change alone", replay(shop, fixed, bug["tests"]), github)
        agent = replay_through_claude if bug["id"] in THROUGH_CLAUDE else replay
        result = agent(shop, fixed, bug["source"] + bug["tests"])
        kind = "; ".join(result["draft_reasons"])[:100] or "regular"
        print(f"{bug['id']:28} {shop.config['agent']['kind']:8} {result['evidence']}  {kind}")
        yield from delivered(bug, result, shop, github, broken, fixed)
    if "last_good" in bug:
        good = release(bug, bug["last_good"], folder)
        for path in bug["tests"]:  # Its own tests miss the regression, which is how it shipped.
            shutil.copy(fixed / path, good / path)
        with repository(bug, good, folder / "regression") as (shop, github):
            yield from refused("the regression", replay(shop, broken, bug["source"]), github)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: every bug")
    ids = parser.parse_args().ids
    if unknown := set(ids) - {bug["id"] for bug in BUGS}:
        parser.error(f"not in real-bugs.json: {', '.join(sorted(unknown))}")
    sys.stdout.reconfigure(line_buffering=True)
    bugs, missed = [bug for bug in BUGS if bug["id"] in ids or not ids], set()
    for bug in bugs:
        with tempfile.TemporaryDirectory(prefix="real-bug-") as folder:
            for miss in misses(bug, Path(folder)):
                print(f"  MISS {bug['id']}: {miss}")
                missed.add(bug["id"])
    print(f"{len(bugs) - len(missed)} of {len(bugs)} bugs came out as they should")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
