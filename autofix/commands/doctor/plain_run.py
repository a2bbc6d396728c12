"""For `doctor`: runs a check as the user would, and finds why a test has another result there."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from autofix.config import FILE_NAME
from autofix.project import Project
from autofix.sources.backlog.store import DEFAULT_PLACES
from autofix.text import listed
from autofix.validation.execution import execute
from autofix.validation.plain_results import Comparison
from autofix.validation.plan import Command
from autofix.validation.run import Run
from autofix.validation.runners.report import Status
from autofix.workspace import advice, neighbours, places
from autofix.workspace.access import Access
from autofix.workspace.commits import read_commits
from autofix.workspace.git import fields
from autofix.workspace.issue_files import issue_file
from autofix.workspace.shell import Shell
from autofix.workspace.variables import Policy
from autofix.workspace.worktree import Worktree

_NEVER_NEEDED = re.compile(r"cache|\.lock$")
WHOLE_CHECK = "the check"
"""Stands for the tests of a check that reports none."""


class PlainRun:
    """The output of these runs is not logged, since they can read all that the user can."""

    def __init__(self, project: Project, worktree: Worktree, command: Command, here: Run) -> None:
        """`here` is the check's run on the base, as autofix makes it."""
        self._git, self._worktree, self._command, self._here = project.git, worktree, command, here
        self._base = project.remote.base_commit()
        self._with_variables = replace(worktree.shell, log=None, policy=Policy(opened=["*"]))
        self._with_no_sandbox = replace(self._with_variables, sandbox=None)
        changed = fields(self._git("diff", "-z", "--name-only", "--no-ext-diff", self._base, "--"))
        self._changed = sorted(name for name in changed if not _is_ours(project, name))
        in_checkout = self._in_the_checkout()
        self.place = "your checkout" if in_checkout else "a worktree with your ignored files"
        self._run = in_checkout or self._run_with(self._with_no_sandbox, with_ignored_files=True)

    def compare(self) -> Comparison:
        here, plain = self._results(self._here), self._results(self._run)
        tests = here.keys() & plain.keys() if self._changed else here.keys() | plain.keys()
        unexplained = {test for test in tests if here.get(test) != plain.get(test)}
        causes: dict[str, str] = {}
        for shell, explain in self._experiments():
            if unexplained:
                results = self._results(self._run_with(shell))
                explained = {test for test in unexplained if results.get(test) == plain.get(test)}
                causes |= dict.fromkeys(explained, explain() if explained else "")
                unexplained -= explained
        causes |= dict.fromkeys(unexplained, self._files_of_the_checkout() if unexplained else "")
        return Comparison(sorted(self._here.failing & self._run.failing), causes)

    def describe(self, comparison: Comparison) -> Iterator[str]:
        """Every test that differs, under its cause."""
        here, plain, groups = self._results(self._here), self._results(self._run), defaultdict(list)
        for test, cause in sorted(comparison.differing.items()):
            groups[cause].append(test)
        for cause, tests in groups.items():
            yield f"These differ from a plain run in {self.place}, because {cause}:"
            for test in tests:
                theirs, ours = (results.get(test, "not run") for results in (plain, here))
                yield f"  {test}: {theirs} there, {ours} under autofix"

    def _results(self, run: Run) -> Mapping[str, Status]:
        if self._here.has_results:
            return run.tests
        return {WHOLE_CHECK: Status.FAILED if run.code and not run.has_results else Status.PASSED}

    def _in_the_checkout(self) -> Run | None:
        """None if the check would change files or run an agent's code there, or cannot start."""
        git = self._git
        own = read_commits(git, "HEAD", "--not", self._base) if git.resolve("HEAD") else []
        # Some test runners, such as Vitest, follow the links to worktrees.
        links = [path for path in issue_file(git, "").iterdir() if path.is_symlink()]
        for link in (link for link in links if link.resolve() == self._worktree.path.resolve()):
            link.unlink()
        has_others = any(link.is_symlink() for link in links)
        if self._here.rewrote or has_others or any(commit.is_ours for commit in own):
            return None
        added = {"PYTHONDONTWRITEBYTECODE": "1"}
        shell = replace(self._with_no_sandbox, directory=git.root, added=added)
        run = execute(shell, git, self._command, self._paths)
        return (
            run
            if run.has_results
            or not (run.code or self._command.writes_junit or self._here.has_results)
            else None
        )

    def _run_with(self, shell: Shell, *, with_ignored_files: bool = False) -> Run:
        worktree = self._worktree
        worktree.prepare(worktree.base_tree, self._command.install)
        for name in advice.missing_ignored_files(self._git, shell) if with_ignored_files else ():
            if (worktree.path / name).parent.is_dir():
                (worktree.path / name).symlink_to(self._git.root / name)
        beside = neighbours.missing(self._git.root, worktree.path) if with_ignored_files else []
        with neighbours.linked(self._git.root, worktree.path, beside):
            return execute(shell, self._git, self._command, self._paths)

    @property
    def _paths(self) -> list[str]:
        return [change.path for change in self._command.covers]

    def _experiments(self) -> Iterator[tuple[Shell, Callable[[], str]]]:
        """Each is more like a plain run than the one before."""
        shell = self._worktree.shell
        yield shell, lambda: "they are flaky: a second run under autofix gave the other result"
        if advice.withheld_variables(shell):
            yield self._with_variables, self._variables
        if shell.sandbox and shell.sandbox.strict:
            cause = 'the network is closed. Name each "host:port" that they use in "sandbox_hosts"'
            yield replace(self._with_variables, access=Access(any_host=True)), lambda: cause
        if shell.sandbox:
            yield self._with_no_sandbox, self._paths_of_the_sandbox

    def _variables(self) -> str:
        shell = self._worktree.shell
        named, withheld = (
            advice.named_variables(shell, self._text),
            advice.withheld_variables(shell),
        )
        names = listed(named or self._mentioned(withheld) or withheld, 20)
        return f'they need a variable that is withheld ({names}). Name it in "sandbox_env"'

    def _paths_of_the_sandbox(self) -> str:
        shell = self._worktree.shell
        assert shell.sandbox
        stores = {path.name: path for path in places.find(*places.LOGINS)}
        hidden = [
            name for name, path in stores.items() if name[0] == "." and shell.sandbox.hides(path)
        ]
        likely = [str(stores[name]) for name in self._mentioned(hidden)]
        names = listed(advice.named_hidden_paths(shell, self._text) or likely)
        as_root = ". Or they notice that root has no privileges there" if os.getuid() == 0 else ""
        return (
            f"they need a path or socket that the sandbox closes{names and f' (perhaps {names})'}. "
            'Name it in "sandbox_readable" or "sandbox_writable"'
            f"{as_root}"
        )

    def _files_of_the_checkout(self) -> str:
        git, shell = self._git, self._worktree.shell
        self._worktree.prepare(self._worktree.base_tree, self._command.install)
        ignored = advice.named_ignored_files(git, shell, self._text)
        missing = advice.missing_ignored_files(git, shell)
        missing = [name for name in missing if not _NEVER_NEEDED.search(name)]
        named = advice.named_neighbours(git, shell, self._text)
        beside = [f"../{name}" for name in neighbours.missing(git.root, shell.directory)]
        beside = named or self._mentioned(beside)
        ignored = ignored or self._mentioned(missing) or ([] if beside else missing)
        causes = ["it is in another folder and has its own installed packages"]
        if self._changed:
            causes.insert(0, f"it differs from the base in {listed(self._changed)}")
        if ignored:
            causes.insert(0, f'it has ignored files ({listed(ignored)}), which "copy" hands over')
        if beside:
            opens = f'it has {listed(beside)} beside it, which "sandbox_readable" opens'
            causes.insert(0 if named else -1, opens)
        return f"the checkout is not like a worktree: {'; or '.join(causes)}"

    @property
    def _text(self) -> str:
        return f"{self._command.run}\n{self._here.output}"

    def _mentioned(self, names: list[str]) -> list[str]:
        """Those that the project's files mention."""
        words = {name.rstrip("/").rpartition("/")[2]: name for name in names}
        grep = ("grep", "-IFwoh", "-f", "-", self._base, "--", ":!*ignore")
        found = self._git.attempt(*grep, stdin="\n".join(words))[1].splitlines() if words else []
        return [name for word, name in words.items() if word in found]


def _is_ours(project: Project, name: str) -> bool:
    return name in (FILE_NAME, project.config.backlog, *DEFAULT_PLACES)
