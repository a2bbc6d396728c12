"""Connects to the server, and names the task queues of a repository."""

from temporalio.client import Client
from temporalio.envconfig import ClientConfig

from autofix import secrets
from autofix.errors import AutofixError
from autofix.runner.project import Project


async def connect(address: str, identity: str | None = None) -> Client:
    """TLS, API key and namespace come from the SDK's own variables and profile file."""
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        secrets.remember(settings.get("api_key") or "")
        client = await Client.connect(**settings, identity=identity)
        await client.count_workflows("WorkflowType = 'autofix.purse'")  # Tries the namespace.
    except Exception as error:  # The SDK raises plain RuntimeError and ValueError.
        raise AutofixError(f"cannot use Temporal at {address}: {error}") from error
    return client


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
