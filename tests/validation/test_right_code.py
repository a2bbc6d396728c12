"""Checks test the worktree's code, or the pull request says that they did not."""

import sys
from pathlib import Path

import pytest

from tests.support.shop import PYTEST
from tests.validation.cases import CART, CART_TESTS, TAX, TOTAL, Batch, Case, add

FIX, BREAK = r"edit 's/\[1:\]//' src/cart.py", "edit 's/10$/5/' src/cart.py"
SOURCE = ("src/cart.py",)
FILES = {"src/cart.py": CART, "tests/test_cart.py": CART_TESTS}
FINDER = """\
import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "cart":
            return importlib.util.spec_from_file_location(name, "{root}/src/cart.py")
sys.meta_path.append(Finder)
"""
EDITABLE = {
    "path file": {"cart.pth": "{root}/src"},
    "import hook": {"cart.pth": "import cart_finder", "cart_finder.py": FINDER},
    "symlink": {"cart.py": Path("src/cart.py")},
    "path set late": {"cart_paths.py": "import sys; sys.path.insert(0, '{root}/src')"},
}


def installed(tmp_path, cases, site_files, options=""):
    """A project whose check runs in a virtual environment inside the checkout."""
    batch = Batch(tmp_path, cases, {**FILES, ".gitignore": ".env/\n"})
    root = batch.shop.root
    site = root / ".env/lib/python{}.{}/site-packages".format(*sys.version_info)
    site.mkdir(parents=True)
    (root / ".env/bin").mkdir()
    (root / ".env/bin/python").symlink_to(Path(sys.executable).resolve())
    (root / ".env/pyvenv.cfg").write_text(f"home = {Path(sys.executable).resolve().parent}\n")
    (site / "pytest.pth").write_text(str(Path(pytest.__file__).parents[1]))
    for name, content in site_files.items():
        if isinstance(content, Path):
            (site / name).symlink_to(root / content)
        else:
            (site / name).write_text(content.replace("{root}", str(root)))
    run = PYTEST.replace(sys.executable, f"{root}/.env/bin/python {options}")
    batch.shop.configure(checks=[{"run": run + " -p cart_paths" * ("cart_paths.py" in site_files)}])
    return batch.run()


@pytest.mark.slow
@pytest.mark.parametrize("kind", EDITABLE)
def test_an_editable_install_of_the_checkout_is_redirected(tmp_path, kind):
    cases = {"bad": Case(BREAK, "failed", TAX, SOURCE)}
    installed(tmp_path, cases, EDITABLE[kind]).verify_all()


def test_a_fix_is_proven_through_an_editable_install(tmp_path):
    cases = {
        "good": Case(FIX, "proven", affects=SOURCE, tests={"proving": [TOTAL]}),
        "deletes": Case("rm src/cart.py", "failed", "tests.test_cart", SOURCE),
    }
    installed(tmp_path, cases, EDITABLE["import hook"]).verify_all()


@pytest.mark.slow
def test_an_installed_copy_is_reported(tmp_path):
    says = "installed copy of src/cart.py"
    test = add("tests/test_new.py", "import cart\ndef test_one(): assert cart.total([1])")
    cases = {
        "bad": Case(BREAK, "unchecked draft", says, SOURCE),
        "good": Case(f"{FIX};{test}", "unchecked draft", says, SOURCE),
    }
    installed(tmp_path, cases, {"cart.py": CART}).verify_all()


@pytest.mark.slow
def test_an_isolated_python_is_reported(tmp_path):
    cases = {"bad": Case(BREAK, "unchecked draft", "with -I or -E", SOURCE)}
    installed(tmp_path, cases, EDITABLE["path file"], "-I").verify_all()


@pytest.mark.real
def test_node_does_not_climb_to_the_checkout_and_the_reason_is_given(tmp_path):
    says = 'make it with "setup"'
    cases = {"borrows": Case(add("a.js", "let a"), "unchecked draft", says, ("a.js",))}
    checks = [{"run": "node_modules/.bin/x || node -e 'require(\"left-pad\")'"}]
    batch = Batch(tmp_path, cases, {".gitignore": "node_modules\n"}, checks=checks)
    batch.shop.write({"node_modules/left-pad/index.js": ""})
    batch.run().verify_all()
