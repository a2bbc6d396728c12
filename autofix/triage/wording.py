"""Recognises the words in a plan that ask for research, are placeholders, or name a section."""

import re
from enum import StrEnum, auto

_ENGLISH = r"(?:re-?)?(?:investigat|evaluat)(?:e[sd]?|ing|ions?)"
_CJK = r"调查|评估|調査|調查|評估"
_FLAGS = re.IGNORECASE | re.ASCII
# What stands next to a word tells a name (`a.evaluate`, `evaluate()`, `x/evaluate`) from prose.
_RESEARCH = re.compile(
    rf"(?<![\w/\\$@#<=])(?<![\w)\]]\.)(?<![\w-]-)(?<!::)(?<!->){_ENGLISH}(?![\w/\\(\[=]|[.-]\w|::)"
    rf"|(?<![/\\_])(?:{_CJK})(?![\u3040-\u30ff\u4e00-\u9fff]{{0,20}}(?:\.[a-z]|\(\)|[/\\_]))",
    _FLAGS,
)
_NOT_PROSE = re.compile(
    r"(?<!`)(`{1,3})(?!`).{1,2000}?(?<!`)\1(?!`)|\]\([^()\s]{0,2000}\)|https?://[!-~]+"
    r"|(?<!\w)__?(?P<stressed>[a-z][^_\n]{0,200})__?(?![\w(])",
    _FLAGS | re.DOTALL,
)
_EITHER = re.compile(rf"(?<![\w/])({_ENGLISH}|{_CJK})/(?={_ENGLISH}|{_CJK})", _FLAGS)
_ORDER = re.compile(
    r"[\W\d]*((first|then|please)\W+|[请先]+)?"
    rf"((re-?)?(investigate|evaluate)\b|({_CJK})(?!发现|显示|表明|结果|后|了|の結果|した))",
    re.IGNORECASE,
)
_RESEARCH_STEM = re.compile(rf"investigat|evaluat|{_CJK}")

_PLACEHOLDER = (
    r"todo|to do|tbd|tba|tbc|wip|fixme|xxx+|n a|none|unknown|pending|placeholder|coming soon"
    r"|to be (determined|decided|defined|done|written|added)|待定|待补充|待办|暂无|未定"
)
_FILLER = r"write|add|fill|in|out|up|the|a|this|me|fix|plan|steps?|here|later|details|\d+"
_ONLY_PLACEHOLDER = re.compile(rf"(\d+ )*(({_PLACEHOLDER}) (({_PLACEHOLDER}|{_FILLER}) )*)?")
# Unlike "TODO", these say that nothing is decided, whatever follows.
_UNDECIDED = re.compile(r"[\s\d*_#>()\[.+-]*tb[da](?![a-z\d(]|[./_-]\w)", _FLAGS)
_PLACEHOLDER_HINT = re.compile(rf"\b({_PLACEHOLDER}|n/a)\b")

# A section's name consists of these words alone, so "Investigate the root cause" names none.
_SECTION_WORDS = {
    "context": r"background|context|summary|overview|description|problems?|issue|bug|symptoms?"
    r"|root|causes?|analysis|diagnosis|findings|evidence|impact|motivation|rationale|why|history"
    r"|repro\w*|expected|actual|current|observed|verif\w+|validat\w+|tests?|testing|acceptance"
    r"|regressions?|notes?|risks?|rollback|references?|related|alternatives?|scope|follow|future"
    r"|hintergrund|symptome|ursachen?|(über)?prüfung|contexte|symptômes?|vérif\w+|contexto"
    r"|antecedentes|s[ií]ntomas?|causa|problema|pruebas|фон|контекст|симптомы?|причин[аы]"
    r"|проблема|проверка|背景|概述|描述|问题|問題|现象|現象|症状|症狀|根因|根本|原因|分析|影响"
    r"|复现|验证|驗證|验收|测试|測試|预期|备注|风险|概要|再現|検証|確認|テスト|배경|증상|원인|검증",
    "steps": r"steps?|fix(es)?|plan|solution|implementation|changes?|actions?|tasks?|approach"
    r"|resolution|remediation|procedure|instructions|do|todo|schritte|lösung|vorgehen|umsetzung"
    r"|étapes|correctif|correction|pasos|passos|solución|solução|шаги|решение|план|исправлени[ея]"
    r"|步骤|步驟|方案|计划|計畫|修复|修復|修改|解决|实施|实现|手順|修正|対応|対策|단계|수정|해결",
    "filler": r"how|what|to|of|the|and|a|it|out|up|proposed|suggested|next|required|items?|work"
    r"|behaviou?r|results?|criteria|cases?|considered|statement|manual|details|code|de|la|racine"
    r"|ra[ií]z|方法|方式|内容|如何|具体|结果|与|和|及|の|と|방법|근본",
}
_SECTION_WORD = re.compile(
    "|".join(f"(?P<{role}>(?:{words})(?![a-zà-ÿа-я]))" for role, words in _SECTION_WORDS.items())
    + r"|(?P<other>[^\W\d_])"
)
_DECORATION = re.compile(r"^\W*[一二三四五六七八九十]+、|[(（].*|\s[-–—]\s.*")


class Role(StrEnum):
    STEPS = auto()
    CONTEXT = auto()


def may_ask_for_research(text: str) -> bool:
    """A quick test that spares most plans the parsing."""
    return bool(_RESEARCH_STEM.search(text.lower()))


def research_word(text: str) -> str | None:
    """The first form of "investigate" or "evaluate" that is a word of prose."""
    prose = _NOT_PROSE.sub(lambda match: f" {match['stressed'] or ''} ", _EITHER.sub(r"\1 ", text))
    match = _RESEARCH.search(prose)
    return match[0] if match else None


def orders_research(text: str) -> bool:
    """Whether it starts with an order to investigate or evaluate, as background text does not."""
    return bool(_ORDER.match(text) and research_word(text))


def may_have_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER_HINT.search(text.lower()))


def is_placeholder_text(text: str) -> bool:
    """True of "TODO", "TBD - blocked", "TODO: write the plan", "..."; not of "Drop the TODO"."""
    if _UNDECIDED.match(text):
        return True
    words = re.findall(r"[^\W_]+", text.lower())
    return len(words) < 20 and bool(_ONLY_PLACEHOLDER.fullmatch(" ".join([*words, ""])))


def role_of(label: str) -> Role | None:
    """What a section holds, if its name says so. "Verification steps" is context."""
    found = {word.lastgroup for word in _SECTION_WORD.finditer(_DECORATION.sub("", label.lower()))}
    if "other" in found:
        return None
    return next((role for role in (Role.CONTEXT, Role.STEPS) if role in found), None)
