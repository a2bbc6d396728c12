"""Makes the manual's pictures from a real run on the demo's project.

Usage: python tools/pictures.py [FOLDER]    (default: docs/images)
Needs tmux, chromium and pngquant on PATH.
"""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from autofix.commands import demo

AUTOFIX = [sys.executable, "-m", "autofix"]
COLUMNS = 120
THEME = TerminalTheme(
    (27, 30, 36),
    (225, 228, 232),
    [
        *((27, 30, 36), (242, 139, 133), (108, 199, 147), (224, 178, 92)),
        *((133, 180, 247), (200, 160, 240), (120, 200, 210), (225, 228, 232)),
    ],
)
TERMINAL = """<!doctype html><meta charset="utf-8">
<body style="margin: 20px; background: {background}; color: {foreground}">
<pre style="margin: 0; font: 13px/20px 'DejaVu Sans Mono', Menlo, monospace">{code}</pre>"""


def run_in_terminal(root: Path, scratch: Path) -> str:
    """What a terminal shows once `autofix run --all` has ended."""
    tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(scratch / "tmux")]
    script = (
        f"unset NO_COLOR; echo '$ autofix run --all'; {shlex.join(AUTOFIX)} run --all; "
        f"{shlex.join(tmux)} wait-for -S ended; cat"
    )
    size = ["-x", str(COLUMNS), "-y", "60"]
    subprocess.run([*tmux, "new", "-d", *size, "-c", root, "sh", "-c", script], check=True)
    try:
        subprocess.run([*tmux, "wait-for", "ended"], check=True, timeout=300)
        return subprocess.check_output([*tmux, "capture-pane", "-p", "-e"], text=True).rstrip()
    finally:
        subprocess.run([*tmux, "kill-session"], check=True)


def as_page(screen: str) -> str:
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(screen), soft_wrap=True)
    return console.export_html(theme=THEME, code_format=TERMINAL, inline_styles=True)


def photograph(page: Path, picture: Path, width: int, height: int) -> None:
    shot = page.with_suffix(".png")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
        *["--no-sandbox"] * (os.geteuid() == 0),  # Chromium refuses root otherwise.
        f"--user-data-dir={page.with_suffix('.profile')}",
        f"--window-size={width},{height}",
        "--force-device-scale-factor=1.5",
        "--run-all-compositor-stages-before-draw",  # Or a busy machine leaves tiles unpainted.
        f"--screenshot={shot}",
    ]
    subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)
    subprocess.run(["pngquant", "--force", "--strip", "--nofs", "-o", picture, shot], check=True)
    print(f"{picture}: {picture.stat().st_size // 1024} KiB")


def main() -> None:
    if missing := [name for name in ("tmux", "chromium", "pngquant") if not shutil.which(name)]:
        sys.exit(f"Install {', '.join(missing)} first.")
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs/images"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        root = demo.create(scratch / "demo").git.root
        screen = run_in_terminal(root, scratch)
        if "Pull requests:" not in screen or name in screen:
            sys.exit(f"The run opened nothing, or shows a path of this machine:\n{screen}")
        terminal, report = scratch / "run.html", scratch / "report.html"
        terminal.write_text(as_page(screen), encoding="utf-8")
        subprocess.run([*AUTOFIX, "-C", root, "report", "--output", report], check=True)
        photograph(terminal, folder / "run.png", COLUMNS * 8 + 20, screen.count("\n") * 20 + 60)
        photograph(report, folder / "report.png", 1000, 885)


if __name__ == "__main__":
    main()
