"""Large backlogs and many open pull requests, made without running autofix for each."""

import json
import subprocess

from autofix.model import Task
from tests.support.shop import issue

ADD_TO_THE_CHANGELOG = 'echo "- $AUTOFIX_ISSUE" >> CHANGELOG.md'


def write_backlog(shop, issues):
    """Much faster than a YAML library."""
    entries = ("\n  ".join(f"{k}: {json.dumps(v)}" for k, v in i.items()) for i in issues)
    shop.write({"issues.yaml": "".join(f"- {entry}\n" for entry in entries)})


def open_pulls(shop, github, changes):
    """Opens one of ours for each id, with those files. Returns their entries for the backlog."""
    stream, entries = "", []
    for id, files in changes.items():
        stream += f"commit refs/heads/fix/{id}\ncommitter T <t@example.com> 1700000000 +0000\n"
        stream += f"data <<END\nfix({id}): Mend {id}\nEND\nfrom refs/heads/main^0\n"
        for name, text in files.items():
            stream += f"M 644 inline {name}\ndata {len(text)}\n{text}\n"
        task = Task(id, f"Mend {id}", f"Change the code for {id}.", tuple(files))
        body = f"Mend it\n\n<!-- autofix v1 task {id} {task.digest} -->\n"
        number = github.add_pull(f"fix/{id}", author=github.login, body=body).number
        written = {"status": "in_progress", "fixed_in": f"PR#{number}", "fix_source": "autofix"}
        entries.append(issue(id, *files, **written))
    command = ["git", "fast-import", "--quiet"]
    subprocess.run(command, input=stream.encode(), cwd=shop.bare, env=shop.env, check=True)
    return entries


def changelog_lines(count):
    return {f"P{n:03}": {"CHANGELOG.md": f"Changes\n- {n}\n"} for n in range(count)}


def requests_of(github, command):
    """What `command()` returns, and the requests that it made, git's among them."""
    before = len(github.requests)
    return command(), github.requests[before:]


def edits(requests):
    return [int(r.path.rpartition("/")[2]) for r in requests if r.method == "PATCH"]
