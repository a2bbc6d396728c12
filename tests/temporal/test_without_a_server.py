import socket
import subprocess
import sys

import pytest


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
