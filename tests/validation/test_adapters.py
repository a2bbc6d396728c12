"""Each runner reports its tests from the project's own command, with nothing added to it."""

import json
import subprocess
from dataclasses import replace

import pytest

from tests.support.programs import MODULES
from tests.validation.cases import Batch, Case, add
from tests.validation.runner_projects import PROJECTS

pytestmark = pytest.mark.real


def batch_of(folder, project, cases, files=None, run=None):
    checks = [{"name": "tests", "run": run or project.run}]
    batch = Batch(folder, cases, project.files | (files or {}), checks=checks)
    rust = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    programs = f"{MODULES}/.bin:{MODULES.parent}/conda/bin"
    batch.shop.env["PATH"] = f"{rust}/bin:{batch.shop.env['PATH']}:{programs}"
    batch.shop.env["GOCACHE"] = str(MODULES.parent / "go-build")
    return batch


@pytest.mark.parametrize("runner", PROJECTS)
def test_a_runner_proves_a_fix_and_stops_wrong_ones(tmp_path, runner):
    project = PROJECTS[runner]

    def case(script, ending, says="", **tests):
        return Case(script, ending, says, (project.source,), tests)

    # Node.js takes a file that exits with 0 for one with no tests, so they count as gone.
    after_a_crash = "proven draft" if runner == "node" else "failed"
    cases = {
        "good": case(project.fix, "proven", proving=[project.proving]),
        "executed": case(project.edit("s/return net/return 0 + net/"), "checked"),
        "breaks": case(project.fix + project.edit("s|/ 10|/ 5|"), "failed", "tax"),
        "crashes": case(project.fix + project.edit(project.crash), after_a_crash),
        "not-run": case(project.edit("s/return 7/return 8/"), "checked draft", "no passing test"),
    }
    batch = batch_of(tmp_path, project, cases).run()

    batch.verify_all()
    assert len(batch.results["good"]["tests"]["already_failing"]) == 1


@pytest.mark.parametrize("runner", PROJECTS)
def test_four_proofs_run_the_whole_suite_six_times(tmp_path, runner):
    """Once on the base, once on each fix, and once on the four merged."""
    project = PROJECTS[runner]
    cases = {id: Case(project.fix, "proven", "", (project.source,)) for id in "abcd"}
    batch = batch_of(tmp_path, project, cases).run()

    batch.verify_all()
    assert (batch.shop.notes / "whole").read_text().count("run") == 6


def test_a_workspace_of_pnpm_hides_no_failure(tmp_path):
    """The first package fails on the base, and the second depends on it."""
    project = PROJECTS["mocha"]
    root = {"test": "pnpm -r run test", "lint": "! grep BAD b/cart.js"}
    files = {
        "pnpm-workspace.yaml": "packages: [a, b]",
        "package.json": json.dumps({"scripts": root}),
    }
    for name, needs in {"a": {}, "b": {"a": "workspace:*"}}.items():
        package = {"name": name, "dependencies": needs, "scripts": {"test": "mocha test/"}}
        files |= {f"{name}/{path}": text for path, text in project.files.items()}
        files[f"{name}/package.json"] = json.dumps(package)
    edits = {
        "good": (project.fix, "proven"),
        "breaks": (project.fix + project.edit("s|/ 10|/ 5|"), "failed", "b/test/cart.test.js"),
        "lint": (project.fix + add("cart.js", "// BAD"), "failed", "lint"),
    }
    cases = {
        id: Case(f"cd b; {script}", *ending, affects=("b/cart.js",))
        for id, (script, *ending) in edits.items()
    }
    batch = batch_of(tmp_path, replace(project, files=files), cases, run="pnpm run test")
    batch.shop.configure(checks=[{"run": "pnpm run lint"}, *batch.shop.config["checks"]])

    batch.run().verify_all()


def test_a_panic_on_the_base_hides_no_test_that_the_fix_breaks(tmp_path):
    project = PROJECTS["go"]
    tests = project.files["cart_test.go"].replace("{ t.Fail() }", '{ panic("old") }')
    cases = {"a": Case(project.edit("s|/ 10|/ 5|"), "unchecked draft", "crashes", ("cart.go",))}

    batch_of(tmp_path, project, cases, {"cart_test.go": tests}).run().verify_all()


def test_code_behind_a_feature_that_is_off_is_not_executed(tmp_path):
    project = PROJECTS["cargo"]
    files = {"Cargo.toml": project.files["Cargo.toml"] + "[features]\nextra = []\n"}
    broken = add("src/lib.rs", '#[cfg(feature = "extra")]\npub fn extra() -> i32 { missing() }')
    cases = {"a": Case(project.fix + broken, "proven draft", "no passing test", ("src/lib.rs",))}

    batch_of(tmp_path, project, cases, files).run().verify_all()
