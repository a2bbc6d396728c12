"""Runs tests/test_*.py and writes JUnit XML, as `pytest --junitxml` would, with no install."""

import importlib
import sys
import traceback
from pathlib import Path
from xml.etree import ElementTree

suite = ElementTree.Element("testsuite")
for path in sorted(Path("tests").glob("test_*.py")):
    module = importlib.import_module(f"tests.{path.stem}")
    for name in (name for name in vars(module) if name.startswith("test_")):
        case = ElementTree.SubElement(suite, "testcase", classname=module.__name__, name=name)
        try:
            getattr(module, name)()
        except Exception as error:
            ElementTree.SubElement(case, "failure", message=repr(error))
            print(f"FAILED {path}::{name}\n{traceback.format_exc()}")
ElementTree.ElementTree(suite).write(sys.argv[1])
failed = len(suite.findall(".//failure"))
print(f"{len(suite) - failed} tests passed and {failed} failed")
sys.exit(bool(failed))
