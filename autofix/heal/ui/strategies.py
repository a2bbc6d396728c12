"""The ways to find an element again, cheapest first. Each proposes one, or raises `Refusal`."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from autofix.errors import AutofixError
from autofix.heal.ui import matcher, meaning, question
from autofix.heal.ui.browser import adapt
from autofix.heal.ui.case import Case, Proposal, Refusal, apart, name
from autofix.heal.ui.clock import polls
from autofix.heal.ui.locators import Element, Locator
from autofix.heal.ui.results import Strategy
from autofix.heal.ui.services import RepoServices
from autofix.model import Alert

_SHOWN, _FEW, _MANY = 10, 60, 600
"""Candidates for the agent, for the matcher, which has to be quick, and for the others."""


@dataclass(frozen=True, slots=True)
class Means:
    """What one try of one strategy has at hand."""

    services: RepoServices
    model: str | None
    restart: Callable[[Any], object] | None
    deadline: float

    @property
    def left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)


def quick_retry(case: Case, means: Means) -> Proposal:
    if not case.may_wait:
        case.settled = case.inspect()["count"] == 1
        raise Refusal("a check gets no more time than it asked for")
    for turn, _ in enumerate(polls(means.left)):
        state = case.inspect()
        case.settled = state["count"] == 1
        if case.settled and state["visible"] and state["enabled"] and not state["covered"]:
            break
        if not turn and not case.settled and (found := _by_fingerprint(case)):
            case.found = found
            raise Refusal("no need to wait: the element is there under another locator")
    if not case.settled:
        raise Refusal(f"the locator matches {state['count']} elements")
    return Proposal(case.locator)


def alternative_locator(case: Case, _: Means) -> Proposal:
    found, case.found = case.found, None
    if case.fingerprint:
        return found or _match(case)
    among, hint = case.candidates(_MANY), case.locator.hint
    marked = [
        element
        for element in among
        if hint and any(Locator(f'"{element[k]}"').hint == hint for k in ("test_id", "id", "name"))
    ]
    if len(marked) != 1:
        raise Refusal(f"there is no fingerprint, and {len(marked)} elements bear its value")
    reason = "it bears the locator's value in another attribute or spelling"
    return case.propose(marked[0], marked, [reason], guessed=True)


def scroll_retry(case: Case, means: Means) -> Proposal:
    if case.settled or not case.may_wait:
        raise Refusal("not called for")
    last_move = None
    for _ in polls(means.left):
        if last_move and (proposal := _present(case) or _by_fingerprint(case)):
            return proposal
        if case.browser.run("scroll"):
            last_move = time.monotonic()
        elif not last_move or time.monotonic() - last_move > 1:  # Time for more to load.
            break
    raise Refusal("scrolling did not bring it up" if last_move else "there is nothing to scroll")


def ai_suggestion(case: Case, means: Means) -> Proposal:
    if not means.services.has_agent:
        raise Refusal("autofix.toml configures no agent")
    among = case.candidates(_FEW)
    best = [among[index] for index in matcher.rank(case.old, among)[:_SHOWN]]
    if not any(case.objection(element, among, guessed=True) is None for element in best):
        case.agent_answered = True
        raise Refusal("no candidate could be accepted, so the agent was not asked")
    prompt = question.prompt(case, best)
    if prompt in case.prompts:
        raise Refusal("the agent has seen these candidates")
    while means.left and question.is_affordable([*case.prompts, prompt]):
        case.prompts.append(prompt)
        try:
            reply = means.services.ask(prompt, len(case.prompts), means.left)
        except AutofixError as error:
            raise _fall_back(means, f"the agent is unavailable: {error}") from error
        if answer := question.answer(reply, best):
            case.agent_answered, (pick, why) = True, answer
            if not pick:
                raise Refusal(why)
            return case.propose(pick, among, [why], guessed=True)
    raise _fall_back(means, f"the agent named no candidate in {len(case.prompts)} requests")


def visual_match(case: Case, means: Means) -> Proposal:
    if not (picture := case.old.get("picture")):
        raise Refusal("no picture of it is stored")
    from autofix.heal.ui import pictures

    among, scores = case.candidates(_MANY), []
    for element in among:
        scale = (element[side] / max(case.old[side], 1) for side in ("width", "height"))
        if not element["text"] and all(0.4 < factor < 2.5 for factor in scale):
            if not means.left:
                raise Refusal("there are too many pictures to rule out a tie in time")
            seen = pictures.encode(case.browser.picture(Locator(element["path"])))
            scores.append((pictures.likeness(picture, seen), element))
    score, pick = _clear_best(scores, 0.75, "looks like its picture")
    return case.propose(pick, among, [f"it looks like its picture ({score:.2f})"], guessed=True)


def semantic_fallback(case: Case, means: Means) -> Proposal:
    among, old = case.candidates(_MANY), case.old
    named = [element for element in among if element["accessible_name"]]
    if not case.fingerprint:  # A heading may say "Sign in" as well as the button does.
        named = [element for element in named if element["family"] != "plain"]
    open_ = [element for element in named if element["signature"] not in old.get("peers", ())]

    def scores(embed: meaning.Embed | None) -> list[tuple[float, Element]]:
        return [(meaning.likeness(old["signature"], e["signature"], embed), e) for e in open_]

    found = scores(None)
    if means.model and open_ and not any(score for score, _ in found):
        try:
            found = scores(meaning.load(means.model, means.left * 0.75))
        except AutofixError as error:
            raise _fall_back(means, str(error)) from error
    score, pick = _clear_best(found, meaning.ALIKE, "means the same")
    reason = f'"{pick["signature"]}" means "{old["signature"]}" ({score:.2f})'
    return case.propose(pick, among, [reason], guessed=True)


def restart(case: Case, means: Means) -> Proposal:
    """The last resort where no agent could be asked. It is tried once."""
    is_pointless = case.agent_answered or (case.settled and not means.restart)
    is_read = case.old.get("family") == "plain" and case.action != "click"
    if case.restarted or is_pointless or is_read or not case.may_wait:
        raise Refusal("not called for")
    case.restarted, case.settled = True, False
    if not means.restart:
        case.browser.reload()
    elif driver := means.restart(case.browser.driver):
        with suppress(AutofixError):  # What a hook happens to return need not be a driver.
            case.browser = adapt(driver)
    for _ in polls(min(means.left, 2)):
        if proposal := _present(case) or _by_fingerprint(case):
            return proposal
    raise Refusal("it is not there after a restart either")


STRATEGIES: dict[Strategy, tuple[float, Callable[[Case, Means], Proposal]]] = {
    Strategy.QUICK_RETRY: (1, quick_retry),
    Strategy.ALTERNATIVE_LOCATOR: (3, alternative_locator),
    Strategy.SCROLL_RETRY: (5, scroll_retry),
    Strategy.AI_SUGGESTION: (60, ai_suggestion),
    Strategy.VISUAL_MATCH: (15, visual_match),
    Strategy.SEMANTIC_FALLBACK: (20, semantic_fallback),
    Strategy.RESTART: (30, restart),
}
"""Each with its seconds."""


def _present(case: Case) -> Proposal | None:
    state = case.inspect()
    return Proposal(case.locator) if state["count"] == 1 and state["visible"] else None


def _match(case: Case) -> Proposal:
    among = case.candidates(_FEW)
    index = matcher.match(case.old, among, known=case.known)
    if index is None:
        why = "no element is safely like the fingerprint"
        for nearest in (among[index] for index in matcher.rank(case.old, among)[:1]):
            against = matcher.objection(case.old, nearest) or "it is not a clear match"
            why += f"; {name(nearest)} is nearest, but {against}"
        raise Refusal(why)
    return case.propose(among[index], among, (), guessed=False)


def _by_fingerprint(case: Case) -> Proposal | None:
    with suppress(Refusal):
        return _match(case) if case.fingerprint else None
    return None


def _clear_best(
    scores: Sequence[tuple[float, Element]], least: float, what: str
) -> tuple[float, Element]:
    score, pick = max(scores, key=lambda pair: pair[0], default=(0, {}))
    if score < least:
        raise Refusal(f"no element {what}")
    if any(rival > score - 0.08 and apart(other, pick) for rival, other in scores):
        raise Refusal(f"more than one element {what}")
    return score, pick


def _fall_back(means: Means, why: str) -> Refusal:
    means.services.record("model fallback", why, Alert.P1)
    return Refusal(why)
