"""What a verdict costs, counted by the suite and by `setup` themselves."""

import sys

import pytest

from tests.support.shop import PYTEST, wait_for
from tests.validation.cases import BREAK, FIX, PROJECT, TAX, Batch, Case, add

pytestmark = pytest.mark.slow
COUNTS = """
import os
def test_counts():
    with open(os.environ["NOTES"] + "/whole", "a") as file:
        file.write("run\\n")
    assert not os.path.exists(os.environ["NOTES"] + "/red")
"""
FILES = {**PROJECT, "tests/test_counts.py": COUNTS, ".gitignore": "*.db\n"}


def batch_of(folder, cases, run=PYTEST, **config):
    return Batch(folder, cases, FILES, checks=[{"name": "tests", "run": run}], **config)


def lines(batch, name="whole"):
    return len((batch.shop.notes / name).read_text().splitlines())


def test_the_run_of_doctor_serves_later_runs(tmp_path):
    batch = batch_of(tmp_path, {id: Case(FIX, "proven") for id in "ab"})
    batch.shop.autofix("doctor")
    before = lines(batch)

    evidence = [batch.shop.run(id).only["evidence"] for id in "ab"]

    assert evidence == ["proven", "proven"]
    assert lines(batch) - before == 3  # Each fix, and the two merged.


def test_a_remembered_failure_excuses_nothing_once_the_base_passes(tmp_path):
    breaks = add("cart.py", "import os\nopen(os.environ['NOTES'] + '/seen', 'a').close()")
    breaks += add("tests/conftest.py", "import os\nos.environ['NOTES'] += '/absent'")
    cases = {"a": Case(FIX, "proven"), "b": Case(FIX + breaks, "failed")}
    batch = batch_of(tmp_path, cases)
    (batch.shop.notes / "red").touch()
    assert len(batch.shop.run("a").only["tests"]["already_failing"]) == 1
    (batch.shop.notes / "red").unlink()

    assert batch.shop.run("b").only["outcome"] == "failed"


def test_a_retry_runs_the_broken_test_before_the_suite(tmp_path):
    script = f"case $AUTOFIX_ATTEMPT in 1) {FIX + BREAK};; 2) edit 's/5$/4/' cart.py;; esac"
    batch = batch_of(tmp_path, {"a": Case(script.replace(";;;", ";;"), "failed", TAX)}, attempts=2)

    batch.run().verify_all()

    assert lines(batch) == 2


def test_the_base_runs_while_the_agent_works(tmp_path):
    script = 'until [ -e "$NOTES/go" ]; do sleep 0.1; done;' + FIX
    batch = batch_of(tmp_path, {"a": Case(script, "proven")})
    with batch.shop.start("run", "--all") as run:
        wait_for((batch.shop.notes / "whole").exists)
        (batch.shop.notes / "go").touch()
        _, said = run.communicate()

    assert (run.returncode, lines(batch)) == (0, 2)
    assert "a validate: check 'tests' on the fix" in said
    assert "(1 test), last time 0:" in said


def test_a_database_that_a_check_writes_is_put_back_without_setup(tmp_path):
    setup = 'echo >> "$NOTES/setup.$AUTOFIX_SLOT"; echo fresh > dev.db'
    run = f'[ "$(cat dev.db)" = fresh ] && echo used >> dev.db && {PYTEST}'
    batch = batch_of(tmp_path, {id: Case(FIX, "proven") for id in "ab"}, run, setup=setup, jobs=1)

    batch.run().verify_all()

    assert {file.read_text() for file in batch.shop.notes.glob("setup.*")} == {"\n"}


def test_a_runner_that_cannot_select_says_so(tmp_path):
    test = add("tests/test_new.py", "import cart\ndef test_one(): assert cart.total([1]) == 1")
    batch = Batch(tmp_path, {"a": Case(FIX + test, "proven")})

    batch.run().verify_all()

    assert "its tests cannot be selected, so all of them ran" in batch.shop.pr_text("a")


def test_bytecode_of_a_check_stays_and_an_agents_does_not(tmp_path):
    forge = f"{FIX} {sys.executable} -m compileall -q --invalidation-mode unchecked-hash cart.py;"
    cases = {"a": Case(FIX, "proven"), "b": Case(forge + BREAK, "failed", TAX)}
    note = 'ls tests/__pycache__ >> "$NOTES/warm" 2>&1; '
    batch = batch_of(tmp_path, cases, note + PYTEST, jobs=1)

    batch.run().verify_all()

    assert "test_cart." in (batch.shop.notes / "warm").read_text()
