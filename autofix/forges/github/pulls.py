"""Pull requests on GitHub and GitHub Enterprise."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from autofix.config import ForgeSettings
from autofix.errors import AutofixError
from autofix.forges.ci import Ci, Repo
from autofix.forges.github.client import Client
from autofix.forges.github.replies import Pull
from autofix.forges.github.response import Refusal
from autofix.forges.protocol import PullComments
from autofix.model import Proposal, PullRequest, PullState
from autofix.text import log

T = TypeVar("T")

_DRAFT = "[Draft]"
_LONGEST_TITLE = 256
_LONGEST_BODY = 65536
_CUT = "\n\n*Cut to fit GitHub's limit.*\n\n"

_TO_DRAFT = """mutation($input: ConvertPullRequestToDraftInput!) {
  convertPullRequestToDraft(input: $input) { pullRequest { isDraft } }
}"""


class GitHub:
    has_server = True

    def __init__(
        self,
        api_url: str,
        repo: str,
        token: str | Callable[[], str],
        settings: ForgeSettings,
        authorities: str | None = None,
    ) -> None:
        current: Callable[[], str] = (lambda: token) if isinstance(token, str) else token
        self.client = Client(api_url, current, settings.write_interval, authorities)
        self._settings = settings
        self.repo: str | None = repo
        self._given_name, self._is_app_token = repo, current().startswith("ghs_")
        self._offers_drafts = True

    @cached_property
    def comments(self) -> PullComments:
        from autofix.forges.github.comments import Comments

        return Comments(self)

    @cached_property
    def ci(self) -> Ci:
        from autofix.forges.github.actions import Actions

        return Actions(self)

    def describe_access(self) -> str:
        if os.environ.get("GITHUB_ACTIONS") or self._is_app_token:
            log.warning(
                "If this is the GITHUB_TOKEN of GitHub Actions, its pushes start no workflow, and "
                "the workflows of its pull requests wait for approval. The repository must also "
                "allow Actions to create pull requests. A personal or app token has no such limits."
            )
        return f"accepted for {self.repo}"

    def verify(self) -> None:
        repo = self._details
        if repo.archived:
            raise AutofixError(
                f"{self.name} is archived, so it takes no pull request. Unarchive it."
            )
        rights = repo.permissions or {}
        # An app's token, as in Actions, is shown no right at all, not even the one it just used.
        if rights.get("pull", True) and not rights.get("push", True):
            raise AutofixError(
                f"The token has no permission to push to {self.name}. Use one with write access."
            )

    def verify_opening(self, base: str) -> None:
        # With no title, and from the base to itself, it opens nothing. With the right, that is 422.
        reply = self.client.try_once("POST", self.path("pulls"), {"head": base, "base": base})
        if reply and reply.status in (403, 404):
            refusal = Refusal("a trial of a pull request", reply.status, reply.words)
            raise AutofixError(f"{refusal} The token must be allowed to open pull requests.")

    def find(self, branch: str) -> PullRequest | None:
        pull = self._find(branch)
        return self.to_model(pull) if pull else None

    def named(self, name: str) -> PullRequest | None:
        if not (number := re.fullmatch(r"PR ?#(\d+)", name)):
            return None
        return self.to_model(self.client.get(Pull, self.path(f"pulls/{number[1]}")))

    def open_pulls(self) -> list[PullRequest]:
        pulls = self.client.get_all(list[Pull], self.path("pulls"), state="open")
        # One that is opened while we read pushes another onto the next page as well.
        return list({p.number: self.to_model(p) for p in pulls if p.state == "open"}.values())

    def ended_pulls(self, page: int) -> tuple[list[PullRequest], bool]:
        # A comment reorders the list by update, so only the list by creation can be read in turns.
        query = {"state": "closed", "sort": "created" if page else "updated", "direction": "desc"}
        pulls, more = self.client.get_page(list[Pull], self.path("pulls"), page or 1, **query)
        return [self.to_model(pull) for pull in pulls if pull.state != "open"], more

    def open(self, proposal: Proposal) -> PullRequest:
        pull = send_to_fit(proposal.body, lambda body: self._create(replace(proposal, body=body)))
        self._add_labels_and_reviewers(pull)
        return self.to_model(pull)

    def update(self, pull: PullRequest, proposal: Proposal) -> PullRequest:
        def edit(**fields: str) -> Pull:
            return self.client.write(Pull, "PATCH", self.path(f"pulls/{pull.number}"), fields)

        title = _title(proposal.title, marked=pull.title.startswith(_DRAFT))
        same = title == pull.title and _lines(proposal.body) == _lines(pull.body)
        if same and (pull.draft or not proposal.draft):
            return pull
        edited = send_to_fit(proposal.body, lambda body: edit(title=title, body=body))
        updated = self.to_model(edited)
        if updated.draft or not proposal.draft:
            return updated
        if self._convert_to_draft(edited):
            return replace(updated, draft=True)
        return self.to_model(edit(title=_title(proposal.title, marked=True)))

    @property
    def name(self) -> str:
        """The repo's current name. After a rename, only reads are redirected to it."""
        return self._details.full_name or self._given_name

    def path(self, rest: str) -> str:
        return f"/repos/{self.name}/{rest}"

    @cached_property
    def _details(self) -> Repo:
        try:
            return self.client.get(Repo, f"/repos/{self._given_name}")
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            raise AutofixError(
                f"The repo {self._given_name} was not found at {self.client.url} (404). "
                "Check forge.repo and forge.api_url, and that the token has access to it."
            ) from None

    def is_fork(self, repo: Repo | None) -> bool:
        """None stands for a fork that was deleted."""
        return repo is None or (repo.full_name or self.name).lower() != self.name.lower()

    def to_model(self, pull: Pull) -> PullRequest:
        ended = PullState.MERGED if pull.merged_at else PullState.CLOSED
        return PullRequest(
            branch=pull.head.ref,
            state=PullState.OPEN if pull.state == "open" else ended,
            draft=pull.draft or pull.title.startswith(_DRAFT),
            number=pull.number,
            url=pull.html_url,
            title=pull.title,
            body=pull.body or "",
            head=pull.head.sha,
            # Before a merge this field names a trial merge.
            merge_commit=pull.merge_commit_sha if pull.merged_at else None,
            from_fork=self.is_fork(pull.head.repo),
            base=pull.base.ref if pull.base else None,
        )

    def _find(self, branch: str) -> Pull | None:
        head = f"{self.name.partition('/')[0]}:{branch}"
        pulls = self.client.get_all(list[Pull], self.path("pulls"), state="all", head=head)
        ours = [
            pull for pull in pulls if pull.head.ref == branch and not self.is_fork(pull.head.repo)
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
        self._add(pull, "labels", f"issues/{pull.number}/labels", labels=self._settings.labels)
        path = f"pulls/{pull.number}/requested_reviewers"
        self._add(pull, "reviewers", path, reviewers=people, team_reviewers=teams)

    def _add(self, pull: Pull, what: str, path: str, **lists: Sequence[str]) -> None:
        if fields := {name: values for name, values in lists.items() if values}:
            try:
                self.client.write(object, "POST", self.path(path), fields)
            except AutofixError as error:
                log.warning("PR#%d is open, but without its %s: %s", pull.number, what, error)

    def _convert_to_draft(self, pull: Pull) -> bool:
        with suppress(AutofixError, LookupError, TypeError):
            data = self.client.graphql(_TO_DRAFT, input={"pullRequestId": pull.node_id})
            return bool(data["convertPullRequestToDraft"]["pullRequest"]["isDraft"])
        return False


def _title(title: str, *, marked: bool) -> str:
    if marked and not title.startswith(_DRAFT):
        title = f"{_DRAFT} {title}"
    return title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…"


def _lines(body: str) -> list[str]:
    """A text that was saved in a browser comes back with other line endings."""
    return body.strip().splitlines()


def send_to_fit(text: str, send: Callable[[str], T]) -> T:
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
