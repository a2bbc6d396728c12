"""Finds the logins in settings files, to mask them and to make copies without them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from autofix import secrets
from autofix.workspace import places, variables
from autofix.workspace.git import to_text

LARGEST_SETTINGS = 1 << 16
_LOGIN_WORD = r"auth(?!or(?!iz))|token|passw|pass\b|secret|key\b|key_id|credential|extraheader"
_LOGIN_LINE = re.compile(
    rf"""(?i)[\s"'#;-]*(?![\[<])[^\s=]*?(?:{_LOGIN_WORD})\w*["']?(?:\s*[=:]|\s(?=["']))"""
    r"""\s*["']?(?P<value>[^"'\n]*)"""
)
_XML_LOGIN = re.compile(
    r"(?i)(<(?:password|passphrase|value|[\w.]*token)>|key=\"\w*password\" +value=\")([^<\"]*)"
)
_URL_LOGIN = re.compile(r"(?<=://)(?:[^/\s:@]*:)?([^/\s]+)@")
_A_SETTING = re.compile(r"""\s*(?:$|[\[\]<>{}"'/#;-]|[^\s=:]+(?:\s*[=:]|\s+["']))""")
_VARIABLE = re.compile(r"(\w+) *= *[\"']?([^\s\"']+)")
_FORGE_VARIABLE = re.compile(
    r"[ \t]*(?:export +)?(?:(?:GITHUB|GH|GITLAB|GITEA|FORGEJO)_\w*(?:TOKEN|PAT)"
    r"|ACTIONS_\w*TOKEN\w*|AUTOFIX_AUDIT_KEY) *="
)


def read(path: Path) -> str:
    """The text of a settings file, or nothing if it is no small, readable file."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < LARGEST_SETTINGS:
            return to_text(path.read_bytes())
    return ""


def split(text: str) -> tuple[str, list[str]]:
    """The settings of a package manager or of git without their logins, and those logins."""
    kept, found = list[str](), list[str]()
    for line in text.splitlines(keepends=True):
        if login := _LOGIN_LINE.match(line):
            found += login["value"].split()[-1:]
        elif not _A_SETTING.match(line) and not line[0].isspace():
            found.append(line.strip())  # A word by itself may well be a token.
        else:
            found += _URL_LOGIN.findall(line) + [value for _, value in _XML_LOGIN.findall(line)]
            kept.append(_XML_LOGIN.sub(r"\1", _URL_LOGIN.sub(_without_password, line)))
    return "".join(kept), found


def _without_password(login: re.Match[str]) -> str:
    return login[0] if login[0] == "git@" else ""


def remember_the_users(checkout: Path) -> None:
    """Has the logins that a command may come to read masked in output, and refused in a fix."""
    stores = (*places.REGISTRY_LOGINS, *places.REGISTRY_SETTINGS, "~/.aws/credentials")
    for path in places.find(*stores, "~/.git-credentials", "~/.docker/config.json"):
        values = split(read(path))[1]
        secrets.remember(*(v for v in values if len(v) >= 12 and not v.startswith(("/", "~", "$"))))
    for path in (checkout / ".env", checkout / ".env.local"):
        remember_variables(path)


def remember_variables(file: Path) -> None:
    variables.remember_secrets(_VARIABLE.findall(read(file)))


def without_forge_tokens(text: str, withheld: Iterable[str]) -> str:
    """Drops each line that sets a forge's token or holds one of `withheld`."""
    values = [value for value in withheld if len(value) >= 8]
    return "".join(
        line
        for line in text.splitlines(keepends=True)
        if not (_FORGE_VARIABLE.match(line) or any(value in line for value in values))
    )
