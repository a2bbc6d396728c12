"""`[[checks]]`, `format`, `require_proof` and `[review]`."""

import json
import sys

import pytest

from autofix.config import Config
from autofix.model import Verdict
from autofix.validation.validator import Validator
from tests.validation.cases import FIX, PROJECT, RUN_TESTS, TESTS, TOUCH, Batch, Case, add

AWKWARD = ("a b.txt", "-rf.txt", "$(touch x).txt", 'q"é*.txt', "{junit}.txt")
CHECKS = {
    "names/": {"run": 'printf "%s\\n" {files} > "$NOTES/names"', "cwd": "names"},
    "slow/": {"run": "! test -e slow/a || sleep 60", "timeout": 2},
    "tool/": {"run": "no-such-linter {files}"},
    "red/": {"run": 'test -e red/a || echo >> "$NOTES/red"; false'},
    "mended/": {"run": "test -e mended/a"},
    "retry/": {"run": "! grep -r wrong retry"},
    "moody/": {"run": '! test -e moody/a || ! mkdir "$NOTES/moody"'},
    "rewrite/": {"run": "echo right > rewrite/a; grep right rewrite/a"},
    "patcher/": {"run": "echo '# mended' >> cart.py"},
    "stamp/": {"run": "echo again >> stamp.txt; echo > litter.txt"},
    "silent/": {"run": ": {junit}"},
    "plain/": {"run": ":"},
    "twins/": {"run": "sh twins/run > {junit}"},
    "unit/": {"run": RUN_TESTS},
}
TWINS = """\
echo '<testsuite name="cart"><testcase name="adds"><failure/></testcase>'
echo '<testcase name="adds"></testcase></testsuite>'
"""
FILES = {
    **PROJECT,
    "stamp.txt": "",
    "retry/a": "",
    "broken.json": "{",
    "twins/run": TWINS,
    "plain/test_a.py": "def test_a():\n    assert 1\n",
    "unit/test_never_run.py": "def test_a():\n    assert 1\n",
}


def within(folder, ending, says="", script=None):
    return Case(script or add(f"{folder}/a", "text"), ending, says, (f"{folder}/a",))


CASES = {
    "names": Case(
        "".join(add(f"names/{name}", "text") for name in AWKWARD),
        "checked",
        affects=tuple(f"names/{name}" for name in AWKWARD),
    ),
    "slow": within("slow", "failed", "timed out"),
    "tool": within("tool", "unchecked draft", "a program is missing"),
    "red": within("red", "unchecked draft", "fails on the base too"),
    "red-again": within("red", "unchecked draft", "fails on the base too"),
    "mended": within("mended", "checked"),
    "retry": within(
        "retry", "checked", script="echo wrong > retry/a; [ $AUTOFIX_ATTEMPT = 1 ] || date >retry/a"
    ),
    "moody": within("moody", "unchecked draft", "flaky", "mkdir -p moody; echo > moody/a"),
    "rewrite": within("rewrite", "unchecked draft", "it changed rewrite/a"),
    "patcher": within("patcher", "unchecked draft", "it changed cart.py"),
    "stamp": Case(add("stamp/a", "a"), "checked", affects=("stamp/a",), changed=("stamp/a",)),
    "silent": within("silent", "unchecked draft", "reported no test"),
    "unparsed": Case("echo >> broken.json", "unchecked draft", "base too", ("broken.json",)),
    "twins": Case("edit 's|\"></|\"><failure/></|' twins/run", "failed", "adds", ("twins/run",)),
    "test-added-to": within("plain", "checked", script=add("plain/test_a.py", "def test_b(): 1")),
    "test-changed": within("plain", "checked draft", "may bend", "edit s/1/2/ plain/test_a.py"),
    "test-hidden": within(
        "plain", "checked draft", "may bend", add("plain/conftest.py", "collect_ignore_glob = '*'")
    ),
    "test-not-run": within("unit", "checked draft", "may bend", "edit s/1/2/ unit/test_never*"),
}


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    checks = [{"name": path, "paths": [path], **check} for path, check in CHECKS.items()]
    return Batch(tmp_path_factory.mktemp("checks"), CASES, FILES, checks=checks, attempts=2).run()


@pytest.mark.parametrize("id", CASES)
def test_a_configured_check(batch, id):
    batch.verify(id)


def test_files_arrive_whole_and_relative_to_cwd(batch):
    names = (batch.shop.notes / "names").read_text().splitlines()
    assert sorted(name.removeprefix("./") for name in names) == sorted(AWKWARD)
    assert "./-rf.txt" in names


def test_a_check_that_cannot_judge_uses_no_attempt_and_the_base_runs_once(batch):
    assert [batch.results[id]["attempts"] for id in ("red", "red-again", "tool")] == [1, 1, 1]
    assert (batch.shop.notes / "red").read_text().count("\n") == 1


def test_the_output_is_fed_back(batch):
    assert "retry/a:wrong" in batch.shop.prompt("retry", 2)


def test_what_a_check_changed_is_not_pushed(batch):
    assert batch.shop.remote("show", "fix/rewrite:rewrite/a") == "text"


def test_format_shapes_the_changed_files_before_they_are_checked(tmp_path):
    cases = {"a": Case(add("a b.json", "{"), "checked", "", ("a b.json",), changed=("a b.json",))}
    format = 'for file in {files} cart.py; do echo "}" >> "$file"; done'
    batch = Batch(tmp_path, cases, format=format).run()
    batch.verify_all()
    assert batch.shop.remote("show", "fix/a:a b.json") == "{\n}"


def test_require_proof_asks_for_a_test_and_drafts_without_one(tmp_path):
    cases = {"with": Case(FIX, "proven"), "without": Case(TOUCH, "checked draft", "require_proof")}
    batch = Batch(tmp_path, cases, checks=[TESTS], require_proof=True).run()
    batch.verify_all()
    assert "test that fails without your fix" in batch.shop.prompt("with")


def test_narrowing_a_proof_sets_the_evidence_and_asks_for_proof_once():
    narrow = Validator(Config(require_proof=True), None, None).with_proof
    proven = Verdict(evidence="proven", proving=("a", "b"))
    checked = narrow(narrow(proven, []), [])

    assert (checked.evidence, checked.proving, len(checked.draft_reasons)) == ("checked", (), 1)
    assert narrow(checked, ["a"]) == Verdict(evidence="proven", proving=("a",))
    assert narrow(Verdict(), ["a"]).evidence == "unchecked"
    assert narrow(Verdict("it failed"), ["a"]) == Verdict("it failed")


def test_python_compiles_with_the_interpreter_of_the_project(tmp_path):
    cases = {"a": Case(TOUCH, "checked"), "b": Case("echo '(' >> cart.py", "failed", "compiles")}
    batch = Batch(tmp_path, cases, checks=[])
    python = f'#!/bin/sh\necho >> "$NOTES/python"; exec {sys.executable} "$@"\n'
    batch.shop.write({".venv/bin/python": python})
    (batch.shop.root / ".venv/bin/python").chmod(0o755)
    batch.run().verify_all()
    assert (batch.shop.notes / "python").exists()


def test_a_second_opinion_can_only_lower_the_decision(tmp_path):
    def answer(done=True, unplanned=()):
        steps = [{"step": "Round the tax", "done": done}]
        return json.dumps({"steps": steps, "unplanned_changes": unplanned})

    reviews = {
        "agrees": (f"echo 'Sure: {answer()} Done.'", Case(TOUCH, "checked")),
        "rejects": (f"echo '{answer(False)}'", Case(TOUCH, "failed", "not done: Round the tax")),
        "extra": (f"echo '{answer(True, ['A log'])}'", Case(TOUCH, "failed", "not in the plan")),
        "relents": (
            f"[ $AUTOFIX_ATTEMPT = 1 ] && echo '{answer(False)}' || echo '{answer()}'",
            Case(add("cart.py", "A = 1"), "checked"),
        ),
        "rambles": ("echo LGTM", Case(TOUCH, "checked draft", "could not be read")),
        "crashes": (f"echo '{answer()}'; exit 3", Case(TOUCH, "checked draft", "not be read")),
        "edits": (f"echo > x.md; echo '{answer()}'", Case(TOUCH, "checked", changed=("cart.py",))),
        "no-lift": (f"echo '{answer()}'", Case("echo > x.md", "checked draft", "outside affects")),
    }
    script = 'cat > "$NOTES/$AUTOFIX_ISSUE.asked"; . "$NOTES/$AUTOFIX_ISSUE.review"'
    review = {"kind": "command", "command": ["sh", "-c", script]}
    cases = {id: case for id, (_, case) in reviews.items()}
    batch = Batch(tmp_path, cases, checks=[], attempts=2, review=review)
    for id, (says, _) in reviews.items():
        (batch.shop.notes / f"{id}.review").write_text(says)

    batch.run().verify_all()

    assert [batch.results[id]["attempts"] for id in ("relents", "rambles")] == [2, 1]
    assert "not done: Round the tax" in batch.shop.prompt("relents", 2)
    asked = (batch.shop.notes / "agrees.asked").read_text()
    assert "+    return int(net)" in asked and "Change the code." in asked
