"""Tells what an HTTP response from GitHub is: a value, a refusal, a rate limit or a fault."""

import json
import re
from collections.abc import Callable, Mapping
from functools import cache
from time import time
from typing import Any, NamedTuple, TypeVar, cast

from pydantic import TypeAdapter

from autofix import secrets
from autofix.errors import Outage, ServiceError

T = TypeVar("T")

_ADVICE = {
    "not permitted to create": (
        'Turn on "Allow GitHub Actions to create and approve pull requests" under '
        "Settings > Actions > General, or use another token."
    ),
    "not accessible by": (
        "Give the token write access to contents and pull requests. "
        "`heal ci` also reads actions and checks."
    ),
    "saml": "Authorise the token for the organisation's single sign-on.",
    "no commits between": "The base already holds this change.",
    "head invalid": "Check that forge.repo names the repo that the branch was pushed to.",
    "base invalid": "Check that the base branch exists on GitHub.",
}

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Refusal(ServiceError):
    """GitHub understood a request and said no."""

    def __init__(self, request: str, status: int, words: str) -> None:
        self.status, self._words = status, words.lower()
        advice = [text for phrase, text in _ADVICE.items() if self.says(phrase)]
        super().__init__(" ".join([f"GitHub refused {request} ({status}): {words}.", *advice]))

    def says(self, phrase: str) -> bool:
        return phrase in self._words


class Fault(Exception):
    """No usable reply came, so the request may or may not have taken effect."""


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def words(self) -> str:
        """What GitHub says is wrong, on one line."""
        try:
            data = json.loads(self.text)
            details = [_detail(error) for error in data.get("errors") or []]
            words = ": ".join(filter(None, [data.get("message"), "; ".join(details)]))
        except (ValueError, AttributeError, TypeError):
            return "a reply that is not from GitHub's API; check forge.api_url and any proxy"
        return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", secrets.mask(words))[:500].rstrip(". ")

    @property
    def rate_limit(self) -> float | None:
        """The seconds that GitHub asks us to stay away, if this is a rate limit."""
        if self.status not in (403, 429):
            return None
        after, reset = (self.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
        if after.isdecimal():
            return max(int(after), 1)
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time(), 0) + 1
        return 60 if self.status == 429 or re.search("rate limit|abuse", self.words) else None


def read(shape: type[T], request: str, reply: Response) -> T:
    if reply.status == 401:
        raise Outage(
            f"GitHub rejects the token (401: {reply.words}). It is wrong, expired or revoked: "
            "set a new one in GITHUB_TOKEN."
        )
    if reply.status >= 500 or reply.status == 408:
        raise Fault(f"HTTP {reply.status}")
    if shape is Response and reply.status < 400:
        return cast(T, reply)
    if reply.status >= 300:
        raise Refusal(request, reply.status, reply.words)
    try:
        value: T = _adapter(shape).validate_python(json.loads(reply.text or "null"))
    except ValueError:
        raise Fault(
            "the reply is not from GitHub's API (check forge.api_url and any proxy)"
        ) from None
    return value


def _detail(error: Any) -> str:
    if isinstance(error, str):
        return error
    return str(error.get("message") or f"{error.get('field')} {error.get('code')}")
