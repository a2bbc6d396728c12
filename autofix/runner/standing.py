"""Asks what is true of an issue before any work starts: does it have a pull request already?"""

from autofix.errors import Skipped
from autofix.model import Issue, PullRequest
from autofix.publishing import description
from autofix.publishing.commits import read_commits
from autofix.runner.session import Session


class AlreadyProposed(Skipped):
    def __init__(self, pull: PullRequest) -> None:
        super().__init__(f"{pull.name} is already {pull.state}, and the backlog now says so")
        self.pull = pull


def look_up(session: Session, issue: Issue, *, retry: bool) -> PullRequest | None:
    """Raises `Skipped` unless there is work to do. Returns the ended pull request, if any."""
    task = issue.task
    if (status := session.project.backlog.status(task.id)) != "open":
        raise Skipped(f"its status has become {status}" if status else "it has left the backlog")
    shared = (pull for pull in session.open_pulls if task.id in description.tasks_of(pull))
    pull = next(shared, None) or _latest(session, issue)
    digest = description.tasks_of(pull).get(task.id) if pull else None

    if pull and pull.state == "open" and (pull.number or pull.body):
        if not digest and not _has_our_commit(session, pull):
            raise Skipped(f"someone else has opened {pull.name} from {pull.branch}")
        _adopt(session, issue, pull)
    if pull and pull.state == "merged" and digest == task.digest and not retry:  # noqa: SIM102
        # If the backlog knows of the merge, then a person has reopened the issue since.
        if issue.fixed_in != pull.name:
            _adopt(session, issue, pull)
    if pull and pull.state == "closed" and digest in (task.digest, None) and not retry:  # noqa: SIM102
        if not _was_retried(session, issue, pull):
            raise Skipped(session.journal.refuse(task.id, task.digest, closed_reason(pull)))
    if task.closes and session.site:
        for other in session.open_pulls:
            if not description.tasks_of(other) and description.closes(
                other, task.closes, session.site.repo
            ):
                raise Skipped(f"{other.name}, by someone else, is open for {task.closes}")
    return pull if pull and pull.state != "open" else None


def closed_reason(pull: PullRequest) -> str:
    return f"{pull.name} was closed without being merged"


def work_key(issue: Issue, ended: PullRequest | None) -> str:
    """Saved work counts for one wording of the issue, and only until a pull request of it ends."""
    return f"{issue.task.digest} after {ended.name} at {ended.head}" if ended else issue.task.digest


def _latest(session: Session, issue: Issue) -> PullRequest | None:
    own = session.forge.find(session.project.branch_name(issue.id))
    if issue.fix_rejected and not (own and (own.state == "open" or own.name == issue.fix_rejected)):
        rejected = session.forge.named(issue.fix_rejected)  # It came from a shared branch.
        if rejected and (not own or (rejected.number or 0) > (own.number or 0)):
            return rejected
    return own


def _adopt(session: Session, issue: Issue, pull: PullRequest) -> None:
    session.mark_in_progress(issue, pull)
    session.journal.drop_work(issue.id)
    raise AlreadyProposed(pull)


def _was_retried(session: Session, issue: Issue, pull: PullRequest) -> bool:
    work = session.journal.work(issue.id)
    return work is not None and work.key == work_key(issue, pull)


def _has_our_commit(session: Session, pull: PullRequest) -> bool:
    """For a pull request whose description a person has replaced."""
    tip = session.project.remote.tip(pull.branch)
    return bool(tip) and any(commit.is_ours for commit in read_commits(session.git, "-1", str(tip)))
