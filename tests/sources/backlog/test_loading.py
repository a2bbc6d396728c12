import json
import os

import pytest

from autofix.errors import AutofixError
from autofix.sources.backlog import Backlog, locate
from autofix.sources.backlog.entry import Entry

CLEAN = """\
- id: "0039"
  title: 重启 a node
  type: FLOW
  severity: P1-high
  status: open
  affects:
    - skill: diagnosis
      file: src/a.py
  fix_plan: Rename x to y.
  github_issue: https://github.com/acme/shop/issues/12
"""
FLOW = (
    "[{id: 0039, title: 重启 a node, type: FLOW, severity: P1, status: open, affects: src/a.py,\n"
    "  fix_plan: Rename x to y., github_issue: https://github.com/acme/shop/issues/12}]"
)
AFFECTS = "affects:\n    - skill: diagnosis\n      file: src/a.py"


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "issues.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return Backlog(path, tmp_path).load()

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        FLOW,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        f"%YAML 1.2\n---\n# note\n{CLEAN}...\n",
        f"---\n{CLEAN}---\n",
        f"version: 2\nowners: [a]\nissues:\n{CLEAN}",
        "d: &d {status: open, type: UX}\nissues:\n" + CLEAN.replace("status: open", "<<: *d"),
        CLEAN.replace('"0039"', "0039"),
        CLEAN.replace("FLOW", "' flow '").replace("open", "OPEN").replace("P1-high", "High"),
        CLEAN.replace(AFFECTS, "affects: ./src/a.py"),
        CLEAN.replace(AFFECTS, "affects: {file: src//a.py, new: no}"),
        CLEAN.replace(AFFECTS, "affects: [src\\a.py, src/a.py, ~]"),
        CLEAN.replace("title: 重启", "title: >\n    重启\n   "),
        CLEAN.replace("FLOW", "ＦＬＯＷ").replace("P1-high", "Ｐ１").replace("open", "ｏｐｅｎ"),
        CLEAN + "  seen: 2026-13-45\n  found_in:\n",
    ],
)
def test_every_form_gives_the_same_issue(load, text):
    loaded = load(text)
    (issue,) = loaded.issues
    assert (issue.id, issue.task.title, issue.task.files) == ("0039", "重启 a node", ("src/a.py",))
    assert (issue.type, issue.severity, issue.status) == ("FLOW", "P1-high", "open")
    assert issue.task.closes == "https://github.com/acme/shop/issues/12"
    assert (issue.task.plan, issue.new_files, loaded.warnings) == ("Rename x to y.", set(), ())


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "[]", "issues:\n", "issues: []"])
def test_an_empty_backlog_has_no_issues(load, text):
    assert load(text).issues == ()


@pytest.mark.parametrize(
    ("entry", "id", "cause"),
    [
        ("- just text", "line 2", "key: value"),
        ("- title: x", "line 2", "id is missing"),
        ("- id: [a]", "line 2", "id must be text"),
        ("- id: a b", "line 2", "holds ' '"),
        ("- id: ../a", "line 2", "holds '..'"),
        ("- id: -rf", "line 2", "starts with '-'"),
        ("- id: a.lock", "line 2", "ends in '.lock'"),
        ("- id: A.pr.md", "line 2", "ends in '.pr.md'"),
        ('- id: "a\\e[2J"', "line 2", "cannot be seen"),
        ("- id: " + "长" * 70, "line 2", "200 bytes"),
        ("- {id: B, title: [bug]}", "B", "title must be text"),
        ("- {id: B, affects: [{skill: s}]}", "B", "affects[1].file is missing"),
        ("- {id: B, affects: [[a]]}", "B", "affects[1] must be a path"),
        ('- {id: B, affects: "a\\0"}', "B", "is not a path"),
        ("- {id: B, affects: {file: a, new: maybe}}", "B", "true or false"),
        ("- {id: B, status: open, status: fixed}", "B", "'status' is there twice"),
    ],
)
def test_a_broken_entry_leaves_the_others(load, entry, id, cause):
    first, broken, last = load(f"- id: A\n{entry}\n- id: C\n").issues
    assert (first.broken, last.broken, last.where) == (None, None, "issues.yaml:3")
    assert (broken.id, broken.where) == (id, "issues.yaml:2")
    assert cause in broken.broken


def test_entries_that_share_an_id_are_all_broken(load):
    issues = load("- id: A\n- id: 问题#1\n- id: a\n").issues
    assert [bool(issue.broken) for issue in issues] == [True, False, True]
    assert "lines 1, 3" in issues[0].broken


def bomb(member):
    rows = (f"a{n}: &a{n} {member.format(', '.join([f'*a{n - 1}'] * 9))}" for n in range(1, 12))
    return "a0: &a0 {x: y}\n" + "\n".join(rows) + "\nissues: []"


BAD_FILES = {
    r"issues.yaml:2:13: .*quote": "- id: A\n  title: fix: x\n",
    r"issues.yaml:2:1: .*spaces": "- id: A\n\ttitle: x\n",
    "merge conflict starts on line 2": "- id: A\n<<<<<<< HEAD\n- id: B\n=======\n",
    "issues.yaml:2:10: no anchor": "- id: A\n  title: *bold\n",
    r"Line 2 has '\\xa0'": "- id: A\n  title:\xa0x\n  type: UX\n",
    "incompatible YAML": "%YAML 1.3\n---\n[]",
    "no anchor &a": "- &a [*a]",
    "issues.yaml:3:1: a second": "- id: A\n---\n- id: B\n",
    "'issues' is there twice": "issues: []\nissues: []",
    "issues.yaml:1:1: not a list": "id: A",
    "not a list of issues": "issues: {A: b}",
    "issues.yaml:2: not UTF-8": b"- id: A\n  title: caf\xe9",
    "Save it as UTF-8": "- id: A".encode("utf-16"),
    "issues.yaml:1:8: control character": "- id: A\x1b",
    '"<<" takes a mapping': "- <<: text",
    "limit of 50$": "[" * 100_000,
    "deeper": "a: &a " + "[" * 30 + "]" * 30 + "\nb: " + "[" * 30 + "*a" + "]" * 30,
    "aliases expand": bomb("[{}]"),
    "expand past": bomb("{{<<: [{}]}}"),
    "50,000 issues": "- a\n" * 50_001,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(load, message):
    with pytest.raises(AutofixError, match=message):
        load(BAD_FILES[message])


def test_a_huge_file_and_a_fifo_are_refused(tmp_path):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", 2**33)
    os.mkfifo(tmp_path / "fifo")
    for name, message in {"huge": "limit of 32 MiB", "fifo": "Not a regular file"}.items():
        with pytest.raises(AutofixError, match=message):
            Backlog(tmp_path / name, tmp_path).load()


@pytest.mark.parametrize("url", ["", "\n- {id: B, u: http://x}"])
def test_a_value_that_yaml_cuts_short_is_named(load, url):
    text = (
        "- id: A # fine\n  fix_plan: Use #fff\n  github_issue: #12\n  title: 'a' #fine\n"
        "  x: !important is lost"
    )
    lines = [warning.split(": ")[0] for warning in load(text + url).warnings]
    assert lines == ["issues.yaml:2", "issues.yaml:3", "issues.yaml:5"]


@pytest.mark.parametrize(
    ("written", "closes"),
    [
        ("12", "#12"),
        ("'#12'", "#12"),
        ("https://git.example.com/a/b/issues/7#top", "https://git.example.com/a/b/issues/7"),
        ("https://github.com/a/b/pull/7", None),
        ("https://user:word@github.com/a/b/issues/7", None),
        ('"12\\nCloses #13"', None),
        ("[1, 2]", None),
    ],
)
def test_only_an_issue_is_closed(load, written, closes):
    loaded = load(f"- id: A\n  github_issue: {written}")
    assert (loaded.issues[0].task.closes, len(loaded.warnings)) == (closes, closes is None)


def test_paths_are_from_the_root(load, tmp_path):
    affects = [f"{tmp_path}/a.py", "b/../../c", "/etc/hosts", {"file": "./n.py", "new": True}]
    (issue,) = load(json.dumps([{"id": "A", "affects": affects}])).issues
    assert issue.task.files == ("a.py", "../c", "/etc/hosts", "n.py")
    assert issue.new_files == {"n.py"}


def test_steps_become_a_numbered_list(load):
    (issue,) = load("- id: A\n  fix_plan:\n  - Do x\n  - In a.py: do y\n  - Then: [p, q]").issues
    assert issue.task.plan == "1. Do x\n2. In a.py: do y\n3. Then: \n    - p\n    - q"


def test_a_plan_file_and_its_cases(load, tmp_path):
    (tmp_path / "A").mkdir()
    (tmp_path / "A/plan.md").write_bytes("\ufeffone\r\ntwo\r\n".encode())
    (tmp_path / "A/expected.md").write_text("# Cases\n- [ ] first\n  - detail\n2. second\n")
    (issue,) = load("- {id: A, fix_plan: A\\plan.md, found_in: [{case: C-1, ws: w}, C-2]}").issues
    assert (issue.task.plan, issue.plan_file) == ("one\ntwo\n", "A/plan.md")
    assert issue.task.regression_cases == ("C-1 (ws: w)", "C-2", "first", "second")
    assert issue.has_expected


@pytest.mark.parametrize("plan", ["Fix the link in README.md", "Update\nREADME.md"])
def test_a_sentence_that_ends_in_a_file_name_is_a_plan(load, plan):
    (issue,) = load(json.dumps([{"id": "A", "fix_plan": plan}])).issues
    assert (issue.task.plan, issue.plan_file, issue.plan_problem) == (plan, None, None)


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda path: None, "is missing"),
        (os.mkfifo, "Not a regular file"),
        (os.mkdir, "directory"),
        (lambda path: path.symlink_to(path), "cannot be read"),
        (lambda path: path.symlink_to(__file__), "outside the repo"),
        (lambda path: path.write_bytes(b"x" * (2**20 + 1)), "1 MiB"),
        (lambda path: path.write_bytes(b"caf\xe9"), "not UTF-8"),
        (lambda path: path.write_bytes("Investigate".encode("utf-16-le")), "not UTF-8"),
    ],
)
def test_a_plan_that_cannot_be_read(load, tmp_path, make, problem):
    make(tmp_path / "plan.md")
    (issue,) = load("- {id: A, fix_plan: plan.md}").issues
    assert problem in issue.plan_problem
    assert (issue.task.plan, issue.broken) == ("", None)


def test_given_bytes_take_their_plans_from_the_checkout(tmp_path):
    (tmp_path / "plan.md").write_text("Do it")
    loaded = Backlog(tmp_path / "issues.yaml", tmp_path).load(b"- {id: A, fix_plan: plan.md}")
    assert loaded.issues[0].task.plan == "Do it"


def test_the_search_order(tmp_path):
    with pytest.raises(AutofixError, match="No backlog"):
        locate(tmp_path, None)
    for place in ("issues.yaml", "issues/issues.yaml", "tools/replayer/issues/issues.yaml"):
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / place).touch()
        assert locate(tmp_path, None) == tmp_path / place
    with pytest.raises(AutofixError, match=r"bugs\.yaml does not exist"):
        locate(tmp_path, "bugs.yaml")


def test_the_schema_of_an_entry_takes_what_people_write():
    import jsonschema

    schema = Entry.model_json_schema()
    jsonschema.validate({"id": 39, "affects": "a", "fix_plan": ["x"], "github_issue": 12}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"title": "no id"}, schema)
