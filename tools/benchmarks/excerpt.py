"""Scores log excerpts against labelled CI logs, or with no argument times them on 100 MB logs.

Usage: python tools/benchmarks/excerpt.py [FOLDER]

docs/benchmarks.md describes the folder's files and the method.
"""

import json
import lzma
import re
import sys
import time
import tracemalloc
from itertools import product
from pathlib import Path
from statistics import mean

from autofix.validation.excerpt import Weights, clean, excerpt, pick, read

BUDGET = 8000
FOLDS = 5
SETS = {"Travis": "ci-logs.jsonl.xz", "Actions": "actions-logs.jsonl.xz"}
GRID = [Weights(*w) for w in product((1000, 2000, 4000), (0.25, 0.5, 1), (-2, -1, 0))]
HUGE = {
    "plain": "Compiling module 17 of the project with the usual flags\n",
    "timestamps, colours": "2026-01-02T03:04:05.0000000Z \x1b[32mok\x1b[0m src/cart/totals.ts\r\n",
    "progress bar": "\rDownloading [=====>      ] 45%\rDownloading [======>     ] 46%",
    "all errors": "a.c:1:2: error: unknown type name\nb.c:3:4: error: expected a semicolon\n",
    "tiny lines": "y\nn\n",
    "one line": "x",
}


def recall(chunk, text):
    return mean(line.strip() in text for line in chunk.split("\n") if line.strip())


def tail(log):
    """The baseline has its own cleaning, so that it does not move with the code under test."""
    text = re.sub(r"\r+\n|\r", "\n", re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", log))
    return re.sub(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", "", text)[-BUDGET:]


def measure(name, case):
    log, chunk = case["log"], case["chunk"]
    lines = read(clean(log))
    return {
        "set": name,
        "repository": case["repository"].lower(),
        "tail": recall(chunk, tail(log)),
        "shipped": recall(chunk, excerpt(log, BUDGET)),
    } | {weights: recall(chunk, pick(lines, BUDGET, weights)) for weights in GRID}


def cross_validate(rows):
    """Scores each log with the weights that did best on the repositories of the other folds."""
    repositories = sorted({row["repository"] for row in rows})
    for fold in range(FOLDS):
        held_out = set(repositories[fold::FOLDS])
        training = [row for row in rows if row["repository"] not in held_out]
        best = max(GRID, key=lambda weights: sum(row[weights] == 1 for row in training))
        print(f"fold {fold + 1}: {best}")
        for row in rows:
            if row["repository"] in held_out:
                row["cross-validated"] = row[best]


def accuracy(folder):
    rows = []
    for name, file in SETS.items():
        with lzma.open(folder / file, "rt", encoding="utf-8") as cases:
            rows += [measure(name, json.loads(case)) for case in cases]
    cross_validate(rows)
    for name, method in product(SETS, ("tail", "shipped", "cross-validated")):
        scores = [row[method] for row in rows if row["set"] == name]
        whole = scores.count(1)
        print(
            f"{name:8}{method:16} whole cause {whole:3}/{len(scores):<3} "
            f"{whole / len(scores):.1%}  recall {mean(scores):.3f}"
        )


def speed():
    cause = "\nValueError: the cause\n"
    for name, filler in HUGE.items():
        half = filler * (50_000_000 // len(filler))
        log = half + cause + half
        start = time.process_time()
        found = cause.strip() in excerpt(log)
        seconds = time.process_time() - start
        tracemalloc.start()
        excerpt(log)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{name:20}{seconds:5.1f} s {megabytes:5.0f} MB  cause found: {found}")


if __name__ == "__main__":
    accuracy(Path(sys.argv[1])) if sys.argv[1:] else speed()
