"""Prints, as lines in JSON, the commands, schemas and Python names of the installed autofix."""

import dataclasses
import enum
import inspect
import json
import subprocess
import sys
from importlib import import_module, metadata
from unittest import mock

import click

MODULES = ("autofix", "autofix.heal.ci", "autofix.heal.ui")
ENTRY_POINTS = metadata.distribution("autofix").entry_points


def commands():
    [script] = ENTRY_POINTS.select(group="console_scripts")
    with mock.patch.object(click.Group, "main", autospec=True) as main:
        script.load()()
    yield from _command("autofix", main.call_args.args[0], None)


def _command(name, command, parent):
    context = click.Context(command, parent, **command.context_settings)
    required, arguments = [], 0
    for parameter in command.get_params(context):
        about = parameter.to_info_dict()
        names = sorted([*about["opts"], *about["secondary_opts"]])
        if isinstance(parameter, click.Argument):
            arguments += 1
            names = [f"argument {arguments}"]
        kind = "flag" if about.get("is_flag") else about["type"]["param_type"]
        traits = {key: about[key] for key in ("nargs", "multiple", "default", "envvar")}
        traits |= {key: about["type"].get(key) for key in ("min", "max", "min_open", "max_open")}
        usual = {"nargs": 1, "multiple": False, "min_open": False, "max_open": False}
        unusual = {k: v for k, v in traits.items() if v is not None and (k, v) not in usual.items()}
        if kind == "flag" and not unusual.get("default"):
            unusual.pop("default", None)
        yield f"{name} {names[0]}: {kind} {json.dumps(unusual)}"
        yield from (f"{name} {names[0]}: also {other}" for other in names[1:])
        yield from (f"{name} {names[0]}: may be {c}" for c in about["type"].get("choices", ()))
        required += names[:1] if about["required"] else []
    yield f"{name}: requires {sorted(required)}"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _command(f"{name} {child}", command.get_command(context, child), context)


def schemas():
    both = json.loads(subprocess.check_output([sys.executable, "-m", "autofix", "schema"]))
    for name, schema in both.items():
        yield from _schema(name, schema, schema["$defs"])


def _schema(path, schema, definitions):
    """Leaves out the wording, and the names of the classes behind it."""
    for key, value in schema.items():
        if key == "$ref":
            yield from _schema(path, definitions[value.rpartition("/")[2]], definitions)
        elif key == "properties":
            for name, child in value.items():
                yield from _schema(f"{path}.{name}", child, definitions)
        elif key == "items":
            yield from _schema(f"{path}[]", value, definitions)
        elif key == "anyOf":
            for child in value:
                yield from _schema(path, child, definitions)
        elif key in ("enum", "type"):
            for one in value if isinstance(value, list) else [value]:
                yield f"{path}: {key} {json.dumps(one)}"
        elif key not in ("title", "description", "$defs"):
            yield f"{path}: {key} {json.dumps(value)}"
    if "properties" in schema and "required" not in schema:
        yield f"{path}: required []"


def python():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield from _value(f"{module.__name__}.{name}", getattr(module, name))


def _value(name, value):
    if isinstance(value, enum.EnumType):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in value)
    if inspect.isclass(value):
        yield from (f"{name}: is {b.__name__}" for b in value.__mro__ if b.__module__ == "builtins")
        if dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}: attribute" for field in dataclasses.fields(value))
        for member, child in vars(value).items():
            if isinstance(child, property) and not member.startswith("_"):
                yield f"{name}.{member}: attribute"
            elif inspect.isfunction(child) and (member == "__init__" or member[0] != "_"):
                yield from _value(f"{name}.{member}", child)
    elif callable(value):
        parameters = inspect.signature(value).parameters.values()
        yield f"{name}: requires {[p.name for p in parameters if p.default is p.empty]}"
        for place, parameter in enumerate(parameters):
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{name}: takes {parameter.name} at {place}"
            if (default := parameter.default) is not parameter.empty:
                default = sorted(default) if isinstance(default, frozenset) else default
                yield f"{name}: takes {parameter.name}={default!r}"
    else:
        yield f"{name}: {type(value).__name__}"


def plugin():
    yield from (f"{point.group}: {point.name} = {point.value}" for point in ENTRY_POINTS)
    [point] = ENTRY_POINTS.select(group="pytest11")
    module, pytest = point.load(), mock.Mock()
    module.pytest_addoption(pytest)
    module.pytest_addhooks(pytest)
    for call in pytest.getgroup().addoption.call_args_list:
        about = {k: v for k, v in call.kwargs.items() if k not in ("help", "metavar")}
        yield from (f"option {flag}: {json.dumps(about, sort_keys=True)}" for flag in call.args)
    for call in pytest.addini.call_args_list:
        yield _ini(*call.args, **call.kwargs)
    for name, hook in inspect.getmembers(pytest.add_hookspecs.call_args.args[0]):
        if name.startswith("pytest_"):
            yield f"hook {name}: firstresult {hook.pytest_spec['firstresult']}"
            yield from (f"hook {name}: gives {p}" for p in inspect.signature(hook).parameters)


def _ini(name, help, type=None, default=""):
    return f"ini {name}: {type or 'string'}, default {default!r}"


if __name__ == "__main__":
    parts = (commands, schemas, python, plugin)
    print(json.dumps({part.__name__: sorted(set(part())) for part in parts}))
