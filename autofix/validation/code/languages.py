"""The languages whose code is understood, in the terms of their tree-sitter grammars."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from autofix.patterns import matches


@dataclass(frozen=True)
class Language:
    name: str
    paths: tuple[str, ...]
    grammar: str
    """A module, and its function that gives the grammar."""
    probe: str
    """A call that touches or removes the file PATH. It needs no import, and calls the system
    only the first time, since code may depend on its own speed. FLAG is a name for that."""
    blocks: tuple[str, ...]
    """The nodes whose children are statements."""
    functions: tuple[str, ...]
    wrappers: Mapping[str, str]
    """How a probe goes around a part that is no block, by its parent's type and its field."""
    never_run: tuple[str, ...]
    """Nodes that do nothing at run time, or that may not hold a probe."""
    branches: tuple[str, ...] = ()
    """As with a function, a change to the head of one counts as run if its body is."""
    declarations: Mapping[str, str] = field(default_factory=dict)
    """The nodes that make a variable, and the field with its name."""
    block_comment: tuple[str, str] = ("/*", "*/")


PYTHON = Language(
    "python",
    ("*.py",),
    "tree_sitter_python.language",
    '(not hasattr(__import__("sys"), "FLAG")'
    ' and setattr(__import__("sys"), "FLAG", __import__("posix").utime(PATH, (0, 0))))',
    ("module", "block"),
    ("function_definition", "lambda"),
    {"lambda.body": "(PROBE or (CODE))", "elif_clause.condition": "(PROBE or (CODE))"},
    ("type", "future_import_statement", "type_alias_statement"),
    ("except_clause", "case_clause", "elif_clause"),
    {"assignment": "left", "for_statement": "left", "for_in_clause": "left"},
    ('r"""', '"""'),
)
_BRACED = "{ PROBE; CODE }"
JAVASCRIPT = Language(
    "javascript",
    ("*.js", "*.jsx", "*.[mc]js", "*.tsx"),
    "tree_sitter_typescript.language_tsx",
    # `Object` keeps TypeScript from asking for the types of Node.js.
    "Object(globalThis).process.FLAG || (Object(globalThis).process.FLAG = "
    '[Object(globalThis).process.getBuiltinModule("fs").utimesSync(PATH, 0, 0)])',
    ("program", "statement_block", "switch_case", "switch_default"),
    (
        *("function_declaration", "function_expression", "arrow_function", "method_definition"),
        *("generator_function_declaration", "generator_function"),
    ),
    {
        "arrow_function.body": "(PROBE, CODE)",
        **dict.fromkeys(("if_statement.consequence", "else_clause."), _BRACED),
        **{f"{loop}_statement.body": _BRACED for loop in ("for", "for_in", "while")},
    },
    (
        *("import_statement", "export_clause", "type_annotation", "type_alias_declaration"),
        *("interface_declaration", "ambient_declaration", "function_signature", "type_parameters"),
        *("method_signature", "abstract_method_signature", "hash_bang_line", "enum_declaration"),
    ),
    ("catch_clause",),
    {"variable_declarator": "name"},
)
GO = Language(
    "go",
    ("*.go",),
    "tree_sitter_go.language",
    "FLAG.Do(func() { autofixSyscall.Unlink(PATH) })",
    ("statement_list",),
    ("function_declaration", "method_declaration", "func_literal"),
    {"if_statement.alternative": _BRACED},
    (),
    declarations={"short_var_declaration": "left", "var_spec": "name"},
)
RUST = Language(
    "rust",
    ("*.rs",),
    "tree_sitter_rust.language",
    "{ extern crate std as autofix_std; use autofix_std::{fs, sync::Once};"
    " static ONCE: Once = Once::new(); ONCE.call_once(|| { let _ = fs::remove_file(PATH); }); }",
    ("block",),
    ("function_item", "closure_expression"),
    dict.fromkeys(("closure_expression.body", "match_arm.value", "else_clause."), _BRACED),
    ("const_item", "static_item", "const_block", "attribute_item", "inner_attribute_item"),
    declarations={"let_declaration": "pattern"},
)
_TYPESCRIPT = replace(
    JAVASCRIPT,
    paths=("*.ts", "*.[mc]ts", "!*.d.ts", "!*.d.[mc]ts"),
    grammar="tree_sitter_typescript.language_typescript",
)


def language_of(path: str) -> Language | None:
    name, known = path.rpartition("/")[2], (PYTHON, JAVASCRIPT, _TYPESCRIPT, GO, RUST)
    return next((language for language in known if matches(name, language.paths)), None)
