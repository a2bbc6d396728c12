"""Makes the samples of a release by running it. A sample that is there is never written again.

python -m tests.stored.make RELEASE/.venv/bin/python tests/stored/NAME
"""

import base64
import json
import os
import sys
import tempfile
import zlib
from pathlib import Path

from tests.stored import web_project
from tests.stored.sample import PortableShop, require_portable, save
from tests.support.cluster import Cluster
from tests.support.github import FakeGitHub
from tests.support.github_actions import Actions
from tests.support.red_shop import RedShop
from tests.support.shop import AUTOFIX, FIX_THE_FILES, issue, wait_for
from tests.support.terminal import Terminal
from tests.support.web import Site

HANG = 'touch "$NOTES/$1.hangs"; while [ -e "$NOTES/$1.hangs" ]; do sleep 0.1; done'
CHECKS = [
    {"run": "python -m pytest -q --junitxml={junit}", "paths": ["FIXED.py"]},
    {"run": "sh hang.sh UNCHECKED", "paths": ["UNCHECKED.py"]},
]
PAID_AGENT = """echo 'VALUE = 2' > "$(sed -n '/^affected files:/,/^<\\/issue>/s/^- //p')"
echo '{"type": "result", "result": "Make it two", "total_cost_usd": 0.25}'"""


def shop_of_the_release(folder, *args, **config):
    shop = PortableShop(folder, *args, **config)
    shop.env["PATH"] = f"{Path(AUTOFIX[0]).parent}:{os.environ['PATH']}"
    shop.env["TMPDIR"] = str(folder)
    return shop


def expect(shop, code, *args):
    ran = shop.autofix(*args)
    assert ran.code == code, ran.out + ran.err


def github(folder, target):
    """Each issue is named after the state that it is left in."""
    ids = "FIXED REJECTED FAILED OPEN ANSWERED UNANSWERED UNPUSHED REFRESHED UNREFRESHED WAITING"
    ids += " CHECKED EDITED ABANDONED DIALOGUE UNCHECKED HALF"
    issues = [issue(id, f"{id}.py") for id in ids.split()]
    issues += [issue("CLASHING", "OPEN.py"), issue("MERGED", "skill/SKILL.md")]
    files = {f"{id}.py": "VALUE = 1\n" for id in ids.split()} | {
        "skill/SKILL.md": "---\nname: skill\n---\n",
        "test_fixed.py": "import FIXED\ndef test_it(): assert FIXED.VALUE == 2\n",
        "hang.sh": f'[ -e "$NOTES/hang" ] || exit 0\n{HANG}\n',
    }
    shop = shop_of_the_release(folder, files, issues, checks=CHECKS, attempts=1, setup="true")
    with FakeGitHub(shop.bare) as github:
        shop.use_github(github)

        def pull(id):
            return next(pull for pull in github.pulls if pull.head == f"fix/{id}").number

        def run_with_costs(*args):
            shop.configure(agent={"kind": "claude", "command": ["sh", "-c", PAID_AGENT]})
            expect(shop, 0, "run", *args)
            shop.agent(FIX_THE_FILES)

        run_with_costs("FIXED")
        expect(shop, 0, "run", "-j1", "MERGED", "REJECTED", "OPEN", "CLASHING", *ids.split()[4:9])
        github.merge(pull("FIXED"), "squash", delete_branch=True)
        github.merge(pull("MERGED"))
        github.close(pull("REJECTED"))
        expect(shop, 0, "sync")

        for id, fault in (("ANSWERED", ""), ("UNANSWERED", "POST /comments")):
            github.add_comment(pull(id), "maintainer", "Once more")
            github.fail("expired token", matching=fault, times=bool(fault))
            expect(shop, bool(fault), "revise", id)
        github.protect("fix/UNPUSHED")
        expect(shop, 1, "revise", "UNPUSHED", "-m", "Go further")
        github.recover()

        moved = dict.fromkeys(("REFRESHED.py", "UNREFRESHED.py"), "VALUE = 1\n# moved\n")
        shop.commit_on_remote("main", moved)
        shop.agent(f'{FIX_THE_FILES}; [ $AUTOFIX_ISSUE = REFRESHED ] || echo "(" >> $FILES')
        shop.configure(regression="test -e mended.txt")
        github.fail("expired token", matching=f"PATCH /pulls/{pull('REFRESHED')}")
        expect(shop, 0, "sync", "--refresh")
        expect(shop, 1, "run", "FAILED")

        for id, *flags in (("CHECKED", "--shared-branch"), ("EDITED",), ("ABANDONED",)):
            expect(shop, 0, "start", id, *flags)
            shop.write({f".worktree/{id}/{id}.py": "VALUE = 'by hand'\n"})
        shop.write({".worktree/EDITED/new.txt": "A new file\n"})
        expect(shop, 0, "check", "CHECKED")
        expect(shop, 0, "clean", "ABANDONED")
        run_with_costs("WAITING", "--no-publish")

        terminal = Terminal(shop, "fix", "DIALOGUE")
        terminal.answer("keep the work: ", "")
        terminal.process.kill()
        terminal.finish()

        (shop.notes / "hang").touch()
        shop.agent(f"{FIX_THE_FILES}; [ $AUTOFIX_ISSUE != HALF ] || sh hang.sh HALF")
        run = shop.start("run", "UNCHECKED", "HALF")
        wait_for(lambda: len(list(shop.notes.glob("*.hangs"))) == 2)
        run.kill()
        run.wait()
        save(shop, target, github)
        for path in shop.notes.glob("*.hangs"):
            path.unlink()


def local(folder, target):
    ids = ("OPEN", "SQUASHED", "REVISED", "SHARED1", "SHARED2", "LATER")
    issues = [*(issue(id, f"{id}.py") for id in ids), issue("CLASHING", "OPEN.py")]
    shop = shop_of_the_release(folder, None, issues, jobs=1)
    expect(shop, 0, "run", "OPEN", "CLASHING", "SQUASHED", "REVISED")
    expect(shop, 0, "run", "SHARED1", "SHARED2", "--shared-branch")
    expect(shop, 0, "revise", "REVISED", "-m", "Go further")
    message = shop.remote("log", "-1", "--format=%B", "fix/SQUASHED")
    shop.commit_on_remote("main", {"SQUASHED.py": "VALUE = 1\n# SQUASHED\n"}, message)
    shop.remote("branch", "-D", "fix/SQUASHED")
    save(shop, target)


def heal_ci(folder, target):
    check = "! grep -Hn 'import os' tool.py"
    files = {"tool.py": "X = 1\n", **RedShop.workflow({"lint": check})}
    shop = shop_of_the_release(folder, files, [], "sed -i '/import os/d' tool.py; echo Drop os")
    with FakeGitHub(shop.bare) as github, Actions(github) as actions:
        shop.use_github(github)
        red = RedShop(shop, actions)
        for branch, labels in (("proposed", []), ("committed", ["autofix:commit"])):
            pull = red.open(branch, {"tool.py": "import os\nX = 1\n", branch: ""}, labels=labels)
            red.fail(pull, lint=check)
            expect(shop, 0, "heal", "ci", "--pr", str(pull.number))
        save(shop, target, github)


def heal_ui(folder, target):
    shop = shop_of_the_release(folder, web_project.FILES, [])
    with Site() as site:
        shop.env["SITE"] = site.url
        for page in (web_project.OLD, web_project.NEW):
            site.pages["/"] = page
            done = web_project.run_tests(shop, "--heal=allow")
            assert done.returncode == 0, done.stdout
            shop.push("Record the fingerprints")
        expect(shop, 0, "heal", "ui", "pr")
        save(shop, target, places={"@PYTHON@": str(Path(AUTOFIX[0]).parents[1])})


def temporal(folder, target):
    """The first attempt fails. The sample's checkout is from before the run."""
    agent = """grep -q VALUE app.py && echo '(' > app.py || echo 'VALUE = 2' > app.py
    echo '{"type": "result", "result": "Make it two", "total_cost_usd": 0.25}'"""
    shop = shop_of_the_release(folder, agent=agent, checks=[{"run": "grep VALUE {files}"}])
    shop.configure(agent={"kind": "claude"})
    save(shop, target)
    with Cluster(folder) as cluster:
        cluster.add_workers(shop, 1)
        run = shop.start("run", "--all", "--temporal", cluster.address)
        assert run.wait() == 0, run.communicate()
        wait_for(lambda: "Running" not in cluster.ask("workflow", "list"))
        for workflow in json.loads(cluster.ask("workflow", "list", "-o", "json")):
            text = cluster.ask(
                "workflow", "show", "-w", workflow["execution"]["workflowId"], "-o", "json"
            )
            events = json.loads(text.replace(f"{run.pid}@{os.uname().nodename}", "submitter"))[
                "events"
            ]
            payloads = []

            def unpack(node, payloads=payloads):
                if (data := base64.b64decode(node.get("data", ""))).startswith(b"\1"):
                    payloads.append(json.loads(zlib.decompress(data[1:])))

            json.loads(text, object_hook=unpack)
            require_portable(json.dumps([events, payloads]), shop)
            name = workflow["type"]["name"].removeprefix("autofix.")
            lines = ",\n".join(map(json.dumps, events))
            (target / f"history-{name}.json").write_text(f'{{"events": [\n{lines}\n]}}\n')
            if payloads:
                lines = ",\n".join(map(json.dumps, payloads))
                (target / f"payloads-{name}.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    AUTOFIX[0] = str(Path(sys.argv[1]).absolute())
    for make in (local, temporal, heal_ci, heal_ui, github):
        if not (target := Path(sys.argv[2], make.__name__)).exists():
            with tempfile.TemporaryDirectory() as folder:
                make(Path(folder).resolve(), target)
