"""Gitignore-style patterns, as the configuration uses them."""

from collections.abc import Iterable
from functools import cache

from pathspec import GitIgnoreSpec


def matches(path: str, patterns: Iterable[str]) -> bool:
    return compile_patterns(tuple(patterns)).match_file(path)


@cache
def compile_patterns(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)
