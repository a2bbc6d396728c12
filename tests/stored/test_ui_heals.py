"""The fingerprints and heals of `heal ui` that an earlier release wrote still serve."""

from pathlib import Path

from autofix.heal.ui import match, rewrite, store
from autofix.heal.ui.edits import Source, apply

STORED = Path(__file__).with_name("v1")
SOURCES = {
    "tests/test_pw.py": 'def test_checkout(page):\n page.wait_for_selector("#checkout").click()',
    "tests/test_se.py": "def test_lambda(driver):\n WebDriverWait(driver, 1).until("
    'lambda d: d.find_element(By.ID, "checkout")).click()',
}


def test_a_stored_fingerprint_matches_and_a_stored_heal_rewrites():
    fingerprints = store.Fingerprints(STORED / "ui-fingerprints.json")
    old, known = fingerprints.look_up("/cart.html", "#checkout")
    sources = [Source(path, text) for path, text in SOURCES.items()]
    tests = store.read(STORED / "ui-heals.json", "tests")["tests"]
    for source, heals in zip(sources, tests.values(), strict=True):
        assert match(old, [*known, heals["001"]["new"]], known=known) == 1
        edits = rewrite.edits(heals["001"]["rewrite"], sources)
        assert '[data-testid="checkout"]' in apply(source, edits)
