"""The few fields that autofix reads in GitHub's replies."""

from pydantic import Field

from autofix.forges.ci import Reply, Repo


class User(Reply):
    login: str = ""
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class Branch(Reply):
    ref: str
    sha: str | None = None
    repo: Repo | None = Field(default_factory=Repo)
    """None once the fork is deleted."""


class Label(Reply):
    name: str = ""


class Pull(Reply):
    number: int
    state: str
    head: Branch
    base: Branch | None = None
    labels: list[Label] = Field(default_factory=list)
    node_id: str | None = None
    html_url: str | None = None
    title: str = ""
    body: str | None = None
    draft: bool | None = None
    user: User | None = None
    merged_at: str | None = None
    merge_commit_sha: str | None = None


class Remark(Reply):
    """A comment in the conversation, a review, or a comment on a line."""

    id: int
    body: str | None = None
    user: User | None = None
    state: str | None = None
    path: str | None = None
    line: int | None = None
    original_line: int | None = None
    in_reply_to_id: int | None = None


class Access(Reply):
    permission: str
