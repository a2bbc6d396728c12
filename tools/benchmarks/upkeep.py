"""Measures what large backlogs and many nights cost: requests, memory, start-up time and disk.

Usage: .venv/bin/python tools/benchmarks/upkeep.py [NAME...]    (default: all of them)
AUTOFIX names another release's program, for all but `year`. GitHub is the tests' stand-in.
"""

import os
import resource
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support import many, nights
from tests.support.github import FakeGitHub
from tests.support.shop import Shop, issue
from tools.benchmarks import batch

AUTOFIX = os.environ.get("AUTOFIX", batch.AUTOFIX)
FILES = {"app.py": "VALUE = 1\n", "CHANGELOG.md": "Changes\n"}


def on_github(folder, pulls, waiting, commands, ended=0, **config):
    shop = Shop(folder, FILES, [], many.ADD_TO_THE_CHANGELOG, **config)
    with FakeGitHub(shop.bare) as github:
        shop.use_github(github)
        for number in range(ended):
            github.add_pull(f"topic-{number}", state="merged")
        entries = many.open_pulls(shop, github, pulls)
        many.write_backlog(shop, entries + [issue(f"W{n}", "CHANGELOG.md") for n in range(waiting)])
        for command in commands:
            argv = AUTOFIX, *command.split()
            cost, sent = many.requests_of(github, lambda argv=argv: batch.measure(shop, *argv))
            api = sum(request.path.startswith("/api") for request in sent)
            journal = nights.stored(shop)["journal"] / 1e6
            print(
                f"  {command:<17} {api:4} API + {len(sent) - api} git requests, "
                f"{len(many.edits(sent)):3} edits, CPU {cost.cpu:5.1f} s, {cost.memory:3.0f} MB, "
                f"journal {journal:.2f} MB, objects {shop.git('count-objects')}",
                flush=True,
            )


def waiting(folder):
    """3,400 waiting issues, 50 open pull requests and 1,000 ended ones"""
    pulls = {f"P{n}": {f"{n}.txt": "new\n"} for n in range(50)}
    on_github(folder, pulls, 3400, ["run --all"], ended=1000)


def one_more(folder):
    """One more fix beside 50 open pull requests, which all conflict and have no note yet"""
    on_github(folder, many.changelog_lines(50), 1, ["run --all"], budget={"open_prs": 999})


def conflicts(folder):
    """One more fix beside 300 open pull requests, which all conflict and have no note yet"""
    commands = ["sync", "status", "run --all --json"]
    on_github(folder, many.changelog_lines(300), 1, commands, budget={"open_prs": 999})


def year(folder):
    """365 nights of `sync` and `run --all` on 340 fixed issues, with a new fix every third night"""
    shop = Shop(folder, {"app.py": "VALUE = 1\n"}, [], retention_days=90)
    many.write_backlog(shop, [issue(f"I{n}", status="fixed") for n in range(340)])
    done = 0
    for night in (2, 92, 182, 272, 365):
        nights.run(shop, range(done, night), of=365, work_every=3)
        kept, done = nights.stored(shop), night
        quiet = statistics.median(quiet_night(shop, night - 1) for _ in range(5))
        print(
            f"  night {night:3}: quiet night {quiet:.2f} s of CPU, "
            + ", ".join(
                f"{part} {kept[part] / 1e3:.0f} KB" for part in ("journal", "audit", "files")
            )
            + f", {kept['rows']['runs']} runs, {len(kept['branches'])} branches",
            flush=True,
        )
    assert shop.autofix("audit", "verify").code == 0
    print("  report:", shop.autofix("report", "--since", "400d", "--json").json["total"])


def quiet_night(shop, night):
    """The CPU seconds of a new process that repeats that night, with its imports."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    nights.run(shop, range(night, night + 1), of=365)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    for benchmark in (waiting, one_more, conflicts, year):
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            print(f"{benchmark.__name__}: {benchmark.__doc__}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                benchmark(Path(folder))
