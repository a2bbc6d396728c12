"""`python plain_runner.py --junitxml=REPORT` runs tests/test_*.py as pytest would, but cheaply.

It knows only plain functions, so a project with any sign of pytest is handed to pytest itself.
"""

import os
import runpy
import sys
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

report = sys.argv[1].removeprefix("--junitxml=")
sys.path[0], sys.dont_write_bytecode = str(Path.cwd()), True
files = [*Path().glob("*.ini"), *Path().glob("*.py"), *Path("tests").glob("*.py")]
if any(f.name == "conftest.py" or "pytest" in f.read_text().lower() for f in files):
    options = ["-q", "-p", "no:cacheprovider", f"--junitxml={report}"]
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *options])

suite, tests = Element("testsuite", name="pytest"), []
for file in sorted(Path("tests").glob("test_*.py")):
    module = f"tests.{file.stem}"
    try:
        found = runpy.run_path(str(file))
    except Exception as error:
        print(module, repr(error))
        SubElement(
            SubElement(suite, "testcase", name=module), "error", message="collection failure"
        )
    else:
        tests += [(module, name, test) for name, test in found.items() if name.startswith("test_")]

code = 2 if len(suite) else 0 if tests else 5
for module, name, test in [] if code else tests:
    case = SubElement(suite, "testcase", classname=module, name=name)
    try:
        test()
    except Exception as error:
        print(module, name, repr(error))
        SubElement(case, "failure", message=repr(error))
        code = 1
ElementTree(suite).write(report)
sys.exit(code)
