"""The command that tells what a run, or the runs of a period, did."""

import click

from autofix.cli.options import command, given, open_project, place


@command('autofix report --markdown >> "$GITHUB_STEP_SUMMARY"')
@click.option("--run", "wanted", metavar="ID", default="", help="An earlier run, not the latest.")
@click.option("--output", "target", metavar="PATH", help="Not .worktree/report.html, but PATH.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print a job summary instead.")
@click.option("--since", metavar="DAY", help="Figures for a period from DAY: 2030-01-31, 30d, 4w.")
@click.option("--until", metavar="DAY", help="The last day of the period, if not today.")
def report(
    wanted: str, target: str | None, as_markdown: bool, since: str | None, until: str | None
) -> None:
    """Write a page on the latest run: what needs you, and each fix with its evidence."""
    if as_markdown and given("json"):
        raise click.UsageError("Give either --markdown or --json.")
    is_period = since is not None or until is not None
    if wanted and is_period:
        raise click.UsageError("Give either --run or a period.")
    from autofix.cli import output
    from autofix.commands.report import markdown, page, period, record
    from autofix.workspace.issue_files import issue_file

    project = open_project()
    found = period.read(project, since, until) if is_period else record.read(project, wanted)
    path = (place()[0] / target).absolute() if target else None
    if not (path or as_markdown):
        path = issue_file(project.git, "period.html" if is_period else "report.html")
    if isinstance(found, period.Period):
        document, text = found.document(), markdown.render_period(found)
    else:
        document = {**found.result.document(), "run": found.id, "state": found.state}
        text = markdown.render(found)
    if path:
        page.write(found, path)
    output.show({**document, "report": str(path)}, [text if as_markdown else str(path)])
