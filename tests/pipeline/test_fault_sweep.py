"""Each kind of fault at each outside step, from a moment that the seed chooses, and the next run.

SWEEP_SEEDS=1,2,3 chooses other moments.
"""

import fcntl
import math
import os
import random
import resource
import shutil
import signal
import threading
from contextlib import ExitStack, suppress

import pytest

from tests.support.github import Fault
from tests.support.github_api import Reply, refusal
from tests.support.shop import finish
from tools import stress

KINDS = ("gone", "refuses", "garbage", "hangs")
SEEDS = os.environ.get("SWEEP_SEEDS", "0").split(",")
ISSUES = 3
GARBAGE = r"printf '\377\376{\"type\": [<html>\n'"
CLAUDE = r"""#!/bin/sh
[ "$1" = -p ] || exit 0
FILE=$(sed -n '/^affected files:/,/^<\/issue>/s/^- //p')
[ ! -e "$NOTES/fault" ] || . "$NOTES/fault"
echo "${FILE%.py}" >> "$NOTES/calls"
echo "# ok" >> $FILE
echo '{"type": "result", "result": "Mend it"}'
"""
GIT = """#!/bin/sh
echo >> "$NOTES/git-calls"
[ ! -e "$NOTES/git-fault" ] || . "$NOTES/git-fault"
exec {git} "$@"
"""


def agent_fault(shop, github, kind, chance, stack):
    """From the first issue or the second. An error on the last alone would count against it."""
    what = {
        "gone": f"rm {shop.folder}/claude; exit 127",
        "refuses": "echo 'Konto gesperrt'; exit 1",
        "garbage": f"{GARBAGE}; exit 0",
        "hangs": "exec sleep 600",
    }[kind]
    spared = chance.choice(["none", "I1.py"])
    (shop.notes / "fault").write_text(f"[ $FILE = {spared} ] || {{ {what}; }}")
    shop.configure(jobs=1, agent={"idle_timeout": 2 if kind == "hangs" else 600})


def git_fault(shop, github, kind, chance, stack):
    what = {
        "gone": f'rm -f "{shop.folder}/bin/git"; exit 127',
        "refuses": "echo 'fatal: no' >&2; exit 128",
        "garbage": f"case $1 in fetch|push|ls-remote) {GARBAGE}; exit 0; esac",
        "hangs": "exec sleep 600",
    }[kind]
    (shop.folder / "bin").mkdir()
    (shop.folder / "bin/git").write_text(GIT.format(git=shutil.which("git")))
    (shop.folder / "bin/git").chmod(0o755)
    first = chance.randint(2, 75)
    line = f'[ $(wc -l < "$NOTES/git-calls") -lt {first} ] || {{ {what}; }}'
    (shop.notes / "git-fault").write_text(line)
    stack.callback(shop.env.update, PATH=shop.env["PATH"])
    shop.env["PATH"] = f"{shop.folder}/bin:{shop.env['PATH']}"
    shop.configure(git_timeout=3 if kind == "hangs" else 900)
    stack.callback(shop.configure, git_timeout=900)


def forge_fault(shop, github, kind, chance, stack):
    mended = threading.Event()
    stack.callback(mended.set)
    stack.callback(github.recover)
    reply = {
        "gone": lambda: None,
        "refuses": lambda: refusal(403, "Nein"),
        "garbage": lambda: Reply(200, chance.randbytes(200)),
        "hangs": lambda: mended.wait() and None,
    }[kind]
    # Those of the API only: git's are swept above.
    github.fail(Fault(reply), matching=" /pulls", at=chance.randint(1, 7), times=math.inf)


def disk_fault(shop, github, kind, chance, stack):
    state, at = shop.root / ".git/autofix", chance.randint(8, 16)

    def gone():
        for folder in (state, shop.root / ".worktree"):
            shutil.rmtree(folder, ignore_errors=True)

    def refuses():
        resource.prlimit(shop.running.pid, resource.RLIMIT_FSIZE, (0, 0))

    def garbage():
        files = [state / "base-v1", state / "journal.sqlite", state / "audit/head.json"]
        for file in (*files, *shop.root.glob(".git/worktrees/*/autofix-*.json")):
            with suppress(FileNotFoundError), file.open("r+b") as opened:
                opened.write(chance.randbytes(100))

    def hangs():
        """As on a network disk that has stopped answering. Nothing but a signal ends that."""
        lock = stack.enter_context((state / "audit.lock").open("ab"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        stack.callback(
            (timer := threading.Timer(2, shop.running.send_signal, [signal.SIGINT])).cancel
        )
        timer.start()

    strike = {"gone": gone, "refuses": refuses, "garbage": garbage, "hangs": hangs}[kind]
    once = iter([strike])
    github.on_request = lambda _: len(github.requests) >= at and next(once, list)()


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("inject", [agent_fault, git_fault, forge_fault, disk_fault])
def test_the_next_healthy_run_finishes(tmp_path, inject, kind, seed):
    claude = tmp_path / "claude"

    def install():
        (shop.notes / "fault").unlink(missing_ok=True)
        claude.write_text(CLAUDE)
        claude.chmod(0o755)

    with stress.serving(tmp_path, ISSUES) as (shop, github):
        install()
        shop.configure(agent={"kind": "claude", "command": [str(claude)]})
        with ExitStack() as stack:
            inject(shop, github, kind, random.Random(f"{inject.__name__} {kind} {seed}"), stack)
            shop.running = shop.start(*stress.RUN)
            ran = finish(shop.running)
        print(ran.out, ran.err)

        assert ran.code in (1, 2, 130) or (ran.code, len(github.pulls)) == (0, ISSUES)
        assert not ran.out or ran.json["failed"] == 0

        install()
        stress.assert_next_run_settles(shop, github)
        paid = [call for call in shop.calls() if not call.endswith(".py")]
        assert sorted(paid) == [f"I{n}" for n in range(1, ISSUES + 1)]
