"""`autofix revise`: answers the review of a pull request with one more commit."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from autofix import escaping
from autofix.commands.manual import as_if_open, earlier_deliveries
from autofix.errors import AutofixError, Skipped
from autofix.forges.github.comments import Comment, Comments
from autofix.forges.github.pulls import GitHub
from autofix.model import Candidate, Decision, Fix, PullRequest, digest
from autofix.pipeline import batch, preflight
from autofix.pipeline import deliver as pipeline
from autofix.pipeline.record import Job, Progress, Tally
from autofix.pipeline.result import Result
from autofix.pipeline.run import Session, open_session
from autofix.project import Project
from autofix.publishing import description
from autofix.publishing.branch import Branch
from autofix.publishing.description import Delivery


def revise(project: Project, id: str, message: str, watch: Callable[[Progress], None]) -> Result:
    issues = project.select([id])
    with open_session(project, "revise") as session:
        preflight.connect(session)
        [(issue, decision), *_] = as_if_open(project, issues)
        if decision.kind == "skip":
            decision = Decision("draft", decision.reasons)
        shared = (pull for pull in session.open_pulls if id in description.tasks_of(pull))
        pull = next(shared, None) or session.forge.find(project.branch_name(id))
        if not pull or pull.state != "open":
            raise AutofixError(f"{id} has no open pull request. `autofix run {id}` opens one.")
        preflight.verify(session)
        job = Job(session, Tally(watch), issue, decision)
        with batch.stopping_on_signals() as stop, job.guarded():
            job.claim()
            _answer(session, job, pull, message)
        return Result(batch.flush(session, [job]), interrupted=stop.is_set())


def _answer(session: Session, job: Job, pull: PullRequest, message: str) -> None:
    forge, branch = session.forge, session.branch(pull.branch)
    talk = Comments(forge) if isinstance(forge, GitHub) else None
    comments = talk.review_comments(pull) if talk else []
    request = "\n\n".join(filter(None, [message.strip(), *map(_quote, comments)]))
    if not request:
        raise Skipped(
            f"{pull.name} has no open comment by someone with write access: pass --message"
        )
    branch.require_ours()
    others = earlier_deliveries(session, pull, job.task.id)
    tip, fix = _revision(session, job, branch, request, others)
    if fix.verdict and fix.verdict.failure:
        session.journal.drop_work(job.task.id)
        job.end("failed", fix.verdict.failure)
        return
    job.branch, job.commit = branch.name, tip
    if fix.candidate.tree != session.git.tree_of(tip):  # Else an earlier run got this far.
        on_top = replace(fix, candidate=Candidate(tip, fix.candidate.tree))
        job.commit = branch.commit(job.task, on_top)
    work = session.journal.work(job.task.id)
    pipeline.publish(session, [job], branch, pull, others)
    if talk and job.pull and work and fix.verdict:
        evidence = "\n".join(description.evidence_lines(fix, fix.verdict))
        reply = f"Revised in {job.commit}: {escaping.prose(fix.summary)}\n\n{evidence}"
        session.journal.save_work(job.task.id, work)  # Until the comments count as answered.
        try:
            talk.comment(pull, job.commit, reply, answers=comments)
            session.journal.drop_work(job.task.id)
        except AutofixError as error:
            job.amend(kind="deferred", error=f"revised, but not answered: {error}", fault=True)


def _revision(
    session: Session, job: Job, branch: Branch, request: str, others: Sequence[Delivery]
) -> tuple[str, Fix]:
    """The gate sees the whole pull request again, not only what is new in it."""
    git, workshop, tip = session.git, session.workshop, branch.pushed
    commits = [c for c in branch.commits if tip and git.is_ancestor(c.sha, tip)]
    if not tip or not commits:
        raise AutofixError(f"{branch.name} is not on the remote, or holds no commit of its own")
    job.key = f"revision of {tip}: {digest(request)}"
    work = session.journal.work(job.task.id)
    pushed = work and work.fix.candidate.tree == git.tree_of(tip)
    same = work and (work.key.endswith(digest(request)) if pushed else work.key == job.key)
    if work and same and work.rules == workshop.rules and work.fix.passed:
        job.fix = work.fix
        return tip, work.fix
    files = dict.fromkeys((*job.task.files, *(f for other in others for f in other.task.files)))
    task = replace(job.task, files=tuple(files))
    start = Fix(Candidate(commits[0].parents, git.tree_of(tip)))
    with session.pool.lease(task.id, start.candidate.base, branch.name) as worktree:
        worktree.prepare(worktree.base_tree)
        attempts = session.config.attempts
        job.fix = workshop.iterate(worktree, task, start, workshop.crew(), job, attempts, request)
    return tip, job.fix


def _quote(comment: Comment) -> str:
    place = ":".join(str(part) for part in (comment.path, comment.line) if part)
    return f"{comment.author}{f' on {place}' if place else ''}:\n{comment.text}"
