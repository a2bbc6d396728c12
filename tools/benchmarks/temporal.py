"""48 issues, agents that wait 5 s, 2 slots a worker: four workers against one.

Usage: .venv/bin/python tools/benchmarks/temporal.py    (after tools/install-test-programs)
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.cluster import Cluster
from tests.support.shop import FIX_THE_FILES, Shop, issue

ISSUES = 48


def measure(folder, workers):
    issues = [issue(f"I{number}", f"f{number}.py") for number in range(ISSUES)]
    shop = Shop(folder, issues=issues, agent=f"sleep 5; {FIX_THE_FILES}")
    with Cluster(folder) as cluster:
        cluster.add_workers(shop, workers, jobs=2)
        started = time.perf_counter()
        ran = shop.run("--temporal", cluster.address)
        seconds = time.perf_counter() - started
        assert [entry["outcome"] for entry in ran.json["issues"]] == ["opened"] * ISSUES
        memory = psutil.Process(cluster.workers[0].pid).memory_info().rss / 1e6
        histories = {}
        for workflow in json.loads(cluster.ask("workflow", "list", "-o", "json")):
            size = (workflow.get("historyLength"), workflow.get("historySizeBytes"))
            histories[workflow["type"]["name"]] = "{} events, {} bytes".format(*size)
    print(f"{workers} workers: {seconds:.1f} s, a worker {memory:.0f} MB, histories {histories}")
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        one, four = (measure(Path(scratch, str(count)), count) for count in (1, 4))
    print(f"one / four: {one / four:.2f}")
