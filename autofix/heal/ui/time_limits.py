"""Time limits. A driver belongs to its thread, so an overrun is interrupted with a signal."""

import asyncio
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from autofix.heal.ui import awaiting


class TimeLimitExceeded(Exception):
    """A block ran longer than its `time_limit`."""


class _Alarm(BaseException):
    """Interrupts a block. No `except Exception` in a user's callback can swallow it."""


def poll_for(seconds: float) -> Iterator[None]:
    """Yields at once, and then every 0.1 s until the time is up."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() + 0.1 < deadline:
        awaiting.sleep(0.1)
        yield


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Interrupts a block that overruns. Off the main thread it raises once the block has ended."""
    start, outer = time.monotonic(), signal.getitimer(signal.ITIMER_REAL)[0]
    exceeded = TimeLimitExceeded(f"it was cut off after {seconds:.3g} s")
    is_main = threading.current_thread() is threading.main_thread()
    if awaiting.is_running() or not is_main or 0 < outer <= seconds:
        with awaiting.until(start + seconds, exceeded):
            yield
        if time.monotonic() - start > seconds:
            raise exceeded
        return

    alarm, armed, greenlet = _Alarm(), True, sys.modules.get("greenlet")
    ours = greenlet and greenlet.getcurrent()

    def on_alarm(*_: object) -> None:
        if greenlet and ours and greenlet.getcurrent() is not ours:
            # Playwright is waiting in its event loop, which an exception would end for good.
            asyncio.get_running_loop().call_soon_threadsafe(lambda: armed and ours.throw(alarm))
        elif armed:
            raise alarm

    before = signal.signal(signal.SIGALRM, on_alarm)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    except _Alarm as raised:
        if raised is not alarm:
            raise
        raise exceeded from None
    finally:
        armed = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
        if outer:  # An enclosing limit, or pytest-timeout's.
            signal.setitimer(signal.ITIMER_REAL, max(start + outer - time.monotonic(), 0.001))
