"""Connects to the server, names the task queues of a repository, and asks who serves them."""

from datetime import datetime, timedelta

from temporalio.api.enums.v1 import DescribeTaskQueueMode
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig

from autofix import secrets
from autofix.errors import AutofixError
from autofix.project import Project

_LONGEST_POLL = timedelta(seconds=70)


async def connect(address: str, identity: str | None = None) -> Client:
    """TLS, API key and namespace come from the SDK's own variables and profile file."""
    # The SDK's core would log to standard output, where the JSON document goes.
    silent = Runtime(telemetry=TelemetryConfig(logging=None))
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        secrets.remember(settings.get("api_key") or "")
        client = await Client.connect(**settings, identity=identity, runtime=silent)
        await client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace=client.namespace), retry=True
        )
    except Exception as error:  # The SDK raises plain RuntimeError and ValueError.
        advice = "Is the server running, and are the TEMPORAL_* settings right for it?"
        raise AutofixError(f"cannot use Temporal at {address}. {advice} ({error})") from error
    return client


async def workers_of(client: Client, queue: str, now: datetime) -> set[str]:
    """The names of the workers, busy or not. One that has ended is counted for a minute more."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        # The default mode knows only one of the queue's partitions.
        api_mode=DescribeTaskQueueMode.DESCRIBE_TASK_QUEUE_MODE_ENHANCED,
        report_pollers=True,
    )
    answer = await client.workflow_service.describe_task_queue(
        request, retry=True, timeout=timedelta(seconds=5)
    )
    return {
        poller.identity
        for version in answer.versions_info.values()
        for kind in version.types_info.values()
        for poller in kind.pollers
        if poller.last_access_time.seconds > (now - _LONGEST_POLL).timestamp()
    }


def queue_of(project: Project) -> str:
    """Named after the first commit, which all clones share whatever their remote's URL."""
    git = project.git
    if (git.folder / "shallow").exists():
        raise AutofixError("a shallow clone cannot tell its task queue. Pass --task-queue NAME.")
    first = git("rev-list", "--first-parent", "--max-parents=0", project.remote.base_commit())
    return f"autofix-{first[:12]}"


def step_queue(queue: str, step: str) -> str:
    """A queue for each step, so that a check never waits behind agents."""
    return f"{queue}.{step}"
