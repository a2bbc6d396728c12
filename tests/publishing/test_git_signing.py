"""Commits are signed where the user signs, with throwaway keys."""

import subprocess
import tempfile

import pytest


def signs_and_verifies(shop):
    shop.git("config", "commit.gpgSign", "true")
    shop.agent("echo '# ok' >> app.py; git commit -am 'By the agent'")
    ran = shop.run()
    assert ran.only["outcome"] == "opened", ran
    shop.git("verify-commit", shop.remote("rev-parse", "fix/ISS-1"))


def stops_before_any_agent(shop):
    shop.git("config", "commit.gpgSign", "true")
    ran = shop.run()
    assert (ran.code, "cannot sign" in ran.err, shop.calls()) == (2, True, [])


def test_a_failing_signer_stops_the_run(shop):
    shop.git("config", "gpg.program", "false")
    stops_before_any_agent(shop)


@pytest.mark.real
def test_a_gpg_key(shop):
    # The path of gpg's socket has to be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        shop.env["GNUPGHOME"] = home
        make = ["gpg", "--batch", "--passphrase", "", "--quick-generate-key"]
        try:
            subprocess.run(
                [*make, "Tester <tester@example.com>", "ed25519"], env=shop.env, check=True
            )
            signs_and_verifies(shop)
        finally:
            subprocess.run(["gpgconf", "--kill", "gpg-agent"], env=shop.env)


@pytest.mark.real
@pytest.mark.parametrize(
    ("passphrase", "then"), [("", signs_and_verifies), ("never typed", stops_before_any_agent)]
)
def test_an_ssh_key(shop, passphrase, then):
    key, signers = shop.home / "key", shop.home / "signers"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", passphrase, "-f", key], check=True)
    signers.write_text(f"tester@example.com {key.with_suffix('.pub').read_text()}")
    shop.git("config", "gpg.format", "ssh")
    shop.git("config", "user.signingKey", str(key))
    shop.git("config", "gpg.ssh.allowedSignersFile", str(signers))
    then(shop)
