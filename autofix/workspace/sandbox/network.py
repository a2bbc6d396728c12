"""Gives each host that the strict sandbox may reach an address inside it."""

import json
import socket
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True, slots=True)
class Network:
    relay: list[str]
    """The command that starts bubblewrap, if any host is open."""
    hosts_file: str


def closed_except(hosts: Iterable[str]) -> Network:
    names: dict[str, str] = {}
    routes: dict[tuple[str, int], str] = {}
    for entry in sorted({host.lower() for host in hosts}):
        host, _, port = entry.rpartition(":")
        host = host.strip("[]")
        if host in _LOOPBACK:  # A client may try either address for `localhost`.
            routes["127.0.0.1", int(port)] = "localhost"
            if Path("/proc/net/if_inet6").exists():
                routes["::1", int(port)] = "localhost"
        elif address := _as_address(host):
            routes[address, int(port)] = host
        else:
            inside = names.setdefault(host, str(ip_address("127.83.0.1") + len(names)))
            routes[inside, int(port)] = host
    lines = ["127.0.0.1 localhost", "::1 localhost", *(f"{a} {name}" for name, a in names.items())]
    if socket.gethostname() not in names:
        lines.append(f"127.0.0.1 {socket.gethostname()}")
    listed = json.dumps([(address, host, port) for (address, port), host in routes.items()])
    relay = [sys.executable, "-IS", str(Path(__file__).with_name("relay.py")), listed]
    return Network(relay if routes else [], "".join(f"{line}\n" for line in lines))


def _as_address(host: str) -> str | None:
    try:
        return str(ip_address(host))
    except ValueError:
        return None
