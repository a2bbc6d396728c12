"""A GitHub App's login, and a private certificate authority."""

import ssl
import subprocess

import pytest

from tests.support.github import FakeGitHub
from tests.support.shop import FIX_THE_FILES, issue

pytestmark = pytest.mark.real  # They need openssl.


def openssl(folder, arguments):
    subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(("minutes", "is_renewed"), [(60, False), (5, True)])
def test_an_apps_token_is_replaced_before_it_ends(make_shop, on_github, minutes, is_renewed):
    issues = [issue("A", "a.py"), issue("B", "b.py")]
    shop = make_shop(issues=issues, agent=f'env > "$NOTES/env"; {FIX_THE_FILES}', sandbox_env="*")
    shop.configure(write_back="push")
    github = on_github(shop)
    openssl(shop.folder, "genrsa -out app.pem 2048")
    openssl(shop.folder, "rsa -in app.pem -pubout -out app.pub")
    github.app_key, github.token_minutes = (shop.folder / "app.pub").read_text(), minutes
    key = (shop.folder / "app.pem").read_text()
    shop.env |= {"GITHUB_TOKEN": "", "AUTOFIX_APP_ID": "Iv1.abc", "AUTOFIX_APP_KEY": key}

    ran = shop.run("--shared-branch")

    assert (ran.code, len(github.pulls)) == (0, 1), ran.err
    issued = sum(request.path.endswith("/access_tokens") for request in github.requests)
    assert (issued > 1) == is_renewed
    assert "PRIVATE KEY" not in (shop.notes / "env").read_text()
    shop.env["AUTOFIX_APP_KEY"] = "no key"
    assert "private key" in shop.run().err


@pytest.mark.parametrize("named_in", ["SSL_CERT_FILE", "GIT_SSL_CAINFO", "http.sslCAInfo"])
def test_one_setting_makes_git_and_the_client_trust_a_private_authority(shop, named_in):
    new = "req -x509 -newkey rsa:2048 -nodes -days 2"
    openssl(shop.folder, f"{new} -keyout ca.key -out ca.pem -subj /CN=authority")
    signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
    signed += " -addext basicConstraints=CA:FALSE"
    openssl(shop.folder, f"{new} -keyout host.key -out host.pem -subj /CN=host {signed}")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(shop.folder / "host.pem", shop.folder / "host.key")
    with FakeGitHub(shop.bare, tls) as github:
        shop.use_github(github)
        untrusted = shop.run()
        assert (untrusted.code, "SSL_CERT_FILE" in untrusted.err, shop.calls()) == (2, True, [])

        if named_in.isupper():
            shop.env[named_in] = str(shop.folder / "ca.pem")
        else:
            shop.git("config", named_in, str(shop.folder / "ca.pem"))

        assert (shop.run().code, len(github.pulls)) == (0, 1)
