"""Finds the logins in settings files, to mask them and to make copies without them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from autofix import secrets
from autofix.workspace import places, variables
from autofix.workspace.git import to_text

LARGEST_SETTINGS = 1 << 16
_KEY = r"auth|authident|token|passw[a-z]*|pass|secret|[\w-]key|key_id|extraheader"
_LOGINS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<=://)(?!git@)(?:[^/\s:@]*:)?(?P<login>[^/\s]+)@",
        r"(?P<before>https?://\S+?)/t/(?P<login>[\w-]{16,})",  # As conda has it.
        r"(?s)(?P<before><(?P<tag>password|passphrase|value|[\w.]*token)>)(?P<login>.*?)"
        r"(?=</(?P=tag)>)",
        r'(?P<before>key="\w*password" +value=")(?P<login>[^"]*)',
        rf"""(?P<before>(?:{_KEY})["']?[ \t]*(?:[=:]|[ \t](?=["']))[ \t]*+["']?+)"""
        r"""(?!true\b|false\b)(?P<login>[^\n"'\\\[{]+)""",
        r"(?m)^(?P<login>\w[^\n=:\"'<>]*)$",  # A line that sets nothing may well be a token.
    )
)
_NO_SECRET = re.compile(r".{,11}|[/~$].*|[A-Z]?[a-z]+\W?")
"""Too short, a path, a variable, or a word of a comment."""
_VARIABLE = re.compile(r"(\w+) *= *[\"']?([^\s\"']+)")
_FORGE_VARIABLE = re.compile(
    r"(?m)^[ \t]*(?:export +)?(?:(?:GITHUB|GH|GITLAB|GITEA|FORGEJO)_\w*(?:TOKEN|PAT)"
    r"|ACTIONS_\w*TOKEN\w*|AUTOFIX_(?:AUDIT|APP)_KEY) *="
    r"(?:.*-----BEGIN[^-]*-----[^-]*-----END)?.*\n?"  # An app's key may span lines.
)


def read(path: Path) -> str:
    """The text of a settings file, or nothing if it is no small, readable file."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < LARGEST_SETTINGS:
            return to_text(path.read_bytes())
    return ""


def split(text: str) -> tuple[str, list[str]]:
    """The settings of a package manager or of git without their logins, and those logins."""
    found = []

    def remove(match: re.Match[str]) -> str:
        found.extend(re.findall(r"[^\s;<>\[\]]+", match["login"]))
        return match.groupdict().get("before", "")

    for pattern in _LOGINS:
        text = pattern.sub(remove, text)
    return text, found


def remember_the_users(checkout: Path) -> None:
    """Has the logins that a command may come to read masked in output, and refused in a fix."""
    stores = (*places.REGISTRY_LOGINS, *places.REGISTRY_SETTINGS, "~/.aws/credentials")
    for path in places.find(*stores, "~/.git-credentials", "~/.docker/config.json"):
        values = split(read(path))[1]
        secrets.remember(*(v for v in values if not _NO_SECRET.fullmatch(v)))
    for path in (checkout / ".env", checkout / ".env.local"):
        remember_variables(path)


def remember_variables(file: Path) -> None:
    variables.remember_secrets(_VARIABLE.findall(read(file)))


def without_forge_tokens(text: str, withheld: Iterable[str]) -> str:
    """Drops each line that sets a forge's token or holds one of `withheld`."""
    values = [value for value in withheld if len(value) >= 8]
    return "".join(
        line
        for line in _FORGE_VARIABLE.sub("", text).splitlines(keepends=True)
        if not any(value in line for value in values)
    )
