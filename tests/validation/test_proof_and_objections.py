"""Asking for proof, declining, `proves`, the challenger, and linters' findings."""

import pytest

from tests.validation.cases import BREAK, FIX, PROJECT, TESTS, TOUCH, Batch, Case, add

NEW = "tests/test_new.py"
FREE = "edit 's/return net /return max(net, 0) /' cart.py;"
FREE_TEST = add(NEW, "import cart\ndef test_free(): assert cart.tax(-50) == 0")


def by_attempt(*scripts):
    branches = "".join(f"{n}) {script or ':'}\n;; " for n, script in enumerate(scripts, 1))
    return f"case $AUTOFIX_ATTEMPT in {branches}esac".replace(";\n;;", "\n;;")


ASKED = {
    "adds-it": (2, Case(by_attempt(FREE + "echo Cause: signs", FREE_TEST), "proven")),
    "has-it": (1, Case(FREE + FREE_TEST, "proven")),
    "never-does": (2, Case(by_attempt(FREE), "checked")),
    "spoils-the-fix": (2, Case(by_attempt(FREE, BREAK), "checked", changed=("cart.py",))),
    "crashes": (2, Case(by_attempt(FREE, "exit 1"), "checked")),
    "its-test-fails": (
        2,
        Case(by_attempt(TOUCH, FREE_TEST), "checked draft", "wrote for it fails"),
    ),
    "declines": (2, Case(by_attempt(FREE, "echo Declined: no way; exit"), "checked")),
    "fails-its-test-again": (
        2,
        Case(
            by_attempt(TOUCH, FREE_TEST + add("cart.py", "A = 1")), "checked draft", "for it fails"
        ),
    ),
    "only-prose": (1, Case(add("a.md", "Text"), "checked", affects=("a.md",))),
}


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    cases = {id: case for id, (_, case) in ASKED.items()}
    return Batch(tmp_path_factory.mktemp("asked"), cases, attempts=3).run()


@pytest.mark.slow
@pytest.mark.parametrize("id", ASKED)
def test_at_most_one_attempt_is_spent_on_asking_for_a_test(asked, id):
    asked.verify(id)
    assert asked.shop.calls().count(id) == ASKED[id][0]


@pytest.mark.slow
def test_the_prompt_has_the_rules_that_apply_and_the_summary_survives(asked):
    first, second = (asked.shop.prompt("adds-it", attempt) for attempt in (1, 2))

    for words in (
        "plain_runner.py --junitxml=/tmp/junit.xml",
        "fails without your fix",
        "old test",
    ):
        assert words in first
    assert "SKILL.md" not in first and "fails without your" not in asked.shop.prompt("only-prose")
    assert "Add the test that is missing" in second
    assert "the agent declined: no way" in asked.shop.pr_text("declines")
    assert "Cause: signs" in asked.shop.pr_text("adds-it")


def test_a_declined_issue_is_skipped_until_it_changes(make_shop):
    shop = make_shop(
        agent='echo "# half" >> app.py; echo Looked.; echo "**Declined:** it is fixed"'
    )

    first, second = shop.run(), shop.run()

    for ran in (first, second):
        assert (ran.code, ran.only["outcome"], ran.only["declined"]) == (
            0,
            "skipped",
            "it is fixed",
        )
    assert (shop.calls(), shop.branches()) == (["ISS-1"], ["main"])
    shop.write_backlog([shop.backlog()["ISS-1"] | {"fix_plan": "Change the other code."}])
    shop.agent("echo A = 1 >> app.py; echo 'Declined: no'; echo But then I did it")
    assert (shop.run().only["outcome"], len(shop.calls())) == ("opened", 2)
    assert shop.run().only["declined"] is None


def test_a_log_line_may_follow_a_decline_with_no_edit(make_shop):
    shop = make_shop(agent="echo Declined: it is fixed; echo Used 900 tokens >&2")

    assert shop.run().only["declined"] == "it is fixed"


def test_a_command_proves_a_fix(tmp_path):
    replay = {"name": "replay", "proves": True, "run": 'sh "$NOTES/$AUTOFIX_ISSUE.replay"'}
    sums = "python -Bc 'import cart; assert cart.total([1]) == 1'"
    rows = {
        "mended": (sums, Case(FIX, "proven", tests={"proving": ["replay"]})),
        "still-red": (sums, Case(TOUCH, "failed", "still shows the issue's failure")),
        "never-red": (":", Case(TOUCH, "checked")),
    }
    batch = Batch(tmp_path, {id: case for id, (_, case) in rows.items()}, checks=[replay])
    for id, (script, _) in rows.items():
        (batch.shop.notes / f"{id}.replay").write_text(script)

    batch.run().verify_all()


def objection(assertion):
    return add("tests/test_doubt.py", f"import cart\ndef test_doubt(): assert {assertion}")


REFUNDS, UNFIXED = objection("cart.tax(-50) == -5"), objection("cart.total([1, None]) == 1")
UNDO = "edit 's/max(net, 0)/net/' cart.py"
CHALLENGES = {
    "no-test": ("echo It is all wrong", Case(FIX, "proven")),
    "it-passes": (objection("cart.total([5]) == 5"), Case(FIX, "proven", changed=("cart.py",))),
    "regression": (REFUNDS, Case(by_attempt(FIX + FREE), "failed", "passes on the base")),
    "regression-mended": (REFUNDS, Case(by_attempt(FIX + FREE, UNDO), "proven")),
    "incomplete": (UNFIXED, Case(FIX, "proven draft", "with and without the fix")),
    "edits-the-source": ("echo 'tax = None' >> cart.py", Case(FIX, "proven")),
    "rewrites-a-test": ("sed -i 's/== 3/== 4/' tests/test_cart.py", Case(FIX, "proven")),
    "cannot-load": (add("tests/test_doubt.py", "import absent"), Case(FIX, "proven")),
    "crashes": ("exit 3", Case(FIX, "proven draft", "did not finish")),
}


@pytest.fixture(scope="module")
def challenged(tmp_path_factory):
    script = 'cat > "$NOTES/$AUTOFIX_ISSUE.$AUTOFIX_STEP"; . "$NOTES/$AUTOFIX_ISSUE.challenge"'
    review = {"kind": "command", "command": ["sh", "-c", script], "mode": "challenge"}
    cases = {id: case for id, (_, case) in CHALLENGES.items()}
    batch = Batch(tmp_path_factory.mktemp("challenged"), cases, attempts=2, review=review)
    for id, (writes, _) in CHALLENGES.items():
        (batch.shop.notes / f"{id}.challenge").write_text(writes)
    return batch.run()


@pytest.mark.slow
@pytest.mark.parametrize("id", CHALLENGES)
def test_an_objection_counts_only_if_its_test_fails_here(challenged, id):
    challenged.verify(id)


@pytest.mark.slow
def test_the_challenger_sees_the_patch_and_its_test_is_shown(challenged):
    assert "+    return sum(prices)" in (challenged.shop.notes / "no-test.review").read_text()
    assert "cart.tax(-50) == -5" in challenged.shop.prompt("regression", 2)
    assert "cart.total([1, None]) == 1" in challenged.shop.pr_text("incomplete")


LINT = (
    """grep -n print a.py | sed 's/\\([0-9]*\\):.*/a.py:\\1:1: T001 print/' | grep . && exit 1; :"""
)


@pytest.mark.slow
def test_a_linter_is_compared_by_finding(tmp_path):
    def case(script, *ending):
        return Case(f"edit '{script}' a.py", *ending, affects=("a.py",))

    cases = {
        "moves-it": case(r"1s/^/import os\n/", "checked"),
        "edits-its-line": case("s/print(1)/print(2)/", "checked"),
        "adds-another": case(r"1s/^/print(1)\n/", "failed", "a.py:1: T001"),
        "trades-it": case(r"2d; $s/$/\nprint(3)/", "failed", "T001"),
    }
    files = {"a.py": "A = 1\nprint(1)\nB = 2\nC = 3\n", "lint": LINT}
    Batch(tmp_path, cases, files, checks=[{"run": "sh lint"}]).run().verify_all()


def test_a_built_in_check_can_be_turned_off(tmp_path):
    cases = {"a": Case(add("a.json", "{"), "checked", affects=("a.json",))}
    checks = [TESTS, {"run": ":", "paths": ["*.json"]}]
    Batch(tmp_path, cases, PROJECT, checks=checks, disable_checks=["json"]).run().verify_all()
