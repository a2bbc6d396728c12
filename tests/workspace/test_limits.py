"""Full disks, long output, closed streams, locks and interrupts."""

import fcntl
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from autofix.workspace import process
from autofix.workspace.git import Git
from tests.support.shop import AUTOFIX, FIX_THE_FILES, finish, issue, wait_for

slow = pytest.mark.slow
RUN = shlex.join([*AUTOFIX, "run", "--all"])


def bash(shop, line, *before):
    options = {"env": shop.env, "cwd": shop.root, "capture_output": True, "text": True}
    return subprocess.run([*before, "bash", "-o", "pipefail", "-c", line], timeout=280, **options)


@slow
@pytest.mark.parametrize("streams", ["2>&1 | true", "<&- >&- 2>&-"])
def test_closed_streams_lose_no_work(shop, streams):
    assert bash(shop, f"{RUN} {streams}").returncode == 0
    assert (shop.changed(), shop.backlog()["ISS-1"]["status"]) == (["app.py"], "in_progress")


@slow
def test_a_log_keeps_its_start_and_its_end(make_shop):
    def prints(name, megabytes):
        line = "0123456789 " * 9
        return {
            "run": f"echo {name}-START; yes {line} | head -c {megabytes}000000; echo {name}-END"
        }

    shop = make_shop(checks=[prints("FIRST", 60), *(prints(f"NEXT{n}", 5) for n in range(5))])

    assert shop.run().code == 0

    log = shop.log()
    assert len(log) < 25_000_000
    assert all(f"{words}\n" in log for words in ("FIRST-START", "NEXT4-END", "are left out here"))


@slow
def test_an_agents_large_patch_leaves_out_whole_files_and_a_persons_is_whole(make_shop):
    large = "seq 300000 > large.txt; seq 100000 > middle.txt; seq 100001 | tac > middle2.txt"
    issues = [issue("A", "app.py"), issue("B", "app.py")]
    shop = make_shop(issues=issues, agent=f"{large}; {FIX_THE_FILES}", attempts=1)
    shop.run("A")
    shop.autofix("start", "B")
    bash(shop, f"cd .worktree/B; {large}")

    for command in ("check", "clean"):
        shop.autofix(command, "B")
        assert "\n+300000\n" in (shop.root / ".worktree/B.patch").read_text()

    patch = (shop.root / ".worktree/A.patch").read_text()
    assert len(patch) <= 1 << 20
    assert "leaves out 2 files:\n#   large.txt\n#   middle2.txt\n" in patch
    shop.git("apply", ".worktree/A.patch")
    assert shop.git("status", "--porcelain").split() == ["M", "app.py", "??", "middle.txt"]


@pytest.mark.real
def test_a_check_fills_a_small_disk_and_clean_frees_it(make_shop):
    """The checkout and its worktrees are on 20 MB of memory, which only this test sees."""
    shop = make_shop(checks=[{"run": '[ -e "$NOTES/mended" ] || cat /dev/zero > junk'}])
    small = shop.folder / "small"
    small.mkdir()
    autofix = shlex.join(AUTOFIX)
    script = f"""
        mount -t tmpfs -o size=20m small {small} && cp -a . {small}/shop && cd {small}/shop || exit
        {RUN}; echo "run $?"
        cat /dev/zero > ../rest; {autofix} clean; echo "clean $?"; rm ../rest
        echo "free $(df --output=avail -m . | tail -1 | xargs)"
        cat /dev/zero > ../rest; {autofix} clean; echo "clean with nothing to free $?"
        truncate -s -500K ../rest; {RUN}; echo "full $?"; rm ../rest
        touch "$NOTES/mended"; {RUN}; echo "again $?"
    """

    done = bash(shop, script, "unshare", "--map-root-user", "--mount")

    lines, said = done.stdout.splitlines(), done.stdout + done.stderr
    assert {"run 1", "clean 0", "clean with nothing to free 0", "full 2", "again 0"} <= {*lines}, (
        said
    )
    assert int(next(line for line in lines if line.startswith("free ")).split()[1]) >= 18
    assert ("is full" in done.stdout, "Traceback" in said) == (True, False), said
    assert (shop.calls(), shop.changed()) == (["ISS-1"], ["app.py"])


@pytest.mark.real
def test_a_disk_with_no_inodes_left_is_full_too(make_shop):
    fill = "i=0; while true > junk$i; do i=$((i+1)); done"
    shop = make_shop(checks=[{"run": f"{fill}; exit 1"}])
    small = shop.folder / "small"
    small.mkdir()
    script = f"""
        mount -t tmpfs -o size=200m,nr_inodes=900 small {small} || exit
        cp -a . {small}/shop && cd {small}/shop || exit
        {RUN}; (cd ..; {fill}); {shlex.join(AUTOFIX)} clean; echo "clean $?"
        df --output=iavail . | tail -1
    """

    done = bash(shop, script, "unshare", "--map-root-user", "--mount")

    *lines, free = done.stdout.splitlines()
    assert ("is full" in done.stdout, lines[-1], int(free) > 300) == (True, "clean 0", True), lines


@slow
@pytest.mark.parametrize("moment", ["at the start", "in a thread"])
def test_ctrl_c_while_waiting_for_a_lock(make_shop, moment):
    waits = 'touch "$NOTES/begun"; until [ -e "$NOTES/go" ]; do sleep 0.05; done'
    shop = make_shop(agent=f"{waits}; {FIX_THE_FILES}")
    path = shop.root / ".git/autofix/locks/repository"
    path.parent.mkdir(parents=True)
    with path.open("ab") as lock, (shop.folder / "err").open("w") as err:
        if moment == "at the start":
            fcntl.flock(lock, fcntl.LOCK_EX)
        run = shop.start("run", "--all", stderr=err)
        if moment == "in a thread":
            wait_for((shop.notes / "begun").exists)
            fcntl.flock(lock, fcntl.LOCK_EX)
            (shop.notes / "go").touch()
            wait_for(lambda: "ISS-1 publish" in (shop.folder / "err").read_text())
        else:
            wait_for((shop.root / ".git/autofix/journal.sqlite").exists)
        run.send_signal(signal.SIGINT)
        run.communicate(timeout=120)

    assert run.returncode == 130
    (shop.notes / "go").touch()
    assert (shop.run().code, shop.calls()) == (0, ["ISS-1"])


@slow
def test_a_ref_lock_of_a_live_git_is_waited_for_and_one_without_is_removed(shop):
    shop.write({".git/autofix/locks/runs/a-killed-run": ""})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = ["git", "update-ref", "--stdin"]
    with subprocess.Popen(command, cwd=shop.root, env=shop.env, **pipes) as theirs:
        head = shop.git("rev-parse", "HEAD")
        print(f"start\ncreate refs/heads/theirs {head}\nprepare", file=theirs.stdin, flush=True)
        assert [theirs.stdout.readline() for _ in range(2)] == ["start: ok\n", "prepare: ok\n"]
        shop.write({".git/refs/heads/fix/ISS-1.lock": ""})
        run = shop.start("run", "--all")
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(5)
        assert theirs.communicate("commit\n")[0] == "commit: ok\n"

    assert (finish(run).code, shop.git("rev-parse", "theirs")) == (0, head)


def test_an_interrupt_in_a_reply_of_cat_file_spoils_no_later_read(shop, monkeypatch):
    git = Git.discover(shop.root)
    large = git("hash-object", "-w", "--stdin", stdin="0" * 40 + " blob 1\n" * 100_000)
    real, reads = os.read, []

    def read(*args):
        reads.append(args)
        if len(reads) == 2:
            raise KeyboardInterrupt
        return real(*args)

    git.resolve("HEAD")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "read", read)
        git.read(large)

    assert git.read("HEAD:app.py") == b"VALUE = 1\n"


@slow
def test_ctrl_c_ends_a_cat_file_that_hangs(shop):
    program = shop.folder / "bin/git"
    program.parent.mkdir()
    hangs = 'read line; touch "$NOTES/hung"; printf 0123; exec sleep 600'
    real = shutil.which("git")
    program.write_text(f'#!/bin/sh\n[ $1 != cat-file ] || {{ {hangs}; }}\nexec {real} "$@"\n')
    program.chmod(0o755)
    shop.env["PATH"] = f"{program.parent}:{shop.env['PATH']}"
    run = shop.start("run", "--all")
    wait_for((shop.notes / "hung").exists)
    children = psutil.Process(run.pid).children()

    run.send_signal(signal.SIGINT)

    assert finish(run).code == 130
    assert not psutil.wait_procs(children, 60)[1]


@slow
def test_a_healer_that_waits_for_a_long_job_is_not_stalled(shop):
    shop.write({"ci.log": "app.py:1: error\n"})
    job = 'touch "$NOTES/begun"; until [ -e "$NOTES/go" ]; do sleep 0.05; done'
    healer = shop.start("heal", "ci", "--log", "ci.log", "--check", job)
    wait_for((shop.notes / "begun").exists)
    with closing(sqlite3.connect(shop.root / ".git/autofix/journal.sqlite")) as journal:
        journal.executescript("UPDATE runs SET started = started - 7200")
    for log in shop.root.glob(".worktree/*.log"):
        os.utime(log, (0, 0))

    waiting = shop.autofix("status", "--json")
    healer.send_signal(signal.SIGSTOP)
    frozen = shop.autofix("status", "--json")
    healer.send_signal(signal.SIGCONT)
    (shop.notes / "go").touch()
    finish(healer)

    assert (waiting.code, waiting.json["running"][0]["command"]) == (0, "heal ci")
    assert [finding["kind"] for finding in frozen.json["findings"]] == ["stalled"]


def test_a_process_that_psutil_cannot_read_on_macos_is_passed_over(tmp_path, monkeypatch):
    def environ(_):
        raise SystemError("<built-in function proc_environ> returned a result with an exception")

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(psutil.Process, "environ", environ)
    process.end_marked("a-killed-run")

    assert process.run(["echo", "done"], cwd=tmp_path, timeout=60).output == "done\n"
