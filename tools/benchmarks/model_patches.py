"""Replays patches that a model wrote for real bugs, and counts the wrong ones that are regular.

    python tools/benchmarks/model_patches.py FILE --python PROGRAM [--challenge] [ID...]

docs/benchmarks.md describes the file and the method. PROGRAM has the projects' dependencies.
"""

import argparse
import json
import lzma
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools import real_repos

SETTINGS = """\
attempts = 1
copy = {copy}

[agent]
kind = "command"
command = ["sh", "-ec", {agent}]

[[checks]]
name = "tests"
run = {check}
"""
REVIEW = """
[review]
mode = "challenge"
kind = "command"
command = ["sh", "-ec", {reviewer}]
"""


def settings(row, options, copy):
    agent = f"printf %s {shlex.quote(row['patch'])} | git apply"
    check = (
        f"PYTHONPATH=src PYTHONHASHSEED=0 {options.python} -m pytest -W ignore"
        f" --junitxml={{junit}} {shlex.join(row['test_modules'])}"
    )
    text = SETTINGS.format(agent=quoted(agent), check=quoted(check), copy=quoted(copy))
    if not options.challenge:
        return text
    test = row["challenge"]
    reviewer = f"printf %s {shlex.quote(test['text'])} > {test['path']}" if test else "true"
    return text + REVIEW.format(reviewer=quoted(reviewer))


def quoted(text):
    return json.dumps(text, ensure_ascii=False)


def replay(row, options, folder):
    """Returns regular, draft or another outcome, and the reasons."""
    case = {"repo": row["repo"], "parent": row["base"]}
    root, _ = real_repos.check_out(case, options.source, folder)
    generated = ["src/_pytest/_version.py"] if (root / "src/_pytest").is_dir() else []
    for path in generated:
        (root / path).write_text(f'version = "{row["version"]}.0"\n')
    (root / "autofix.toml").write_text(settings(row, options, generated))
    lines = row["patch"].splitlines()
    entry = {
        "id": "BUG",
        "title": row["report"].strip().splitlines()[0],
        "description": row["report"],
        "fix_plan": "Fix the reported bug.",
        "affects": [line.removeprefix("+++ b/") for line in lines if line.startswith("+++ b/")],
    }
    real_repos.write_backlog(root, [entry])
    [result] = json.loads(real_repos.autofix(root, "run", "--json", "BUG").stdout)["issues"]
    if result["outcome"] != "opened":
        return result["outcome"], str(result["error"])
    reasons = "; ".join(result["draft_reasons"])
    return ("draft", reasons) if reasons else ("regular", result["evidence"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("ids", nargs="*", metavar="ID")
    parser.add_argument("--python", required=True)
    parser.add_argument("--challenge", action="store_true")
    parser.add_argument("--source", default=real_repos.SOURCE)
    options = parser.parse_intermixed_args()
    counts = Counter()
    with lzma.open(options.file) as lines:
        rows = [json.loads(line) for line in lines]
    for row in rows:
        if row["id"] in options.ids or not options.ids:
            with tempfile.TemporaryDirectory(prefix="model-patch-") as folder:
                verdict, said = replay(row, options, Path(folder))
            counts[row["label"], verdict] += 1
            print(f"{row['id']:26} {row['label']} {verdict:8} {said[:150]!r}", flush=True)
    for (label, verdict), count in sorted(counts.items()):
        print(f"{label} and {verdict}: {count}")


if __name__ == "__main__":
    main()
