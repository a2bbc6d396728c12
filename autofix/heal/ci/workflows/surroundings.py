"""What the runner gives every step: its contexts, its variables and its workspace."""

import re
from collections.abc import Iterator

from autofix.heal.ci.workflows import values
from autofix.heal.ci.workflows.expressions import Scope
from autofix.heal.ci.workflows.files import Table, table
from autofix.heal.ci.workflows.jobs import ARCHITECTURE, SYSTEM, Job
from autofix.heal.ci.workflows.machine import Machine
from autofix.heal.ci.workflows.steps import Step
from autofix.heal.ci.workflows.values import Partial


def scope_of(step: Step, machine: Machine) -> Scope:
    """The step ran in CI, so its `if` held."""
    job = step.job
    paths = [table(s, "with").get("path") for s in step.earlier if _checks_out_this_repository(s)]
    is_below = bool(paths) and all(path not in (None, ".", "./") for path in paths)
    workspace = f"{machine.temp}/workspace" if is_below else machine.root
    github = Partial(
        "github", job.scope.contexts["github"] | {"workspace": workspace, "job": job.id}
    )
    runner = {"os": SYSTEM, "arch": ARCHITECTURE, "temp": machine.temp, "debug": None}
    scope = job.scope.having(
        github=github, runner=Partial("runner", runner), job=Partial("job", {"status": "success"})
    )
    return scope.assuming(step.table.get("if"))


def variables(scope: Scope) -> dict[str, str]:
    """GitHub sets one for each plain value of these two contexts."""
    env = {"CI": "true", "GITHUB_ACTIONS": "true"}
    for context in ("github", "runner"):
        for name, value in scope.contexts[context].items():
            if isinstance(value, str):
                env[f"{context}_{name}".upper()] = value
    return env


def differences(job: Job) -> Iterator[str]:
    if not job.is_like_this_machine:
        yield f"CI runs on {job.runner}, and this is {SYSTEM} on {ARCHITECTURE}"


def is_checkout(step: Table) -> bool:
    return values.text(step.get("uses")).lower().partition("@")[0] == "actions/checkout"


def other_repository(step: Table) -> str | None:
    """The one that a checkout names, unless that is the one under test."""
    name = values.text(table(step, "with").get("repository"))
    return (
        name
        if name and not re.search(r"github\.(?:repository|event\.pull_request)", name)
        else None
    )


def _checks_out_this_repository(step: Table) -> bool:
    return is_checkout(step) and not other_repository(step)
