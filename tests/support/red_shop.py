"""A shop on the stand-in for GitHub, with pull requests whose checks really fail."""

import io
import json
import subprocess
import tempfile

from ruamel.yaml import YAML

from tests.support.github_actions import Job

WORKFLOW = ".github/workflows/ci.yml"


def heal(shop, *args):
    """The exit status, and what each document holds under `self_healing_ci`."""
    ran = shop.autofix("heal", "ci", *args)
    assert ran.code != 2, ran.err
    return ran.code, [doc["self_healing_ci"] for doc in YAML(typ="safe").load_all(ran.out)]


def statuses(documents):
    return {doc["source"]["failed_check"]: doc["heal"]["status"] for doc in documents}


class RedShop:
    def __init__(self, shop, actions):
        self.shop, self.actions, self.github = shop, actions, actions.github

    @staticmethod
    def workflow(jobs):
        """A job is a shell line, a list of steps, or the whole table."""

        def table(job):
            job = [{"run": job}] if isinstance(job, str) else job
            job = {"steps": job} if isinstance(job, list) else job
            steps = [{"uses": "actions/checkout@v4"}, *job["steps"]]
            return {"runs-on": "ubuntu-latest", **job, "steps": steps}

        text = io.StringIO()
        YAML().dump({"on": "pull_request", "jobs": {k: table(v) for k, v in jobs.items()}}, text)
        return {WORKFLOW: text.getvalue()}

    def open(self, branch, files, **fields):
        sha = self.shop.commit_on_remote(branch, files)
        return self.github.add_pull(branch, sha=sha, **fields)

    def fail(self, pull, **commands):
        """Runs each job's command on the head, as CI would, and records the run."""
        jobs = []
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as clone:
                self.shop.git("clone", "-q", "-b", pull.head, str(self.shop.bare), clone)
                options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
                done = subprocess.run(command, shell=True, cwd=clone, env=self.shop.env, **options)
            assert done.returncode, done.stdout
            end = f"##[error]Process completed with exit code {done.returncode}."
            log = f"##[group]Run {command}\n##[endgroup]\n{done.stdout}{end}"
            jobs.append(Job(name, f"Run {command}", log))
        return self.actions.add_run(pull, *jobs)

    def event(self, name, payload):
        path = self.shop.folder / "event.json"
        path.write_text(json.dumps(payload))
        self.shop.env |= {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": str(path)}

    def heal(self, *args):
        return heal(self.shop, *args)

    def tip(self, pull):
        return self.github.branches()[pull.head]

    def record(self, path=".learnings/HEALS.md"):
        return self.shop.remote("show", f"autofix/heals:{path}")
