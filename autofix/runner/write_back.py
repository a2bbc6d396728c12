"""Writes statuses to the backlog: in the checkout, on the base, or in one rolling pull request."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from autofix import backlog
from autofix.errors import AutofixError
from autofix.model import Candidate, Issue, Proposal
from autofix.publishing import inert
from autofix.publishing.commits import Committer, read_commits
from autofix.publishing.forge import Forge
from autofix.runner.project import Project
from autofix.workspace import trees
from autofix.workspace.git import as_pattern, to_text
from autofix.workspace.remote import PushRejected

BRANCH = "autofix/backlog"
_FIELDS = ("status", "fixed_in", "fix_source", "fix_merged", "fix_rejected")
_TITLE = "Update the status of issues in the backlog"
_TRIES = 5


@dataclass(frozen=True, slots=True)
class Update:
    id: str
    fields: Mapping[str, str | None]
    if_status: Collection[str]


class ToFile:
    def __init__(self, project: Project) -> None:
        self._backlog = project.backlog
        path, root = project.backlog.path.resolve(), project.git.root.resolve()
        if path.is_relative_to(root):
            project.git.ignore(f"/{as_pattern(str(path.relative_to(root)))}.lock*")

    def issues(self) -> Sequence[Issue]:
        return self._backlog.load().issues

    def write(self, update: Update) -> None:
        self._backlog.update(update.id, update.fields, if_status=update.if_status)

    def flush(self) -> None:
        pass


class ToCommit:
    """Gathers the updates of a run into one commit. The checkout stays clean."""

    def __init__(self, project: Project, forge: Forge, committer: Committer) -> None:
        self._git, self._remote, self._backlog = project.git, project.remote, project.backlog
        self._forge, self._committer = forge, committer
        self._mode = project.config.write_back
        self._updates: list[Update] = []
        path, root = self._backlog.path.resolve(), self._git.root.resolve()
        self._path = str(path.relative_to(root)) if path.is_relative_to(root) else str(path)
        if not self._remote.name:
            raise AutofixError(f'write_back = "{self._mode}" needs a remote')
        self._read(self._remote.base_commit())

    def issues(self) -> Sequence[Issue]:
        """As they will be once all that was written has reached the base."""
        return self._backlog.load(self._edited(self._waiting())).issues

    def write(self, update: Update) -> None:
        self._updates.append(update)

    def flush(self) -> None:
        for turn in range(1, _TRIES + 1):
            if not self._updates:
                return
            self._remote.fetch(self._remote.base, BRANCH)
            try:
                self._push_to_base() if self._mode == "push" else self._propose()
                self._updates = []
            except PushRejected as error:
                if turn == _TRIES or "stale info" not in error.said:
                    advice = ' For a protected base, set write_back = "pr".' * (
                        self._mode == "push"
                    )
                    raise AutofixError(f"the backlog was not updated: {error}{advice}") from error

    def _push_to_base(self) -> None:
        base = self._remote.base_commit()
        if commit := self._commit(self._edited(self._updates)):
            self._remote.push(commit, self._remote.base, replacing=base)

    def _propose(self) -> None:
        waiting, tip = self._waiting(), self._remote.tip(BRANCH)
        data = self._edited([*waiting, *self._updates])
        pull = self._forge.find(BRANCH)
        if data != self._edited(waiting):
            if not (commit := self._commit(data)):
                return
            self._remote.push(commit, BRANCH, replacing=tip)
        elif not waiting or (pull and pull.head == tip):
            return
        latest = {update.id: update for update in (*waiting, *self._updates)}
        lines = (f"- {inert.code(id)}: {inert.code(_say(u.fields))}" for id, u in latest.items())
        body = "autofix keeps this pull request up to date until it is merged.\n\n"
        proposal = Proposal(
            BRANCH, self._remote.base, _TITLE, body + "\n".join(lines) + "\n", False
        )
        self._forge.update(pull, proposal) if pull and pull.state == "open" else self._forge.open(
            proposal
        )

    def _waiting(self) -> list[Update]:
        """What the rolling branch changes, so that it can be made again on a newer base."""
        tip = self._remote.tip(BRANCH) if self._mode == "pr" else None
        if not tip or self._git.is_ancestor(tip, self._remote.base_commit()):
            return []
        if (pull := self._forge.find(BRANCH)) and (pull.state, pull.head) == ("merged", tip):
            return []
        [commit] = read_commits(self._git, "-1", tip)
        if not commit.is_ours:
            raise AutofixError(f"{BRANCH} holds someone else's commit. Merge or delete the branch.")
        before = {i.id: i for i in self._backlog.load(self._read(commit.parents)).issues}
        return [
            Update(new.id, fields, [old.status])
            for new in self._backlog.load(self._read(tip)).issues
            if (old := before.get(new.id))
            if (
                fields := {
                    f: getattr(new, f) for f in _FIELDS if getattr(new, f) != getattr(old, f)
                }
            )
        ]

    def _edited(self, updates: Sequence[Update]) -> bytes:
        data = self._read(self._remote.base_commit())
        for update in updates:
            edited = backlog.edit(
                data, self._path, update.id, update.fields, if_status=update.if_status
            )
            data = edited or data
        return data

    def _commit(self, data: bytes) -> str | None:
        git, base = self._git, self._remote.base_commit()
        if data == self._read(base):
            return None
        mode = git("--literal-pathspecs", "ls-tree", base, "--", self._path).split()[0]
        blob = git("hash-object", "-w", "--stdin", stdin=to_text(data))
        tree = trees.with_entries(git, base, [(mode, blob, self._path)])
        return self._committer.commit(Candidate(base, tree), _TITLE)

    def _read(self, commit: str) -> bytes:
        if blob := self._git.resolve(f"{commit}:{self._path}"):
            return self._git.read(blob)
        raise AutofixError(
            f'write_back = "{self._mode}" needs {self._path} in {self._remote.base_name}. '
            'Commit and push it, or set write_back = "file".'
        )


def _say(fields: Mapping[str, str | None]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in fields.items() if value)
