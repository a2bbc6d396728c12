"""Every stored value loads with none of its fields lost, and running batches survive an upgrade.

If a test here fails, the change would break what users have. Do not record the sample again.
"""

import asyncio
import base64
import json
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from autofix.model import Fix, Outcome
from autofix.state.journal import load
from autofix.temporal.payloads import FixRequest, StepState, unpack
from autofix.temporal.workflows import FixIssue, RunSpending
from tests.support.cluster import Cluster

HISTORIES = sorted(Path(__file__).parent.rglob("history-*.json"))


def assert_holds(loaded, stored):
    """A later release may add fields."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(loaded[key], value)
    elif isinstance(stored, list):
        for one, other in zip(loaded, stored, strict=True):
            assert_holds(one, other)
    else:
        assert loaded == stored


def payloads_in(history):
    """The packed values, in order. The memo's are plain JSON."""
    found = []

    def note(node):
        if (data := base64.b64decode(node.get("data", ""))).startswith(b"\1"):
            found.append(data)

    json.loads(history.read_text(), object_hook=note)
    return found


def test_every_fix_and_outcome_in_the_journal_loads(open_sample):
    shop = open_sample("github", on_github=True)

    with closing(sqlite3.connect(shop.root / ".git/autofix/journal.sqlite")) as journal:
        for kind, query in (
            (Fix, "SELECT fix FROM attempts UNION SELECT fix FROM work"),
            (Outcome, "SELECT outcome FROM outcomes"),
        ):
            rows = journal.execute(query).fetchall()
            assert rows
            for (text,) in rows:
                assert_holds(asdict(load(kind, text)), json.loads(text))


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: "/".join(path.parts[-2:]))
def test_a_stored_history_still_replays(path):
    history = WorkflowHistory.from_json(path.stem, path.read_text())
    replayer = Replayer(
        workflows=[FixIssue, RunSpending], workflow_runner=UnsandboxedWorkflowRunner()
    )

    result = asyncio.run(replayer.replay_workflow(history))

    assert result.replay_failure is None


def test_every_payload_unpacks(release):
    packed = payloads_in(release / "temporal/history-fix.json")
    stored = json.loads((release / "temporal/payloads-fix.json").read_text())

    assert stored
    for data, value in zip(packed, stored, strict=True):
        assert_holds(asdict(unpack(FixRequest if "task" in value else StepState, data)), value)


@pytest.mark.real
def test_a_worker_serves_what_the_release_submitted(release, open_sample):
    shop = open_sample("temporal")
    shop.agent("""echo 'VALUE = 2' > app.py; echo '{"type": "result", "total_cost_usd": 0.25}'""")
    order, parcel, *_ = payloads_in(release / "temporal/history-fix.json")
    first, *_, last = json.loads((release / "temporal/payloads-fix.json").read_text())
    queue = first["purse"].split()[0]

    async def submit(address):
        client = await Client.connect(address)
        purse = await client.start_workflow("autofix.purse", id=first["purse"], task_queue=queue)
        fixing = client.execute_workflow(
            "autofix.fix", args=[order, parcel], id="fix", task_queue=queue
        )
        return await asyncio.wait_for(fixing, 120), await purse.query("balance")

    with Cluster(shop.folder) as cluster:
        cluster.add_workers(shop, 1)
        result, spent = asyncio.run(submit(cluster.address))

    done = asdict(unpack(StepState, result))
    assert (done["problem"], done["fix"]["verdict"]["failure"], spent) == (None, None, 0.25)
    assert done["fix"]["candidate"] == last["fix"]["candidate"]
