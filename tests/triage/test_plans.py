import pytest


@pytest.mark.parametrize(
    "plan",
    [
        *("TODO", "tbd.", "_TBD_", "1. TODO\n2. TBD", "TODO: write the plan", "...", "N/A", "待定"),
        "# Plan for the cart\n\n## Background\n\n<!-- fill in -->\n## Steps\n- [ ] TODO\n",
        "## Background\nThe cart is slow.\n## Steps\nTBD\n",
        "**Steps:** TODO",
    ],
)
def test_a_placeholder_is_no_plan(triage, plan):
    assert "no plan" in triage("a.py", plan=plan, plan_file="plan.md").reasons[0]


@pytest.mark.parametrize(
    "plan",
    [
        "Investigate the crash.",
        "Needs further investigation",
        "Re-evaluate the limit",
        "Change x after **evaluating** y",
        "_Investigate_ it",
        "investigate/evaluate the cache",
        "1. Rename x\n2. Evaluate the options",
        "调查src/a.py的问题",
        "在src/a.py中评估缓存",
        "原因を調査する",
        "请investigate一下",
    ],
)
def test_an_inline_plan_that_asks_for_research_is_skipped(triage, plan):
    assert "asks for research" in triage("a.py", plan=plan).reasons[0]


@pytest.mark.parametrize(
    "plan",
    [
        "Remove the TODO",
        "TODO: rename x to y",
        "Fix it",
        "Make evaluate() return 0",
        "Make `evaluate` return 0",
        "Call model.evaluate, Job::investigate, evaluate_all, _evaluate and evaluateAll",
        "Edit evaluate.py, src/evaluate and investigation/notes.txt",
        "Pass --evaluate and evaluate=True to the evaluator",
        "Rename _evaluate and _evaluate_all",
        "Follow [the guide](docs/a#evaluate) and https://example.com/?q=a+evaluate",
        "Rename docs/性能评估报告.md and 评估()",
        "Apply:\n```diff\n-# investigate this\n```",
        "Add:\n\n    evaluate x\n",
    ],
)
def test_names_and_code_are_not_prose(triage, plan):
    assert triage("a.py", plan=plan).kind == "auto"


# Each layout has a background and a verification that speak of research, and two steps.
SAID = "We investigated it, and the evaluation fails."
LAYOUTS = [
    "# ISS-1: Evaluate\n## Background\n{x}\n## Steps\n1. {a}\n2. {b}\n## How to verify\n1. {x}",
    "# Fix plan\n## SYMPTOM\n- {x}\n## FIX STEPS:\n- {a}\n- {b}\n## Verification steps\n- {x}",
    "## 1. Root cause\n{x}\n## 2. Proposed fix\n{a}\n\n{b}\n## 3. Testing\n{x}",
    "## Steps to reproduce\n1. {x}\n## 🔧 Steps (in order)\n- [ ] {a}\n- [ ] {b}",
    "## Investigation\n1. {x}\n## Steps\nIn this order:\n\n1) {a}\n2) {b}",
    "## Fix plan\n1. {a}\n2. {b}\n### Verification\n{x}",
    "## Fix plan\n### Root cause\n{x}\n### Steps\n1. {a}\n2. {b}",
    "## Steps\n1. {a}\n   - in a.py\n   - in the loop\n2. Then\n   1. {b}\n\n**Verify:** {x}",
    "## Steps\n1. {a}\n   ```\n   # evaluate\n   1. x\n   ```\n2. {b}\n   <!-- evaluate -->",
    "## Steps\n### Step 1: {a}\nIn a.py.\n### Step 2\n{b}\n\nVerify: {x}",
    "## Steps\n### Backend\n1. {a}\n2. {b}",
    "## Steps\n| # | what |\n|---|---|\n| 1 | {a} |\n| 2 | {b} |",
    "# Title\n{x}\n## Step 1\n{a}\n## Step 2\n{b}\n## Verify\n{x}",
    "# Title\n## Background\n{x}\n## 1. {a}\n## 2. {b}",
    "Background\n----------\n{x}\n\nSteps\n-----\n1. {a}\n2. {b}",
    "**Background**\n{x}\n\n**Steps**\n1. {a}\n2. {b}\n\n**Verification**\n- {x}",
    "**Root cause:** {x}\n**Steps:**\n1. {a}\n2. {b}\n**Verify**: {x}",
    "Symptom: {x}\nSteps:\n    1. {a}\n    2. {b}\nVerify: {x}",
    "Background: {x}\n\nStep 1: {a}\nStep 2: {b}",
    "- **Root cause:** {x}\n- **Steps:**\n  1. {a}\n  2. {b}\n- **Verify:** {x}",
    "1. Background\n   - {x}\n2. Steps\n   - {a}\n   - {b}\n3. Verification\n   - {x}",
    "## 一、背景\n{x}\n## 二、修复步骤\n1、{a}\n2、{b}\n## 验证方法\n1. {x}",
    "## 原因\n{x}\n## 修正手順\n・{a}\n・{b}\n## 確認方法\n{x}",
    "## Ursache\n{x}\n## Schritte\n- {a}\n- {b}",
    "## Tausta\n{x}\n## Vaiheet\n1. {a}\n2. {b}",
    "{x}\n\n1. {a}\n2. {b}",
    "# Investigate the crash\n- {a}\n- {b}",
    "{a}\n\n{b}",
]
RESEARCH, CHANGE = "Investigate the root cause", "Return 0 from evaluate()"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_steps_of_a_plan_file_count(triage, layout):
    pairs = [(CHANGE, CHANGE), (RESEARCH, CHANGE), (CHANGE, RESEARCH), (RESEARCH, "评估缓存")]
    plans = [layout.format(x=SAID, a=a, b=b) for a, b in pairs]
    kinds = [triage("a.py", plan=plan, plan_file="plan.md").kind for plan in plans]
    assert kinds == ["auto", "draft", "draft", "skip"]


@pytest.mark.parametrize(
    ("plan", "kind"),
    [
        ("## Steps\nInvestigate these:\n- the cache\n- the pool", "skip"),
        ("Investigate these:\n- the cache\n- the pool", "skip"),
        ("## Root cause\nUnknown.\n\n**Fix:** investigate it", "skip"),
        ("## Steps\n1. Investigate it\n2. Fix: return 0", "draft"),
        ("## Steps\n- Root cause: investigate it\n- Return 0", "draft"),
        ("Investigate it first.\n\n1. Return 0", "draft"),
        ("## Root cause\nThe evaluation is off by one.", "auto"),
        ("## Steps\nTODO\n```diff\n-a\n+b\n```", "auto"),
    ],
)
def test_other_shapes(triage, plan, kind):
    assert triage("a.py", plan=plan, plan_file="plan.md").kind == kind
