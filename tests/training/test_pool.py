"""The pool keeps order, uses its threads, and stops."""

import threading
from functools import partial

import pytest

from mistakebound.training.pool import Pool

PATIENCE = 30  # seconds after which a broken pool fails the test instead of hanging it


def test_jobs_run_at_once_and_results_keep_their_order():
    all_running = threading.Barrier(3, timeout=PATIENCE)

    def job(number, tick):
        all_running.wait()
        return number

    assert Pool(3).run("", [partial(job, number) for number in range(6)], 6) == list(range(6))


@pytest.mark.parametrize("cause", [KeyboardInterrupt, IndexError])
def test_an_interrupt_or_error_waits_for_no_epoch_and_starts_no_job(cause):
    running, epoch_over, workers, reached = threading.Event(), threading.Event(), [], []

    def long_job(tick):
        workers.append(threading.current_thread())
        running.set()
        assert epoch_over.wait(PATIENCE)
        reached.append("the epoch's end")
        tick(1)
        reached.append("a second epoch")

    def fail(*ignored):
        running.wait(PATIENCE)
        raise cause

    if cause is KeyboardInterrupt:  # It arrives in the waiting thread, which also reports progress.
        pool, jobs = Pool(1, progress=fail), [long_job, lambda tick: reached.append("another job")]
    else:
        pool, jobs = Pool(2), [long_job, fail]
    with pytest.raises(cause):
        pool.run("", jobs, 1)
    assert reached == []
    epoch_over.set()
    workers[0].join(PATIENCE)
    assert reached == ["the epoch's end"]
