"""The remote: its address, its base branch, and fetching and pushing."""

import base64
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from autofix import secrets
from autofix.config import Config
from autofix.errors import AutofixError, Outage, ServiceError
from autofix.workspace import process
from autofix.workspace.git import Git, GitError, to_bytes, to_text

_SECONDS_BETWEEN_PUSHES = 0.2
_RETRY_PAUSES = (0.5, 2, None)
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")
_DENIED = re.compile(
    r"could not read Username|Authentication failed|Permission denied|error: 40[134]"
    r"|not found|does not appear to be a git repository|Host key verification",
)


class PushRejected(GitError, ServiceError):
    """The remote refused a push, by a rule or because someone else has pushed since we looked."""


@dataclass(frozen=True, slots=True)
class Address:
    scheme: str
    """`ssh`, `https`, `http`, `git`, or `file` for a path."""
    host: str = ""
    port: int | None = None
    path: str = ""

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + (f":{self.port}" if self.port else "")


def parse_address(url: str) -> Address:
    if scp := re.fullmatch(r"(?:[^/@]+@)?([^/:]+):(?!//)(.*)", url):
        return Address("ssh", scp[1], None, scp[2])
    try:
        parts = urlsplit(url if "://" in url else "file:")
        scheme = "ssh" if "ssh" in parts.scheme else parts.scheme
        if scheme != "ssh":
            # A token may stand in place of the user's name, which is never this long.
            user = parts.username if parts.username and len(parts.username) >= 30 else ""
            secrets.remember(unquote(parts.password or ""), parts.password or "", user)
        return Address(scheme, parts.hostname or "", parts.port, parts.path)
    except ValueError as error:
        raise AutofixError(f"the remote's URL {secrets.mask(url)} is not valid") from error


def folders_of(branch: str) -> list[str]:
    """The names that no other branch can have while this one exists."""
    return [str(folder) for folder in PurePosixPath(branch).parents[:-1]]


class Remote:
    """Fetches and pushes. In a repository with no remote, local branches count as pushed."""

    def __init__(self, git: Git, config: Config) -> None:
        self._git, self._config = git, config
        self._waiting, self._pushing = deque[tuple[str, str]](), threading.Lock()
        self._fetching, self._next_push, self._last_fetch = threading.Lock(), 0.0, 0.0
        self._token: Callable[[], str] = lambda: ""
        self._sent_token = ""
        names = git("remote").split()
        if config.remote not in names and (names or "remote" in config.model_fields_set):
            raise AutofixError(
                f'there is no git remote "{config.remote}" (found: {", ".join(names) or "none"}). '
                'Set "remote" in autofix.toml.'
            )
        self.name = config.remote if names else None
        self._refs = f"refs/remotes/{self.name}/" if self.name else "refs/heads/"
        self._last_base = git.folder / "autofix" / "base-v1"
        if self.name:  # A mirror would refuse to push one branch.
            git.configure((f"remote.{self.name}.mirror", "false"))
        self.base = config.base or self._last_known_base()
        """The branch that fixes start from and are proposed to."""

    @property
    def base_name(self) -> str:
        return f"{self.name}/{self.base}" if self.name else self.base

    @cached_property
    def addresses(self) -> list[Address]:
        """Returns the URL as configured, and as `insteadOf` rewrites it to fetch and to push."""
        if not self.name:
            return []
        urls = (
            self._git.maybe("config", f"remote.{self.name}.url") or "",
            self._git("remote", "get-url", self.name),
            self._git("remote", "get-url", "--push", self.name),
        )
        return [parse_address(url) for url in dict.fromkeys(urls)]

    def authenticate(self, token: Callable[[], str]) -> None:
        """`token` is asked before each use of the network, since it may have been renewed."""
        self._token = token
        self._renew_login()

    def _renew_login(self) -> None:
        if (token := self._token()) == self._sent_token:
            return
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        secrets.remember(login)
        for origin in {a.origin for a in self.addresses if a.scheme in ("http", "https")}:
            # The empty values drop the header and the helpers that are already configured.
            self._git.configure(
                (f"http.{origin}/.extraheader", ""),
                (f"http.{origin}/.extraheader", f"Authorization: Basic {login}"),
                (f"credential.{origin}.helper", ""),
            )
        self._sent_token = token

    def tip(self, branch: str) -> str | None:
        """Returns the branch's commit on the remote, as last fetched or pushed."""
        return self._git.resolve(self._refs + branch)

    def unmerged(self) -> dict[str, str]:
        """Returns the tip of each branch that is not part of the base."""
        return self._git.branches(self._refs, f"--no-merged={self.base_commit()}")

    def names(self) -> list[str]:
        return list(self._git.branches(self._refs))

    def base_commit(self) -> str:
        if commit := self.tip(self.base):
            return commit
        raise AutofixError(
            f"the base branch {self.base_name} does not exist or has no commit. "
            'Push or fetch it, or set "base" in autofix.toml.'
        )

    def fetch_base(self, *prefixes: str) -> None:
        """Fetches the base, and the branches whose names start with one of `prefixes`."""
        if not self.name:
            return
        # No fetch of a prefix brings a branch that is named as its folder, and so in its way.
        folders = {folder for prefix in prefixes for folder in folders_of(f"{prefix}x")}
        refs = (f"refs/heads/{folder}" for folder in sorted(folders))
        listing = self._call_with_retries("ls-remote", "--symref", self.name, "HEAD", *refs)
        present = folders.intersection(re.findall(r"\trefs/heads/(\S+)", listing))
        for gone in filter(self.tip, folders - present):
            self._git("update-ref", "-d", self._refs + gone)
        if not self._config.base and (head := re.match(r"ref: refs/heads/(\S+)", listing)):
            self.base = head[1]
            self._last_base.parent.mkdir(exist_ok=True)
            self._last_base.write_bytes(to_bytes(self._refs + self.base))
        self.fetch(self.base, *prefixes, *sorted(present))

    def fetch_base_again(self) -> str:
        """Returns the base as it is now. Threads that ask at once share a fetch."""
        asked = time.monotonic()
        with self._fetching:
            if self._last_fetch < asked:
                now = time.monotonic()
                self.fetch(self.base)
                self._last_fetch = now
        return self.base_commit()

    def fetch(self, *prefixes: str) -> None:
        # Patterns, since git takes a missing branch that is named in full for an error.
        if self.name:
            specs = [f"+refs/heads/{prefix}*:{self._refs}{prefix}*" for prefix in prefixes]
            options = ["--quiet", "--prune", "--no-write-fetch-head", "--refmap="]
            options += ["--no-tags", "--no-prune-tags", "--no-recurse-submodules"]
            with self._git.exclusively():
                self._call_with_retries("fetch", *options, self.name, *specs)

    def verify_push(self, branch: str) -> None:
        if self.name:
            refspec = f"+{self.base_commit()}:refs/heads/{branch}"
            self._call_with_retries(*_PUSH, "--dry-run", self.name, refspec)

    def push(self, commit: str, branch: str, *, replacing: str | None, lfs: bool = False) -> None:
        """Moves the branch, provided that it is still at `replacing` (None: that it is absent)."""
        if not self.name:
            return
        if lfs:  # The hook that would upload them is off.
            self._call_with_retries("lfs", "push", self.name, commit)
        ref = f"refs/heads/{branch}"
        lease, refspec = f"--force-with-lease={ref}:{replacing or ''}", f"{commit}:{ref}"
        self._waiting.append((lease, refspec))
        with self._pushing:
            if (lease, refspec) in self._waiting:  # Else another thread has pushed it.
                process.pause(max(self._next_push - time.monotonic(), 0))
                self._next_push = time.monotonic() + _SECONDS_BETWEEN_PUSHES
                # All that has queued up goes in one push. If that fails, each tries alone.
                waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
                if len(waiting) > 1:
                    leases, specs = zip(*waiting, strict=True)
                    self._git.attempt(*_PUSH, *leases, self.name, *specs)
            if self.tip(branch) != commit:
                report = self._call_with_retries(*_PUSH, lease, self.name, refspec)
                if f":{ref}\t" not in report:
                    raise GitError(f"push of {branch}", f"it does not report the branch: {report}")
        if self.tip(branch) != commit:  # A single-branch clone does not track it by itself.
            self._git("update-ref", self._refs + branch, commit)

    def _call_with_retries(self, *args: str) -> str:
        """Runs a git command that uses the network and is safe to repeat."""
        for pause in _RETRY_PAUSES:
            self._renew_login()
            code, out, errors = self._git.attempt(*args)
            if not code:
                break
            if rejected := re.search(r"^!\t\S+:refs/heads/(\S+)\t(.*)", out, re.MULTILINE):
                branch, why = rejected.groups()
                raise PushRejected(f"push of {branch}", f"{why} {errors}")
            if pause is None or _DENIED.search(errors):
                raise Outage(
                    f'cannot reach the remote "{self.name}": {GitError(args[0], errors)} '
                    "Check its URL, the network, its certificate, and the token or SSH key."
                )
            process.pause(pause)
        return out

    def _last_known_base(self) -> str:
        if self.name:
            # The clone's own note of the remote's HEAD goes stale when the branch is renamed.
            target = to_text(self._last_base.read_bytes()) if self._last_base.exists() else ""
            if not (target.startswith(self._refs) and self._git.resolve(target)):
                target = self._git.maybe("symbolic-ref", "--quiet", self._refs + "HEAD") or ""
            if target.startswith(self._refs):
                return target.removeprefix(self._refs)
        current = self._git("branch", "--show-current")
        return next((name for name in ("main", "master", current) if self.tip(name)), "main")
