"""The commands that get a repo ready: `init`, `doctor` and `schema`."""

from typing import TYPE_CHECKING

import click

from autofix.cli.options import command, given

if TYPE_CHECKING:
    from pathlib import Path


@command("autofix init --skill")
@click.option("--skill", is_flag=True, help="Also install the skill for your own agent.")
def init(skill: bool) -> None:
    """Write autofix.toml for this repo, and an example backlog. Overwrites nothing."""
    from autofix.cli import output
    from autofix.commands.init.command import init

    outcome = init(*_place(), skill=skill)
    output.show(outcome.document(), outcome.summary())


@command("autofix doctor --json")
def doctor() -> int:
    """Try all that a run needs, and say how to mend what fails. Calls no model."""
    from autofix.cli import output
    from autofix.commands.doctor import examine

    diagnosis = examine(*_place(), announce=lambda name: output.note(f"trying {name} ..."))
    output.show(diagnosis.document(), diagnosis.summary())
    return int(not diagnosis.ok)


@command("autofix schema backlog > issues.schema.json")
@click.argument("name", type=click.Choice(["backlog", "config"]), required=False)
def schema(name: str | None) -> None:
    """Print the JSON Schemas of the backlog and of autofix.toml."""
    import json

    from autofix.commands import schema

    both = {"backlog": schema.backlog(), "config": schema.config()}
    print(json.dumps(both[name] if name else both, indent=2), flush=True)


def _place() -> tuple["Path", "Path | None"]:
    from pathlib import Path

    config = given("config")
    return Path(given("directory") or "."), config and Path(config)


COMMANDS = (init, doctor, schema)
