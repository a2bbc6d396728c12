"""One small project for each runner. In each, `total` is wrong, `tax` is right, `spare` has no
test, and a test of the old name fails on the base. Each run of the test `counts` leaves a line."""

from dataclasses import dataclass

from tests.validation.cases import add

PYTHON = "def total(a, b):\n    return a\n\n\ndef tax(net):\n    return net // 10\n\n\n"
PYTHON += "def spare():\n    return 7\n"
UNITTEST = """\
import os
from {base} as Case

import cart


class Cart(Case):
    def test_counts(self):
        with open(os.environ["NOTES"] + "/whole", "a") as file:
            file.write("run\\n")

    def test_old(self):
        self.assertEqual(1, 2)

    def test_tax(self):
        self.assertEqual(cart.tax(100), 10)

    def test_z(self):
        pass
"""
SCRIPT = "const total = (a, b) => a;\nfunction tax(net) {\n  return net / 10;\n}\n"
SCRIPT += "function spare() {\n  return 7;\n}\nmodule.exports = { total, tax, spare };\n"
SCRIPT_TESTS = """\
{head}const assert = require("assert");
const cart = require("../cart.js");
it("counts", () => require("fs").appendFileSync(process.env.NOTES + "/whole", "run\\n"));
it("renders", () => assert.equal(1, 2));
describe("cart", () => {{
  it("tax", () => assert.equal(cart.tax(100), 10));
  it("z", () => {{}});
}});
"""
GO = "package cart\n\nfunc Total(a, b int) int {\n\treturn a\n}\n\n"
GO += "func Tax(net int) int {\n\treturn net / 10\n}\n\nfunc Spare() int {\n\treturn 7\n}\n"
GO_TESTS = """\
package cart

import (
	"os"
	"testing"
)

func TestCounts(t *testing.T) {
	file, _ := os.OpenFile(os.Getenv("NOTES")+"/whole", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	file.WriteString("run\\n")
}

func TestOld(t *testing.T) { t.Fail() }

func TestTax(t *testing.T) {
	t.Run("tax of 100", func(t *testing.T) {
		if Tax(100) != 10 {
			t.Fail()
		}
	})
}

func TestZ(t *testing.T) {}
"""
RUST = """\
pub fn total(a: i32, b: i32) -> i32 {
    return a;
}
pub fn tax(net: i32) -> i32 {
    return net / 10;
}
pub fn spare() -> i32 {
    return 7;
}
#[cfg(test)]
mod tests {
    use std::io::Write;
    #[test]
    fn counts() {
        let path = std::env::var("NOTES").unwrap() + "/whole";
        let file = std::fs::OpenOptions::new().create(true).append(true).open(path);
        file.unwrap().write_all(b"run\\n").unwrap();
    }
    #[test]
    fn old() { assert_eq!(1, 2); }
    #[test]
    fn tax() { assert_eq!(super::tax(100), 10); }
    // more
}
"""


@dataclass
class Project:
    run: str
    source: str
    files: dict
    add_test: str
    proving: str
    crash: str
    """An expression for sed that makes `tax` end the runner."""

    def edit(self, expression):
        return f"edit '{expression}' {self.source};"

    @property
    def fix(self):
        return self.edit(r"s/\(return\|=>\) a\b/& + b/") + self.add_test


def _python(run, proving, base="unittest import TestCase", **more):
    files = {"cart.py": PYTHON, "test_cart.py": UNITTEST.format(base=base), **more}
    test = "class New(Case):\n    def test_sums(self):\n        assert cart.total(1, 2) == 3"
    crash = 's/return net.*/__import__("os")._exit(0)/'
    return Project(run, "cart.py", files, add("test_cart.py", test), proving, crash)


def _script(run, head=""):
    files = {
        "package.json": f'{{"scripts": {{"test": "{run}"}}}}',
        "cart.js": SCRIPT,
        "test/cart.test.js": SCRIPT_TESTS.format(head=head),
        "test/new.test.js": f'{head}const cart = require("../cart.js");\nit("z", () => {{}});\n',
    }
    test = add(
        "test/new.test.js", 'it("renders", () => require("assert").ok(cart.total(1, 2) == 3));'
    )
    crash = "s/return net.*/process.reallyExit(0);/"
    return Project("npm test", "cart.js", files, test, "test/new.test.js::renders", crash)


MANAGE = """\
import sys
from django.conf import settings
from django.core.management import execute_from_command_line
settings.configure()
execute_from_command_line(sys.argv)
"""
GO_TEST = "func TestSums(t *testing.T) {\n\tif Total(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}"
RUST_TEST = "#[test] fn sums() { assert_eq!(super::total(1, 2), 3); }"
PROJECTS = {
    "pytest": _python("python -m pytest -x", "test_cart.py::New::test_sums"),
    "unittest": _python("python -m unittest --failfast", "test_cart.New.test_sums"),
    "django": _python(
        "python manage.py test",
        "test_cart.New.test_sums",
        "django.test import SimpleTestCase",
        **{"manage.py": MANAGE},
    ),
    "jest": _script("jest --bail"),
    "vitest": _script("vitest --globals"),
    "mocha": _script("mocha --bail test/"),
    "node": _script("node --test", 'const { it, describe } = require("node:test");\n'),
    "go": Project(
        "go test -failfast ./...",
        "cart.go",
        {"go.mod": "module example.com/cart\n\ngo 1.21\n", "cart.go": GO, "cart_test.go": GO_TESTS},
        add("cart_test.go", GO_TEST),
        "example.com/cart::TestSums",
        's/return net.*/panic("no")/',
    ),
    "cargo": Project(
        "cargo test --offline -q",
        "src/lib.rs",
        {
            ".gitignore": "target/\nCargo.lock\n",
            "Cargo.toml": '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": RUST,
        },
        f"edit 's|// more|{RUST_TEST}|' src/lib.rs;",
        "cart::tests::sums",
        "s/return net.*/std::process::exit(0);/",
    ),
}
