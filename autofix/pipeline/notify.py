"""Notifications through Apprise: P0 at once, the rest as one digest. A failure fails nothing."""

import logging
import os
import re
import threading
import time
from collections.abc import Sequence

from autofix import escaping, secrets
from autofix.model import Alert
from autofix.text import log

_PATIENCE = 30
"""Seconds for one message. Apprise times each read, which an endpoint can keep alive for ever."""
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def credentials(urls: Sequence[str]) -> list[str]:
    """The values of the variables that the URLs name."""
    return [os.environ.get(name, "") for url in urls for name in _VARIABLE.findall(url)]


class Notifier:
    def __init__(self, urls: Sequence[str], project: str) -> None:
        self._urls, self._project = urls, project
        self._digest: list[str] = []
        values = credentials(urls)
        # A short value is as likely a user or a host, which a fix may well mention.
        secrets.remember(*map(_expand, urls), *(value for value in values if len(value) >= 16))

    def alert(self, priority: Alert, text: str) -> None:
        if priority == Alert.P0:
            self._send(f"[P0] autofix: {self._project}", text, "failure")
        else:
            self._digest.append(f"[{priority}] {text}")

    def send_digest(self, summary: str = "") -> None:
        lines, self._digest = [*self._digest, *filter(None, [summary])], []
        if lines:
            self._send(f"autofix: {self._project}", "\n".join(lines), "info")

    def _send(self, title: str, body: str, kind: str) -> None:
        problems: dict[str, str | None] = {}

        def deliver(url: str) -> None:
            try:
                problems[url] = _deliver(url, escaping.line(title), escaping.text(body), kind)
            except Exception as error:  # Its text may quote the URL.
                problems[url] = f"Apprise raised {type(error).__name__}"

        threads = [threading.Thread(target=deliver, args=[url], daemon=True) for url in self._urls]
        deadline = time.monotonic() + _PATIENCE
        for thread in threads:
            thread.start()
        for number, (url, thread) in enumerate(zip(self._urls, threads, strict=True), 1):
            thread.join(max(deadline - time.monotonic(), 0))
            if problem := problems.get(url, f"no answer in {_PATIENCE} s"):
                # The URL is a credential, so it is named by its place.
                log.warning(f"notification {number} of notify.urls was not sent: {problem}")


def _deliver(url: str, title: str, body: str, kind: str) -> str | None:
    if unset := [name for name in _VARIABLE.findall(url) if not os.environ.get(name)]:
        return f"{unset[0]} is not set"
    import apprise

    logging.getLogger("apprise").disabled = True
    # For its own time limit Apprise starts threads, which would hold up our exit.
    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, service_timeout=0))
    if not service.add(_expand(url)):
        return "Apprise does not know this URL"
    sent = service.notify(
        body, title, notify_type=apprise.NotifyType(kind), body_format=apprise.NotifyFormat.TEXT
    )
    return None if sent else "the service refused it or did not answer"


def _expand(url: str) -> str:
    return _VARIABLE.sub(lambda found: os.environ.get(found[1], found[0]).strip(), url)
