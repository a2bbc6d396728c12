"""Verifies a proposal in four levels. L1 and L2 always run; L3 and L4 only while in doubt."""

from collections.abc import Callable, Iterator
from typing import Any

from autofix.heal.ui.awaiting import wait
from autofix.heal.ui.broken_locator import BrokenLocator, Proposal
from autofix.heal.ui.results import VerificationResult, VerificationStatus
from autofix.heal.ui.time_limits import TimeLimitExceeded, poll_for, time_limit

TRIAL_SECONDS, FLOW_SECONDS = 5, 30
MAX_SECONDS = TRIAL_SECONDS + FLOW_SECONDS
CONFIRMED, UNCERTAIN, FAILED = VerificationStatus

FlowCheck = Callable[[Any], bool | None]


def verify(
    broken: BrokenLocator, proposal: Proposal, flow: FlowCheck | None
) -> tuple[VerificationResult, ...]:
    """Returns one result for each level that ran. The last is the verdict."""
    state, results = broken.inspect(proposal.locator), []
    exists, visible = bool(state["count"]), bool(state.get("visible"))
    for level, (status, reason) in enumerate(_levels(broken, proposal, state, flow), 1):
        results.append(VerificationResult(status, reason, level, "", exists, visible))
        if status is not UNCERTAIN:
            break
    return tuple(results)


def _levels(
    broken: BrokenLocator, proposal: Proposal, state: Any, flow: FlowCheck | None
) -> Iterator[tuple[VerificationStatus, str]]:
    if state["count"] != broken.count:
        yield FAILED, f"it matches {state['count']} elements"
    if "members" in broken.step:
        yield CONFIRMED, f"it matches the same {broken.count} elements"
    yield UNCERTAIN, "it exists, once"

    needs = {"read": ["visible"], "fill": ["visible", "enabled", "editable"]}
    needed = needs.get(broken.action, ["visible", "enabled"])
    if lacking := [quality for quality in needed if not state[quality]]:
        yield FAILED, f"it is not {lacking[0]}"
    is_sure = not proposal.guessed and (broken.action == "read" or not state["covered"])
    yield CONFIRMED if is_sure else UNCERTAIN, f"it is {' and '.join(needed)}"

    if not _is_stable_and_uncovered(broken, proposal):
        yield UNCERTAIN, "on trial it stayed covered or kept moving"
    else:
        # A trial shows that it can be used. Only the flow can show that a guess was right.
        yield UNCERTAIN if flow and proposal.guessed else CONFIRMED, "a trial reached it"

    if flow:
        yield _run_flow_check(flow, broken.browser.element(proposal.locator))


def _is_stable_and_uncovered(broken: BrokenLocator, proposal: Proposal) -> bool:
    box = None
    for _ in poll_for(TRIAL_SECONDS):
        state = broken.browser.run("trial", proposal.locator)
        if state["count"] == 1 and not state["covered"] and state["box"] == box:
            return True
        box = state.get("box")
    return False


def _run_flow_check(flow: FlowCheck, element: object) -> tuple[VerificationStatus, str]:
    try:
        with time_limit(FLOW_SECONDS):
            answer = wait(flow(element))
    except TimeLimitExceeded:
        return UNCERTAIN, f"the flow check took over {FLOW_SECONDS} s"
    except Exception as error:
        return FAILED, f"the flow check raised {type(error).__name__}"
    if answer is None:
        return UNCERTAIN, "the flow check could not tell"
    return (CONFIRMED, "the flow check passed") if answer else (FAILED, "the flow check failed")
