import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.real
@pytest.mark.parametrize("name", ["heal-ci.yml", "heal-ci-nightly.yml"])
def test_actionlint_accepts_the_workflow(name):
    path = f"{os.environ['PATH']}:{ROOT / '.tools/conda/bin'}"
    actionlint = shutil.which("actionlint", path=path)
    assert actionlint, "actionlint is not installed: run tools/install-test-programs"

    done = subprocess.run([actionlint, ROOT / "tools/examples" / name], capture_output=True)

    assert (done.returncode, done.stdout) == (0, b"")
