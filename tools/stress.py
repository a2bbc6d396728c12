"""Puts `autofix run` through kills, faults and races, and checks what it leaves behind.

    python -m tools.stress kills | faults | disk | rivals | crowd

GitHub is the stand-in of the tests and the agent is a shell script. All else is real.
"""

import os
import random
import resource
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from pathlib import Path

import click
import psutil
from ruamel.yaml import YAML

from tests.support.github import FAULTS, FakeGitHub
from tests.support.shop import FIX_THE_FILES, Shop, finish, issue

RUN = ("run", "--all", "--json")
# A check notes that it has begun, so `calls` shows an agent that is asked after that.
NOTING_CHECK = {"run": 'echo {files} >> "$NOTES/calls"'}
LEAVES_A_SERVER = (
    f"{sys.executable} -Sc 'import os, time; os.fork() or (os.setsid(), time.sleep(600))' "
    f">/dev/null 2>&1; {FIX_THE_FILES}"
)


@contextmanager
def serving(folder, count, **config):
    """A shop with `count` issues of one file each, on the stand-in."""
    issues = [issue(f"I{n}", f"I{n}.py") for n in range(1, count + 1)]
    shop = Shop(folder, issues=issues, checks=[NOTING_CHECK], **config)
    with FakeGitHub(shop.bare) as github:
        shop.use_github(github)
        try:
            yield shop, github
        finally:
            kill(processes_of(shop))


def processes_of(shop):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get("NOTES") == str(shop.notes):
                found.append(process)
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def assert_settled(shop, github, *, appended=""):
    """Each issue has one pull request, one commit and one write-back, and nothing is left over."""
    expected = shop.git("show", "HEAD:issues.yaml") + "\n"
    ids = [entry["id"] for entry in YAML(typ="safe").load(expected)]
    calls = shop.calls()
    for id in ids:
        pulls = [pull for pull in github.pulls if f"task {id} " in pull.body]
        assert len(pulls) == 1, f"{id} has {len(pulls)} pull requests"
        fields = f"status: in_progress\n  fixed_in: PR#{pulls[0].number}\n  fix_source: autofix"
        expected = expected.replace("status: open", fields, 1)
    subjects = shop.remote("log", "--format=%s", "--branches", "--not", "main").splitlines()
    assert sorted(subjects) == sorted(f"fix({id}): Mend {id}" for id in ids), subjects
    assert (shop.root / "issues.yaml").read_text() == expected + appended
    assert calls, "no agent ran"
    assert not (left := processes_of(shop)), [process.cmdline() for process in left]
    assert not list(shop.root.glob(".git/worktrees/*/autofix-lease.json"))
    assert not [path for path in shop.root.glob(".worktree/*") if path.is_symlink()]
    assert "refs/heads/fix/" not in shop.git("worktree", "list", "--porcelain")
    assert not list(shop.root.glob(".git/refs/**/*.lock"))
    changed = shop.git("status", "--porcelain", "--", ":!autofix.toml")
    assert changed == "M issues.yaml", changed


def assert_next_run_settles(shop, github, *flags):
    ran = shop.run(*flags)
    assert ran.code == 0, ran.out + ran.err
    assert_settled(shop, github)
    calls = shop.calls()
    for position, call in enumerate(calls):
        assert f"{call}.py" not in calls[:position], f"an agent was paid twice: {calls}"


def watch(shop, run, until):
    """Parses each version of the backlog until `until(CPU seconds since the journal was made)`.

    CPU time stands for progress, as wall time depends on the machine's load. Returns the seconds.
    """
    process, seen, start, used = psutil.Process(run.pid), None, None, 0
    while run.poll() is None and not (start and until(used)):
        if (text := (shop.root / "issues.yaml").read_text()) != seen:
            assert YAML(typ="safe").load(text)[-1]["fix_plan"]
            seen = text
        with suppress(psutil.Error):
            now = sum(process.cpu_times()[:4])
            start = start or ((shop.root / ".git/autofix").exists() and now)
            used = now - start if start else 0
        time.sleep(0.01)
    return used


def length_of_a_run(folder):
    with serving(folder, 2, agent=LEAVES_A_SERVER) as (shop, _):
        run = shop.start(*RUN)
        seconds = watch(shop, run, lambda _: False)
        assert finish(run).code == 0
        return seconds


def killed(folder, seed, length):
    """One run that SIGKILL ends, alone or with its descendants, and the run after it."""
    chance = random.Random(seed)
    family, flags = chance.random() < 0.5, ["--shared-branch"] * (chance.random() < 0.25)
    while True:  # Until the kill comes before the run's end.
        with serving(folder, 2, agent=LEAVES_A_SERVER) as (shop, github):
            run, moment = shop.start(*RUN, *flags), chance.uniform(0, length)
            watch(shop, run, moment.__le__)
            time.sleep(chance.uniform(0, 0.01))
            descendants = []
            with suppress(psutil.Error):
                if family and run.poll() is None:
                    psutil.Process(run.pid).suspend()
                    descendants = psutil.Process(run.pid).children(recursive=True)
            run.kill()
            kill(descendants)
            if finish(run).code == -9:
                assert len(shop.backlog()) == 2
                stage = _stage(shop, github)
                assert_next_run_settles(shop, github, *flags)
                return stage
        shutil.rmtree(folder)


def _stage(shop, github):
    reached = {
        "after a write-back": "fixed_in" in (shop.root / "issues.yaml").read_text(),
        "after a pull request": github.pulls,
        "after a push": shop.branches() != ["main"],
        "after a check began": any(call.endswith(".py") for call in shop.calls()),
        "after an agent began": shop.calls(),
        "before any agent": True,
    }
    return next(stage for stage, true in reached.items() if true)


def requests_of_a_run(folder):
    with serving(folder, 1, forge={"labels": ["bot"]}) as (shop, github):
        assert shop.run().code == 0
        return len(github.requests)


def faulted(folder, fault, at):
    """One run whose `at`th request meets the fault, and the run after it."""
    with serving(folder, 1, forge={"labels": ["bot"]}) as (shop, github):
        github.fail(fault, at=at)
        ran = shop.run()
        assert len(github.requests) >= at
        assert ran.code in (0, 1, 2), ran.err
        if ran.code == 0:
            assert_settled(shop, github)
        assert_next_run_settles(shop, github)
        return f"exit {ran.code}"


def disk_full(folder, at):
    """From its `at`th request on, a run can write no byte to any file. Needs Linux."""
    with serving(folder, 1, forge={"labels": ["bot"]}) as (shop, github):
        before = (shop.root / "issues.yaml").read_bytes()
        run = shop.start(*RUN)
        github.on_request = lambda _: (
            len(github.requests) == at and resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (0, 0))
        )
        ran = finish(run)
        assert ran.code in (1, 2), ran.out + ran.err
        assert (shop.root / "issues.yaml").read_bytes() == before
        github.on_request = lambda _: None
        assert_next_run_settles(shop, github)
        return f"exit {ran.code}"


def rivals(folder, count=34, runs=4):
    """Runs at once in one checkout, while another program appends to the backlog with no lock."""
    with serving(folder, count) as (shop, github):
        started, appended = [shop.start(*RUN) for _ in range(runs)], []
        with ThreadPoolExecutor(runs) as threads:
            results = [threads.submit(finish, run) for run in started]
            while not all(result.done() for result in results):
                appended.append(f"- id: NEW-{len(appended)}\n  title: No plan\n  status: open\n")
                with (shop.root / "issues.yaml").open("a") as file:
                    file.write(appended[-1])
                time.sleep(0.1)
        ended = [result.result() for result in results]
        assert not any(ran.code for ran in ended), [ran.err for ran in ended]
        opened = [[i["outcome"] for i in ran.issues.values()].count("opened") for ran in ended]
        assert sum(opened) == count
        assert set(Counter(shop.calls()).values()) == {1}
        assert_settled(shop, github, appended="".join(appended))
        return f"one checkout: the runs opened {opened}, and {len(appended)} appends were kept"


def two_clones(folder, count=34):
    """Runs at once in two clones. Their agents agree on every second issue."""
    agent = f'{FIX_THE_FILES}; case $FILES in *[02468].py) echo "# $$" >> $FILES; esac'
    with serving(folder, count, agent=agent) as (shop, github):
        other = copy(shop)
        other.clone()
        with ThreadPoolExecutor(2) as threads:
            ended = list(threads.map(Shop.run, (shop, other)))
        assert not any(ran.code for ran in ended), [ran.err for ran in ended]
        calls = shop.calls()
        for clone in (shop, other):
            assert clone.run().code == 0
            assert_settled(clone, github)
        assert shop.calls() == calls
        github.follow_pushes()
        for pull in github.pulls:
            assert shop.remote("rev-parse", f"{pull.sha}^{{tree}}") in pull.body
        return f"two clones: {sum('.' not in call for call in calls)} agent calls, {count} issues"


def crowd(folder, count=34):
    """All issues at once, and then the same run with the backlog as it was."""
    with serving(folder, count) as (shop, github):
        ran = shop.run("--jobs", str(count))
        assert (ran.code, ran.json["deferred"]) == (0, 0), ran.err
        assert_settled(shop, github)
        calls = shop.calls()
        shop.git("checkout", "issues.yaml")
        again = shop.run("--jobs", str(count))
        assert (again.code, again.json["processed"], shop.calls()) == (0, 0, calls), again.err
        assert_settled(shop, github)
        return f"{count} pull requests, then none"


def play(cases):
    """Prints how the cases ended. The folder of one that fails is kept."""

    def attempt(case):
        folder = Path(tempfile.mkdtemp(prefix="autofix-stress-"))
        try:
            ending = case(folder)
        except Exception:
            ending = "FAILED"
            click.echo(f"{case} in {folder}\n{traceback.format_exc()}", err=True)
        else:
            shutil.rmtree(folder)
        click.echo(".", nl=False, err=True)
        return ending

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        endings = Counter(threads.map(attempt, cases))
    click.echo(f"\n{endings.total()} cases, {endings['FAILED']} failed: {dict(endings)}")
    sys.exit("FAILED" in endings)


def measure(what):
    with tempfile.TemporaryDirectory() as folder:
        return what(Path(folder))


main = click.Group(help=__doc__)


@main.command("kills", help=killed.__doc__)
@click.option("--runs", default=200)
@click.option("--seed", default=0, help="That of the first run.")
def _kills(runs, seed):
    length = measure(length_of_a_run)
    play(partial(killed, seed=seed + n, length=length) for n in range(runs))


@main.command("faults", help="Each GitHub fault at each request of a run.")
def _faults():
    places = range(1, measure(requests_of_a_run) + 1)
    play(partial(faulted, fault=fault, at=at) for fault in FAULTS for at in places)


@main.command("disk", help="A full disk from each request of a run on.")
def _disk():
    play(partial(disk_full, at=at) for at in range(1, measure(requests_of_a_run) + 1))


@main.command("rivals", help="Four runs in one checkout, and two runs in two clones.")
def _rivals():
    play([rivals, two_clones])


@main.command("crowd", help=crowd.__doc__)
@click.option("--runs", default=20)
def _crowd(runs):
    play([crowd] * runs)


if __name__ == "__main__":
    main()
