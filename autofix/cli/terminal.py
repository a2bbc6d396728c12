"""The person at the terminal during `autofix fix`."""

import os
from pathlib import Path

import click

from autofix.cli.output import printable
from autofix.commands.fix import Choice
from autofix.model import Fix
from autofix.pipeline.record import Job, Progress
from autofix.pipeline.result import verdict_lines

_CHOICES: dict[Choice, str] = {
    "publish": "[p]ublish",
    "draft": "publish as [d]raft",
    "tell": "[t]ell the agent more",
    "edit": "[e]dit it yourself",
    "quit": "[q]uit and keep the work",
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class Terminal:
    """Talks on standard error, which leaves standard output to the result."""

    job: Job

    def introduce(self, job: Job) -> None:
        self.job = job
        _say(f"{job.task.id}: {job.task.title}", bold=True)
        files = ", ".join(job.task.files) or "nothing"
        _say(f"{job.issue.severity} {job.issue.type}, affects {files}")
        _say(f"\n{job.task.plan.strip()}\n")
        _say(f"Decision: {job.decision.kind} ({'; '.join(job.decision.reasons)})", bold=True)

    def watch(self, progress: Progress) -> None:
        if not progress.outcome:
            attempt = f", attempt {progress.attempt}" if progress.step == "agent" else ""
            _say(f"\n{progress.step.capitalize()}{attempt}", fg="cyan")

    def overhear(self, line: str) -> None:
        _say(f"  {line}", dim=True)

    def decide(self, fix: Fix, diff: str) -> Choice:
        _say("")
        for line in diff.replace("\r\n", "\n").split("\n"):
            _say(line, fg=_DIFF_COLOURS.get(line[:1]), bold=line.startswith("diff "))
        headline, *rest = verdict_lines(fix, self.job.delivery.draft_reasons)
        _say(headline, fg="green" if fix.passed else "red", bold=True)
        _say("\n".join([*rest, ""]))
        offered = [c for c in _CHOICES if fix.passed or c not in ("publish", "draft")]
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

    def kept(self, worktree: Path) -> None:
        id = self.job.task.id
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
