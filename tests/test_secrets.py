import json
import time

import pytest

from autofix import secrets
from autofix.secrets import MASK, find, mask, remember

JWT = "ey" + "J" + "aB3" * 11 + ".ey" + "J" + "aB3_" * 80 + "." + "aB3-" * 21
GITLAB = ["oas", "dt", "rt", "rtr", "cbt", "ptt", "ft", "imt", "agent", "wt", "soat", "ffct"]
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
    ("a GitHub token", "gh" + "s_" + "aB3" * 12),
    ("a GitHub token", "gh" + "s_12345_" + JWT),
    ("a GitHub token", "gh" + "s_12345_" + JWT[:60]),
    *(("a GitLab token", "gl" + kind + "-" + "aB3_" * 5) for kind in GITLAB),
    ("a GitLab token", "gl" + "pat-" + "aB3_" * 9 + ".01.1a2b3c4d5"),
    ("a GitLab token", "gl" + "rt-t1_" + "aB3_" * 9 + ".1a2b3c4d5"),
    ("a GitLab token", "gl" + "cbt-" + JWT),
    ("a GitLab token", "GR" + "1348941" + "aB3_" * 5),
    ("a Groq key", "gs" + "k_" + "aB3x" * 13),
    ("an xAI key", "xa" + "i-" + "aB3x" * 20),
    ("a Perplexity key", "pp" + "lx-" + "aB3" * 16),
    ("an NVIDIA key", "nv" + "api-" + "aB3_" * 16),
    ("a Replicate token", "r8" + "_" + "aB3" * 12 + "x"),
    ("a Hugging Face token", "hf" + "_" + "aB" * 17),
    ("an AWS session token", "IQoJb3Jp" + "Z2luX2Vj" + "aB3/" * 90 + "=="),
    ("an AWS session token", "FwoGZXIv" + "YXdz" + "aB3%2F" * 60),
    ("an Amazon Bedrock key", "AB" + "SK" + "aB3+" * 31 + "aB3="),
    ("an Amazon Bedrock key", "bedrock-api-" + "key-YmVkcm9jay5hbWF6b25hd3MuY29t" + "aB3" * 300),
    ("a Google API key", "AQ" + ".Ab8RN6" + "aB3_" * 11),
    ("a Google OAuth secret", "GOC" + "SPX-" + "aB3_" * 7),
    ("a Google OAuth token", "ya" + "29." + "aB3_" * 40),
    ("a Google OAuth token", "ya" + "29.c." + "aB3_" * 200),
    ("a Google OAuth token", "1/" + "/0" + "aB3-" * 25),
    ("an Azure key", "aB3x" * 13 + "JQ" + "QJ99" + "aB" * 13),
    ("an Azure key", "aB3" + "8Q" + "~" + "aB3.~" * 6 + "aB3_"),
    ("an Azure key", "aB3/" * 19 + "+A" + "St" + "aB3aBQ=="),
    ("an Azure key", "aB3/" * 19 + "AC" + "Db" + "aB3aBQ=="),
    ("an Azure key", "aB3" * 11 + "+A" + "Sb" + "CaB3aB="),
    ("an Azure key", "aB3" * 14 + "+A" + "CR" + "CaB3aB"),
    ("a DigitalOcean token", "do" + "p_v1_" + "0a1b" * 16),
    ("a Docker token", "dc" + "kr_pat_" + "aB3" * 9),
    ("a Docker token", "dc" + "kr_oat_" + "aB3-" * 8),
    ("a Vault token", "hv" + "s." + "aB3" * 8),
    ("a Vault token", "hv" + "b." + "aB3_" * 40),
    ("a Terraform token", "aB" * 7 + ".atlas" + "v1." + "aB3" * 22 + "x"),
    ("a 1Password token", "op" + "s_eyJ" + "aB3" * 200),
    ("an age key", "AGE-SECRET" + "-KEY-1" + "Q7" * 29),
    ("a RubyGems key", "ruby" + "gems_" + "0a1b" * 12),
    ("a crates.io token", "ci" + "o" + "aB3x" * 8),
    ("a NuGet key", "oy" + "2a" + "ab3" * 14),
    ("an Atlassian token", "AT" + "ATT3" + "aB3_" * 44 + "x=0A1B2C3D"),
    ("a Slack token", "xa" + "pp-1-A012345678B-1234567890-" + "0a1b" * 16),
    ("a Stripe key", "sk" + "_live_" + "aB3" * 8),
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


def test_keys_in_one_text_are_all_masked_and_keep_their_full_stops():
    assert mask(" ".join(f"{key}." for _, key in KEYS)) == " ".join([f"{MASK}."] * len(KEYS))


@pytest.mark.parametrize("length", [5, 12, 20])
def test_repeated_prefixes_do_not_slow_the_search(length):
    starts = {key[:length] for _, key in KEYS}
    started = time.process_time()
    for start in starts:
        mask(start * (100_000 // length))
    assert time.process_time() - started < 5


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
        JWT,
        "ghs_installation_token_for_the_app.refresh_when_expired.value",
        "glagent-config-for-the-staging-cluster, global-configuration-manager-2",
        "hvs.getDefaultSecretsManager() or hvs.read_secret_version_v2_or_fail()",
        "cioConnectionPoolFactoryBuilderBase, servicio" + "aB3x" * 8,
        "xai-grok-4-fast-reasoning, pplx-70b-online, rubygems_version, ya29.example",
        " ".join(prefix + "x" * 52 for prefix in ["gsk_", "dckr_pat_", "GOCSPX-", "gldt-"]),
        *(f"aB3/{prefix}{'aB3x' * 30}/aB3" for prefix in ["ABSK", "1//0", "+ACRA"]),
    ],
    ids=range(22),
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


def test_each_of_many_own_secrets_is_masked_wherever_it_occurs():
    values = [f"pass+word-{number:03}" for number in range(100)]
    remember(*values)
    assert mask(" ".join(values * 2)) == " ".join([MASK] * 200)
