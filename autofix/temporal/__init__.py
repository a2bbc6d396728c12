"""Runs the edit and validate steps on other machines, through Temporal."""

from importlib.util import find_spec

from autofix.errors import AutofixError

if not find_spec("temporalio"):
    raise AutofixError('--temporal needs the extra "temporal": pip install ".[temporal]"')
