import pytest

OTHERS = {
    "src/pkg/__init__.py": "",
    "web/tsconfig.json": '{"compilerOptions": {"paths": {"ui/*": ["./src/parts/*"], }}} // note',
    "web/src/util.ts": "",
    "vendor/conf/a.json": "",
}


def decision(triage, source, text, target):
    return triage(target, source, base=OTHERS | {target: "", source: text})


@pytest.mark.parametrize(
    ("source", "text", "target"),
    [
        ("a.py", "import os, b as c", "b.py"),
        ("a.py", "\ufeffimport b\r\n", "b.py"),
        ("a.py", "def f():\n    from b import x", "b.py"),
        ("a.py", "from pkg.b import x", "src/pkg/b.py"),
        ("a.py", "from pkg import (\n  x,  # (why)\n  b as c,\n)", "src/pkg/b.py"),
        ("a.py", "import pkg", "src/pkg/__init__.py"),
        ("a.py", "importlib.import_module('pkg.b')", "src/pkg/b.py"),
        ("src/pkg/a.py", "from . import b", "src/pkg/b.py"),
        ("src/pkg/x/a.py", "from ..b import y", "src/pkg/b.py"),
        ("tools/a.py", "import b", "tools/b.py"),
        ("j/com/x/A.java", "import com.y.B;", "j/com/y/B.java"),
        ("web/src/a.ts", "import {\n x\n} from './b'", "web/src/b.tsx"),
        ("web/src/a.ts", 'export * from "./b.js"', "web/src/b.ts"),
        ("web/src/x/a.js", "const b = require('../b')", "web/src/b/index.js"),
        ("web/src/x/a.js", "await import('..')", "web/src/index.ts"),
        ("web/src/x/a.vue", "import b from '@/lib/b'", "web/src/lib/b.ts"),
        ("web/src/a.ts", "import b from 'ui/b'", "web/src/parts/b.tsx"),
        ("web/src/a.ts", "import b from '@parts/b'", "web/src/parts/b.tsx"),
        ("web/a.scss", "@use 'colours';", "web/_colours.scss"),
        ("s/a/SKILL.md", "Run `tools/b.sh`.", "tools/b.sh"),
        ("s/a/SKILL.md", "See [b](../b/SKILL.md).", "s/b/SKILL.md"),
        ("s/a/SKILL.md", "参见s/b/SKILL.md文件", "s/b/SKILL.md"),
        ("s/a/SKILL.md", "Run scripts/b.py", "s/a/scripts/b.py"),
        ("run.sh", 'cat "${ROOT}/conf/a.json" $TOP/x', "conf/a.json"),
        ("a.py", 'ROOT / "conf" / "a.json"', "conf/a.json"),
        ("c/a.c", '#include "a.h"', "c/a.h"),
    ],
)
def test_linked_files_make_a_draft(triage, source, text, target):
    found = decision(triage, source, text, target)
    assert found.kind == "draft"
    assert source in found.reasons[0] and target in found.reasons[0]


@pytest.mark.parametrize(
    ("source", "text", "target"),
    [
        ("a.py", "import bb, b_c\nb = 1\n# import b", "b.py"),
        ("a.py", "# TODO: import b", "b.py"),
        ("a.py", "from other import b", "b.py"),
        ("a.py", "import b", "src/pkg/b.py"),
        ("src/pkg/a.py", "import json", "src/pkg/json.py"),
        ("src/pkg/a.py", "from . import b", "b.py"),
        ("a.py", "data.py, a.pyc and a.py.bak", "x/a.py"),
        ("web/src/a.ts", "import x from './button-group'", "web/src/button.ts"),
        ("web/src/a.ts", "import x from 'react'", "web/src/react.ts"),
        ("web/src/a.ts", "import x from '@/util'", "web/src/deep/util.ts"),
        ("web/src/a.ts", "import x from './b'", "web/src/x/b.ts"),
        ("s/a/SKILL.md", "This SKILL.md, and s/ab/SKILL.md", "s/b/SKILL.md"),
        ("run.sh", "cat vendor/conf/a.json myconf/a.json", "conf/a.json"),
    ],
)
def test_a_similar_name_is_no_dependency(triage, source, text, target):
    assert decision(triage, source, text, target).kind == "auto"


def test_a_new_file_can_be_imported(triage):
    assert triage("a.py", "n.py", base={"a.py": "import n"}, new_files={"n.py"}).kind == "draft"
