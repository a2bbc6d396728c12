"""The comments on a pull request: what reviewers ask for, and what we say."""

import re
from collections.abc import Iterable
from functools import partial
from urllib.parse import quote

from autofix.errors import AutofixError
from autofix.forges.github.pulls import GitHub, send_to_fit
from autofix.forges.github.replies import Access, Pull, Remark, User
from autofix.forges.github.response import Refusal
from autofix.forges.protocol import Comment
from autofix.model import PullRequest, digest
from autofix.text import log

# Matched at the start of a comment only, so that a person's quote of it is not taken for ours.
_MARKER = re.compile(r"<!-- autofix:comment:1 key=(\w+) answers=([\w,]*) -->")
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
      pageInfo { hasNextPage endCursor }
    }
  } }
}"""


class Comments:
    def __init__(self, github: GitHub) -> None:
        self._github, self._client = github, github.client
        self._writers: dict[str, bool] = {}

    def review_comments(self, pull: PullRequest) -> list[Comment]:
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

    def text_of(self, pull: PullRequest, key: str) -> str:
        remark = self._keyed(pull, key)
        return (remark.body or "").partition("\n")[2] if remark else ""

    def comment(
        self, pull: PullRequest, key: str, text: str, answers: Iterable[Comment] = ()
    ) -> None:
        """Names the comments that it answers, so one written during a revision stays open."""
        find = partial(self._keyed, pull, key)

        def send(body: str) -> Remark:
            if not old:
                path = self._github.path(f"issues/{pull.number}/comments")
                return self._client.write(Remark, "POST", path, {"body": body}, find)
            path = self._github.path(f"issues/comments/{old.id}")
            return self._client.write(Remark, "PATCH", path, {"body": body})

        old = find()
        ids = {comment.id for comment in answers}.union(_answers(old) if old else ())
        body = f"{_start(key)}answers={','.join(sorted(ids))} -->\n{text}"
        if not old or old.body != body:
            send_to_fit(body, send)

    def _remarks(self, path: str) -> list[Remark]:
        return self._client.get_all(list[Remark], self._github.path(path))

    def _keyed(self, pull: PullRequest, key: str) -> Remark | None:
        remarks = self._remarks(f"issues/{pull.number}/comments")
        keyed = (r for r in remarks if (r.body or "").startswith(_start(key)))
        return next((r for r in keyed if self._is_ours(pull, r)), None)

    def _resolved_threads(self, pull: PullRequest) -> set[int]:
        """The id of the first comment of each, which only GraphQL can tell."""
        owner, _, name = self._github.name.partition("/")
        resolved: set[int] = set()
        after = None
        try:
            while True:
                data = self._client.graphql(
                    _THREADS, owner=owner, name=name, number=pull.number, after=after
                )
                threads = data["repository"]["pullRequest"]["reviewThreads"]
                for thread in threads["nodes"]:
                    if thread["isResolved"]:
                        firsts = thread["comments"]["nodes"]  # A BigInt comes as a string.
                        resolved.update(int(first["fullDatabaseId"]) for first in firsts)
                if not threads["pageInfo"]["hasNextPage"]:
                    break
                after = threads["pageInfo"]["endCursor"]
        except (AutofixError, LookupError, TypeError, ValueError) as error:
            log.warning("%s: resolved review threads may count as open: %s", pull.name, error)
        return resolved

    def _can_write(self, user: User) -> bool:
        """`author_association` cannot tell: a member or collaborator may have read access only."""
        if user.login not in self._writers:
            path = self._github.path(f"collaborators/{quote(user.login, safe='')}/permission")
            try:
                permission = self._client.get(Access, path).permission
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
        opened = self._client.get(Pull, self._github.path(f"pulls/{pull.number}"))
        return remark.user == opened.user and not self._github.is_fork(opened.head.repo)


def _start(key: str) -> str:
    return f"<!-- autofix:comment:1 key={digest(key)} "


def _answers(remark: Remark) -> list[str]:
    marker = _MARKER.match(remark.body or "")
    return re.findall(r"\w+", marker[2]) if marker else []
