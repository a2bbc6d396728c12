"""Makes the commit of a validated tree, and tells our commits from other people's."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from autofix import escaping
from autofix.errors import AutofixError
from autofix.model import Candidate, Fix, Task
from autofix.publishing.description import subject
from autofix.workspace.git import Git, GitError, fields

_FALLBACK = {"NAME": "autofix", "EMAIL": "autofix@autofix.invalid"}


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    tree: str
    parents: str
    author: str
    message: str

    @property
    def is_ours(self) -> bool:
        return self._trailer("Autofix-Tree") == self.tree and " " not in self.parents

    @property
    def task_digest(self) -> str | None:
        return self._trailer("Autofix-Task")

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.parents, self.tree)

    def as_fix(self) -> Fix:
        """All that the commit tells. It has to be validated again before anything is claimed."""
        summary = [*self.message.split("\n\n"), ""][1]
        return Fix(self.candidate, summary, self._trailer("Co-Authored-By"))

    def _trailer(self, name: str) -> str | None:
        found = re.findall(rf"^{name}: (.+)$", self.message, re.MULTILINE)
        return found[-1] if found else None


def read_commits(git: Git, *revisions: str) -> list[Commit]:
    """Oldest first."""
    listing = git("log", "-z", "--reverse", "--format=%H%n%T%n%P%n%an%n%B", *revisions, "--")
    return [Commit(*entry.split("\n", 4)) for entry in fields(listing)]


def message(task: Task, fix: Fix) -> str:
    files = fix.verdict.files if fix.verdict else ()
    summary = escaping.line(fix.summary or f"Change {', '.join(files)}", 200)
    paragraphs = [subject(task), re.sub(r"^(\w+(?:-\w+)+):", r"\1", summary)]  # Not a trailer.
    paragraphs += [f"Closes {task.closes}"] if task.closes else []
    trailers = [f"Co-Authored-By: {fix.co_author}"] if fix.co_author else []
    return "\n\n".join([*paragraphs, "\n".join([*trailers, f"Autofix-Task: {task.digest}"])])


class Committer:
    def __init__(self, git: Git) -> None:
        self._git = git

    def commit(self, candidate: Candidate, text: str) -> str:
        """Adds the trailer that makes it ours."""
        gap = "\n" if re.search(r"\nAutofix-\w+: \S+$", text) else "\n\n"
        return self._git(
            *("commit-tree", "-S" if self._signs else "--no-gpg-sign"),
            *("-p", candidate.base, candidate.tree),
            stdin=f"{text}{gap}Autofix-Tree: {candidate.tree}\n",
            env=self._identity,
        )

    def verify(self, base: str) -> None:
        if self._signs:
            try:
                self.commit(Candidate(base, self._git.tree_of(base)), "Try the signer")
            except GitError as error:
                raise AutofixError(
                    f"commit.gpgSign is set, but git cannot sign a commit: {error.said} "
                    "The key has to work with no prompt."
                ) from error

    @cached_property
    def _signs(self) -> bool:
        return self._git.maybe("config", "--type=bool", "commit.gpgSign") == "true"

    @cached_property
    def _identity(self) -> dict[str, str]:
        """Left to itself, git would invent an identity from the host's name, or refuse."""
        known = self._git.maybe("config", "--get-regexp", r"^(user|author|committer)\.") or ""
        known += "\nuser.email set" if os.environ.get("EMAIL") else ""
        return {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in _FALLBACK.items()
            if not os.environ.get(f"GIT_{role}_{part}")
            and not re.search(rf"^(user|{role})\.{part} \S", known, re.MULTILINE | re.IGNORECASE)
        }
