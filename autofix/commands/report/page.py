"""The report as one HTML file, which needs no script and nothing from outside."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from autofix import __version__
from autofix.commands.report import figures, period_tables, sections
from autofix.commands.report.period import Period
from autofix.commands.report.record import Run
from autofix.errors import AutofixError
from autofix.text import CONTROL


def write(about: Run | Period, path: Path) -> None:
    if isinstance(about, Period):
        _write("period.html", path, period=about, say=period_tables)
    else:
        anchors = {item.id: f"issue-{index}" for index, item in enumerate(about.items)}
        _write("page.html", path, run=about, say=sections, figures=figures, anchors=anchors)


def _write(template: str, path: Path, **values: object) -> None:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(**values, version=__version__)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise AutofixError(
            f"cannot write {path}: {error.strerror}. Name another file with --output."
        ) from error


def _visible(value: object) -> object:
    """Spells out the characters that could hide or reorder text, as in a diff."""
    if type(value) is not str:  # What a macro returns has been through here.
        return value
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], value)
