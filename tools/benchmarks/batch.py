"""Measures what the orchestrator costs, as ratios within one run, with the `local` forge.

Usage: .venv/bin/python tools/benchmarks/batch.py [NAME...]    (default: all of them)
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.shop import Shop, issue

AUTOFIX = Path(sys.executable).with_name("autofix")
RECIPE = Path(__file__).with_name("recipe.sh")
EDIT = 'echo "VALUE = 2" > "src/$AUTOFIX_ISSUE.py"'
SANDBOX = os.environ.get("SANDBOX", "auto")


@dataclass
class Cost:
    seconds: float
    cpu: float
    """Of the whole tree of processes."""
    memory: float
    """The peak of the first process alone, in MB."""
    disk: float
    """The most that the file system lost, in MB."""

    def __str__(self):
        return (
            f"{self.seconds:6.2f} s, CPU {self.cpu:6.2f} s, "
            f"memory {self.memory:4.0f} MB, disk {self.disk:5.0f} MB"
        )


def measure(shop, *argv):
    os.sync()
    free = least = psutil.disk_usage(shop.root).free
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    memory, started = 0, time.perf_counter()
    process = psutil.Popen(argv, cwd=shop.root, env=shop.env, **quiet)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        memory = max(memory, process.memory_info().rss)
        least = min(least, psutil.disk_usage(shop.root).free)
        time.sleep(max(0.001, min(0.02, (time.perf_counter() - started) / 200)))
    seconds, (_, status, usage) = time.perf_counter() - started, ended
    assert status == 0, f"{argv} failed"
    return Cost(seconds, usage.ru_utime + usage.ru_stime, memory / 1e6, (free - least) / 1e6)


def median(shop, *argv, runs):
    return statistics.median(measure(shop, *argv).seconds for _ in range(runs))


def make_shop(folder, count, script=EDIT, filler=0):
    ids = [f"I{number:05}" for number in range(count)]
    files = {f"src/{id}.py": "VALUE = 1\n" for id in ids}
    for n in range(filler - count):
        files[f"lib/p{n % 200}/m{n}.py"] = f"NUMBER_{n} = {n}\n" * 200
    shop = Shop(folder, files, [issue(id, f"src/{id}.py") for id in ids], sandbox=SANDBOX)
    agent = folder / "agent.sh"
    agent.write_text(f"#!/bin/sh\n{script}\n")
    return shop, ids, agent


def run(shop, *args, expect):
    before = len(shop.branches())
    cost = measure(shop, AUTOFIX, "run", *args)
    assert len(shop.branches()) == before + expect
    return cost


def show(name, ratio):
    print(f"  => {name}: {ratio:.2f}")


def large(folder):
    """34 one-line fixes, 20,000 files, an instant agent, default jobs"""
    shop, ids, agent = make_shop(folder, 68, filler=20_000)
    recipe = measure(shop, RECIPE, agent, *ids[:34])
    assert len(shop.branches()) == 35
    first, second = run(shop, *ids[:34], expect=34), run(shop, *ids[34:], expect=34)
    print(f"  recipe     {recipe}\n  first run  {first}\n  next run   {second}")
    show("recipe / first run", recipe.seconds / first.seconds)
    show("recipe / next run", recipe.seconds / second.seconds)


def waiting(folder):
    """34 issues, a small repo, agents that wait 10 s, --jobs 34; the median of 5 first runs"""
    shops = [make_shop(folder / str(turn), 34, f"sleep 10; {EDIT}") for turn in range(6)]
    shop, ids, agent = shops.pop()
    agents = f'for id in {" ".join(ids)}; do AUTOFIX_ISSUE=$id "{agent}" & done; wait'
    floor = measure(shop, "sh", "-c", agents)
    costs = [run(shop, "--all", "--jobs", "34", expect=34) for shop, _, _ in shops]
    costs.sort(key=lambda cost: cost.seconds)
    print(f"  floor      {floor}", *(f"  autofix    {cost}" for cost in costs), sep="\n")
    show("autofix / floor", costs[2].seconds / floor.seconds)


def scale(folder):
    """340 issues against 34"""
    few, many = (run(make_shop(folder / str(n), n)[0], "--all", expect=n) for n in (34, 340))
    print(f"  34 issues  {few}\n  340 issues {many}")
    show("340 / 34", many.seconds / few.seconds)
    show("memory in MB", many.memory)


def assess(folder):
    """assess on 10,000 issues; the median of 5"""
    small, big = (make_shop(folder / str(n), n)[0] for n in (1000, 10_000))
    load = "from ruamel.yaml import YAML; YAML(typ='safe').load(open('issues.yaml', 'rb'))"
    loading = median(big, sys.executable, "-c", load, runs=5)
    few, many = (median(shop, AUTOFIX, "assess", runs=5) for shop in (small, big))
    print(f"  C safe load {loading:.2f} s, assess {many:.2f} s, assess of 1,000 {few:.2f} s")
    show("assess / load", many / loading)
    show("10,000 / 1,000", many / few)


def start(folder):
    """autofix --help; the median of 40"""
    shop = make_shop(folder, 1)[0]
    click = median(shop, sys.executable, "-c", "import click", runs=40)
    ours = median(shop, AUTOFIX, "--help", runs=40)
    print(f"  import click {click * 1000:.0f} ms, autofix --help {ours * 1000:.0f} ms")
    show("--help / import click", ours / click)


def noisy(folder):
    """An agent that prints 1 GB, against one that prints 10 MB"""
    costs = []
    for size in (10**7, 10**9):
        script = f"yes 'The agent is thinking aloud about the plan.' | head -c {size}; {EDIT}"
        costs.append(run(make_shop(folder / str(size), 1, script)[0], "--all", expect=1))
    print(f"  10 MB      {costs[0]}\n  1 GB       {costs[1]}")
    show("memory, 1 GB / 10 MB", costs[1].memory / costs[0].memory)


if __name__ == "__main__":
    for benchmark in (large, waiting, scale, assess, start, noisy):
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            print(f"{benchmark.__name__}: {benchmark.__doc__}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                benchmark(Path(folder))
