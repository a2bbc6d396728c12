"""The command that tells what a run did."""

import click

from autofix.cli.options import command, given, open_project, place


@command('autofix report --markdown >> "$GITHUB_STEP_SUMMARY"')
@click.option("--run", "wanted", metavar="ID", default="", help="An earlier run, not the latest.")
@click.option("--output", "target", metavar="PATH", help="Not .worktree/report.html, but PATH.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print a job summary instead.")
def report(wanted: str, target: str | None, as_markdown: bool) -> None:
    """Write a page on the latest run: what needs you, and each fix with its evidence."""
    if as_markdown and given("json"):
        raise click.UsageError("Give either --markdown or --json.")
    from autofix.cli import output
    from autofix.commands.report import markdown, page, record
    from autofix.workspace.issue_files import issue_file

    project = open_project()
    run = record.read(project, wanted)
    path = (place()[0] / target).absolute() if target else None
    if path or not as_markdown:
        path = path or issue_file(project.git, "report.html")
        page.write(run, path)
    document = {**run.result.document(), "run": run.id, "state": run.state, "report": str(path)}
    output.show(document, [markdown.render(run) if as_markdown else str(path)])
