"""The commands that take one issue, with a person or their own agent at hand."""

import sys
from typing import TYPE_CHECKING

import click

from autofix.cli.options import agent_option, command, id_argument, open_project, retry_option

if TYPE_CHECKING:
    from autofix.commands.manual import Handwork
    from autofix.pipeline.result import Result


@command("autofix fix ISS-0026")
@id_argument
@agent_option
@retry_option
def fix(id: str, agent: str | None, retry: bool) -> int:
    """Fix one issue while you watch, and decide what is published."""
    from autofix.errors import AutofixError

    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise AutofixError(f"fix needs a terminal. Without one, use `autofix run {id}`.")
    from autofix.cli.terminal import Terminal
    from autofix.commands import fix as dialogue
    from autofix.commands import manual as handwork

    person = Terminal()
    with handwork.by_hand(open_project(agent=agent), id, "fix", person.watch, retry=retry) as work:
        person.introduce(work.job)
        dialogue.converse(work, person, retry=retry)
        return _conclude(work)


@command('autofix revise ISS-0026 --message "Round half up"')
@id_argument
@click.option("--message", "-m", default="", metavar="TEXT", help="Ask for this as well.")
@agent_option
def revise(id: str, message: str, agent: str | None) -> int:
    """Answer the review of an issue's pull request with one more commit."""
    from autofix.cli import progress
    from autofix.commands import revise

    with progress.watching() as watch:
        result = revise.revise(open_project(agent=agent), id, message, watch)
    return _show(result)


@command("autofix start ISS-0026")
@id_argument
@click.option("--shared-branch", is_flag=True, help="Join the open batch, or begin one.")
@retry_option
def start(id: str, shared_branch: bool, retry: bool) -> int:
    """Make a worktree for you to edit, and print its path, the plan and the rules."""
    from autofix.agents import prompt
    from autofix.cli import output, progress
    from autofix.commands import manual as handwork
    from autofix.pipeline import result

    project = open_project()
    with handwork.by_hand(project, id, "start", progress.plain_line, retry=retry) as work:
        job, path = work.job, None
        with job.guarded():
            path = work.hold(work.begin(retry=retry, shared=shared_branch))
        rules = prompt.rules(proof=project.config.require_proof)
        if job.outcome:
            work.session.write_back.flush()
            document = {**result.Result([job.outcome]).document(), "id": id, "worktree": None}
            output.show(document, [f"{id} was not started: {result.reason_of(job.outcome)}"])
            return 1
        document = {
            **result.assessment([(job.issue, job.decision)]),
            **{"id": id, "worktree": str(path), "branch": work.branch_name},
            **{
                "title": job.task.title,
                "files": job.task.files,
                "plan": job.task.plan,
                "rules": rules,
            },
        }
    lines = [
        f"Worktree: {path}",
        f"Decision: {job.decision.kind} ({'; '.join(job.decision.reasons)})\n",
        prompt.describe(job.task),
        "\nRules:",
        *(f"- {rule}" for rule in rules),
        f"\nEdit the files in the worktree. Then: autofix check {id} && autofix publish {id}",
    ]
    output.show(document, lines)
    return 0


@command("autofix check ISS-0026")
@id_argument
def check(id: str) -> int:
    """Validate the worktree that `start` made. Exit 0 if it passes, 1 if not."""
    from autofix.cli import output, progress
    from autofix.commands import manual as handwork
    from autofix.pipeline import result

    with handwork.by_hand(open_project(), id, "check", progress.plain_line, online=False) as work:
        checked, job = work.check(), work.job
        assert checked.verdict
        job.end("validated" if checked.passed else "failed", checked.verdict.failure)
    assert job.outcome
    document = {**result.Result([job.outcome]).document(), "output": checked.verdict.feedback}
    lines = result.verdict_lines(checked, job.outcome.draft_reasons)
    output.show(document, [*lines, *[f"Next: autofix publish {id}"] * checked.passed])
    return int(not checked.passed)


@command("autofix publish ISS-0026")
@id_argument
@click.option("--draft", is_flag=True, help="Open a draft, whatever the evidence.")
def publish(id: str, draft: bool) -> int:
    """Open the pull request for a worktree that has passed `check`, exactly as it is."""
    from autofix.cli import progress
    from autofix.commands import manual as handwork

    with handwork.by_hand(open_project(), id, "publish", progress.plain_line) as work:
        with work.job.guarded():
            work.publish_held(draft=draft)
        return _conclude(work)


def _conclude(work: "Handwork") -> int:
    from autofix.pipeline import batch, result

    return _show(result.Result(batch.flush(work.session, [work.job])))


def _show(result: "Result") -> int:
    from autofix.cli import output

    output.show(result.document(), result.summary())
    return result.exit_code


COMMANDS = (fix, revise, start, check, publish)
