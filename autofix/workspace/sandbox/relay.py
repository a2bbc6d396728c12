"""A program that runs bubblewrap with a closed network, in which only some hosts answer.

    python -IS relay.py '[[address inside, host, port], ...]' bwrap ARGUMENT...

It listens on each address inside the sandbox's network, and connects to the host from outside.
So any TCP client works, and none has to know of a proxy. It uses the standard library alone.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_NS_GET_USERNS = 0xB701
_SIOCSIFADDR = 0x8916
_IP_FREEBIND = 15
_libc = ctypes.CDLL(None, use_errno=True)


def main() -> int:
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    routes, program, *arguments = json.loads(sys.argv[1]), *sys.argv[2:]
    (info, their_info), (their_gate, gate) = os.pipe(), os.pipe()
    options = ["--info-fd", str(their_info), "--block-fd", str(their_gate)]
    child = subprocess.Popen([program, *options, *arguments], pass_fds=(their_info, their_gate))
    os.close(their_info)
    with os.fdopen(info) as file:
        said = file.read()
    if said:  # Else bubblewrap has failed, and says why.
        listeners = _listeners(json.loads(said)["child-pid"], routes)
        for listener, (_, host, port) in zip(listeners, routes, strict=True):
            threading.Thread(target=_serve, args=(listener, host, port), daemon=True).start()
    os.write(gate, b"go")
    return child.wait()


def _listeners(pid: int, routes: list[tuple[str, str, int]]) -> list[socket.socket]:
    """Has a child enter the sandbox's network, which cannot be left again, and send them back."""
    ours, theirs = socket.socketpair()
    if not os.fork():
        try:
            network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
            for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
                if _libc.setns(namespace, 0):
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            for number, (address, _, port) in enumerate(routes):
                with _listen(address, port, f"lo:{number}") as listener:
                    socket.send_fds(theirs, [b"."], [listener.fileno()])
        except OSError as error:
            print(f"sandbox_hosts cannot be opened: {error}", file=sys.stderr, flush=True)
        os._exit(0)
    theirs.close()
    received = [fd for _ in routes for fd in socket.recv_fds(ours, 1, 1)[1]]
    if len(received) < len(routes):
        os.kill(pid, signal.SIGKILL)
        sys.exit(1)
    return [socket.socket(fileno=fd) for fd in received]


def _listen(address: str, port: int, alias: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener, packed = socket.socket(family), socket.inet_pton(family, address)
    if not address.startswith("127.") and address != "::1":
        if family == socket.AF_INET:
            request = struct.pack("16sH2x4s16x", alias.encode(), family, packed)
        else:
            request = struct.pack("16sIi", packed, 128, socket.if_nametoindex("lo"))
        with suppress(FileExistsError):
            fcntl.ioctl(listener, _SIOCSIFADDR, request)
    listener.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)  # Loopback may not be up yet.
    listener.bind((address, port))
    listener.listen(1024)
    return listener


def _serve(listener: socket.socket, host: str, port: int) -> None:
    while True:
        with suppress(OSError):
            inside = listener.accept()[0]
            threading.Thread(target=_connect, args=(inside, host, port), daemon=True).start()


def _connect(inside: socket.socket, host: str, port: int) -> None:
    with inside, suppress(OSError), socket.create_connection((host, port)) as outside:
        for end in (inside, outside):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = threading.Thread(target=_copy, args=(outside, inside), daemon=True)
        replies.start()
        _copy(inside, outside)
        replies.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    sys.exit(main())
