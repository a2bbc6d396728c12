"""Every fact in the snapshot of a release still holds. New ones may come. Never edit a snapshot."""

import json
from pathlib import Path

import pytest

from tests.interface import snapshot

RELEASES = [json.loads(path.read_text()) for path in Path(__file__).parent.glob("*.json")]
MARKS = {
    snapshot.heal_ui: pytest.mark.real,
    snapshot.heal_ci: pytest.mark.slow,
    snapshot.demo: pytest.mark.slow,
}


def assert_kept(released, found):
    assert released
    assert sorted(set(released) - set(found)) == []


def test_flags_schemas_python_names_and_the_plugin(tmp_path):
    found = [line for lines in snapshot.declared(tmp_path).values() for line in lines]

    parts = [lines for release in RELEASES for lines in release["declared"].values()]
    assert_kept([line for lines in parts for line in lines], found)


@pytest.mark.parametrize(
    "scenario",
    [pytest.param(scenario, marks=MARKS.get(scenario, [])) for scenario in snapshot.SCENARIOS],
)
def test_json_fields_and_exit_codes(tmp_path, scenario):
    found = list(scenario(tmp_path))

    assert_kept(
        [line for release in RELEASES for line in release.get(scenario.__name__, [])], found
    )
