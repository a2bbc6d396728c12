"""`autofix heal ui`."""

import click


@click.group(epilog="Example: autofix heal ui pr")
def ui() -> None:
    """Heal broken locators of Playwright and Selenium tests."""
