"""Asks an agent's CLI for its version and its login, which calls no model."""

import re

from autofix.agents.conversation import Conversation, one_line
from autofix.errors import AutofixError
from autofix.text import log
from autofix.workspace.shell import Shell

_VERSION = re.compile(r"^(?:[\w-]+ )?v?(\d+\.\d+\.\d+)", re.MULTILINE)


class TooOld(AutofixError):
    """It would work, but wrongly, so no other agent takes over."""


def verify(agent: Conversation, shell: Shell) -> str:
    """Returns what was seen. Raises only for an answer that leaves no doubt."""
    cli, name = agent.cli, agent.settings.kind
    asked = agent.inquire(shell, "--version")
    if asked.code and not asked.timed_out and not re.search(r"^\{", asked.output, re.MULTILINE):
        raise AutofixError(
            f"`{name} --version` {asked.ending}: {one_line(asked.output)}. Put all that it needs "
            "on PATH, or install it again (with --allow-scripts, from npm 12 on)."
        )
    if not (found := _VERSION.search(asked.output)):
        return "(its version and login could not be told)"
    version = found[1]
    if _numbers(version) < _numbers(cli.oldest):
        raise TooOld(f"{name} {version} reports too low a cost. Install {cli.oldest} or later.")
    if _numbers(version) < _numbers(cli.tested):
        log.warning(f"{name} {version} is older than {cli.tested}, which autofix is tested with.")
    if not cli.verify_login:
        return f"{version} (its login is not tried: that would call the model)"
    cli.verify_login(agent, shell)
    return f"{version}, with a login (only a call of the model shows that it is valid)"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
