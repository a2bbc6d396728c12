"""From an event or a run to what is healed."""

import json

import pytest

from autofix.errors import AutofixError
from autofix.forges.ci import Run
from autofix.heal.ci.sources import Request, from_event

NIGHT = Request(own=True, nightly=True)


@pytest.fixture
def request_of(tmp_path, monkeypatch):
    def read(name, event):
        (tmp_path / "event.json").write_text(json.dumps(event))
        monkeypatch.setenv("GITHUB_EVENT_NAME", name)
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
        return from_event()

    return read


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"pr": " #12 "}, Request(pr=12)),
        ({"dry": True, "pr-number": 12}, Request(pr=12)),
        ({"pull_request": "https://git.example/acme/shop/pull/12/files"}, Request(pr=12)),
        ({"pr": "", "workflow_run_id": "501"}, Request(run=501)),
        ({"pr": "", "run": None}, NIGHT),
        (None, NIGHT),
    ],
)
def test_a_dispatch_takes_its_inputs_as_people_write_them(request_of, inputs, expected):
    assert request_of("workflow_dispatch", {"inputs": inputs}) == expected


@pytest.mark.parametrize(
    ("name", "event", "words"),
    [
        ("workflow_dispatch", {"inputs": {"pr": "twelve"}}, "input pr is 'twelve'"),
        ("push", {"ref": "main"}, "nothing to do on the event push"),
        ("workflow_run", [], "not an event"),
    ],
)
def test_an_event_that_cannot_be_used_is_refused(request_of, name, event, words):
    with pytest.raises(AutofixError, match=words):
        request_of(name, event)


def test_a_pull_request_into_another_repository_is_not_the_runs():
    ours, theirs = {"repo": {"id": 1}}, {"repo": {"id": 2}}
    pulls = [{"number": 3, "head": ours, "base": theirs}, {"number": 4, "head": ours, "base": ours}]

    assert Run(id=1, head_sha="a" * 40, pull_requests=[*pulls, {"number": 5}]).numbers == [4, 5]
