"""When a verified patch becomes a commit on its pull request."""

from collections.abc import Sequence

from autofix.errors import AutofixError
from autofix.forges.github.actions import Actions, Subject
from autofix.heal.ci.healer import Healer
from autofix.heal.ci.outcome import Heal
from autofix.model import Task
from autofix.publishing import commits
from autofix.publishing.commits import Commit
from autofix.workspace.trees import Files

_LABEL = "autofix:commit"
_MOST_COMMITS = 3


def commit(
    actions: Actions, subject: Subject, history: Sequence[Commit], healer: Healer, heal: Heal
) -> None:
    """Pushes the patch if it may, and notes in the heal what to tell the pull request."""
    assert heal.fix and subject.number
    session = healer.session
    try:
        # The agent may have taken a while, so the pull request is read again.
        if why := _refusal(actions.pull(subject.number), history, len(healer.committed), heal):
            heal.delivery = f"Not committed. {why}"
            return
        text = commits.message(Task(heal.id or "HEAL-unfiled", heal.failure.title), heal.fix)
        made = session.committer.commit(heal.fix.candidate, text)
        lfs = "filter=lfs" in Files(session.git, made).read(".gitattributes")
        session.project.remote.push(made, subject.branch, replacing=healer.head, lfs=lfs)
    except AutofixError as error:
        heal.delivery = f"Not committed: the branch has moved, or refuses the push. {error}"
        raise AutofixError(f"PR#{subject.number}: the patch was not committed: {error}") from error
    healer.advance(heal, made)
    heal.delivery = f"Committed as {made}."


def is_heal(commit: Commit) -> bool:
    """By its subject, which outlasts a rebase."""
    return commit.message.startswith("fix(HEAL-")


def _refusal(now: Subject, history: Sequence[Commit], added: int, heal: Heal) -> str | None:
    if heal.failure.step and heal.failure.step.path in heal.files:
        return "A change to a workflow is for a person to apply."
    if sum(map(is_heal, history)) + added >= _MOST_COMMITS:
        return f"A pull request gets at most {_MOST_COMMITS} heals."
    if not (now.pull and now.pull.state == "open"):
        return "The pull request is no longer open."
    is_ours = bool(history) and all(commit.is_ours for commit in history)
    if not is_ours and _LABEL not in map(str.lower, now.labels):
        return f"With the label `{_LABEL}`, autofix commits verified patches."
    return None
