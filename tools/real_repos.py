#!/usr/bin/env python3
"""Takes a real fix for each test runner from `autofix init` to a pull request, with no hand edit.

    .venv/bin/python tools/real_repos.py [--source URL] [--keep FOLDER] [REPO...]

The agent replays the upstream commit. Before that it makes two wrong fixes, which must not be
regular. Needs the repositories, package registries, uv, pnpm, Node.js, Go and cargo.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CASES = json.loads((ROOT / "tools" / "real-repos.json").read_text())
SOURCE = "https://github.com/{owner}/{name}"


def git(folder, *args):
    identity = ("-c", "user.name=Tester", "-c", "user.email=tester@example.com")
    command = ["git", *identity, "-C", folder, *args]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def autofix(root, *args):
    command = [sys.executable, "-m", "autofix", *args]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def check_out(case, source, folder):
    """The case's parent as a repository of one commit with a remote. Returns it and the clone."""
    owner, name = case["repo"].split("/")
    upstream, root, remote = (folder / part for part in ("upstream", name, "remote.git"))
    git(
        folder, "clone", "-q", "--bare", "--shared", source.format(owner=owner, name=name), upstream
    )
    git(folder, "init", "-q", "-b", "main", root)
    git(folder, "init", "-q", "-b", "main", "--bare", remote)
    for entry in git(upstream, "ls-tree", "-rz", case["parent"]).split("\0")[:-1]:
        (mode, _, blob), path = entry.partition("\t")[0].split(), root / entry.partition("\t")[2]
        content = subprocess.run(
            ["git", "-C", upstream, "cat-file", "blob", blob], capture_output=True
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        if mode == "120000":
            path.symlink_to(content.stdout.decode())
        elif not content.returncode:  # A partial copy may lack a large file.
            path.write_bytes(content.stdout)
            path.chmod(int(mode[-3:], 8))
    git(root, "config", "user.name", "Tester")
    git(root, "config", "user.email", "tester@example.com")
    git(root, "add", "-Af")
    git(root, "commit", "-qm", "Start")
    if "tag" in case:
        git(root, "tag", case["tag"])
    git(root, "remote", "add", "origin", remote)
    git(root, "push", "-qu", "origin", "main")
    return root, upstream


def init(root, script):
    """Runs `autofix init`, and only names another agent in what it has written."""
    assert not autofix(root, "init").returncode
    config = root / "autofix.toml"
    head, _, rest = config.read_text().partition("[agent]\n")
    agent = f'[agent]\nkind = "command"\ncommand = ["sh", "-ec", {json.dumps(script)}]\n'
    config.write_text(head + agent + rest.partition("\n")[2])


def write_backlog(root, entries):
    usual = {"type": "TOOLING", "severity": "P2-medium", "status": "open"}
    (root / "issues.yaml").write_text(json.dumps([usual | entry for entry in entries], indent=1))


def edits(case, upstream):
    """A shell line for each issue: a comment, the fix's tests alone, and the whole fix."""
    changed = git(upstream, "diff", "--name-only", case["parent"], case["fix"]).split()
    tests = [path for path in changed if "test" in path]
    [source] = case["source"]
    comment = f"echo '{'#' if source.endswith('.py') else '//'} TODO: fix' >> {source}"

    def apply(paths):
        patch = git(upstream, "diff", case["parent"], case["fix"], "--", *paths)
        return f"printf %s {shlex.quote(patch)} | git apply"

    return {"comment": comment, "tests-only": f"{comment}; {apply(tests)}", "fix": apply(changed)}


def misses(case, source, folder):
    root, upstream = check_out(case, source, folder)
    lines = edits(case, upstream)
    branches = "".join(f"{id}) {line} ;;\n" for id, line in lines.items())
    init(root, f"[ $AUTOFIX_ATTEMPT = 1 ] || exit 0\ncase $AUTOFIX_ISSUE in\n{branches}esac")
    entry = {"title": case["title"], "fix_plan": case["plan"]}
    entry["affects"] = [{"file": path} for path in case["source"]]
    write_backlog(root, [{"id": id, **entry} for id in lines])
    for id in reversed(lines):
        start, ran = time.monotonic(), autofix(root, "run", "--json", id)
        if not ran.stdout or "issues" not in json.loads(ran.stdout):
            yield f"{id}: {ran.stderr}"
            continue
        [result] = json.loads(ran.stdout)["issues"]
        is_regular = result["outcome"] == "opened" and not result["draft_reasons"]
        said = result["error"] or "; ".join(result["draft_reasons"]) or "regular"
        seconds = time.monotonic() - start
        print(f"{case['repo']:32} {id:11} {seconds:4.0f} s  {result['evidence']}: {said[:150]}")
        proving = "\n".join(result["tests"]["proving"]) if result["tests"] else ""
        if is_regular != (id == "fix"):
            yield f"{id}: {said}"
        elif id == "fix" and (lacking := [t for t in case["red_to_green"] if t not in proving]):
            yield f"{lacking} are not among the proving tests: {proving}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repos", nargs="*", metavar="REPO", help="default: all eight")
    parser.add_argument("--source", default=SOURCE, help=f"default: {SOURCE}")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave it")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    cases = [case for case in CASES if case["repo"] in options.repos or not options.repos]
    missed = set()
    for case in cases:
        with tempfile.TemporaryDirectory(prefix="real-repo-") as scratch:
            folder = Path(options.keep or scratch, case["repo"].replace(os.sep, "-"))
            folder.mkdir(parents=True)
            for miss in misses(case, options.source, folder):
                print(f"  MISS {case['repo']}: {miss}")
                missed.add(case["repo"])
    print(f"{len(cases) - len(missed)} of {len(cases)} cases came out as they should")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
