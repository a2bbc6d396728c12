"""Finds and masks secrets: known key formats, and the values that this process holds."""

import re
from collections.abc import Iterator
from itertools import groupby

MASK = "[secret]"

_ALNUM = r"[A-Za-z0-9]"
_BASE64 = r"[A-Za-z0-9+/=]"
# A digit or a stray capital soon follows, which is rare in a name or a placeholder.
_RANDOM = r"(?=[\w-]{0,40}?(?:\d|[A-Z](?![a-z]{2})))"
# The later parts are optional, so a token that was cut short counts too.
_JWT = r"eyJ[\w-]{16,}(?:\.[\w-]+){0,2}"
_GITLAB = r"gl(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|wt|soat|ffct)-"
_ROUTING = r"(?:(?:\.[a-z0-9]{2})?\.[a-z0-9]{9}\b)?"
# No search runs past the next marker, which keeps the time linear.
_IN_BLOCK = r"(?:(?!-----)[\s\S])"
# A header counts only if key data follows. Its lines may be quoted, indented or prefixed.
_PRIVATE_KEY = (
    rf"-----BEGIN [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_IN_BLOCK}{{0,300}}?"
    rf"(?:(?<![\w./-])|(?<=\\n))(?:MI{_BASE64}{{14,}}|(?=[a-z0-9+/]{{0,39}}[A-Z]){_BASE64}{{40,}})"
    rf"(?:{_IN_BLOCK}{{0,16000}}?-----END [A-Z0-9 ]{{0,40}}-----"
    rf"|(?:{_IN_BLOCK}{{1,80}}?{_BASE64}{{40,}})*(?:\s+{_BASE64}+(?=\r?\n|\Z))?)"
)


def _word(prefix: str) -> str:
    """The prefix where it begins a word, perhaps after an escaped newline or a colour code."""
    return rf"{prefix}(?:(?<!{_ALNUM}{prefix})|(?<=\\[nrt]{prefix})|(?<=[\d\[]m{prefix}))"


# Each name has pairs of a hint and a shape. A shape is compiled and run only if the text holds its
# hint, which is a piece of every such secret. Hints with the same first character share one pass
# over the text, so start a new one with a rare letter that is in use: A, G, Q, g, k, v, x or y.
_SHAPES = {
    "a GitHub token": [
        ("gh[pousr]_", rf"gh(?:s_(?:\w{{1,40}}_)?{_JWT}|[pousr]_{_ALNUM}{{36,}})"),
    ],
    "a fine-grained GitHub token": [("github_pat_", rf"github_pat_{_ALNUM}{{20}}\w{{20,}}")],
    "a GitLab token": [
        (_GITLAB, rf"{_GITLAB}(?:(?:\w{{1,5}}_)?{_JWT}|{_RANDOM}[\w-]{{20,}}{_ROUTING})"),
        ("GR1348941", rf"GR1348941{_RANDOM}[\w-]{{20,}}"),
    ],
    "a model API key": [
        (
            r"k-(?<=sk-)(?=[\w-]{20})",
            # A vowel before it makes a word: task-, disk-.
            rf"sk-(?<![aeiou]sk-)(?:(?:ant|proj|svcacct|admin|or-v1)-[\w-]{{20,}}|{_ALNUM}{{40,}})",
        ),
    ],
    "a Groq key": [("gsk_", rf"{_word('gsk_')}{_RANDOM}{_ALNUM}{{52}}\b")],
    "an xAI key": [("xai-", rf"xai-{_RANDOM}\w{{80,}}")],
    "a Perplexity key": [("x-(?<=pplx-)", rf"pplx-{_RANDOM}{_ALNUM}{{48,}}")],
    "an NVIDIA key": [("vapi-", rf"nvapi-{_RANDOM}[\w-]{{60,}}")],
    "a Replicate token": [("r8_", rf"{_word('r8_')}{_RANDOM}{_ALNUM}{{37}}\b")],
    "a Hugging Face token": [("hf_", rf"{_word('hf_')}(?<!_hf_)[A-Za-z]{{34}}\b")],
    "an AWS access key": [("A[KS]IA", rf"{_word('A[KS]IA')}[A-Z0-9]{{16}}(?!{_ALNUM})")],
    "an AWS session token": [
        # A signed URL holds it percent-encoded.
        ("QoJb3JpZ2lu", r"IQoJb3JpZ2luX2Vj[A-Za-z0-9+/=%]{100,}"),
        ("GZXIvYXdz", r"F[Qw]oGZXIvYXdz[A-Za-z0-9+/=%]{100,}"),
    ],
    "an Amazon Bedrock key": [
        ("ABSK", rf"{_word('ABSK')}(?<![+/]ABSK){_BASE64}{{109,272}}(?!{_BASE64})"),
        ("key-YmVk", rf"bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t{_BASE64}{{20,}}"),
    ],
    "a Google API key": [
        ("AIza", rf"{_word('AIza')}[\w-]{{35}}(?![\w-])"),
        (r"Q\.Ab8", r"AQ\.Ab8RN6[\w-]{40,}"),
    ],
    "a Google OAuth secret": [("GOCSPX-", rf"GOCSPX-{_RANDOM}[\w-]{{28,}}")],
    "a Google OAuth token": [
        (r"ya29\.", rf"ya29\.(?:\w\.)?{_RANDOM}[\w-]{{50,}}"),
        ("//0", rf"{_word('1//0')}(?<![+/]1//0)[\w-]{{40,512}}(?![\w+/=-])"),
    ],
    # Azure marks its keys in the middle.
    "an Azure key": [
        ("QQJ9", rf"{_ALNUM}{{52}}JQQJ9[9DH]{_ALNUM}{{26}}(?:{_ALNUM}{{2}}==)?"),
        ("Q~", r"[\w~.-]{3}[78]Q~[\w~.-]{31,34}(?![\w~-])"),
        ("A(?:St|CDb).{6}==", rf"{_BASE64}{{76}}(?:\+ASt|ACDb){_BASE64}{{6}}=="),
        ("A(?:Sb|Eh|Rm).{6}=", rf"{_BASE64}{{33}}\+A(?:Sb|Eh|Rm)[A-P]{_BASE64}{{5}}="),
        (r"ACR(?<=\+ACR)", rf"{_BASE64}{{42}}\+ACR[A-D]{_BASE64}{{5}}(?!{_BASE64})"),
    ],
    "a DigitalOcean token": [("v1_[a-f0-9]{64}", r"do[opr]_v1_[a-f0-9]{64}")],
    "a Docker token": [("kr_[op]at_", rf"dckr_[op]at_{_RANDOM}[\w-]{{27,}}")],
    "a Vault token": [(r"v[bsr]\.", rf"hv[bsr]\.{_RANDOM}(?:[\w-]{{80,}}|{_ALNUM}{{24}}\b)")],
    "a Terraform token": [(r"v1\.\w{60}", rf"{_ALNUM}{{14}}\.atlasv1\.{_RANDOM}{_ALNUM}{{60,}}")],
    "a 1Password token": [("yJ(?<=ops_eyJ)", r"ops_eyJ[\w+/=-]{250,}")],
    "an age key": [("AGE-SECRET-", rf"AGE-SECRET-KEY-1{_RANDOM}[A-Z0-9]{{58}}")],
    "an npm token": [("npm_", rf"npm_{_ALNUM}{{36}}\b")],
    "a PyPI token": [("ypi-AgE", r"pypi-AgE[\w-]{50,}")],
    "a RubyGems key": [("ygems_", r"rubygems_[a-f0-9]{48}\b")],
    "a crates.io token": [("cio", rf"{_word('cio')}{_RANDOM}{_ALNUM}{{32}}(?![\w+/=-])")],
    "a NuGet key": [("y2[a-p]", rf"{_word('oy2')}{_RANDOM}[a-p][a-z2-7]{{42}}\b")],
    "an Atlassian token": [("AT[AC]TT3", r"AT[AC]TT3[\w=-]{180,}")],
    "a Slack token": [
        ("xox[abceprs]-", r"xox[abceprs]-\d[A-Za-z0-9-]{18,}"),
        ("xapp-", rf"xapp-\d-[A-Z0-9]{{9,}}-\d+-{_ALNUM}{{32,}}"),
    ],
    "a Slack webhook": [(r"ks\.slack", r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}")],
    "a Stripe key": [("k_live_", rf"[rs]k_live_{_ALNUM}{{20,}}")],
    "a SendGrid key": [(r"G\.(?<=SG\.)", r"SG\.[\w-]{22}\.[\w-]{43}")],
    "a private key": [("GIN [A-Z0-9 ]{0,20}PRIVATE", _PRIVATE_KEY)],
}
_ROWS = sorted((hint, shape, name) for name, pairs in _SHAPES.items() for hint, shape in pairs)
_GROUPS = [list(rows) for _, rows in groupby(_ROWS, key=lambda row: row[0][0])]
# The empty group tells which hint matched. One around the hint would slow the search.
_HINTS = [re.compile("|".join(f"{hint}()" for hint, _, _ in rows), re.ASCII) for rows in _GROUPS]
_URL_LOGIN = re.compile(r'://(?:(?<=http://)|(?<=https://)|(?=[^/\s"@]*:))[^/\s"]+@')
_SHORTEST = 8

_own: frozenset[str] = frozenset()


def remember(*values: str) -> None:
    """Marks values as this run's own secrets. Very short ones would match ordinary text."""
    global _own
    _own |= {value for value in values if len(value) >= _SHORTEST}


def find(text: str) -> dict[str, str]:
    """Each secret in the text, with words that can be printed in its place."""
    found = {match[0]: name for name, match in _matches(text)}
    return found | {value: "one of this run's own secrets" for value in _own if value in text}


def mask(text: str) -> str:
    """Replaces each secret, and the login in each URL. Secrets that overlap go as one."""
    spans = [match.span() for _, match in _matches(text)]
    for value in _own:
        if value in text:
            spans += (match.span() for match in re.finditer(re.escape(value), text))
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return _URL_LOGIN.sub(f"://{MASK}@", "".join([*parts, text[done:]]))


def _matches(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for hints, rows in zip(_HINTS, _GROUPS, strict=True):
        if not hints.search(text):
            continue
        seen = {match.lastindex for match in hints.finditer(text)}
        for number, (_, shape, name) in enumerate(rows, start=1):
            if number in seen:
                yield from ((name, match) for match in re.finditer(shape, text, re.ASCII))
