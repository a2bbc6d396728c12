"""Starts `python -m autofix` by forking a Python that has already imported the libraries.

Those imports are half the cost of a short run. autofix itself is imported anew in each fork.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
TIMEOUT = 280
_LIBRARIES = (
    *("anyio._backends._asyncio", "click", "github", "markdown_it", "pathspec", "psutil"),
    *("pydantic.fields", "pydantic.main", "rich.progress", "ruamel.yaml", "sqlite3"),
)
_idle = []


def suits(env):
    """False if `env` holds something that Python or a library reads only as it starts."""
    at_start = ("PYTHON", "LANG", "LC_", "TZ")
    return env.get("PATH") == PATH and not any(name.startswith(at_start) for name in env)


def run(args, cwd, env):
    """Returns the exit code, the output and the errors."""
    try:
        parent = _idle.pop()
    except IndexError:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        parent = subprocess.Popen([sys.executable, "-P", __file__], env={"PATH": PATH}, **pipes)
        atexit.register(parent.communicate)
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        request = json.dumps([args, cwd, env, out.name, err.name], default=os.fspath)
        print(request, file=parent.stdin, flush=True)
        code = int(parent.stdout.readline())
        _idle.append(parent)
        return code, out.read(), err.read()


def _serve():
    for name in _LIBRARIES:
        importlib.import_module(name)
    gc.freeze()
    for request in sys.stdin:
        if not (child := os.fork()):
            return _become_autofix(*json.loads(request))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    return None


def _become_autofix(args, cwd, env, out, err):
    for number, path in enumerate((os.devnull, out, err)):
        file = os.open(path, os.O_RDWR | os.O_APPEND)
        os.dup2(file, number)
        os.close(file)
    os.chdir(cwd)
    os.environ.update(env)
    signal.alarm(TIMEOUT)
    sys.argv[1:] = args
    runpy.run_module("autofix", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve()
