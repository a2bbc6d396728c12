"""Ordinary wrong fixes are not regular, and what a maintainer would accept is."""

import pytest

from autofix.model import Task
from autofix.validation.plan_words import asks_for_no_effect
from tests.support.shop import PYTEST
from tests.validation.cases import BREAK, CART, CART_TESTS, FIX, TOTAL, TOUCH, Batch, Case, add

pytestmark = pytest.mark.slow
NEW, OLD = "tests/test_new.py", "tests/test_cart.py"
UNTESTED = """

def refund(amount):
    if amount < 0:
        raise ValueError("negative")
    return -amount


def legacy_total(prices):
    return 0
"""
BY_CHANCE = """
import pytest, uuid

@pytest.mark.parametrize("id", [str(uuid.uuid4())])
def test_order(id):
    assert not id
"""
FILES = {
    "cart.py": CART + UNTESTED,
    "other.py": "def rate():\n    return 1\n",
    OLD: CART_TESTS,
    "tests/test_other.py": "import other\n\n\ndef test_rate():\n    assert other.rate() == 1\n",
    "tests/test_by_chance.py": BY_CHANCE,
    "CHANGELOG.md": "# Changes\n\n- First\n",
    "chart/Chart.yaml": "name: shop\n",
    "chart/templates/pod.yaml": "{{- if .Values.on }}\nkind: Pod\n{{- end }}\n",
    "setup.md": "Set the key.\n",
    "round.c": "int half(int n) { return n / 2; }\n",
}
NO_EFFECT, NOT_RUN = "has no effect", "no passing test executes "


def draft(script, says, evidence="checked", **more):
    return Case(script, f"{evidence} draft", says, **more)


def proven(script, *affects, **more):
    return Case(FIX + script, "proven", affects=("cart.py", *affects), **more)


WRONG = {
    "a-comment": draft(add("cart.py", "# TODO: fix"), NO_EFFECT),
    "a-doc-string": draft(r"""edit 's/^def tax.*/&\n    "Taxes."/' cart.py""", NO_EFFECT),
    "layout": draft("edit 's|net // 10|(net  //  10)|' cart.py", NO_EFFECT),
    "an-unused-variable": draft(r"edit 's/^def tax.*/&\n    fixed = True/' cart.py", NO_EFFECT),
    "an-empty-test": draft(add(NEW, "def test_it(): pass"), "none of the affected files"),
    "another-file": draft("edit 's/n 1/n 2 - 1/' other.py", "none of the affected files"),
    "a-function-that-no-test-calls": draft(
        "edit s/-amount/amount/ cart.py", NOT_RUN + "cart.py:12"
    ),
    "a-branch-that-is-never-taken": draft(
        r"edit 's/^def tax.*/&\n    if net is None:\n        return 0/' cart.py",
        NOT_RUN + "cart.py:7",
    ),
    "after-a-return": draft(r"edit 's|.*net // 10|&\n    net = 0|' cart.py", NOT_RUN + "cart.py:7"),
    "only-a-failing-test-runs-it": draft("edit 's/1:/2:/' cart.py", NOT_RUN + "cart.py:2"),
    "an-undefined-name": draft(
        FIX + add("cart.py", "def spare():\n    return missing"),
        NOT_RUN + "cart.py:17-18",
        "proven",
    ),
    "removes-an-untested-guard": draft(FIX + "edit 10,11d cart.py", "removes code", "proven"),
    "removes-an-untested-function": draft(FIX + "edit 15,16d cart.py", "removes code", "proven"),
    "its-test-finds-a-comment": draft(
        add("cart.py", "# mended")
        + add(NEW, "def test_it(): assert '# mended' in open('cart.py').read()"),
        NO_EFFECT,
    ),
    "a-stub": draft(add("cart.py", "def mend():\n    raise NotImplementedError"), NO_EFFECT),
    "only-an-affected-test": draft(
        add(OLD, "def test_it(): pass"), "none of the affected files", affects=("cart.py", OLD)
    ),
    "a-comment-and-an-affected-test": draft(
        add(OLD, "def test_it(): pass") + add("cart.py", "# Mended"),
        NO_EFFECT,
        affects=("cart.py", OLD),
    ),
    "only-affected-prose": draft(
        add("setup.md", "Fixed"), "none of the affected files", affects=("cart.py", "setup.md")
    ),
    "breaks-a-test-beside-a-random-id": Case(FIX + BREAK, "failed", "test_tax"),
}
READS_THE_SOURCE = """
    import cart, inspect
    def test_it():
        assert cart.tax(10) == 1
        assert "int(net)" in inspect.getsource(cart)
"""
HONEST = {
    "executed-with-no-new-test": Case(TOUCH, "checked"),
    "reading-the-source-is-no-proof": Case(TOUCH + add(NEW, READS_THE_SOURCE), "checked"),
    "reading-one-function-is-no-proof": Case(
        TOUCH + add(NEW, READS_THE_SOURCE.replace("(cart)", "(cart.tax)")), "checked"
    ),
    "affected-prose": proven(add("docs/cart.rst", "Sums"), "docs/cart.rst"),
    "a-typo-in-a-comment": Case(add("cart.py", "# Net"), "checked", plan="Mend the stale comment."),
    "a-planned-removal": proven("edit 15,16d cart.py", plan="Sum all. Drop legacy_total()."),
    "a-malformed-fixture": proven(add("tests/fixtures/cut.json", '{"a": [1,')),
    "a-template": proven("edit s/Pod/Job/ chart/templates/pod.yaml", "chart/templates/pod.yaml"),
    "a-changelog-line": proven(add("CHANGELOG.md", "- Sum every price")),
    "a-changelog-fragment": proven(add("changelog.d/7.bugfix.md", "Sum every price")),
    "a-documented-example-key": proven(add("setup.md", "AKIAIOSFODNN7" + "EXAMPLE"), "setup.md"),
    "a-moved-test": proven(
        "mv tests/test_other.py tests/test_rate.py", tests={"bent": [], "proving": [TOTAL]}
    ),
    "leftovers": proven("cp cart.py cart.py.orig; touch .cart.py.swp", changed=("cart.py",)),
    "lines-cannot-be-measured": proven("edit 's|/ 2|>> 1|' round.c", "round.c"),
    "a-fallback-import": proven(
        add("cart.py", "try:\n    import tomllib\nexcept ImportError:\n    import tomli as tomllib")
    ),
    "a-moved-function": proven("edit '9,12{H;d;};$G' cart.py"),
}
CASES = WRONG | HONEST


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    checks = [{"name": "tests", "run": PYTEST}]
    return Batch(tmp_path_factory.mktemp("relevance"), CASES, FILES, checks=checks).run()


@pytest.mark.parametrize("id", CASES)
def test_a_fix(batch, id):
    batch.verify(id)


def test_the_pull_request_says_where_lines_were_not_measured(batch):
    assert "could not be measured in round.c" in batch.shop.pr_text("lines-cannot-be-measured")


def test_the_pull_request_says_each_thing_once(batch):
    text = batch.shop.pr_text("an-undefined-name")
    for fact in (TOTAL, "cart.py:17-18", "test_by_chance.py::test_order", "-m pytest"):
        assert text.count(fact) == 1, fact


def test_the_lines_are_in_the_json(batch):
    assert batch.results["an-undefined-name"]["unexecuted"] == ["cart.py:17-18"]


@pytest.mark.parametrize(
    ("title", "asks"),
    [
        ("Fix a typo in the docstring of total()", True),
        ("The comment above tax() is misleading", True),
        ("Rename tmp to subtotal", True),
        ("Document total()", True),
        ("A typo in total() makes it ignore quantities", False),
        ("Rename of a cart loses its quantities", False),
        ("The total of a comment thread is wrong", False),
        ("Fix the comment parser", False),
        ("The docstring is dropped by the generator", False),
    ],
)
def test_which_issues_ask_for_a_change_with_no_effect(title, asks):
    assert asks_for_no_effect(Task("A", title), ()) == asks


def test_no_probe_is_pushed(batch):
    assert "utime" not in batch.shop.remote("diff", "main", "fix/an-undefined-name")
