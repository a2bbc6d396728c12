"""A checkout with a remote, a backlog and a scripted agent, driven through the real command."""

import json
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass

from ruamel.yaml import YAML

from tests.support import warm

AUTOFIX = _PLAIN = [sys.executable, "-m", "autofix"]
FIX_THE_FILES = 'for file in $FILES; do echo "# $AUTOFIX_ISSUE" >> "$file"; done; echo "Mend it"'
PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider --junitxml={{junit}}"


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def issues(self):
        return {issue["id"]: issue for issue in self.json["issues"]}

    @property
    def only(self):
        [issue] = self.json["issues"]
        return issue


def issue(id="ISS-1", *files, **fields):
    return {
        "id": id,
        "title": f"Mend {id}",
        "type": "TOOLING",
        "severity": "P2-medium",
        "status": "open",
        "affects": [{"file": file} for file in files or ["app.py"]],
        "fix_plan": f"Change the code for {id}.",
        **fields,
    }


class Shop:
    """`files` and `issues` are committed and pushed. Nothing of this machine's setup is used."""

    def __init__(self, folder, files=None, issues=None, agent=FIX_THE_FILES, **config):
        self.folder, self.root, self.bare = folder, folder / "shop", folder / "remote.git"
        self.home, self.notes = folder / "home", folder / "notes"
        for path in (self.root, self.home, self.notes):
            path.mkdir(parents=True)
        self.env = {
            "PATH": warm.PATH,
            "HOME": str(self.home),
            "NOTES": str(self.notes),
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        (self.home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
        self.git("init", "-q", "--bare", "-b", "main", "--template=", str(self.bare))
        self.git("init", "-q", "-b", "main", "--template=")
        self.git("remote", "add", "origin", str(self.bare))
        issues = [issue()] if issues is None else issues
        affected = (e["file"] for i in issues for e in i.get("affects", []) if not e.get("new"))
        self.write(dict.fromkeys(affected, "VALUE = 1\n") if files is None else files)
        self.write_backlog(issues)
        self.config = {"sandbox": "off", "sandbox_writable": [str(self.notes)]}
        self.agent(agent)
        self.configure(**config)
        self.push()

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def write_backlog(self, issues):
        YAML().dump(issues, self.root / "issues.yaml")

    def configure(self, **config):
        """A table is merged into the one that is there."""
        for key, value in config.items():
            merged = isinstance(value, dict)
            self.config[key] = {**self.config.get(key, {}), **value} if merged else value
        self.write({"autofix.toml": "".join(f"{k} = {_toml(v)}\n" for k, v in self.config.items())})

    def agent(self, script):
        """A shell script. $FILES is `affects`; $NOTES is a folder that outlasts the worktree."""
        path = self.folder / "agent.sh"
        path.write_text(
            "#!/bin/sh\n"
            'PROMPT="$NOTES/$AUTOFIX_ISSUE.$AUTOFIX_ATTEMPT.prompt"; cat > "$PROMPT"\n'
            'echo "$AUTOFIX_ISSUE" >> "$NOTES/calls"\n'
            "FILES=$(sed -n '/^affected files:/,/^<\\/issue>\\|^seen in/s/^- //p' \"$PROMPT\")\n"
            f"{textwrap.dedent(script)}\n"
        )
        path.chmod(0o755)
        self.configure(agent={"kind": "command", "command": [str(path)]})

    def use_github(self, github):
        self.git("remote", "set-url", "origin", github.url)
        self.env["GITHUB_TOKEN"] = github.token
        self.configure(forge={"kind": "github", "api_url": github.api_url, "write_interval": 0})

    def push(self, message="Change the shop"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        self.git("push", "-q", str(self.bare), "HEAD:refs/heads/main")
        self.git("update-ref", "refs/remotes/origin/main", "HEAD")

    def clone(self, *options):
        """From here on, work in a fresh checkout with the same settings and no journal."""
        url = self.git("remote", "get-url", "origin")
        fresh = self.folder / f"clone-{time.monotonic_ns()}"
        self.git("clone", "-q", *options, self.bare.as_uri(), str(fresh))
        self.root = fresh
        self.git("remote", "set-url", "origin", url)
        self.configure()

    def commit_on_remote(self, branch, files, message="A person's change", start="main"):
        """Someone else pushes. Returns their commit."""
        other = self.folder / f"other-{time.monotonic_ns()}"
        start = branch if branch in self.branches() else start
        self.git("clone", "-q", "-b", start, str(self.bare), str(other))
        for name, content in files.items():
            (other / name).parent.mkdir(parents=True, exist_ok=True)
            (other / name).write_text(content)
        self.git("add", "-A", cwd=other)
        self.git("commit", "-q", "-m", message, cwd=other)
        self.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}", cwd=other)
        return self.remote("rev-parse", branch)

    def refuse_pushes(self, script="echo 'Closed for the night'; exit 1"):
        """Returns the remote's hook."""
        hook = self.bare / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
        return hook

    def start(self, *args, cwd=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(
            [*AUTOFIX, *args],
            cwd=cwd or self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            text=True,
            **options,
        )

    def autofix(self, *args, cwd=None):
        if AUTOFIX is _PLAIN and warm.suits(self.env):
            return _without_a_crash(Ran(*warm.run(args, cwd or self.root, self.env)))
        return finish(self.start(*args, cwd=cwd))

    def run(self, *args):
        """`autofix run --json`, with `--all` unless the first argument is an id."""
        everything = ["--all"] if not args or args[0].startswith("-") else []
        return self.autofix("run", "--json", *everything, *args)

    def git(self, *args, cwd=None):
        done = subprocess.run(
            ["git", *args], cwd=cwd or self.root, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def remote(self, *args):
        return self.git(*args, cwd=self.bare)

    def branches(self):
        return self.remote("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def changed(self, id="ISS-1"):
        """The files that the pushed fix changes."""
        listing = self.remote("diff", "--name-only", "--no-renames", "-z", f"main...fix/{id}")
        return listing.split("\0")[:-1]

    def backlog(self):
        return {entry["id"]: entry for entry in YAML(typ="safe").load(self.root / "issues.yaml")}

    def pr_text(self, id="ISS-1"):
        return (self.root / ".worktree" / f"{id}.pr.md").read_text()

    def log(self, id="ISS-1"):
        return (self.root / ".worktree" / f"{id}.log").read_text()

    def prompt(self, id="ISS-1", attempt=1):
        return (self.notes / f"{id}.{attempt}.prompt").read_text()

    def calls(self):
        """The issue of each call of the agent so far, and the file of each check that notes it.

        A check on the trial merge of several fixes notes several files in a line, and is left out.
        """
        path = self.notes / "calls"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line for line in lines if len(line.split()) == 1]


def finish(process):
    out, err = process.communicate(timeout=warm.TIMEOUT)
    return _without_a_crash(Ran(process.returncode, out, err))


def _without_a_crash(ran):
    assert "Traceback" not in ran.err, ran.err
    assert "a bug in autofix" not in ran.out + ran.err, ran.out + ran.err
    return ran


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
