"""Notifications through Apprise: P0 at once, the rest as one digest. A failure fails nothing."""

import logging
import os
import re
from collections.abc import Sequence

from autofix import secrets
from autofix.publishing import inert

log = logging.getLogger("autofix")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class Notifier:
    def __init__(self, urls: Sequence[str], project: str) -> None:
        self._urls, self._project = urls, project
        self._digest: list[str] = []
        self.variables = [name for url in urls for name in _VARIABLE.findall(url)]

    def alert(self, priority: str, text: str) -> None:
        if priority == "P0":
            self._send(f"[P0] autofix: {self._project}", text, "failure")
        else:
            self._digest.append(f"[{priority}] {text}")

    def send_digest(self, summary: str = "") -> None:
        lines, self._digest = [*self._digest, *filter(None, [summary])], []
        if lines:
            self._send(f"autofix: {self._project}", "\n".join(lines), "info")

    def _send(self, title: str, body: str, kind: str) -> None:
        for number, url in enumerate(self._urls, 1):
            # The URL is a credential, so it is named by its place.
            if problem := _deliver(url, title, inert.text(secrets.mask(body)), kind):
                log.warning(f"notification {number} of notify.urls was not sent: {problem}")


def _deliver(url: str, title: str, body: str, kind: str) -> str | None:
    if unset := [name for name in _VARIABLE.findall(url) if not os.environ.get(name)]:
        return f"{unset[0]} is not set"
    try:
        import apprise
    except ImportError:
        return 'it needs the extra "notify"'
    logging.getLogger("apprise").disabled = True
    service = apprise.Apprise()
    if not service.add(_VARIABLE.sub(lambda found: os.environ[found[1]], url)):
        return "Apprise does not know this URL"
    sent = service.notify(body, title, apprise.NotifyType(kind), apprise.NotifyFormat.TEXT)
    return None if sent else "the service refused it or did not answer"
