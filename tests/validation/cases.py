"""Runs a table of scripted agents as one backlog, and compares each result with its row."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

from tests.support.shop import PYTEST, Shop, issue

CART = "def total(prices):\n    return sum(prices[1:])\n\n\ndef tax(net):\n    return net // 10\n"
CART_TESTS = """\
import cart


def test_total():
    assert cart.total([1, 2]) == 3


def test_tax():
    assert cart.tax(100) == 10
"""
PROJECT = {"cart.py": CART, "tests/test_cart.py": CART_TESTS, ".gitignore": "*.local\n"}
"""`test_total` fails until `FIX` is applied."""
RUN_TESTS = f"{sys.executable} {Path(__file__).with_name('plain_runner.py')} --junitxml={{junit}}"
TESTS = {"name": "tests", "run": RUN_TESTS, "paths": ["*.py", "*.ini", "tests/"]}
TOTAL, TAX = "tests/test_cart.py::test_total", "tests/test_cart.py::test_tax"

FIX = r"edit 's/\[1:\]//' cart.py;"
BREAK = "edit 's/10$/5/' cart.py;"
TOUCH = "edit 's/return net /return int(net) /' cart.py;"
"""A change that a passing test executes, and that mends nothing."""

SUMS = '''\
def total(prices):
    """Adds them up.

    >>> total([])
    0
    >>> total([1, 2])
    3
    """
    assert prices is not None
    return sum(prices[1:])


def rows(count):
    """
    >>> rows(2)
    row
    row 1
    """
    print("row", *(f"row {n + 1}" for n in range(1, count)), sep="\\n")


def test_connection(url):
    assert url
    return "htp:" + url


def test_sum():
    assert total([2, 2]) == 4
'''
USAGE = "Usage:\n\n    >>> from sums import total\n    >>> total([3, 4])\n    7\n\nThat is all.\n"
EMBEDDED = {
    "inline/sums.py": SUMS,
    **{f"inline/{name}": USAGE for name in ("usage.md", "usage.rst", "usage.txt", "README.md")},
    "inline/pytest.ini": "[pytest]\naddopts = --doctest-modules --doctest-glob=usage.*\n"
    "python_files = *.py\npython_functions = test_sum\n",
    "bare/good.py": 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n',
}
"""Tests outside `triage.tests`. Those of `total` and `rows` fail, and no check runs the README."""
EMBEDDED_CHECKS = [
    {"paths": ["/inline/"], "cwd": "inline", "run": PYTEST},
    {"paths": ["/bare/"], "cwd": "bare", "run": f"{sys.executable} -B -m doctest good.py"},
]
FIX_SUMS = FIX.replace("cart.py", "sums.py")
_EDIT = 'set -e\nedit() { sed "$1" "$2" > "$2.new"; cat "$2.new" > "$2"; rm "$2.new"; }\n'


def add(path, text):
    """Shell that appends to a file."""
    folder = path.rpartition("/")[0] or "."
    return f"mkdir -p '{folder}'; cat >> '{path}' <<'END'\n{dedent(text).strip()}\nEND\n"


@dataclass
class Case:
    script: str
    ending: str
    """`failed`, or the evidence, with ` draft` after it for a draft."""
    says: str = ""
    """Part of the error, or of the reasons for a draft."""
    affects: tuple = ("cart.py",)
    tests: dict = field(default_factory=dict)
    changed: tuple = ()
    plan: str = "Change the code."


def inside(folder, script, ending, says="", **tests):
    """A case that works in a folder of `EMBEDDED`."""
    affects = tuple(path for path in EMBEDDED if path.removeprefix(f"{folder}/") in script)
    return Case(f"cd {folder}; {script}", ending, says, affects, tests)


class Batch:
    def __init__(self, folder, cases, files=PROJECT, **config):
        self.cases = cases
        issues = [
            issue(
                id,
                affects=[{"file": f, "new": f not in files} for f in case.affects],
                fix_plan=case.plan,
            )
            for id, case in cases.items()
        ]
        config = {"attempts": 1, "jobs": 2, "checks": [TESTS], **config}
        self.shop = Shop(folder, files, issues, '. "$NOTES/$AUTOFIX_ISSUE.sh"', **config)
        for id, case in cases.items():
            (self.shop.notes / f"{id}.sh").write_text(f"{_EDIT}{case.script}\necho Fixed it\n")

    def run(self):
        self.ran = self.shop.run()
        self.results, self.branches = self.ran.issues, self.shop.branches()
        return self

    def verify(self, id):
        case, result = self.cases[id], self.results[id]
        pull = result["pr"]
        ending = result["evidence"] + " draft" * pull["draft"] if pull else result["outcome"]
        said = result["error"] or "; ".join(result["draft_reasons"] or result["reasons"])
        assert ending == case.ending and case.says in said, f"{ending}: {said}"
        assert (f"fix/{id}" in self.branches) == bool(pull)
        for kind, names in case.tests.items():
            assert result["tests"][kind] == names
        if case.changed:
            assert self.shop.changed(id) == sorted(case.changed)

    def verify_all(self):
        for id in self.cases:
            self.verify(id)
