"""Nothing outlives an attempt, a check or a run."""

import signal
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.shop import finish, issue, wait_for

SERVER = """
import os, signal, sys
if not os.fork():
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    env = {} if sys.platform == "linux" else os.environ
    argv = [sys.executable, "-Sc", "import time; time.sleep(200)", sys.argv[1]]
    os.execve(argv[0], argv, env)
"""
SANDBOXES = pytest.mark.parametrize("sandbox", ["off", pytest.param("on", marks=pytest.mark.real)])


@pytest.fixture
def servers(tmp_path):
    """`start` is a shell line that leaves a daemon in a new session; calling it lists them."""
    script, name = tmp_path / "server.py", str(tmp_path / "a-server")
    script.write_text(SERVER)

    def running():
        return [
            p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [])[3:] == [name]
        ]

    running.start = f"sleep 0.2; {sys.executable} -S {script} {name}"
    yield running
    for process in running():
        with suppress(psutil.Error):
            process.kill()


@SANDBOXES
def test_servers_of_setup_agent_and_check_end_with_them(make_shop, servers, sandbox):
    agent = f"{servers.start}; echo '# ok' >> app.py"
    checks = [{"run": servers.start}]
    shop = make_shop(agent=agent, setup=servers.start, checks=checks, sandbox=sandbox)

    assert (shop.run().only["outcome"], servers()) == ("opened", [])


@SANDBOXES
@pytest.mark.slow
def test_a_silent_agent_is_idle_and_a_busy_one_runs_out_of_time(make_shop, servers, sandbox):
    agent = f"""
        {servers.start}; trap '' TERM
        case $AUTOFIX_ISSUE in
            SILENT) sleep 200 ;;
            TALKS) while echo working; do sleep 0.2; done ;;
            WRITES) while date >> notes.txt; do sleep 0.2; done ;;
        esac"""
    ids = ("SILENT", "TALKS", "WRITES")
    shop = make_shop(issues=[issue(id) for id in ids], agent=agent, attempts=1, sandbox=sandbox)
    shop.configure(agent={"timeout": 7, "idle_timeout": 3})

    errors = [one["error"] for one in shop.run().issues.values()]

    assert "after 3 s with no output or file change" in errors[0]
    assert all("timed out after 7 s" in error for error in errors[1:])
    assert servers() == []


@SANDBOXES
@pytest.mark.parametrize(("number", "step"), [(signal.SIGINT, "agent"), (signal.SIGTERM, "check")])
def test_a_signal_ends_everything(make_shop, servers, sandbox, number, step):
    hangs = f"{servers.start}; sleep 200"
    options = {"agent": hangs} if step == "agent" else {"checks": [{"run": hangs}]}
    shop = make_shop(sandbox=sandbox, **options)
    run = shop.start("run", "--all", "--json")
    wait_for(servers)
    family = psutil.Process(run.pid).children(recursive=True)

    run.send_signal(number)

    ran = finish(run)
    assert (ran.code, ran.only["outcome"], shop.branches()) == (130, "deferred", ["main"])
    assert servers() == []
    wait_for(lambda: not any(map(is_running, family)), 5)


def test_the_next_run_ends_what_a_killed_run_left(make_shop):
    shop = make_shop(agent='echo "# half" >> app.py; echo $$ > "$NOTES/pid"; exec sleep 200')
    run, file = shop.start("run", "--all"), shop.notes / "pid"
    agent = psutil.Process(int(wait_for(lambda: file.exists() and file.read_text())))
    run.kill()
    run.communicate()

    shop.autofix("clean")

    assert not is_running(agent)
    assert "+# half" in (shop.root / ".worktree/ISS-1.patch").read_text()


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
