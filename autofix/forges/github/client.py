"""Sends requests to GitHub: one at a time, paced, and through faults and rate limits."""

import json
import re
import threading
from collections import deque
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from itertools import count, islice
from time import monotonic, time
from typing import Any, NamedTuple, TypeVar, cast

import github
import requests
from pydantic import TypeAdapter

from autofix import secrets
from autofix.errors import AutofixError, Outage
from autofix.text import log
from autofix.workspace.process import pause

T = TypeVar("T")

_TIMEOUT = 10  # GitHub itself ends a request after this long.
_BACK_OFF = (0.5, 1, 2, 4)
_LONGEST_WAIT = 125
_MOST_WAITS = 5
_CONTENT_LIMITS = ((80, 60), (500, 3600))
"""GitHub allows so many writes in so many seconds."""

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


class Refusal(AutofixError):
    """GitHub understood a request and said no."""

    def __init__(self, request: str, status: int, words: str) -> None:
        self.status, self._words = status, words.lower()
        advice = [text for phrase, text in _ADVICE.items() if self.says(phrase)]
        super().__init__(" ".join([f"GitHub refused {request} ({status}): {words}.", *advice]))

    def says(self, phrase: str) -> bool:
        return phrase in self._words


class _Fault(Exception):
    """No usable reply came, so the request may or may not have taken effect."""


class _Reply(NamedTuple):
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


class Client:
    """PyGithub's connection without its retries, which re-send a POST and ignore Ctrl-C."""

    def __init__(self, api_url: str, token: str, write_interval: float) -> None:
        secrets.remember(token)
        if not re.fullmatch(r"[!-~]+", token):
            raise AutofixError("The GitHub token is empty or has stray characters. Copy it again.")
        self.url = secrets.mask(api_url.rstrip("/"))
        try:
            self._requester = github.Github(
                base_url=api_url.rstrip("/"),
                auth=github.Auth.Token(token),
                user_agent="autofix",
                timeout=_TIMEOUT,
                retry=None,
                seconds_between_requests=None,
                seconds_between_writes=None,
            ).requester
        except (ValueError, AssertionError):
            raise AutofixError(f"{self.url} is not a valid URL. Check forge.api_url.") from None
        # PyGithub mixes up the replies of two threads, and GitHub asks for serial requests.
        self._lock = threading.Lock()
        self._limits = ((1, write_interval), *_CONTENT_LIMITS)
        self._writes: deque[float] = deque(maxlen=max(most for most, _ in self._limits))
        self._limited_until = self._silent_until = 0.0
        self._timed_out = False

    def get(self, shape: type[T], path: str) -> T:
        return self._request(shape, "GET", path)[0]

    def get_all(
        self, shape: type[list[T]], path: str, pages: int | None = None, /, **query: str
    ) -> list[T]:
        items: list[T] = []
        for number in islice(count(1), pages):
            page, reply = self._request(
                shape, "GET", path, query={**query, "per_page": 100, "page": number}
            )
            items += page
            if not (page and reply and 'rel="next"' in reply.headers.get("link", "")):
                break
        return items

    def redirect(self, path: str) -> tuple[str | None, str]:
        """Where a download is to be fetched, or else its text."""
        reply = self._request(_Reply, "GET", path)[0]
        return reply.headers.get("location") if reply.status >= 300 else None, reply.text

    def write(
        self,
        shape: type[T],
        verb: str,
        path: str,
        body: Mapping[str, object],
        find: Callable[[], T | None] | None = None,
    ) -> T:
        """A write that does harm when repeated needs `find`, to look for what it may have made."""
        return self._request(shape, verb, path, body=body, paced=True, find=find)[0]

    def graphql(self, query: str, **variables: object) -> Any:
        """For queries, and mutations that are safe to repeat."""
        body = {"query": query, "variables": variables}
        paced = query.startswith("mutation")
        result, reply = self._request(
            dict, "POST", self._requester.graphql_url, body=body, paced=paced
        )
        if reply and result.get("errors"):
            raise Refusal("a GraphQL request", reply.status, reply.words)
        return result.get("data")

    def _request(
        self,
        shape: type[T],
        verb: str,
        path: str,
        *,
        query: dict[str, object] | None = None,
        body: Mapping[str, object] | None = None,
        paced: bool = False,
        find: Callable[[], T | None] | None = None,
    ) -> tuple[T, _Reply | None]:
        name = secrets.mask(f"{verb} {path}")
        delays = list(_BACK_OFF)
        while True:
            try:
                reply = self._send(verb, path, query, body, paced)
                return _read(shape, name, reply), reply
            except _Fault as fault:
                problem = f"{name} at {self.url} keeps failing: {fault}. Try again later."
            delay = delays.pop(0) if delays else None
            pause(delay or 0)
            if find and (found := find()) is not None:
                return found, None
            if delay is None:
                raise Outage(problem)

    def _send(
        self, verb: str, path: str, query: dict[str, object] | None, body: object, paced: bool
    ) -> _Reply:
        """Waits for its turn, outside the lock, and sits out short rate limits."""
        waits: list[float] = []
        while True:
            with self._lock:
                pause(0)
                wait = self._seconds_to_wait(paced)
                if wait <= 0:
                    reply = self._exchange(verb, path, query, body, paced)
                    if (limit := reply.rate_limit) is None:
                        return reply
                    self._limited_until = monotonic() + limit
                    waits.append(limit)
                    if sum(waits) > _LONGEST_WAIT or len(waits) > _MOST_WAITS:
                        raise _rate_limited(limit)
                    log.warning("GitHub's rate limit is reached: waiting %.0f s", limit)
            pause(max(wait, 0))

    def _seconds_to_wait(self, paced: bool) -> float:
        now = monotonic()
        if now < self._silent_until:
            raise Outage(f"{self.url} does not answer. Check the network, or try again later.")
        turns = [
            self._writes[-most] + seconds
            for most, seconds in self._limits
            if paced and len(self._writes) >= most
        ]
        wait = max([self._limited_until, *turns]) - now
        if wait > max(_LONGEST_WAIT, self._limits[0][1] if paced else 0):
            raise _rate_limited(wait)
        return wait

    def _exchange(
        self, verb: str, path: str, query: dict[str, object] | None, body: object, paced: bool
    ) -> _Reply:
        timed_out_before, self._timed_out = self._timed_out, False
        try:
            return _Reply(*self._requester.requestJson(verb, path, query, input=body))
        except requests.Timeout:
            self._timed_out = True
            if timed_out_before:  # Else every waiting thread would sit out its own time-outs.
                self._silent_until = monotonic() + 3 * _TIMEOUT
            raise _Fault(f"no reply in {_TIMEOUT} s") from None
        except OSError as error:
            raise _Fault(secrets.mask(str(_first_cause(error)))) from None
        except (RuntimeError, ValueError, AssertionError) as error:  # A bad redirect or header.
            problem = secrets.mask(str(error))
            raise AutofixError(f"{self.url}: {problem}. Check forge.api_url.") from None
        finally:
            if paced:
                self._writes.append(monotonic())


def _read(shape: type[T], request: str, reply: _Reply) -> T:
    if reply.status == 401:
        raise Outage(
            f"GitHub rejects the token (401: {reply.words}). It is wrong, expired or revoked: "
            "set a new one in GITHUB_TOKEN."
        )
    if reply.status >= 500 or reply.status == 408:
        raise _Fault(f"HTTP {reply.status}")
    if shape is _Reply and reply.status < 400:
        return cast(T, reply)
    if reply.status >= 300:
        raise Refusal(request, reply.status, reply.words)
    try:
        value: T = _adapter(shape).validate_python(json.loads(reply.text or "null"))
    except ValueError:
        raise _Fault(
            "the reply is not from GitHub's API (check forge.api_url and any proxy)"
        ) from None
    return value


def _detail(error: Any) -> str:
    if isinstance(error, str):
        return error
    return str(error.get("message") or f"{error.get('field')} {error.get('code')}")


def _first_cause(error: BaseException) -> BaseException:
    """The plain "Connection refused" under the layers that requests and urllib3 put around it."""
    cause = error.__cause__ or error.__context__
    return error if cause is None or isinstance(cause, AutofixError) else _first_cause(cause)


def _rate_limited(seconds: float) -> Outage:
    until = datetime.fromtimestamp(time() + min(seconds, 1e9), UTC)
    return Outage(f"GitHub's rate limit lasts until {until:%Y-%m-%d %H:%M:%S} UTC. Run again then.")
