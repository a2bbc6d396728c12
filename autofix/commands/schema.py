"""`autofix schema`: JSON Schemas, made from the models that read the files."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from autofix.config import Config
from autofix.sources.backlog.entry import Entry

_NULL = {"type": "null"}


class _Toml(GenerateJsonSchema):
    """TOML has no null: a key is left out instead."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return {k: v for k, v in super().default_schema(schema).items() if v is not None}


class _Yaml(GenerateJsonSchema):
    """The backlog's reader takes every scalar as text, and an empty value as an absent one."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["string", "number", "boolean"]}

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        words = ("true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "1", "0")
        any_case = "|".join("".join(f"[{c}{c.upper()}]" for c in word) for word in words)
        return {
            "anyOf": [
                {"enum": [True, False, 0, 1]},
                {"type": "string", "pattern": f"^({any_case})$"},
            ]
        }

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        listed = super().list_schema(schema)
        return {**listed, "items": {"anyOf": [listed["items"], _NULL]}}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [self.generate_inner(schema["schema"]), _NULL]}


def config() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_Toml)
    return {"$schema": _Toml.schema_dialect, **schema, "title": "autofix.toml"}


def backlog() -> dict[str, Any]:
    entry = Entry.model_json_schema(schema_generator=_Yaml)
    issues = {"type": ["array", "null"], "items": {"$ref": "#/$defs/Entry"}}
    return {
        "$schema": _Yaml.schema_dialect,
        "title": "autofix backlog",
        "description": "A list of issues, at the top or under the key `issues`.",
        "anyOf": [
            issues,
            {"type": "object", "required": ["issues"], "properties": {"issues": issues}},
        ],
        "$defs": {**entry.pop("$defs"), "Entry": entry},
    }
