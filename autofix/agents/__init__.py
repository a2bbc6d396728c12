"""The coding agents. `create` starts a conversation with the one that the settings name."""

import os
import re
import shutil
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from autofix.agents.command import CommandAgent
from autofix.agents.conversation import Conversation
from autofix.agents.patch import PatchAgent
from autofix.agents.protocol import Agent
from autofix.config import AgentSettings
from autofix.errors import AutofixError


def create(settings: AgentSettings, root: Path) -> Agent:
    """Makes the agent. Relative paths in `settings.command` start at `root`, the checkout."""
    if settings.kind == "patch":
        return PatchAgent(settings)
    root = root.absolute()
    program, *arguments = settings.command or [settings.kind]
    argv = [_find_program(program, root)]
    _require_interpreter(argv[0])
    # Unlike Path.is_file, this takes an argument too long for a file name, such as a script.
    argv += [str(root / a) if os.path.isfile(root / a) else a for a in arguments]  # noqa: PTH113
    if settings.kind == "command":
        return CommandAgent(argv, settings)
    return Conversation(import_module(f"{__name__}.{settings.kind}").CLI, argv, settings)


def _require_interpreter(program: str) -> None:
    """A program from npm is a script, and cron's PATH often lacks its `node`."""
    with suppress(OSError), Path(program).open("rb") as file:
        named = re.match(rb"#! *(?:\S*/env +(?:-S +)?)?([\w/][^\s=]*)(?!\S)", file.readline(256))
        if named and not shutil.which(interpreter := os.fsdecode(named[1])):
            raise AutofixError(
                f'The agent\'s program {program} needs "{interpreter}", which is not on PATH. '
                "Add its folder to PATH."
            )


def _find_program(program: str, root: Path) -> str:
    if "/" not in program:
        if found := shutil.which(program):
            return str(Path(found).absolute())
        advice = "Install it, or give its path as `command` in autofix.toml."
        if os.path.isfile(root / program):  # noqa: PTH113
            advice = f'For the file in this repo, write "./{program}".'
        raise AutofixError(f'The agent\'s program "{program}" is not on PATH. {advice}')
    path = root / os.path.expanduser(program)  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        advice = "Correct `command` in autofix.toml"
        if " " in program:
            advice += ", where each argument is an item of the list"
        raise AutofixError(f"The agent's program {path} was not found. {advice}.")
    if not os.access(path, os.X_OK):
        raise AutofixError(f"The agent's program {path} is not executable. Run chmod +x on it.")
    return str(path)
