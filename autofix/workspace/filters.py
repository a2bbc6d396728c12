"""Has git run the user's filters from the checkout, in the sandbox, and never from a worktree.

A filter such as `python -m nbstripout` would otherwise load whatever the agent has written. In
the checkout it also finds what it keeps in the git folder, as git-crypt does its key.
"""

import os
import re
import shlex
from dataclasses import replace
from functools import lru_cache

from autofix.workspace.access import Access
from autofix.workspace.git import Git, fields
from autofix.workspace.sandbox.view import filter_keys
from autofix.workspace.shell import Shell

# LFS runs no code of the repository, and needs the forge and the worktree's own files.
_LFS = re.compile(r"(?:/\S*/)?git[- ]lfs [\w %-]+")


def filter_options(git: Git, shell: Shell) -> list[str]:
    """The `-c` options that replace each filter's command."""
    access = Access(logins=filter_keys(git)) if _filters(git) else Access()
    shell = replace(
        shell, directory=git.root, access=access, added={}, private=None, read_only=True
    )
    options = []
    for key, line in _filters(git).items():
        takes_a_path = not key.endswith(".process")
        if takes_a_path:
            line = re.sub("%[%f]", lambda found: '"$1"' if found[0] == "%f" else "%", line)
        argv, env = shell.command(["/bin/sh", "-c", line, "sh"])
        words = ["env", "-i", *(_passed_on(name, value) for name, value in env.items())]
        command = f"cd {shlex.quote(str(git.root))} && exec {' '.join(words)} {shlex.join(argv)}"
        if shell.sandbox:  # With all its mounts it may be too long for a setting.
            script = shell.sandbox.as_file(f'{command} "$@"\n')
            command = shlex.join(["/bin/sh", str(script)])
        if takes_a_path:
            command = f"{command.replace('%', '%%')} %f"
        options += ["-c", f"{key}={command}"]
    return options


def _passed_on(name: str, value: str) -> str:
    """By name if it can be, since anyone on the machine can read a command line."""
    if name.isidentifier() and os.environ.get(name) == value:
        return f'{name}="${name}"'
    return shlex.quote(f"{name}={value}")


@lru_cache(maxsize=4)
def _filters(git: Git) -> dict[str, str]:
    listing = git.maybe("config", "-z", "--get-regexp", r"^filter\..+\.(clean|smudge|process)$")
    settings = {key: line for key, _, line in (s.partition("\n") for s in fields(listing or ""))}
    return {key: line for key, line in settings.items() if line and not _LFS.fullmatch(line)}
