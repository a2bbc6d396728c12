"""Builds the bubblewrap command line that contains an agent, setup or a check."""

import logging
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autofix import secrets
from autofix.config import Config
from autofix.errors import AutofixError
from autofix.workspace import process
from autofix.workspace.git import Git, to_bytes, to_text

_ISOLATION = (
    *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--unshare-user", "--unshare-pid", "--unshare-ipc"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--tmpfs", "/tmp", "--tmpfs", "/run"),
)
_LOGINS = (
    *("~/.ssh", "~/.gnupg", "~/.git-credentials", "~/.netrc", "~/.config/hub", "$SSH_AUTH_SOCK"),
    *("~/.config/gh", "$XDG_CONFIG_HOME/gh", "$GH_CONFIG_DIR", "$GNUPGHOME"),
    *("~/.config/git/credentials", "$XDG_CONFIG_HOME/git/credentials"),
)
_PNPM = ("~/.local/share/pnpm", "$PNPM_HOME")
# The folders that each program fills as it installs. Every machine has `sh`.
_CACHES = {
    "sh": ("~/.cache", "$XDG_CACHE_HOME", "$PIP_CACHE_DIR", "$UV_CACHE_DIR"),
    "uv": ("~/.local/share/uv/python",),
    "npm": ("~/.npm", "$npm_config_cache"),
    "pnpm": tuple(f"{home}/{name}" for home in _PNPM for name in ("store", ".tools")),
    "yarn": ("~/.yarn/berry",),
    "bun": ("~/.bun/install/cache",),
    "java": ("~/.m2/repository", "~/.m2/wrapper", "~/.gradle/caches", "~/.gradle/wrapper"),
    "cargo": ("~/.cargo/registry", "~/.cargo/git", "$CARGO_HOME/registry", "$CARGO_HOME/git"),
    "go": ("~/go/pkg", "$GOPATH/pkg", "$GOMODCACHE"),
}


@dataclass(frozen=True)
class Sandbox:
    program: str
    visible: Sequence[Path]
    writable: Sequence[Path]
    covers: Mapping[Path, str]
    """The file that is mounted over each path that holds a secret."""

    def wrap(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        writable: Iterable[Path],
        read_only: Sequence[Path],
    ) -> list[str]:
        # /tmp and /run are private. Whatever the command names there is put back, read-only.
        named = "\0".join([*argv, *env.values(), *map(str, self.visible), str(Path(__file__))])
        visible = {
            *re.findall(r"(?<![\w.])/tmp/[^/\0\s:;'\"]+", named),
            *(entry for entry in env.get("PATH", "").split(":") if entry.startswith("/run/")),
            *map(str, self.visible),
        }
        # Later mounts win.
        mounts = []
        for name in sorted(visible):
            mounts += ["--ro-bind-try", name, name]
        for path in map(Path.resolve, (*self.writable, *writable)):
            mounts += ["--bind-try", str(path), str(path)]
        for path in read_only:
            _create_if_missing(path)
            mounts += ["--ro-bind-try", str(path.resolve()), str(path.resolve())]
        for path, cover in self.covers.items():
            if path.is_dir():
                mounts += ["--tmpfs", str(path)]
            elif path.exists():
                mounts += ["--ro-bind", cover, str(path)]
        return [self.program, *_ISOLATION, *mounts, "--chdir", str(cwd), "--", *argv]


def open_sandbox(config: Config, git: Git, hidden: Iterable[Path]) -> Sandbox | None:
    if config.sandbox == "off":
        return None
    program = shutil.which("bwrap")
    problem = "bubblewrap (bwrap) is not installed"
    if program:
        argv = [program, *_ISOLATION, "--", "/bin/sh", "-c", ":"]
        probe = process.run(argv, cwd=Path("/"), timeout=20)
        if probe.ok:
            visible = (git.root, git.folder, Path("/etc/resolv.conf").resolve())
            writable = [git.root / path for path in expand(config.sandbox_writable)]
            covers = {path.resolve(): os.devnull for path in (*hidden, *expand(_LOGINS))}
            return Sandbox(program, visible, writable, covers | _configs_without_logins(git))
        problem = f"bubblewrap cannot start ({probe.last_line})"
    if config.sandbox == "on":
        raise AutofixError(f'sandbox = "on", but {problem}. Install it, or set sandbox = "auto".')
    logging.getLogger("autofix").warning(
        f'{problem}, so agents and checks run with no sandbox. sandbox = "off" silences this.'
    )
    return None


def package_caches() -> list[Path]:
    """Returns the cache folders. Makes those of installed programs, so they can be mounted."""
    for program, paths in _CACHES.items():
        if shutil.which(program):
            for path in expand(paths):
                with suppress(OSError):
                    path.mkdir(parents=True, exist_ok=True)
    return expand(path for paths in _CACHES.values() for path in paths)


def expand(paths: Iterable[str]) -> list[Path]:
    """Fills in `~` and variables. A path with an unset variable is left out."""
    filled = (os.path.expandvars(path) for path in paths)
    return [Path(path).expanduser() for path in filled if path and "$" not in path]


def _create_if_missing(path: Path) -> None:
    """Makes an empty file or folder, since only what exists can be mounted read-only."""
    with suppress(OSError):  # It exists, or cannot be made inside the sandbox either.
        path.parent.mkdir(parents=True, exist_ok=True)
        if "." not in path.name:
            path.mkdir()
            return
        with path.open("x") as file:
            file.write("{}\n" if path.suffix == ".json" else "")


def _configs_without_logins(git: Git) -> dict[Path, str]:
    """Copies each git config that has a token, as in a URL or `http.extraheader`, without it."""
    origins = re.findall(r"(?:^|\0)file:([^\0]+)", git("config", "--list", "-z", "--show-origin"))
    covers = {}
    for number, origin in enumerate(dict.fromkeys(origins)):
        path = (git.root / origin).resolve()
        text = to_text(path.read_bytes()) if path.is_file() else ""
        clean = secrets.mask(re.sub(r"(?im)^\s*extraheader\s*=.*$", "", text))
        if clean != text:
            cover = git.folder / "autofix" / f"config-{number}-without-logins"
            cover.write_bytes(to_bytes(clean))
            covers[path] = str(cover)
    return covers
