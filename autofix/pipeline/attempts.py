"""Which step of the attempt loop comes next. Pure, so that a Temporal workflow can ask too."""

from autofix.model import Fix, Step


def has_begun(fix: Fix, base_tree: str) -> bool:
    return fix.attempts > 0 or fix.candidate.tree != base_tree


def needs_verdict(fix: Fix, base_tree: str) -> bool:
    return fix.verdict is None and has_begun(fix, base_tree)


def next_step(fix: Fix, base_tree: str, attempts: int) -> Step | None:
    if needs_verdict(fix, base_tree):
        return Step.VALIDATE
    return None if fix.passed or fix.attempts >= attempts else Step.AGENT
