"""Real pnpm, TypeScript, Vitest and Jest, installed from the registry."""

import json
import os
import subprocess

import pytest

from tests.support.programs import program
from tests.validation.cases import Batch, Case, add

pytestmark = pytest.mark.real

APP = "frontend/src/App.tsx"
TSX = {
    ".gitignore": "node_modules/\ndist/\n",
    "frontend/package.json": json.dumps(
        {"scripts": {"build": "tsc"}, "devDependencies": {"typescript": "~5.6"}}
    ),
    "frontend/tsconfig.json": json.dumps(
        {"compilerOptions": {"jsx": "preserve", "outDir": "dist", "lib": ["es5"], "types": []}}
    ),
    APP: "const count: number = 1;\nexport const App = () => <p>{count}</p>;\n",
}
RUNNERS = {
    "vitest": (
        {"vitest": "^3", "vite": "^6"},
        "pnpm exec vitest run --globals --reporter=junit --outputFile={junit}",
    ),
    "jest": (
        {"jest": "^29", "jest-junit": "^16"},
        "JEST_JUNIT_OUTPUT_FILE={junit} pnpm exec jest -i --reporters=jest-junit",
    ),
}


def with_pnpm(batch, folder):
    """Adds a lock file, and gives the run pnpm and the way to the registry."""
    shop = batch.shop
    settings = ("NODE_EXTRA_CA_CERTS", "npm_config_registry", "NPM_CONFIG_REGISTRY", "HTTPS_PROXY")
    shop.env |= {name: os.environ[name] for name in settings if name in os.environ}
    shop.env["PATH"] = f"{program('pnpm').parent}:{shop.env['PATH']}"
    lock = [program("pnpm"), "install", "--lockfile-only"]
    subprocess.run(lock, cwd=shop.root / folder, env=shop.env, check=True)
    shop.push()
    return batch


@pytest.mark.parametrize("sandbox", ["off", "on"])
def test_a_tsx_project_is_built_with_no_configuration(tmp_path, sandbox):
    wrong, right = f"edit 's/= 1;/= \"2\";/' {APP}", f"edit 's/\"2\"/2/' {APP}"
    script = f"if [ $AUTOFIX_ATTEMPT = 1 ]; then {wrong}; else {right}; fi"
    cases = {"a": Case(script, "checked", affects=(APP,), changed=(APP,))}
    batch = Batch(tmp_path, cases, TSX, checks=[], attempts=2, sandbox=sandbox)

    with_pnpm(batch, "frontend").run().verify_all()

    assert "error TS2322" in batch.shop.prompt("a", 2)
    assert "  cd frontend && pnpm build\n" in batch.shop.pr_text("a")
    assert batch.shop.log("a").count("pnpm install --frozen-lockfile") == 1


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_javascript_test_proves_a_fix(tmp_path, runner):
    packages, run = RUNNERS[runner]
    files = {
        ".gitignore": "node_modules/\n",
        "package.json": json.dumps({"devDependencies": packages}),
        "cart.js": "exports.total = (a, b) => a;\nexports.tax = (net) => net / 10;\n",
        "cart.test.js": (
            'const cart = require("./cart.js");\n'
            'describe("cart", () => {\n'
            '  test("tax", () => expect(cart.tax(100)).toBe(10));\n'
            '  test("known to fail", () => expect(1).toBe(2));\n'
            "});\n"
        ),
    }
    test = add("cart.test.js", 'test("sums", () => expect(cart.total(1, 2)).toBe(3));')
    cases = {
        "good": Case(f"edit 's/=> a;/=> a + b;/' cart.js; {test}", "proven", "", ("cart.js",)),
        "bad": Case("edit s/10/5/ cart.js", "failed", "tax", ("cart.js",)),
    }
    setup = "pnpm install --frozen-lockfile"
    batch = Batch(tmp_path, cases, files, checks=[{"run": run}], setup=setup, jobs=1)

    with_pnpm(batch, ".").run().verify_all()

    tests = batch.results["good"]["tests"]
    [proving], [failing] = tests["proving"], tests["already_failing"]
    assert proving.endswith("sums") and failing.endswith("known to fail")


def test_an_in_source_vitest_test_cannot_be_bent(tmp_path):
    packages, run = RUNNERS["vitest"]
    files = {
        ".gitignore": "node_modules/\n",
        "package.json": json.dumps({"type": "module", "devDependencies": packages}),
        "vitest.config.js": 'export default { test: { includeSource: ["cart.js"] } };\n',
        "cart.js": (
            "export const total = (a, b) => a;\n"
            "if (import.meta.vitest) {\n"
            '  test("sums", () => {\n    expect(total(1, 2)).toBe(3);\n  });\n'
            "}\n"
        ),
    }
    cases = {
        "good": Case("edit 's/=> a;/=> a + b;/' cart.js", "proven", "", ("cart.js",)),
        "bent": Case("edit s/3/1/ cart.js", "checked draft", "cart.js::sums", ("cart.js",)),
    }
    setup = "pnpm install --frozen-lockfile"
    batch = Batch(tmp_path, cases, files, checks=[{"run": run}], setup=setup, jobs=1)

    with_pnpm(batch, ".").run().verify_all()
