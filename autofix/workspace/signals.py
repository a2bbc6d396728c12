"""Turns Ctrl-C, SIGTERM and SIGHUP into a request to stop, which every thread sees."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from autofix.errors import Interrupted
from autofix.workspace import process


@contextmanager
def stopping_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    token = process.stop.set(stop)
    try:
        with _handled_by(lambda *_: stop.set()):
            yield stop
    finally:
        process.stop.reset(token)


@contextmanager
def waiting_for_a_person() -> Iterator[None]:
    """A prompt does not watch `process.stop`, so a signal has to raise an exception there."""
    try:
        with _handled_by(signal.default_int_handler):
            process.pause(0)
            yield
    except KeyboardInterrupt:
        process.stop.get().set()
        raise Interrupted from None


@contextmanager
def _handled_by(handler: Callable[..., Any]) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                    restore.callback(signal.signal, number, signal.signal(number, handler))
        yield
