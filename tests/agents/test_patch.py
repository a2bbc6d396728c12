from textwrap import indent

import pytest

BEFORE, AFTER = "a\n\nb\nc\nd\n", "a\n\nB\nc\nd\n"
DIFF = "--- a/src/x.py\n+++ b/src/x.py\n@@ -1,4 +1,4 @@\n a\n \n-b\n+B\n c\n"


def fenced(diff, fence="```", language="diff"):
    return f"{fence}{language}\n{diff}{fence}\n"


def apply(desk, plan):
    return desk.ask(desk.agent(kind="patch"), plan=plan)


PLANS = {
    "plain": f"# Plan\n\n{fenced(DIFF)}\nThen test.",
    "in a list": f"1. Edit:\n\n{indent(fenced(DIFF), '    ')}2. Test.",
    "opened on the bullet's line": f"- {indent(fenced(DIFF), '  ').lstrip()}",
    "tildes": fenced(DIFF, "~~~~", " Patch title=x"),
    "wrong counts": fenced(DIFF.replace("-1,4 +1,4", "-7,2 +7,9")),
    "no numbers": fenced(DIFF.replace("@@ -1,4 +1,4 @@", "@@ ... @@")),
    "blank lines": fenced("\n" + DIFF.replace("\n \n", "\n\n") + "\n\n"),
    "no trailing context": fenced(DIFF.removesuffix(" c\n")),
    "no prefixes": fenced(DIFF.replace(" a/", " ").replace(" b/", " ")),
    "git's header": fenced(f"diff --git a/src/x.py b/src/x.py\nindex 12345..67890 100644\n{DIFF}"),
    "time stamps": fenced(DIFF.replace(".py\n", ".py\t2020-01-01 10:00:00\n")),
    "a CRLF plan": fenced(DIFF).replace("\n", "\r\n"),
    "beside a quoted diff": fenced(fenced("junk\n"), "````", "markdown") + fenced(DIFF),
}


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_a_diff_applies_however_it_is_typed(desk, plan, ending):
    desk.write({"src/x.py": BEFORE.replace("\n", ending)})
    assert apply(desk, plan).error is None
    assert desk.read("src/x.py") == AFTER.replace("\n", ending)


def test_files_are_added_moved_and_removed_without_touching_the_index(desk):
    desk.write({"gone.txt": "x\n", "last.txt": "a\r\nb"})
    move = "diff --git a/cart.py b/shop.py\nrename from cart.py\nrename to shop.py\n"
    add = "--- /dev/null\n+++ b/新 file.txt\n@@\n+new\n\n"
    remove = "--- gone.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
    last = "--- last.txt\n+++ last.txt\n@@ -1 +1 @@\n a\n-b\n\\ No newline at end of file\n+c\n"
    assert apply(desk, fenced(move) + fenced(add + remove + last)).error is None
    files = {path.name: desk.read(path.name) for path in desk.worktree.glob("[!.]*")}
    assert files == {"shop.py": "one\n", "新 file.txt": "new\n", "last.txt": "a\r\nc\r\n"}
    assert desk.git("diff", "--cached") == ""


def test_a_fence_in_a_context_line_does_not_end_the_block(desk):
    desk.write({"SKILL.md": "```\nold\n```\n"})
    diff = "--- a/SKILL.md\n+++ b/SKILL.md\n@@ -1,3 +1,3 @@\n ```\n-old\n+new\n ```\n"
    assert apply(desk, fenced(diff)).error is None
    assert desk.read("SKILL.md") == "```\nnew\n```\n"


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("Change b to B.\n```python\nB\n```", "no ```diff block"),
        (fenced("-b\n+B\n"), "names no file"),
        (fenced(DIFF) + fenced("-c\n+C\n"), "names no file"),
        (fenced(DIFF) + fenced(DIFF.replace("x.py", "y.py")), "src/y.py"),
        (fenced(DIFF.replace("-b", "-other")), "does not apply"),
        (fenced(DIFF.replace("\n-b", "\nb")), "does not apply"),
        (fenced(f"{DIFF}...\n-d\n+D\n"), "does not apply"),
        (fenced("--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+x\n"), "does not apply"),
    ],
)
def test_a_bad_plan_changes_nothing(desk, plan, message):
    desk.write({"src/x.py": BEFORE})
    assert message in apply(desk, plan).error
    assert desk.read("src/x.py") == BEFORE


def test_a_later_attempt_has_nothing_more_to_try(desk):
    plan = fenced("--- a/cart.py\n+++ b/cart.py\n@@ -1 +1,2 @@\n one\n+two\n")
    agent = desk.agent(kind="patch")
    assert desk.ask(agent, plan=plan).error is None
    for later in (agent, desk.agent(kind="patch")):
        assert "already applied" in desk.ask(later, plan=plan, attempt=2).error
    assert desk.read("cart.py") == "one\ntwo\n"
