"""Where heals are kept: `.learnings/` in the checkout, or on one branch with one pull request."""

import shutil
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

from autofix import escaping
from autofix.errors import AutofixError
from autofix.forges.protocol import Forge
from autofix.heal.ci.heals_file import PATH, Entry, HealsFile
from autofix.heal.ci.outcome import Heal, Status
from autofix.model import Candidate, Proposal, PullState, digest
from autofix.workspace import trees
from autofix.workspace.commits import Committer
from autofix.workspace.git import Git, to_bytes, to_text
from autofix.workspace.remote import Remote
from autofix.workspace.trees import Files

BRANCH = "autofix/heals"
_TARGETS = ("CLAUDE.md", "AGENTS.md", ".github/copilot-instructions.md")
_TRIES = 5
_TITLE = "Record the heals of failed checks"
_BODY = (
    "autofix adds a commit to this pull request for each failed check that it works on. "
    f"Once it is merged, each Distilled Rule in `{PATH}` reaches the agent of `autofix run`."
)


class HealStore(ABC):
    @abstractmethod
    def read(self, path: str) -> str:
        """Empty if there is no such file."""

    @abstractmethod
    def file(self, heal: Heal) -> None:
        """Keeps the heal, and fills in its id, count and patch's path."""

    def heals_file(self) -> HealsFile:
        return HealsFile(self.read(PATH))

    def patches(self, key: str) -> list[tuple[Entry, str]]:
        """The verified patches of a key, newest first."""
        entries = (
            e
            for e in self.heals_file().with_key(key, finer=True)[::-1]
            if e.status == Status.VERIFIED
        )
        found = ((e, self.read(f".learnings/heals/{e.id}/patch.diff")) for e in entries)
        return [(entry, patch) for entry, patch in found if patch]

    def _record(self, heal: Heal) -> dict[str, str]:
        """The files to write."""
        heals, files = self.heals_file(), {}
        self._refine_key(heal)
        heals.file(heal, next(filter(self.read, _TARGETS), "AGENTS.md"))
        if path := heal.diff_path:
            if (old := self.read(path)) and old != heal.patch:
                files[path.replace("patch.diff", f"earlier-{digest(old)[:8]}.diff")] = old
            files[path] = heal.patch
        return files | {PATH: heals.text}

    def _refine_key(self, heal: Heal) -> None:
        """The cause is another if the known patch was no cure, and the words or files differ."""
        cause = heal.cause
        if cause and heal.patch and not (cause.rule or heal.replayed):
            tried = [entry for entry, _ in self.patches(cause.key) if entry.key == cause.key]
            marks = (escaping.prose(cause.line, 200).rstrip("…"), *heal.files)
            if tried and not any(all(mark in entry.text for mark in marks) for entry in tried):
                heal.cause = replace(cause, key=f"{cause.key}.{digest(marks)[:6]}")


class InCheckout(HealStore):
    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, path: str) -> str:
        file = self._root / path
        return to_text(file.read_bytes()) if file.is_file() else ""

    def file(self, heal: Heal) -> None:
        for path, text in self._record(heal).items():
            _write((self._root / path).resolve(), text)


class OnBranch(HealStore):
    def __init__(self, git: Git, remote: Remote, forge: Forge) -> None:
        self._git, self._remote, self._forge = git, remote, forge
        self._committer = Committer(git)
        self._look()

    def read(self, path: str) -> str:
        return self._files.read(path) or self._base.read(path)

    def heals_file(self) -> HealsFile:
        """With the entries that others have given the base since the branch began."""
        heals = super().heals_file()
        known = {entry.id for entry in heals.entries}
        for entry in HealsFile(self._base.read(PATH)).entries:
            if entry.id not in known:
                heals.append(entry.text)
        return heals

    def file(self, heal: Heal) -> None:
        for turn in range(1, _TRIES + 1):
            try:
                self._push(heal)
                break
            except AutofixError:
                tip, heal.id, heal.diff_path = self._tip, None, None
                self._look()
                if turn == _TRIES or tip == self._tip:  # Nobody was quicker, so it was refused.
                    raise
        self._look()
        self._leave_a_copy(heal)
        pull = self._forge.find(BRANCH)
        if not pull or pull.state != PullState.OPEN:
            self._forge.open(Proposal(BRANCH, self._remote.base, _TITLE, _BODY, draft=False))

    def _look(self) -> None:
        """Goes on from the branch, or from the base once the branch is merged."""
        git, remote = self._git, self._remote
        remote.fetch(remote.base, BRANCH)
        base, tip = remote.base_commit(), remote.tip(BRANCH)
        self._tip, self._parent = tip, base
        if tip and not git.is_ancestor(tip, base):
            pull = self._forge.find(BRANCH)
            if not pull or (pull.state, pull.head) != (PullState.MERGED, tip):
                self._parent = tip
        self._files, self._base = Files(git, self._parent), Files(git, base)

    def _push(self, heal: Heal) -> None:
        git = self._git
        entries = [
            ("100644", git("hash-object", "-w", "--stdin", stdin=text), path)
            for path, text in self._record(heal).items()
        ]
        tree = trees.with_entries(git, self._parent, entries)
        if tree != git.tree_of(self._parent):
            subject = f"Record {heal.status} heal {heal.id} of {heal.failure.place}"
            commit = self._committer.commit(Candidate(self._parent, tree), subject)
            self._remote.push(commit, BRANCH, replacing=self._tip)

    def _leave_a_copy(self, heal: Heal) -> None:
        """So that `diff_path` can be opened. Git overwrites an ignored file when it pulls it."""
        git, path = self._git, heal.diff_path
        if path and not git("ls-files", "--", path):
            file = git.root.resolve() / path
            if file.resolve() == file:  # The checkout may be a pull request's, links and all.
                git.ignore(f"/{path}")
                _write(file, heal.patch)


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.new")
    draft.unlink(missing_ok=True)
    draft.write_bytes(to_bytes(text))
    if file.exists():
        shutil.copymode(file, draft)
    draft.replace(file)
