"""Calls git with no hook, no prompt, and none of the user's settings that would change a tree."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Self

from autofix import secrets
from autofix.errors import AutofixError
from autofix.workspace import marks, process
from autofix.workspace.cat_file import CatFile
from autofix.workspace.git_config import ENVIRONMENT, SETTINGS, as_environment
from autofix.workspace.locks import locked

# Set when autofix is started from a hook or an alias; they would redirect every call.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(AutofixError):
    def __init__(self, command: str, said: str, code: int | None = None) -> None:
        self.code = code
        lines = (line.strip() for line in secrets.mask(said).splitlines())
        self.said = " ".join(line for line in lines if line and not line.startswith("hint:"))[:800]
        super().__init__(f"git {command} failed: {self.said}")


class _MissingObject(GitError):
    pass


class Git:
    """Runs git in one repository, from any thread. Its text keeps bytes that are not UTF-8."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root = root
        """The user's checkout."""
        self.folder = folder
        """The git directory that all worktrees share."""
        self._settings: list[tuple[str, str]] = []
        self._program = shutil.which("git") or "git"
        self._lock = threading.Lock()
        self._reader: CatFile | None = None
        self.timeout = 900.0
        self.configure(*SETTINGS.items())

    @classmethod
    def discover(cls, start: Path) -> Self:
        for name in _LOCATION_VARIABLES:
            os.environ.pop(name, None)
        command = ("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        try:
            top, folder = cls(start, start)(*command).split("\n")
        except GitError as error:
            raise AutofixError(
                f"{start} is not in a git checkout ({error.said}). Go to one, or pass -C DIR."
            ) from error
        except ValueError as error:
            raise AutofixError("the git on PATH does not answer as git does. Mend it.") from error
        if checkout := marks.existing_checkout_of(Path(top)):
            return cls.discover(checkout)
        return cls(Path(top), Path(folder))

    def __call__(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        """Runs git and returns its output, less the last newline. Raises if it fails."""
        code, out, errors = self.attempt(*args, stdin=stdin, env=env)
        if code:
            raise GitError(_subcommand(args), errors or out or f"exit status {code}", code)
        return out.removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        """Runs git and returns its output, or None if it answers no with exit status 1."""
        code, out, errors = self.attempt(*args)
        if code not in (0, 1):
            raise GitError(args[0], errors)
        return None if code else out.removesuffix("\n")

    def attempt(
        self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None
    ) -> tuple[int, str, str]:
        """Runs git and returns its exit status, output and error output."""
        with tempfile.TemporaryFile() if stdin else nullcontext() as source:
            if source:
                source.write(to_bytes(stdin))
                source.seek(0)
            child = self._start(args, env or {}, source or subprocess.DEVNULL, subprocess.PIPE)
        out, errors = _wait(child, _subcommand(args), self.timeout)
        return child.returncode, to_text(out), errors.decode(errors="replace")

    def _start(
        self, args: Sequence[str], env: Mapping[str, str], stdin: IO[bytes] | int, stderr: int
    ) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                [self._program, *args],
                cwd=self.root,
                env={**self._environment, **env},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                # This keeps ssh and gpg away from the terminal, and Ctrl-C away from git.
                start_new_session=True,
            )
        except OSError as error:
            advice = "Install git 2.39 or later, on PATH."
            raise AutofixError(f"git cannot be run ({error}). {advice}") from error

    def resolve(self, name: str) -> str | None:
        """Returns the SHA of an object, or None if there is no such object."""
        with suppress(_MissingObject):
            return None if "\n" in name else self._cat_file("info", name)[0]
        return None

    def branches(self, namespace: str, *filters: str) -> dict[str, str]:
        """Returns the commit of each branch under `namespace`, such as `refs/heads/`."""
        lines = self("for-each-ref", "--format=%(refname) %(objectname)", *filters, namespace)
        return dict(line.removeprefix(namespace).split(" ") for line in lines.split("\n") if line)

    def set_branch(self, branch: str, commit: str | None) -> None:
        if commit:
            self("update-ref", f"refs/heads/{branch}", commit)
        else:
            self("update-ref", "-d", f"refs/heads/{branch}")

    def move_branch(self, branch: str, commit: str, old: str | None) -> bool:
        """Moves the branch if it is still at `old` (None: absent). Returns whether it did."""
        return self.attempt("update-ref", f"refs/heads/{branch}", commit, old or "")[0] == 0

    def is_ancestor(self, commit: str, of: str) -> bool:
        return commit == of or self.attempt("merge-base", "--is-ancestor", commit, of)[0] == 0

    def size(self, sha: str) -> int:
        return self._cat_file("info", sha)[1]

    def read(self, sha: str) -> bytes:
        return self._cat_file("contents", sha)[2]

    def tree_of(self, commit: str) -> str:
        return self.read(commit).split(maxsplit=2)[1].decode()

    def is_child(self, commit: str, of: str) -> bool:
        return self.read(commit).split(b"\n")[1] == f"parent {of}".encode()

    def diff(self, old: str, new: str, *options: str) -> str:
        """Returns the patch between two commits or trees, as `git diff-tree` options ask."""
        output = self("diff-tree", "-r", *options, old, new, "--")
        return f"{output}\n" if output else ""

    def _cat_file(self, verb: str, name: str) -> tuple[str, int, bytes]:
        """Asks a long-lived `git cat-file` for an object's SHA, size and, if asked, contents."""
        with self._lock:
            if not self._reader:
                command = ("cat-file", "--batch-command")
                self._reader = CatFile(
                    self._start(command, {}, subprocess.PIPE, subprocess.DEVNULL)
                )
            try:
                found = self._reader.ask(verb, to_bytes(name), self.timeout)
            except BaseException as error:
                self._stop_reader()  # The rest of this reply would be taken for the next.
                if isinstance(error, OSError):
                    raise GitError("cat-file", f"{error}, at `{verb} {name}`") from error
                raise
        if not found:
            raise _MissingObject("cat-file", f"the object {name} is missing")
        return found

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Locks the repository, since git cannot list worktrees or fetch while one is added."""
        with locked(self.folder / "autofix" / "locks" / "repository"):
            # We add ours under this lock, so one that is still half added was left by a kill.
            for note in self.folder.glob("worktrees/*/locked"):
                if marks.is_half_added(note.parent):
                    shutil.rmtree(note.parent, ignore_errors=True)
            yield

    def ignore(self, pattern: str) -> None:
        """Keeps a file of ours out of `git status` without touching a tracked file."""
        exclude = self.folder / "info" / "exclude"
        with self.exclusively():
            exclude.parent.mkdir(exist_ok=True)
            with exclude.open("a+", encoding="utf-8", errors="surrogateescape") as file:
                file.seek(0)
                if pattern not in file.read().splitlines():
                    file.write(f"\n{pattern}\n")

    def configure(self, *settings: tuple[str, str]) -> None:
        """Adds settings to every later call."""
        self._settings += settings
        inherited = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        environment = {**os.environ, **ENVIRONMENT, process.MARK: process.OWNER}
        environment |= as_environment(self._settings, inherited)
        # In a worktree, a relative entry would lead to the agent's files.
        environment["PATH"] = ":".join(filter(os.path.isabs, os.get_exec_path()))
        self._environment = environment
        with self._lock:  # In a partial clone cat-file fetches, so it needs the token too.
            self._stop_reader()

    def _stop_reader(self) -> None:
        if self._reader:
            self._reader.stop()
        self._reader = None

    __del__ = _stop_reader


def as_pattern(path: str) -> str:
    """Returns a git pattern that matches this text alone."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", path)


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def fields(output: str) -> list[str]:
    """Splits the output of a `-z` command."""
    return output.split("\0")[:-1]


def _subcommand(args: tuple[str, ...]) -> str:
    return next((arg for arg in args if re.fullmatch(r"[a-z][a-z-]*", arg)), args[0])


def _wait(child: subprocess.Popen[bytes], command: str, timeout: float) -> tuple[bytes, bytes]:
    try:
        for _ in process.waiting(timeout):
            with suppress(subprocess.TimeoutExpired):
                return child.communicate(timeout=0.5)
        raise GitError(command, f"no answer in {timeout:g} s (git_timeout)")
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGTERM)
