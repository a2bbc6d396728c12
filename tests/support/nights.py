"""Runs the nightly job for many nights in one process, with the clock set to each night.

On a night with work, a maintainer merges last night's fix and files one more issue.
"""

import contextlib
import datetime
import io
import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

_DAY = 86400


def run(shop, nights, *, of, work_every=0):
    """`nights` is a range within the `of` nights that end today."""
    arguments = map(str, (nights.start, nights.stop, of, work_every))
    command = [sys.executable, "-P", __file__, *arguments]
    done = subprocess.run(command, cwd=shop.root, env=shop.env, capture_output=True, text=True)
    assert done.returncode == 0 and "warning: not all" not in done.stderr, done.stderr[-3000:]


def stored(shop):
    """The rows of each table, and the bytes and number of what is kept beside them."""
    state, folder = shop.root / ".git/autofix", shop.root / ".worktree"
    with contextlib.closing(sqlite3.connect(state / "journal.sqlite")) as journal:
        tables = journal.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        rows = {t: journal.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for (t,) in tables}
    return {
        "rows": rows,
        "journal": _bytes(state.glob("journal.sqlite*")),
        "audit": _bytes(state.glob("audit/*")),
        "days": len(list(state.glob("audit/*.jsonl"))),
        "files": _bytes(folder.glob("*")),
        "logs": sorted(path.name for path in folder.glob("[!.]*.log")),
        "branches": shop.git("branch", "--list", "--format=%(refname:short)", "fix/*").split(),
    }


def _bytes(paths):
    return sum(path.stat().st_size for path in paths if path.is_file())


def _git(*args):
    return subprocess.run(["git", *args], check=True, capture_output=True, text=True).stdout


def _maintain(night):
    waiting = _git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin/fix/")
    for branch in waiting.split():
        _git("push", "-q", "origin", f"origin/{branch}:main", f":{branch}")
    entry = {"id": f"N{night}", "title": "Mend it", "type": "UX", "status": "open"}
    entry |= {"affects": [{"file": "app.py"}], "fix_plan": f"Change the code on night {night}."}
    with Path("issues.yaml").open("a") as backlog:
        backlog.write("- " + "\n  ".join(f"{k}: {json.dumps(v)}" for k, v in entry.items()) + "\n")


def _main(first, stop, total, work_every):
    from autofix.cli import autofix
    from autofix.state import audit

    real, behind = time.time, 0

    class Clock(datetime.datetime):
        @classmethod
        def now(cls, tz=None):
            return cls.fromtimestamp(time.time(), tz)

    time.time, audit.datetime = lambda: real() - behind, Clock
    for night in range(first, stop):
        began, behind = real(), (total - night) * _DAY
        if work_every and night % work_every == 0:
            _maintain(night)
        for command in (["sync"], ["run", "--all"]):
            with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
                try:
                    autofix.main(command)
                except SystemExit as ending:
                    assert not ending.code, (night, command)
        for path in Path(".worktree").glob("*"):
            if path.stat().st_mtime > began - 1:
                os.utime(path, (time.time(), time.time()))


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
