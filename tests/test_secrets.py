import json

import pytest

from autofix import secrets
from autofix.secrets import MASK, find, mask, remember

KEYS = [
    ("a GitHub token", "gh" + "p_" + "aB3" * 12),
    ("a fine-grained GitHub token", "github" + "_pat_" + "1A" * 11 + "_" + "b" * 59),
    ("a GitLab token", "gl" + "pat-" + "aB3_" * 5),
    ("a model API key", "sk" + "-ant-api03-" + "aB3-" * 23 + "AA"),
    ("a model API key", "sk" + "-proj-" + "aB3_" * 30),
    ("a model API key", "sk" + "-" + "aB3" * 16),
    ("an AWS access key", "AK" + "IAIOSFODNN7" + "EXAMPLE"),
    ("a Google API key", "AI" + "za" + "aB3_x" * 7),
    ("a Slack token", "xo" + "xb-" + "1234567890-" * 2 + "aB3" * 8),
    ("a Slack webhook", "hooks.slack" + ".com/services/T01/B02/" + "aB3" * 8),
    ("an npm token", "np" + "m_" + "aB3" * 12),
    ("a PyPI token", "pypi" + "-AgE" + "aB3" * 30),
    ("a SendGrid key", "SG" + "." + "a" * 22 + "." + "B" * 43),
]
BEGIN = "-----BEGIN " + "RSA PRIVATE KEY-----"
END = "-----END " + "RSA PRIVATE KEY-----"
BODY = ["MIIE" + "aB3/" * 15, "Zz9+" * 16, "Qq7w=="]
PEM = [BEGIN, *BODY, END]


@pytest.fixture(autouse=True)
def no_own_secrets(monkeypatch):
    monkeypatch.setattr(secrets, "_own", frozenset())


@pytest.mark.parametrize(("name", "key"), KEYS, ids=[name for name, _ in KEYS])
@pytest.mark.parametrize("place", ["{}", 'KEY="{}"', "\x1b[31m{}\x1b[0m", r'"a\n{}\n"'])
def test_a_key_is_found_and_masked(name, key, place):
    assert find(place.format(key)) == {key: name}
    assert mask(place.format(key)) == place.format(MASK)


@pytest.mark.parametrize(
    "block",
    [
        "\n".join(PEM),
        "\r\n".join(PEM),
        " ".join(PEM),
        "\n    ".join(PEM),
        "\n#12 0.41 ".join(PEM),
        '\\n" +\n  "'.join(PEM),
        json.dumps("\n".join(PEM))[1:-1],
        "\n".join([BEGIN, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F", "", *PEM[2:]]),
        "\n".join(PEM).replace("RSA", "OPENSSH").replace("MIIE", "b3Bl"),
        "\n".join(PEM).replace("RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"),
        "\n".join(PEM[:-1]),
        "\n    ".join(PEM[:-2]),
    ],
    ids=range(12),
)
def test_a_private_key_is_masked_whole(block):
    text = f"before\n{block}\nand after\n"
    assert list(find(text).values()) == ["a private key"]
    assert mask(text) == f"before\n{MASK}\nand after\n"


@pytest.mark.parametrize(
    "text",
    [
        f"The file starts with {BEGIN} and ends with {END}.",
        f"{BEGIN}\n...\n{END}",
        f"{BEGIN}\nYourKeyHere\n{END}",
        f'if text.startswith("{BEGIN}"):\n    return load(text)',
        f"Accept {BEGIN} since commit {'0a1b' * 10}",
        f"{BEGIN}: see https://example.com/Docs/keys/formats/and/how/to/convert/between/them",
        "\n".join(PEM).replace("RSA PRIVATE", "PUBLIC"),
        "task-proj-a-rather-long-branch-name",
        "def test_github_pat_is_never_written_to_the_log_or_to_the_report():",
        "npm_config_registry, ghp_xxx, sk-ant-..., ASIA_PACIFIC",
        "https://example.com/@me ssh://git@example.com/a.git",
        '["http://example.com","me@example.com"]',
    ],
    ids=range(12),
)
def test_ordinary_text_raises_no_alarm(text):
    assert find(text) == {}
    assert mask(text) == text


@pytest.mark.parametrize("url", ["https://{}@example.com/a", "postgres://{}@db:5432/shop"])
def test_a_login_in_a_url_is_masked_but_is_no_finding(url):
    assert mask(url.format("me:p@ss")) == url.format(MASK)
    assert find(url.format("me:p@ss")) == {}


def test_own_secrets_count_unless_they_are_very_short():
    remember("open (sesame)", "short")
    assert find("short open (sesame)") == {"open (sesame)": "one of this run's own secrets"}
    assert mask("short open (sesame)") == f"short {MASK}"


def test_overlapping_secrets_leave_nothing():
    key = KEYS[0][1]
    remember(key[10:20], key[-6:] + "-and-more")
    assert mask(f"<{key}-and-more>") == f"<{MASK}>"
