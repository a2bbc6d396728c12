"""Pull requests and their comments on GitHub and GitHub Enterprise."""

import logging
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar
from urllib.parse import quote

from autofix.config import ForgeSettings
from autofix.errors import AutofixError
from autofix.model import Proposal, PullRequest, digest
from autofix.publishing.forge import Comment
from autofix.publishing.github_client import Client, Refusal
from autofix.publishing.github_replies import Access, Pull, Remark, Repo, User

T = TypeVar("T")

_DRAFT = "[Draft]"
_LONGEST_TITLE = 256
_LONGEST_BODY = 65536
_CUT = "\n\n*Cut to fit GitHub's limit.*\n\n"
# Matched at the start of a comment only, so that a person's quote of it is not taken for ours.
_MARKER = re.compile(r"<!-- autofix:comment:1 key=(\w+) answers=([\w,]*) -->")

_TO_DRAFT = """mutation($input: ConvertPullRequestToDraftInput!) {
  convertPullRequestToDraft(input: $input) { pullRequest { isDraft } }
}"""
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      nodes { isResolved comments(first: 1) { nodes { databaseId } } }
      pageInfo { hasNextPage endCursor }
    }
  } }
}"""

_log = logging.getLogger("autofix")


class GitHub:
    def __init__(self, api_url: str, repo: str, token: str, settings: ForgeSettings) -> None:
        self.client = Client(api_url, token, settings.write_interval)
        self._settings = settings
        self._given_name = repo
        self._current_name: str | None = None
        self._offers_drafts = True
        self._writers: dict[str, bool] = {}

    def verify(self) -> None:
        repo = self._read_repo()
        if repo.archived:
            raise AutofixError(
                f"{self._name} is archived, so it takes no pull request. Unarchive it."
            )
        rights = repo.permissions or {}
        # An app's token, as in Actions, is shown no right at all, not even the one it just used.
        if rights.get("pull", True) and not rights.get("push", True):
            raise AutofixError(
                f"The token has no permission to push to {self._name}. Use one with write access."
            )

    def find(self, branch: str) -> PullRequest | None:
        pull = self._find(branch)
        return self.value(pull) if pull else None

    def named(self, name: str) -> PullRequest | None:
        number = re.fullmatch(r"PR ?#(\d+)", name)
        return number and self.value(self.client.get(Pull, self.path(f"pulls/{number[1]}")))

    def open_pulls(self) -> list[PullRequest]:
        pulls = self.client.get_all(list[Pull], self.path("pulls"), state="open")
        # One that is opened while we read pushes another onto the next page as well.
        return list({p.number: self.value(p) for p in pulls if p.state == "open"}.values())

    def ended_pulls(self) -> list[PullRequest]:
        """The hundred that were closed or merged most lately. A large repo has far too many."""
        latest = {"state": "closed", "sort": "updated", "direction": "desc"}
        pulls = self.client.get_all(list[Pull], self.path("pulls"), 1, **latest)
        return [self.value(pull) for pull in pulls if pull.state != "open"]

    def open(self, proposal: Proposal) -> PullRequest:
        pull = _fitting(proposal.body, lambda body: self._create(replace(proposal, body=body)))
        self._add_labels_and_reviewers(pull)
        return self.value(pull)

    def update(self, pull: PullRequest, proposal: Proposal) -> PullRequest:
        def edit(**fields: str) -> Pull:
            return self.client.write(Pull, "PATCH", self.path(f"pulls/{pull.number}"), fields)

        title = _title(proposal.title, marked=pull.title.startswith(_DRAFT))
        edited = _fitting(proposal.body, lambda body: edit(title=title, body=body))
        updated = self.value(edited)
        if updated.draft or not proposal.draft:
            return updated
        if self._convert_to_draft(edited):
            return replace(updated, draft=True)
        return self.value(edit(title=_title(proposal.title, marked=True)))

    def review_comments(self, pull: PullRequest) -> list[Comment]:
        """What people with write access have said, and no `comment` of ours has answered."""
        conversation = self._remarks(f"issues/{pull.number}/comments")
        reviews = self._remarks(f"pulls/{pull.number}/reviews")
        on_lines = self._remarks(f"pulls/{pull.number}/comments")
        resolved = self._resolved_threads(pull) if on_lines else set()
        answered = {id for r in conversation if self._is_ours(pull, r) for id in _answers(r)}
        remarks = [
            *(r for r in reviews if r.state not in ("PENDING", "DISMISSED")),
            *(r for r in on_lines if (r.in_reply_to_id or r.id) not in resolved),
            *(r for r in conversation if not _MARKER.match(r.body or "")),
        ]
        return [
            Comment(r.user.login, text, r.path, r.line or r.original_line, id)
            for r in remarks
            if (text := (r.body or "").strip()) and (id := digest(r.id, text)) not in answered
            if r.user and not r.user.is_bot and self._can_write(r.user)
        ]

    def said(self, pull: PullRequest, key: str) -> str:
        """The text of our comment with this key, if there is one."""
        remark = self._keyed(pull, key)
        return (remark.body or "").partition("\n")[2] if remark else ""

    def comment(
        self, pull: PullRequest, key: str, text: str, answers: Iterable[Comment] = ()
    ) -> None:
        """Keeps one comment for each key. `review_comments` leaves out what it `answers`.

        They are named, not told by time, so that one written during a revision stays open.
        """
        conversation = f"issues/{pull.number}/comments"
        find = partial(self._keyed, pull, key)

        def send(body: str) -> Remark:
            if not old:
                path = self.path(conversation)
                return self.client.write(Remark, "POST", path, {"body": body}, find)
            path = self.path(f"issues/comments/{old.id}")
            return self.client.write(Remark, "PATCH", path, {"body": body})

        old = find()
        ids = {comment.id for comment in answers}.union(_answers(old) if old else ())
        body = f"{_start(key)}answers={','.join(sorted(ids))} -->\n{text}"
        if not old or old.body != body:
            _fitting(body, send)

    @property
    def _name(self) -> str:
        """A renamed repo redirects reads, but neither writes nor the owner in a `head` filter."""
        if self._current_name is None:
            self._read_repo()
        return self._current_name or self._given_name

    def path(self, rest: str) -> str:
        return f"/repos/{self._name}/{rest}"

    def _read_repo(self) -> Repo:
        try:
            repo = self.client.get(Repo, f"/repos/{self._given_name}")
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            raise AutofixError(
                f"The repo {self._given_name} was not found at {self.client.url} (404). "
                "Check forge.repo and forge.api_url, and that the token has access to it."
            ) from None
        self._current_name = repo.full_name or self._given_name
        return repo

    def is_another(self, repo: Repo | None) -> bool:
        """Whether it is a fork. None is one that was deleted."""
        return repo is None or (repo.full_name or self._name).lower() != self._name.lower()

    def value(self, pull: Pull) -> PullRequest:
        return PullRequest(
            branch=pull.head.ref,
            state="open" if pull.state == "open" else "merged" if pull.merged_at else "closed",
            draft=pull.draft or pull.title.startswith(_DRAFT),
            number=pull.number,
            url=pull.html_url,
            title=pull.title,
            body=pull.body or "",
            head=pull.head.sha,
            # Before a merge this field names a trial merge.
            merge_commit=pull.merge_commit_sha if pull.merged_at else None,
            from_fork=self.is_another(pull.head.repo),
            base=pull.base.ref if pull.base else None,
        )

    def _find(self, branch: str) -> Pull | None:
        head = f"{self._name.partition('/')[0]}:{branch}"
        pulls = self.client.get_all(list[Pull], self.path("pulls"), state="all", head=head)
        ours = [
            pull
            for pull in pulls
            if pull.head.ref == branch and not self.is_another(pull.head.repo)
        ]
        return max(ours, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def _create(self, proposal: Proposal) -> Pull:
        def find_open() -> Pull | None:
            pull = self._find(proposal.branch)
            return pull if pull and pull.state == "open" else None

        draft = proposal.draft and self._offers_drafts
        fields = {
            "head": proposal.branch,
            "base": proposal.base,
            "title": _title(proposal.title, marked=proposal.draft and not draft),
            "body": proposal.body,
            "draft": draft,
        }
        try:
            return self.client.write(Pull, "POST", self.path("pulls"), fields, find_open)
        except Refusal as refusal:
            if refusal.says("already exists") and (pull := find_open()):
                return pull
            if draft and refusal.says("draft pull requests"):
                self._offers_drafts = False
                return self._create(proposal)
            raise

    def _add_labels_and_reviewers(self, pull: Pull) -> None:
        names = [name.removeprefix("@") for name in self._settings.reviewers]
        # Asking the author for a review fails the request for everyone.
        author = pull.user.login.lower() if pull.user else None
        people = [name for name in names if "/" not in name and name.lower() != author]
        teams = [name.partition("/")[2] for name in names if "/" in name]
        for what, path, lists in (
            ("labels", f"issues/{pull.number}/labels", {"labels": self._settings.labels}),
            (
                "reviewers",
                f"pulls/{pull.number}/requested_reviewers",
                {"reviewers": people, "team_reviewers": teams},
            ),
        ):
            if fields := {name: values for name, values in lists.items() if values}:
                try:
                    self.client.write(object, "POST", self.path(path), fields)
                except AutofixError as error:
                    _log.warning("PR#%d is open, but without its %s: %s", pull.number, what, error)

    def _convert_to_draft(self, pull: Pull) -> bool:
        with suppress(AutofixError, LookupError, TypeError):
            data = self.client.graphql(_TO_DRAFT, input={"pullRequestId": pull.node_id})
            return bool(data["convertPullRequestToDraft"]["pullRequest"]["isDraft"])
        return False

    def _remarks(self, path: str) -> list[Remark]:
        return self.client.get_all(list[Remark], self.path(path))

    def _keyed(self, pull: PullRequest, key: str) -> Remark | None:
        remarks = self._remarks(f"issues/{pull.number}/comments")
        keyed = (r for r in remarks if (r.body or "").startswith(_start(key)))
        return next((r for r in keyed if self._is_ours(pull, r)), None)

    def _resolved_threads(self, pull: PullRequest) -> set[int]:
        """The id of the first comment of each, which only GraphQL can tell."""
        owner, _, name = self._name.partition("/")
        resolved: set[int] = set()
        after = None
        try:
            while True:
                data = self.client.graphql(
                    _THREADS, owner=owner, name=name, number=pull.number, after=after
                )
                threads = data["repository"]["pullRequest"]["reviewThreads"]
                for thread in threads["nodes"]:
                    if thread["isResolved"]:
                        resolved.update(c["databaseId"] for c in thread["comments"]["nodes"])
                if not threads["pageInfo"]["hasNextPage"]:
                    break
                after = threads["pageInfo"]["endCursor"]
        except (AutofixError, LookupError, TypeError) as error:
            _log.warning("%s: resolved review threads may count as open: %s", pull.name, error)
        return resolved

    def _can_write(self, user: User) -> bool:
        """`author_association` cannot tell: a member or collaborator may have read access only."""
        if user.login not in self._writers:
            path = self.path(f"collaborators/{quote(user.login, safe='')}/permission")
            try:
                permission = self.client.get(Access, path).permission
            except Refusal as refusal:
                if refusal.status != 404:
                    raise
                permission = "none"
            self._writers[user.login] = permission in ("admin", "maintain", "write")
        return self._writers[user.login]

    def _is_ours(self, pull: PullRequest, remark: Remark) -> bool:
        """Anyone can type the marker, and an Actions token cannot ask for its own name."""
        if not (remark.user and _MARKER.match(remark.body or "")):
            return False
        if remark.user.is_bot or self._can_write(remark.user):
            return True
        opened = self.client.get(Pull, self.path(f"pulls/{pull.number}"))
        return remark.user == opened.user and not self.is_another(opened.head.repo)


def _start(key: str) -> str:
    return f"<!-- autofix:comment:1 key={digest(key)} "


def _answers(remark: Remark) -> list[str]:
    marker = _MARKER.match(remark.body or "")
    return re.findall(r"\w+", marker[2]) if marker else []


def _title(title: str, *, marked: bool) -> str:
    if marked and not title.startswith(_DRAFT):
        title = f"{_DRAFT} {title}"
    return title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…"


def _fitting(text: str, send: Callable[[str], T]) -> T:
    """Cuts the middle until GitHub takes the text: markers and `Closes` are at its ends."""
    body = text
    while True:
        try:
            return send(body)
        except Refusal as refusal:
            if not refusal.says("body is too long") or len(body) < 1000:
                raise
        room = (_LONGEST_BODY if len(body) > _LONGEST_BODY else len(body) // 2) - len(_CUT)
        end = room // 8
        body = text[: room - end] + _CUT + text[-end:]
