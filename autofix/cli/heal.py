"""`autofix heal`: the other sources of tasks."""

import click

from autofix.cli.heal_ci import ci
from autofix.cli.heal_ui import ui


@click.group(commands=[ci, ui], epilog="Example: autofix heal ui pr")
def heal() -> None:
    """Turn a failed check or a broken locator into a verified patch."""
