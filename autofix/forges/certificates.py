"""Makes a forge's client trust the certificate authorities that git and the system trust."""

import os
import ssl
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from autofix.errors import AutofixError
from autofix.workspace.git import Git

ADVICE = "If a private authority signed it, name its file in SSL_CERT_FILE or git's http.sslCAInfo."
_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")


def trust(git: Git, url: str) -> str | None:
    """Returns a file of the authorities for `url`. Git gets those of the variables as well."""
    if not url.startswith("https:"):
        return None
    import requests.utils

    def setting(key: str) -> str | None:
        return git.maybe("config", "--type=path", "--get-urlmatch", key, url)

    of_git = setting("http.sslCAInfo")
    variables = {name: file for name in _VARIABLES if (file := os.environ.get(name))}
    for source, file in {**variables, "http.sslCAInfo": of_git}.items():
        if file and not (git.root / file).exists():
            raise AutofixError(f"{source} names {file}, which does not exist")
    system = ssl.get_default_verify_paths()
    folders = [os.environ.get(name) for name in ("SSL_CERT_DIR", "GIT_SSL_CAPATH")]
    places = [*variables.values(), of_git, *folders, setting("http.sslCAPath")]
    places += [system.openssl_cafile, requests.utils.DEFAULT_CA_BUNDLE_PATH]
    bundle = _joined(tuple(git.root / place for place in places if place)).name
    if variables and not of_git:
        git.configure(("http.sslCAInfo", bundle))
    return bundle


@cache
def _joined(places: tuple[Path, ...]) -> IO[bytes]:
    """The file lasts as long as this process."""
    bundle = tempfile.NamedTemporaryFile(prefix="autofix-", suffix=".pem")  # noqa: SIM115
    for file in (file for place in places for file in (place, *place.glob("*"))):
        with suppress(OSError):
            if b"-----BEGIN CERTIFICATE-----" in (text := file.read_bytes()):
                bundle.write(text + b"\n")
    bundle.flush()
    return bundle
