"""Lets the test decide: keeps the picks that it has yet to confirm, and their rivals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import TracebackType

from autofix.heal.ui import effects
from autofix.heal.ui.broken_locator import describe
from autofix.heal.ui.effects import Step
from autofix.heal.ui.locators import Element

MOST_TRIALS = 6


@dataclass(frozen=True)
class Contender:
    element: Element
    is_doubtful: bool = True
    """No strategy would take it. It holds only if the recorded effect shows and the test passes."""


@dataclass
class Pick:
    """An element that stands in for a broken locator in this run of the test."""

    key: str
    step_name: str
    contender: Contender
    rivals: Sequence[Contender]
    error: BaseException
    traceback: TracebackType | None
    """Of the broken line."""
    is_on_trial: bool
    was_used: bool = False
    showed_effect: bool = False
    was_checked: bool = False
    """The test has found something on the page since."""

    @property
    def confirmation(self) -> str:
        """What speaks for it, once the test has passed."""
        passed = "the test passed in a separate trial" if self.is_on_trial else "the test passed"
        if self.showed_effect:
            return f"the recorded effect followed, and {passed}"
        return passed if self.was_checked and not self.contender.is_doubtful else ""


@dataclass
class Trials:
    """For one test, over all its runs."""

    number: int = 0
    """Of the trial that is running, or 0 in the test's own run."""
    waiting: dict[str, list[Contender]] = field(default_factory=dict)
    """By step, what is left to try. A trial takes the first."""
    picks: list[Pick] = field(default_factory=list)
    refuted: Pick | None = None
    lines: list[str] = field(default_factory=list)

    @property
    def is_separate(self) -> bool:
        return self.number > 0

    def expected(self, name: str) -> Element | None:
        contenders = self.waiting.get(name) if self.is_separate else None
        return contenders[0].element if contenders else None

    def to_confirm(self, name: str, step: Step) -> list[Pick]:
        """The picks that this step's effect is to confirm, as the test takes the step."""
        self.note_check()
        for pick in self.picks:
            pick.was_used |= pick.step_name == name
        if not effects.has_effect(step):
            return []
        used = [pick for pick in self.picks if pick.was_used and not pick.showed_effect]
        # Typing changes little, and much by chance. What the test does next says more.
        own = "" if step["action"] == "fill" else name
        return [pick for pick in used if pick.contender.is_doubtful or pick.step_name == own]

    def judge_effect(
        self, picks: list[Pick], step: Step, *, has_shown: bool
    ) -> BaseException | None:
        """Returns the error that ends the test here, if one does."""
        for pick in picks:
            pick.showed_effect = has_shown
        pick = next((pick for pick in reversed(picks) if pick.contender.is_doubtful), picks[0])
        if has_shown or (pick.is_on_trial and not pick.contender.is_doubtful):
            return None
        # A redesign may have changed the effect too, so a likely pick gets a trial of its own.
        again = [] if pick.is_on_trial else [pick.contender]
        self._refute(pick, f"it did not {effects.describe(step)}", [*again, *pick.rivals])
        return pick.error

    def note_check(self) -> None:
        for pick in self.picks:
            pick.was_checked |= pick.was_used

    def judge_failure(self, error: BaseException, *, is_a_lookup: bool) -> Pick | None:
        """Refutes the least proven pick. Another broken locator refutes only a doubtful one."""
        suspects = [
            pick
            for pick in reversed(self.picks)
            if not is_a_lookup or (pick.contender.is_doubtful and not pick.showed_effect)
        ]
        if suspects and not self.refuted:
            pick = max(suspects, key=lambda pick: (pick.is_on_trial, not pick.showed_effect))
            said = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            self._refute(pick, f"the test then failed with {said}", pick.rivals)
        return self.refuted

    def judge_pass(self) -> Pick | None:
        """Refutes a pick on trial if the test has passed without saying anything about it."""
        for pick in self.picks:
            if pick.is_on_trial and not (pick.confirmation or self.refuted):
                self._refute(pick, "the test passed, but nothing in it checks this", pick.rivals)
        return self.refuted

    def start_next(self) -> bool:
        """Begins a trial, if each step that needs one has a contender left."""
        has_news = self.refuted or not self.is_separate
        if not (has_news and self.waiting and all(self.waiting.values())):
            return False
        if self.number == MOST_TRIALS:
            return False
        self.number, self.picks, self.refuted = self.number + 1, [], None
        return True

    def _refute(self, pick: Pick, why: str, left: Sequence[Contender]) -> None:
        self.refuted, self.waiting[pick.step_name] = pick, list(left)
        run = f"trial {self.number}, " if self.is_separate else ""
        self.lines.append(f"{run}{pick.key}: {describe(pick.contender.element)} is refuted: {why}")
