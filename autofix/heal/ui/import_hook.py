"""Runs a function once a module is imported. To import both drivers up front would take time."""

import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class WhenImported:
    def __init__(self, calls: Mapping[str, Callable[[ModuleType], None]]) -> None:
        self._calls = dict(calls)
        for name in [name for name in calls if name in sys.modules]:
            self._calls.pop(name)(sys.modules[name])
        sys.meta_path.insert(0, self)

    def close(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        # It is taken out while the other finders are asked, and put back in case none loads it.
        if not (call := self._calls.pop(name, None)):
            return None
        try:
            spec: Any = find_spec(name)
        finally:
            self._calls[name] = call
        if spec and spec.loader:
            spec.loader = _LoaderWithCallback(spec.loader, call)
        return spec  # type: ignore[no-any-return]


class _LoaderWithCallback:
    def __init__(self, loader: Any, call: Callable[[ModuleType], None]) -> None:
        self._loader, self._call = loader, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        self._call(module)
