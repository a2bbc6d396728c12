"""`autofix heal ui`."""

import click

from autofix.cli.options import command, given, open_project, place, retry_option


@click.group(epilog="Example: autofix heal ui pr")
def ui() -> None:
    """Heal broken locators of Playwright, Selenium, Appium and Robot Framework tests."""


@command('autofix heal ui try --url http://localhost:8000 --error "not found" --context id:login')
@click.option("--url", required=True, metavar="URL", help="The page to open.")
@click.option("--error", required=True, metavar="TEXT", help="What the test failed with.")
@click.option("--context", required=True, metavar="LOCATOR", help="CSS, XPath or kind:value.")
@click.option("--operation", metavar="NAME", help="What the test was doing, as in delete_data.")
@click.option("--confirm", is_flag=True, help="Heal even a critical operation.")
@click.option("--fingerprints", metavar="PATH", help="Use this file, not ui-fingerprints.json.")
@click.option("--browser", metavar="PATH", help="Chromium's program, if it is not on PATH.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=300,
    metavar="SECONDS",
    help="Give up after this long (300).",
)
def attempt(
    url: str,
    error: str,
    context: str,
    operation: str | None,
    confirm: bool,
    fingerprints: str | None,
    browser: str | None,
    timeout: float,
) -> int:
    """Heal one locator on a page, and print the steps.

    Exits 0 healed, 1 failed, 2 configuration, 3 time-out, 4 business level.
    """
    from autofix.cli import output
    from autofix.heal.ui import try_command

    result = try_command.heal_on_page(
        url,
        error,
        {"locator": context, "operation": operation, "confirmed": confirm},
        directory=place()[0],
        config=given("config"),
        fingerprints=fingerprints,
        program=browser,
        timeout=timeout,
    )
    output.show(result.document(), result.tree())
    return result.exit_code


@command("autofix heal ui pr -- --base-url http://localhost:8000")
@retry_option
@click.option("--runner", type=click.Choice(["pytest", "robot"]), help="Only this runner's heals.")
@click.argument("arguments", nargs=-1, metavar="[-- RUNNER_ARGUMENT...]")
def pr(retry: bool, runner: str | None, arguments: tuple[str, ...]) -> int:
    """Open one draft pull request that rewrites the locators that a test run healed."""
    from autofix.cli import output, progress
    from autofix.heal.ui import proposal

    project, directory = open_project(), place()[0]
    with progress.watching() as watch:
        ended = proposal.propose(project, directory, arguments, watch, runner=runner, retry=retry)
    nothing = ["No heal that changes a locator is recorded here. Run pytest --heal first."]
    output.show(ended.document(), ended.summary() if ended.outcomes else nothing)
    return ended.exit_code


attempt.name = "try"
ui.add_command(attempt)
ui.add_command(pr)
