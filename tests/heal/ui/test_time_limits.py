import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from autofix.heal.ui.time_limits import TimeLimitExceeded, time_limit


@pytest.mark.parametrize(("outer", "inner"), [(0.05, 60), (60, 0.05)])
def test_the_sooner_of_two_limits_applies_and_none_is_left_behind(outer, inner):
    before = signal.getsignal(signal.SIGALRM)
    with pytest.raises(TimeLimitExceeded, match=r"0\.05 s"), time_limit(outer), time_limit(inner):
        time.sleep(30)
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
    assert signal.getsignal(signal.SIGALRM) is before


def test_an_outer_limit_runs_on_after_an_inner_one():
    with pytest.raises(TimeLimitExceeded), time_limit(0.1):
        with time_limit(0.05):
            pass
        time.sleep(30)


def test_in_another_thread_a_late_answer_does_not_count():
    def slow():
        with time_limit(0.01):
            time.sleep(0.02)

    with ThreadPoolExecutor() as pool, pytest.raises(TimeLimitExceeded):
        pool.submit(slow).result()
