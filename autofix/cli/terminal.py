"""The person at the terminal during `autofix fix`."""

import os
from pathlib import Path

import click

from autofix.cli.output import printable
from autofix.commands.fix import Choice
from autofix.model import Decision, Issue, Step
from autofix.pipeline.record import Progress
from autofix.pipeline.result import verdict_lines
from autofix.publishing.delivery import Delivery

_CHOICES = {
    Choice.PUBLISH: "[p]ublish",
    Choice.DRAFT: "publish as [d]raft",
    Choice.TELL: "[t]ell the agent more",
    Choice.EDIT: "[e]dit it yourself",
    Choice.QUIT: "[q]uit and keep the work",
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class Terminal:
    """Talks on standard error, which leaves standard output to the result."""

    def introduce(self, issue: Issue, decision: Decision) -> None:
        _say(f"{issue.id}: {issue.task.title}", bold=True)
        _say(f"{issue.severity} {issue.type}, affects {', '.join(issue.task.files) or 'nothing'}")
        _say(f"\n{issue.task.plan.strip()}\n")
        _say(f"Decision: {decision.kind} ({'; '.join(decision.reasons)})", bold=True)

    def watch(self, progress: Progress) -> None:
        if not progress.outcome:
            attempt = f", attempt {progress.attempt}" if progress.step == Step.AGENT else ""
            _say(f"\n{progress.step.capitalize()}{attempt}", fg="cyan")

    def show_agent_line(self, line: str) -> None:
        _say(f"  {line}", dim=True)

    def decide(self, delivery: Delivery, diff: str) -> Choice:
        fix = delivery.fix
        _say("")
        for line in diff.replace("\r\n", "\n").split("\n"):
            _say(line, fg=_DIFF_COLOURS.get(line[:1]), bold=line.startswith("diff "))
        headline, *rest = verdict_lines(fix, delivery.draft_reasons)
        _say(headline, fg="green" if fix.passed else "red", bold=True)
        _say("\n".join([*rest, ""]))
        offered = [c for c in _CHOICES if fix.passed or c not in (Choice.PUBLISH, Choice.DRAFT)]
        while True:
            typed = _ask(", ".join(_CHOICES[choice] for choice in offered)).strip().lower()
            for choice in offered:
                if typed in (choice[0], choice):
                    return choice
            _say(f"Type one of {', '.join(choice[0] for choice in offered)}.")

    def tell(self) -> str:
        return _ask("Tell the agent")

    def edit(self, worktree: Path, files: list[str]) -> None:
        if not (os.environ.get("VISUAL") or os.environ.get("EDITOR")) or not files:
            _ask(f"Edit the files in {printable(str(worktree))}, then press Enter", default="")
            return
        try:
            click.edit(filename=[str(worktree / file) for file in files])
        except click.ClickException as error:
            _say(error.format_message(), fg="red")

    def show_kept(self, id: str, worktree: Path) -> None:
        _say(f"\nThe work is kept in {worktree}")
        _say(f"Go on with `autofix fix {id}`, or give it up with `autofix clean {id}`.")


def _say(text: str, *, fg: str | None = None, bold: bool = False, dim: bool = False) -> None:
    styled = click.style(printable(text), fg=fg, bold=bold or None, dim=dim or None)
    click.echo(styled, err=True, color=False if os.environ.get("NO_COLOR") else None)


def _ask(question: str, default: str | None = None) -> str:
    try:
        return str(click.prompt(question, default, show_default=False, err=True))
    except click.Abort as abort:  # Ctrl-C or Ctrl-D, which click hands on as an ordinary error.
        raise KeyboardInterrupt from abort
