import pytest

from autofix.model import Decision, Issue, Task
from autofix.triage import in_working_order

SKILLS = ["a/SKILL.md", "b/SKILL.md"]


@pytest.mark.parametrize(
    ("files", "fields", "kind", "reason"),
    [
        (["a.py"], {"broken": "id is missing"}, "skip", "issues.yaml:7: broken entry: id is"),
        (["a.py"], {"status": "fixed", "plan": ""}, "skip", "status is fixed"),
        (["a.py"], {"status": ""}, "skip", "status: open"),
        (["a.py"], {"plan": ""}, "skip", "fix_plan is empty"),
        (["a.py"], {"plan_problem": "the plan p.md is missing"}, "skip", "p.md is missing"),
        (["a.py"], {"plan": "Investigate", "base": {}}, "skip", 'research ("Investigate")'),
        (["a.py"], {"base": {}, "earlier": "failed"}, "skip", "not in origin/main"),
        (["../a.py"], {"new_files": {"../a.py"}}, "skip", "outside the repo"),
        (["/etc/hosts"], {}, "skip", "outside the repo"),
        (["C:/a.py"], {}, "skip", "outside the repo"),
        ([".git/config"], {}, "skip", "outside the repo"),
        (["acp.py"], {"earlier": "it failed", "type": "REASONING"}, "skip", "it failed"),
        (["acp.py"], {"type": "REASONING"}, "draft", "REASONING"),
        (["a.py"], {"type": "BUG"}, "draft", "unknown type BUG"),
        (["src/acp.py"], {}, "draft", "high-risk"),
        ([], {}, "draft", "affects is empty"),
        (["src"], {"base": {"src/a.py": ""}}, "draft", "the folder src"),
        (["."], {"base": {}}, "draft", "the folder ."),
        (["a.py", "b.py"], {}, "auto", "type UX"),
        (["a.py", "b.py"], {"type": "TOOLING"}, "auto", "type TOOLING"),
        (SKILLS, {"type": "TEMPLATE"}, "auto", "SKILL.md"),
        ([*SKILLS, "tests/t.py"], {"type": "KNOWLEDGE"}, "auto", "SKILL.md"),
        ([*SKILLS, "a.py"], {"type": "KNOWLEDGE"}, "draft", "not all of them"),
        (SKILLS, {"type": "FLOW"}, "draft", "several files"),
        (["test_a.py", "test_b.py"], {"type": "FLOW"}, "draft", "several files"),
    ],
)
def test_the_first_row_that_applies_decides(triage, files, fields, kind, reason):
    decision = triage(*files, **fields)
    assert decision.kind == kind
    assert reason in decision.reasons[0]


@pytest.mark.parametrize(
    ("files", "fields"),
    [
        (["myacp.py"], {}),
        (["..a.py"], {}),
        ([".github/a.yml"], {}),
        (["n.py"], {"base": {}, "new_files": {"n.py"}}),
        (["a.py", "tests/t.py"], {"base": {"a.py": "", "tests/t.py": "import a"}}),
        (["a.py", "tests"], {"base": {"a.py": "", "tests/t.py": ""}}),
    ],
)
def test_one_affected_file(triage, files, fields):
    assert triage(*files, type="FLOW", **fields) == Decision("auto", ("one affected file",))


def test_the_working_order():
    rows = [("", "UX"), ("P1-high", "BUG"), ("P1-high", "UX"), ("P1-high", "TOOLING")]
    rows += [("P1-high", "UX"), ("P0-critical", "REASONING")]
    issues = [Issue(Task(str(n)), "", severity=s, type=t) for n, (s, t) in enumerate(rows)]
    assert [issue.id for issue in in_working_order(issues)] == list("532410")
