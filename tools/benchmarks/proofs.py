"""Times 8 proven fixes in a real repository against 9 plain runs of its checks.

    python tools/benchmarks/proofs.py [--source URL] [--jobs N] REPO...

REPO is one of tools/real-repos.json. The agent applies the upstream fix at once. Both sides are
installed and warm before they are timed. Set AUTOFIX to time another release's program, which
then gets the same settings.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools import real_repos

FIXES = 8
AUTOFIX = shlex.split(os.environ.get("AUTOFIX", f"{sys.executable} -m autofix"))


def shell(line, folder):
    subprocess.run(line, shell=True, cwd=folder, capture_output=True)


def plain_seconds(root, config, source, jobs):
    """Each of `jobs` copies of the checkout runs its share of the checks."""
    copies = [root.with_name(f"plain-{number}") for number in range(jobs)]
    lines = (check["run"] for check in config["checks"])
    lines = [line.replace("{files}", source).replace("{junit}", "junit.xml") for line in lines]

    def run(number, times):
        for line in lines * times:
            shell(line, copies[number])

    for number, copy in enumerate(copies):
        shutil.copytree(root, copy, symlinks=True)
        shell(config.get("setup", ":"), copy)
        run(number, 1)
    start = time.monotonic()
    with ThreadPoolExecutor(jobs) as threads:
        shares = (len(range(number, FIXES + 1, jobs)) for number in range(jobs))
        list(threads.map(run, range(jobs), shares))
    return time.monotonic() - start


def measure(case, source, jobs, folder):
    root, upstream = real_repos.check_out(case, source, folder)
    real_repos.init(root, real_repos.edits(case, upstream)["fix"])
    settings = root / "autofix.toml"
    # The first release has neither key.
    lines = settings.read_text().splitlines(keepends=True)
    settings.write_text("".join(x for x in lines if not x.startswith(("retention", "sandbox ="))))
    plain = plain_seconds(root, tomllib.loads(settings.read_text()), case["source"][0], jobs)
    entry = {"title": case["title"], "fix_plan": case["plan"], "affects": case["source"]}

    def run(ids):
        real_repos.write_backlog(root, [{"id": id, **entry} for id in ids])
        command = [*AUTOFIX, "run", "--all", "--json", f"--jobs={jobs}"]
        start, ran = time.monotonic(), subprocess.run(command, cwd=root, capture_output=True)
        return time.monotonic() - start, json.loads(ran.stdout)["issues"]

    run(f"WARM-{number}" for number in range(jobs))
    # A new base, whose result is not remembered.
    real_repos.git(root, "commit", "-q", "--allow-empty", "-m", "Go on")
    real_repos.git(root, "push", "-q")
    seconds, issues = run(f"FIX-{number}" for number in range(FIXES))
    proven = sum(issue["evidence"] == "proven" for issue in issues)
    print(
        f"{case['repo']}: {seconds:.0f} s against {plain:.0f} s plain, {seconds / plain:.2f} times;"
        f" {proven} of {FIXES} proven"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repos", nargs="+", metavar="REPO")
    parser.add_argument("--source", default=real_repos.SOURCE)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    for case in real_repos.CASES:
        if case["repo"] in options.repos:
            with tempfile.TemporaryDirectory(prefix="proofs-") as folder:
                measure(case, options.source, options.jobs, Path(folder))


if __name__ == "__main__":
    main()
