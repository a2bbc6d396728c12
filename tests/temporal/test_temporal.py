"""`run --temporal` and `worker`, on the real Temporal server."""

import asyncio
import base64
import json
import random
import shutil
import signal
import zlib
from pathlib import Path

import psutil
import pytest
from temporalio.client import Client

from tests.support.cluster import Cluster
from tests.support.shop import FIX_THE_FILES, PYTEST, Shop, finish, issue, wait_for

pytestmark = pytest.mark.real
KEY = "ghp_" + "a1B2" * 9
WAIT_FOR_GO = f'while [ ! -e "$NOTES/go" ]; do sleep 0.1; done; {FIX_THE_FILES}'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("temporal")) as cluster:
        yield cluster


@pytest.fixture
def cluster(server):
    yield server
    server.stop_workers()


def many(count):
    return [issue(f"I{number}", f"f{number}.py") for number in range(count)]


def submit(shop, cluster):
    return shop.start("run", "--all", "--json", "--temporal", cluster.address)


def payloads(cluster):
    """All that every workflow's history holds, with our payloads unpacked."""

    async def read():
        client, found = await Client.connect(cluster.address), []

        def unpacked(node):
            if "data" in node and (data := base64.b64decode(node["data"]))[:1] == b"\1":
                found.append(zlib.decompress(data[1:]).decode(errors="replace"))
            return node

        async for workflow in client.list_workflows():
            history = await client.get_workflow_handle(workflow.id).fetch_history()
            found.append(history.to_json())
            json.loads(found[-1], object_hook=unpacked)
        return "".join(found)

    return asyncio.run(read())


def test_three_workers_give_what_a_local_run_gives(tmp_path, cluster):
    ids = ("good", "proven", "second", "never", "strays", "leaks", "repents", "binary")
    files = {f"{id}.py": "VALUE = 1\n" for id in ids}
    files["good.py"] = f"OLD = '{KEY[:-1]}Z'\nVALUE = 1\n"
    files["strays.py"] = files["second.py"] = files["good.py"]
    files["test_it.py"] = "import proven\ndef test_it(): assert proven.VALUE == 2\n"
    issues = [*(issue(id, f"{id}.py") for id in ids), issue("vague", "good.py", fix_plan="TBD")]
    agent = f"""
        case $AUTOFIX_ISSUE$AUTOFIX_ATTEMPT in
            second1 | never?) echo 'VALUE = (' > $FILES ;;
            second2) grep -q '(' $FILES && echo 'VALUE = 3' > $FILES ;;
            strays1) mv strays.py elsewhere.py; chmod +x elsewhere.py ;;
            leaks? | repents1) echo "KEY = '{KEY[:9]}""{KEY[9:]}'" > $FILES ;;
            repents2) grep -q KEY $FILES && echo 'KEY = None' > $FILES ;;
            binary1) printf '\\0\\377' > picture.png; printf '# \\351\\r\\n' > latin.txt ;;
            *) echo 'VALUE = 2' >> $FILES ;;
        esac"""
    here, there = (
        Shop(tmp_path / name, files, issues, agent, checks=[{"run": PYTEST, "paths": ["*.py"]}])
        for name in ("here", "there")
    )
    cluster.add_workers(there, 3, jobs=1)

    local, remote = here.run(), there.run("--temporal", cluster.address)

    def ends(ran):
        return [{**entry, "commit": None, "worker": None} for entry in ran.json["issues"]]

    def trees(shop):
        branches = [branch for branch in shop.branches() if branch != "main"]
        return [shop.remote("diff", "--raw", "main", branch) for branch in branches]

    assert (remote.code, ends(remote), trees(there)) == (local.code, ends(local), trees(here))
    assert (len(trees(there)), remote.issues["proven"]["evidence"]) == (6, "proven")
    assert (there.root / "issues.yaml").read_bytes() == (here.root / "issues.yaml").read_bytes()
    assert {remote.issues[id]["worker"] for id in ids} <= {"w1", "w2", "w3"}
    assert "never closed" in there.log("never")
    assert there.prompt("second", 2) == here.prompt("second", 2)
    assert f"agent on worker {remote.issues['good']['worker']}" in there.log("good")
    assert not list(there.folder.glob("w?/.git/autofix/journal.sqlite"))
    history = payloads(cluster)
    assert "VALUE = 3" in history
    assert KEY[:-1] not in history


@pytest.mark.parametrize("victim", ["worker", "submitter", "server"])
def test_a_kill_in_mid_run_still_ends_in_one_pull_request_an_issue(
    make_shop, on_github, cluster, victim
):
    shop = make_shop(issues=many(6), agent=WAIT_FOR_GO)
    github = on_github(shop)
    cluster.add_workers(shop, 2)
    submitter = submit(shop, cluster)
    wait_for(lambda: len(shop.calls()) == 4)

    if victim == "server":
        cluster.kill_server()
    else:
        (submitter if victim == "submitter" else cluster.workers[0]).kill()
    (shop.notes / "go").touch()
    if victim == "server":
        cluster.start_server()
    if victim == "submitter":
        submitter.communicate()
        submitter = submit(shop, cluster)
    ran = finish(submitter)

    assert [(i["outcome"], i["attempts"]) for i in ran.json["issues"]] == [("opened", 1)] * 6
    assert sorted(pull.head for pull in github.pulls) == [f"fix/I{n}" for n in range(6)]
    if victim != "server":
        assert len(shop.calls()) == {"worker": 8, "submitter": 6}[victim]
    assert github.token not in payloads(cluster)


def test_two_submitters_never_fix_one_issue_twice(make_shop, on_github, cluster):
    shop = make_shop(issues=many(4), agent=WAIT_FOR_GO)
    github = on_github(shop)
    cluster.add_workers(shop, 1)
    first = submit(shop, cluster)
    wait_for(shop.calls)
    shop.clone()
    second = submit(shop, cluster)
    second.stderr.readline()
    (shop.notes / "go").touch()

    assert [finish(submitter).code for submitter in (first, second)] == [0, 0]
    assert (len(shop.calls()), len(github.pulls)) == (4, 4)


def test_a_finished_fix_is_taken_over_by_a_clone_and_not_by_a_fork(shop, cluster):
    fork = shutil.copytree(shop.bare, shop.folder / "fork.git")
    cluster.add_workers(shop, 1)
    shop.run("--no-publish", "--temporal", cluster.address)

    for remote, calls in ((shop.bare, 1), (fork, 2)):
        shop.clone()
        shop.git("remote", "set-url", "origin", str(remote))
        ran = shop.run("--temporal", cluster.address)
        assert (ran.only["outcome"], len(shop.calls())) == ("opened", calls)

    assert "<dd>w1</dd>" in Path(shop.autofix("report").out.strip()).read_text()


@pytest.mark.parametrize("attached", [False, True])
def test_ctrl_c_ends_the_agent_on_the_worker(make_shop, cluster, attached):
    shop = make_shop(agent='echo $$ > "$NOTES/new"; mv "$NOTES/new" "$NOTES/pid"; sleep 600')
    cluster.add_workers(shop, 1)
    submitter = submit(shop, cluster)
    wait_for((shop.notes / "pid").exists)
    if attached:
        submitter.kill()
        submitter.communicate()
        submitter = submit(shop, cluster)
        submitter.stderr.readline()

    submitter.send_signal(signal.SIGINT)

    assert finish(submitter).code == 130
    wait_for(lambda: not psutil.pid_exists(int((shop.notes / "pid").read_text())))
    shop.agent(FIX_THE_FILES)
    assert finish(submit(shop, cluster)).only["outcome"] == "opened"
    cluster.workers[0].send_signal(signal.SIGINT)
    assert cluster.workers[0].wait(60) == 130
    assert "Traceback" not in (shop.folder / "w1.log").read_text()


def test_a_worker_chooses_the_place_of_its_own_worktrees(make_shop, cluster):
    shop = make_shop(agent=f'pwd -P > "$NOTES/place"; {FIX_THE_FILES}', worktrees="../submitters")
    cluster.add_workers(shop, 1)

    assert finish(submit(shop, cluster)).only["outcome"] == "opened"
    assert (shop.notes / "place").read_text() == f"{shop.folder}/w1-autofix-worktrees/1/w1\n"


def test_workers_that_cannot_do_a_step_leave_it_to_one_that_can(make_shop, cluster):
    logged_out = 'case $PWD in */w2) echo "Please log in"; exit 75 ;; esac'
    limited = '[ $AUTOFIX_ISSUE != I0 ] || { echo "Too many requests"; exit 75; }'
    shop = make_shop(issues=many(8), agent=f"{logged_out}; {limited}; sleep 1; {FIX_THE_FILES}")
    shutil.copy(shop.folder / "agent.sh", shop.root)
    shop.configure(agent={"command": ["./agent.sh"]})
    shop.push()
    cluster.add_workers(shop, 3, jobs=1)
    (shop.folder / "w1/agent.sh").unlink()

    ran = finish(submit(shop, cluster))

    ends = [(entry["outcome"], entry["attempts"], entry["worker"]) for entry in ran.json["issues"]]
    assert ends[1:] == [("opened", 1, "w3")] * 7
    assert (ran.code, *ends[0][:2]) == (1, "deferred", 0)
    assert "worker w1 leaves a step to the others: The agent's program" in ran.err
    assert len(shop.calls()) <= 8 + 4


def test_the_budget_and_the_stop_after_outages_hold_across_workers(make_shop, cluster):
    result = {"type": "result", "is_error": False, "result": "Done", "total_cost_usd": 1}
    shop = make_shop(issues=many(7), agent=f"echo '# $$' >> $FILES; echo '{json.dumps(result)}'")
    shop.configure(agent={"kind": "claude"}, budget={"run_usd": 1.5})
    cluster.add_workers(shop, 1, jobs=1)

    ran = finish(submit(shop, cluster))

    assert (ran.code, ran.json["deferred"]) == (0, 5)
    assert sum(entry["cost_usd"] or 0 for entry in ran.json["issues"]) == 2

    shop.agent("exit 75")
    ran = finish(submit(shop, cluster))

    assert (ran.code, ran.json["deferred"], len(shop.calls())) == (1, 5, 2 + 4)
    assert "exited with 75" in ran.out
    assert "run stopped" in "".join(map(Path.read_text, shop.root.glob(".git/autofix/audit/*")))


def test_the_largest_plan_and_change_travel_together(make_shop, cluster):
    rng, printable = random.Random(1), [chr(code) for code in range(40, 127)]

    def noise(size):
        return "".join(f"{''.join(rng.choices(printable, k=999))}\n" for _ in range(size // 1000))

    shop = make_shop(
        {"big.txt": "", "plan.md": noise(1 << 20)}, [issue("ISS-1", "big.txt", fix_plan="plan.md")]
    )
    (shop.notes / "big").write_text(noise(1_040_000))
    shop.agent('cp "$NOTES/big" big.txt')
    cluster.add_workers(shop, 1)

    ran = finish(submit(shop, cluster))

    assert ran.only["outcome"] == "opened", ran.err  # The SDK warns of payloads this large.
    assert shop.remote("cat-file", "-s", "fix/ISS-1:big.txt") == "1040000"


def test_a_plan_and_change_that_do_not_compress_are_one_message(make_shop, cluster):
    rng = random.Random(1)
    codes = [*range(33, 127)] * 160 + [*range(0xA0, 0x800)] * 3 + [*range(0x800, 0xD000, 25)]
    plan = "".join(map(chr, rng.choices(codes, k=1 << 20))).encode()[:1_048_000]
    files = {"big.txt": "", "plan.md": plan.decode(errors="ignore")}
    shop = make_shop(files, [issue("ISS-1", "big.txt", fix_plan="plan.md")])
    (shop.notes / "big").write_bytes(rng.randbytes(1_046_000).replace(b"\0", b""))
    shop.agent('cp "$NOTES/big" big.txt')
    cluster.add_workers(shop, 1)

    ran = finish(submit(shop, cluster))

    assert ("2 MiB" in ran.only["error"], shop.calls()) == (True, ["ISS-1"])


def test_the_namespace_is_the_sdks_setting_and_a_moved_base_is_fetched(shop, cluster):
    shop.env["TEMPORAL_NAMESPACE"] = "missing"
    refused = shop.run("--temporal", cluster.address)
    assert (refused.code, "missing" in refused.err) == (2, True)

    shop.env["TEMPORAL_NAMESPACE"] = "other"
    cluster.add_workers(shop, 1)
    moved = shop.commit_on_remote("main", {"new.py": ""})

    assert shop.run("--temporal", cluster.address).only["outcome"] == "opened"
    assert shop.remote("rev-parse", "fix/ISS-1^") == moved
    assert "ISS-1" in cluster.ask("workflow", "list", "--namespace", "other")


def test_tls_and_the_api_key_are_the_sdks_settings(make_shop, cluster):
    key = "a-throwaway-key"
    shop = make_shop(agent=f'env > "$NOTES/env"; {FIX_THE_FILES}')
    with cluster.behind_tls() as (address, settings):
        assert shop.run("--temporal", address).code == 2
        shop.env |= {**settings, "TEMPORAL_API_KEY": key}
        cluster.add_workers(shop, 1, address=address)

        assert shop.run("--temporal", address).only["outcome"] == "opened"
        cluster.stop_workers()
    assert key not in payloads(cluster) + (shop.notes / "env").read_text()
