import json
import subprocess
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from autofix.config import Config
from autofix.sources.backlog import Backlog
from tests.support.shop import AUTOFIX
from tests.test_config import GOOD

SAMPLE = Path(__file__).parents[2] / "issues"


def printed(folder, *arguments):
    return json.loads(subprocess.check_output([*AUTOFIX, "schema", *arguments], cwd=folder))


@pytest.fixture(scope="module")
def schemas(tmp_path_factory):
    return printed(tmp_path_factory.mktemp("no-repo"))


def test_both_are_valid_and_describe_every_key(schemas, tmp_path):
    for name in ("backlog", "config"):
        schema = schemas[name]
        assert printed(tmp_path, name) == schema
        Draft202012Validator.check_schema(schema)
        for table in (schema, *schema["$defs"].values()):
            for key, value in table.get("properties", {}).items():
                assert value.get("description"), key


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        pytest.param((SAMPLE / "issues.yaml").read_text(), True, id="sample"),
        ("issues: [{id: A, mine: [1]}]\nother: 1", True),
        ("- {id: 0039, title: 404, type: ' ux ', severity: high, status: Wontfix}", True),
        ("- {id: 问题-1, title: , affects: , fix_plan: , github_issue: , fixed_in: 12}", True),
        ("- {id: A, affects: a.py, github_issue: 12, fix_plan: [one, {In a.py: two}]}", True),
        ("- {id: A, affects: [a.py, null, {file: b, new: yes}], github_issue: '#1'}", True),
        ("- {id: A, affects: {file: b, new: true}, found_in: [{case: C}, D]}", True),
        ("- {title: no id}", False),
        ("- {id: two words}", False),
        ("- {id: ../up}", False),
        ("- just text", False),
        ("- {id: A, title: [bug]}", False),
        ("- {id: A, affects: [{skill: s}]}", False),
        ("- {id: A, affects: [{file: a, new: perhaps}]}", False),
        ("- {id: A, fix_plan: {a: b}}", False),
    ],
)
def test_the_backlog_schema_agrees_with_the_reader(schemas, text, valid):
    issues = Backlog(SAMPLE / "issues.yaml", SAMPLE).load(text.encode()).issues
    assert (not any(issue.broken for issue in issues)) == valid
    assert Draft202012Validator(schemas["backlog"]).is_valid(YAML(typ="safe").load(text)) == valid


@pytest.mark.parametrize("value", [{"id": "A"}, {"issues": "A"}, "text"])
def test_a_backlog_is_a_list(schemas, value):
    assert not Draft202012Validator(schemas["backlog"]).is_valid(value)


def test_the_config_schema_agrees_with_the_reader(schemas):
    validator = Draft202012Validator(schemas["config"])
    validator.validate(Config().model_dump(by_alias=True, exclude_none=True))
    for text in (GOOD, (SAMPLE / "project" / "autofix.toml").read_text()):
        validator.validate(tomllib.loads(text))
    for text in (
        *("job = 1", "jobs = 0", 'jobs = "4"', 'sandbox = "yes"', 'agent.kind = "other"'),
        *('triage.types = ["BUG"]', '[[checks]]\nname = "x"', "budget.run_usd = -1", "copy = 1"),
    ):
        assert not validator.is_valid(tomllib.loads(text)), text
