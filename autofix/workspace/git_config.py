"""The settings that every git call gets, and the ways to pass settings to git."""

import os
import re

SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.ignoreStat": "false",
    "core.trustCtime": "true",
    "core.checkStat": "default",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "core.warnAmbiguousRefs": "false",
    "core.safecrlf": "false",
    "core.filesRefLockTimeout": "5000",
    "core.packedRefsTimeout": "10000",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
    "worktree.useRelativePaths": "false",
    "log.showSignature": "false",
    "i18n.commitEncoding": "UTF-8",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
}
ENVIRONMENT = {
    # Some of git's messages are read.
    "LANGUAGE": "C",
    "LC_ALL": "C",
    # Nobody is there to answer a prompt.
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GPG_TTY": os.devnull,
}


def as_environment(settings: list[tuple[str, str]], first: int = 0) -> dict[str, str]:
    """Turns git settings into variables, which keeps them out of arguments and off the disk."""
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def as_file_entry(key: str, value: str) -> str:
    section, *middle, name = key.split(".")
    header = f"{section} {_quoted('.'.join(middle))}" if middle else section
    return f"[{header}]\n{name} = {_quoted(value)}"


def _quoted(text: str) -> str:
    """Quotes a value for a git configuration file."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
