"""Finds out whether one affected file imports another, or mentions its path."""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from posixpath import basename, dirname, join, normpath

from autofix.workspace.trees import Files

_DOTTED_LANGUAGES = (".py", ".pyi", ".java", ".kt", ".scala")
_DOTTED_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import\b[ \t]*(\([^()]*\)|(?:\\\r?\n|[^\n;])*)"
    r"|(?:import_module|__import__)\(\s*[\"']([\w.]+)",
    re.MULTILINE,
)
_QUOTED_IMPORT = re.compile(
    r"\b(from|import|require|require_relative|use|forward)[\s(]{0,80}[\"'`]([^\"'`\s?]+)"
)
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_IMPORTED_BARE = (*_SCRIPTS, ".vue", ".svelte", ".json", ".css", ".scss", ".less", ".rb")
_ALIAS = re.compile(r'"([^"*]+)\*?"\s*:\s*\[\s*"([^"*]+)\*?"')
_BASE_URL = re.compile(r'"baseUrl"\s*:\s*"([^"]*)"')
_PATH_BEFORE = re.compile(r"[\w./\\$@-]*", re.ASCII)
_ROOT_VARIABLE = re.compile(r"^(\$\w+)?/+")


def first_dependency(files: Sequence[str], base: Files) -> str | None:
    """Describes the first one found, as "a.py imports b.py". A new file can only be the target."""
    for source in filter(base.has, files):
        text = base.read(source)
        imports = _imports_dotted if source.endswith(_DOTTED_LANGUAGES) else _imports_quoted
        for target in files:
            if target == source:
                continue
            if imports(source, text, target, base):
                return f"{source} imports {target}"
            if _mentions_path(source, text, target, base):
                return f"{source} holds the path of {target}"
    return None


def _imports_dotted(source: str, text: str, target: str, base: Files) -> bool:
    if not target.endswith(_DOTTED_LANGUAGES):
        return False
    wanted = posixpath.splitext(target)[0].removesuffix("/__init__")
    # Only a relative import of a package can do without its name.
    if basename(wanted) not in text and "__init__" not in target:
        return False
    for module in _modules(text):
        path = module.lstrip(".").replace(".", "/")
        if dots := len(module) - len(module.lstrip(".")):
            if normpath(join(dirname(source), "../" * (dots - 1), path)) == wanted:
                return True
        elif path and f"/{wanted}".endswith(f"/{path}"):
            root = wanted.removesuffix(path).rstrip("/")
            if _is_import_root(root, path.partition("/")[0], source, base):
                return True
    return False


def _modules(text: str) -> Iterator[str]:
    """All that the imports may name: `from a import b` gives `a` and `a.b`."""
    for package, names, dynamic in _DOTTED_IMPORT.findall(re.sub("#.*|\ufeff", "", text)):
        yield package or dynamic
        prefix = package if package.endswith(".") or not package else f"{package}."
        for name in re.sub(r"[()\\]", " ", names).split(","):
            yield from (prefix + word for word in name.split()[:1])


def _is_import_root(root: str, top: str, source: str, base: Files) -> bool:
    """Whether `import top` in the source would look in that folder."""
    beside = root == dirname(source)
    in_package = base.has(join(root, "__init__.py"))
    if top in sys.stdlib_module_names:
        return beside and not in_package
    if beside or not root:
        return True
    nearer = (join(folder, f"{top}.py") for folder in (dirname(source), ""))
    return not in_package and not any(map(base.has, nearer))


def _imports_quoted(source: str, text: str, target: str, base: Files) -> bool:
    if not target.endswith(_IMPORTED_BARE):
        return False
    stem = posixpath.splitext(target)[0].removesuffix(".d")
    names = {target, stem, join(dirname(stem), basename(stem).removeprefix("_"))}
    if target.endswith(_SCRIPTS):
        # TypeScript imports `a.ts` as `a.js`.
        names |= {stem + suffix for suffix in _SCRIPTS if "j" in suffix}
    if basename(stem) == "index":
        names.add(dirname(stem) or ".")
    imports = _QUOTED_IMPORT.findall(text)
    aliases = list(_aliases(source, base)) if imports else []
    for keyword, specifier in imports:
        if any(normpath(path) in names for path in _resolve(keyword, specifier, source, aliases)):
            return True
        # A bundler's `@components/Button` is by custom a folder of that name.
        tail = f"/{specifier[1:]}"
        if specifier[0] in "@#$~" and "/" in tail[2:] and any(n.endswith(tail) for n in names):
            return True
    return False


def _resolve(
    keyword: str, specifier: str, source: str, aliases: list[tuple[str, str]]
) -> Iterator[str]:
    beside = keyword == "require_relative" or source.endswith((".css", ".scss", ".less"))
    if specifier.startswith(".") or beside:
        yield join(dirname(source), specifier)
    for prefix, folder in aliases:
        if specifier.startswith(prefix) and not specifier.startswith("."):
            yield folder + specifier.removeprefix(prefix)


def _aliases(source: str, base: Files) -> Iterator[tuple[str, str]]:
    """The customary aliases, and those of each tsconfig or jsconfig above the source."""
    for folder in _folders_above(source):
        for prefix in ("@/", "~/"):
            yield from ((prefix, join(folder, "")), (prefix, join(folder, "src/")))
        for name in ("tsconfig.json", "tsconfig.app.json", "tsconfig.base.json", "jsconfig.json"):
            if base.has(join(folder, name)):
                # Not json.loads: these files hold comments and trailing commas.
                config = base.read(join(folder, name))
                base_url = _BASE_URL.search(config)
                root = join(folder, base_url[1] if base_url else "", "")
                if base_url:
                    yield "", root
                for prefix, path in _ALIAS.findall(config.partition('"paths"')[2]):
                    yield prefix, root + path


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = dirname(path)
        yield path


def _mentions_path(source: str, text: str, target: str, base: Files) -> bool:
    """Whether the text has the target's path: whole, relative to a folder above, or its end."""
    name, folder = basename(target), basename(dirname(target))
    if name not in text:
        return False
    for match in re.finditer(rf"{re.escape(name)}(?![\w-]|\.\w)", text, re.ASCII):
        before = text[max(match.start() - 300, 0) : match.start()]
        if folder and re.search(rf"[\"']{re.escape(folder)}[\"']\s*[,/]\s*[\"']\Z", before):
            return True
        lead = _PATH_BEFORE.match(before[::-1])
        written = (lead[0][::-1] if lead else "") + name
        path = _ROOT_VARIABLE.sub("", written.replace("\\", "/"))
        places = [normpath(join(above, path)) for above in _folders_above(source)]
        inside = [place for place in places if not place.startswith("..")]
        if meant := next((place for place in inside if place == target or base.has(place)), None):
            if meant == target:
                return True
        elif "/" in path and target.endswith(f"/{path}"):
            return True
    return False
