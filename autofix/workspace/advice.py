"""Tells which setting opens what a failed command seems to have missed."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from autofix.text import listed
from autofix.workspace import neighbours
from autofix.workspace.git import Git
from autofix.workspace.ignored import ignored_paths
from autofix.workspace.sandbox.view import paths_in
from autofix.workspace.shell import Shell

_NO_NETWORK = re.compile(
    r"(?i)connection ?refused|ECONNREFUSED|network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND"
    r"|name resolution|(?:could ?n[o']t|failed to|unable to) (?:resolve host|connect)"
    r"|no such host|UnknownHost|name or service not known"
)
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
PORT_IN_USE = re.compile(r"(?i)address already in use|EADDRINUSE")
_MOST_PATHS = 2000


def likely_causes(git: Git, shell: Shell, text: str) -> Iterator[str]:
    """What `text`, a command and its output, names of that which the command does not get."""
    if names := named_variables(shell, text):
        yield f'{listed(names)} is withheld: name it in "sandbox_env"'
    if names := named_ignored_files(git, shell, text):
        yield (
            f"{listed(names)} is ignored by git, so only the checkout has it: "
            'name it in "copy", or make it with "setup"'
        )
    if names := named_neighbours(git, shell, text):
        yield f'{listed(names)} is beside the checkout alone: name it in "sandbox_readable"'
    if PORT_IN_USE.search(text):
        yield "a port that it needs is in use by another program"
    if not shell.sandbox:
        return
    if paths := named_hidden_paths(shell, text):
        yield f'the sandbox hides {listed(paths)}: name it in "sandbox_readable"'
    if _READ_ONLY.search(text):
        yield 'it writes to a read-only place: name that in "sandbox_writable"'
    if shell.sandbox.strict and not shell.access.any_host and _NO_NETWORK.search(text):
        yield 'the network is closed: name each "host:port" in "sandbox_hosts"'


def general_advice(shell: Shell) -> str:
    """For a failure that names nothing, of a command that may work outside autofix."""
    keys = ['"copy" (ignored files)', '"sandbox_env" (variables)']
    if shell.sandbox:
        keys += ['"sandbox_readable" (paths, sockets)', '"sandbox_writable"']
    if shell.sandbox and shell.sandbox.strict:
        keys += ['"sandbox_hosts"']
    return f"If it works outside autofix, it may need {', '.join(keys[:-1])} or {keys[-1]}"


def withheld_variables(shell: Shell) -> list[str]:
    given = shell.policy.apply(shell.environment, shell.access.variables)
    return sorted(name for name, value in shell.environment.items() if given.get(name) != value)


def named_variables(shell: Shell, text: str) -> list[str]:
    def is_named(name: str) -> bool:
        # A name such as DEBUG or EDITOR is also a word.
        before = r"\b" if "_" in name else r"""(?:["'${]|env\.)"""
        return name in text and bool(re.search(rf"{before}{re.escape(name)}\b", text))

    return [name for name in withheld_variables(shell) if len(name) > 2 and is_named(name)]


def missing_ignored_files(git: Git, shell: Shell) -> list[str]:
    """Those of the checkout that the worktree lacks. A folder ends in a slash."""
    ours = (git.root / ".worktree", git.root / ".github_token")
    paths = (path for path in ignored_paths(git) if path.is_relative_to(git.root))
    names = ((path, str(path.relative_to(git.root))) for path in paths if path not in ours)
    return [
        f"{name}/" if path.is_dir() else name
        for path, name in names
        if not os.path.lexists(shell.directory / name)
    ]


def named_ignored_files(git: Git, shell: Shell, text: str) -> list[str]:
    text = text.replace(f"{shell.directory}/", " ").replace(f"{git.root}/", " ")

    def is_named(name: str) -> bool:
        end = "" if name.endswith("/") else r"(?![\w/-]|\.\w)"
        return name in text and bool(
            re.search(rf"(?:(?<![\w./-])|\./){re.escape(name)}{end}", text)
        )

    return list(filter(is_named, missing_ignored_files(git, shell)))


def named_neighbours(git: Git, shell: Shell, text: str) -> list[str]:
    above = rf"(?:\.\.|{re.escape(str(shell.directory.parent))})/"
    names = (name for name in neighbours.missing(git.root, shell.directory) if name in text)
    return [f"../{name}" for name in names if re.search(rf"{above}{re.escape(name)}\b", text)]


def named_hidden_paths(shell: Shell, text: str) -> list[str]:
    sandbox, home = shell.sandbox, shell.environment.get("HOME", "/")
    text = re.sub(r"(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: home, text)
    names = list(dict.fromkeys(name.rstrip(".]") for name in paths_in([text])))
    pool = shell.directory.parent.parent
    paths = (path for path in map(Path, names[:_MOST_PATHS]) if not path.is_relative_to(pool))
    hidden = (path for path in paths if sandbox and sandbox.hides(path))
    return [re.sub(rf"^{re.escape(home)}/", "~/", str(path)) for path in hidden]
