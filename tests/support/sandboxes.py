"""Ways to run a shop in the real sandbox: as another user, and with less than the newest tools."""

import os
import shutil
import socket
import sys
import threading
from contextlib import contextmanager, suppress

OVERLAYS = ("bubblewrap", "unshare", "none")


def as_an_ordinary_user(monkeypatch):
    """Root becomes a user with no privilege, in a namespace where it owns the same files."""
    if os.getuid() == 0:
        ordinary = [shutil.which("unshare"), "--map-user=1000", "--map-group=1000"]
        monkeypatch.setattr(
            "tests.support.shop.AUTOFIX", [*ordinary, sys.executable, "-m", "autofix"]
        )


def with_overlays_by(shop, way):
    """Makes bubblewrap refuse overlays as 0.9 does, and `unshare` fail as under AppArmor."""
    folder = shop.folder / "older"
    refusals = {
        "bwrap": 'case " $* " in *" --overlay-src "*) exit 1; esac\n'
        f'exec {shutil.which("bwrap")} "$@"',
        "unshare": "exit 1",
    }
    for name in list(refusals)[: OVERLAYS.index(way)]:
        program(folder / name, refusals[name])
    shop.env["PATH"] = f"{folder}:{shop.env['PATH']}"


def program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@contextmanager
def greeter(address=("127.0.0.1", 0), family=socket.AF_INET):
    """A server that says hello and hangs up. Yields its address."""
    with socket.socket(family) as server:
        server.bind(address)
        server.listen()

        def serve():
            with suppress(OSError):
                while True:
                    with server.accept()[0] as client:
                        client.sendall(b"hello")

        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()
        server.shutdown(socket.SHUT_RDWR)


def greets(address):
    """A shell command that passes if the greeter at this address answers."""
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    code = f"import socket; s = socket.socket(socket.{family}); s.connect({address!r})"
    return f"{sys.executable} -S -c \"{code}; assert s.recv(5) == b'hello'\""
