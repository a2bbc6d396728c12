import asyncio
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from autofix.temporal.workflows import FixIssue, RunSpending


@pytest.mark.parametrize("name", ["fix", "purse"])
def test_a_stored_history_still_replays(name):
    """If this fails, the change would break batches that are running. Do not record it again."""
    text = Path(__file__).with_name(f"history-{name}.json").read_text()
    replayer = Replayer(
        workflows=[FixIssue, RunSpending], workflow_runner=UnsandboxedWorkflowRunner()
    )

    result = asyncio.run(replayer.replay_workflow(WorkflowHistory.from_json(name, text)))

    assert result.replay_failure is None


def test_a_local_run_imports_nothing_of_temporal(shop):
    script = "import autofix, sys; autofix.run(all=True); print('temporalio' in sys.modules)"

    out = subprocess.check_output([sys.executable, "-c", script], cwd=shop.root, env=shop.env)

    assert (out, shop.calls()) == (b"False\n", ["ISS-1"])


@pytest.mark.parametrize("command", [["run", "--all"], ["worker"]])
def test_a_server_that_is_not_there_is_one_message(shop, command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"

        ran = shop.autofix(*command, "--temporal", address)

    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert f"cannot use Temporal at {address}" in ran.err
