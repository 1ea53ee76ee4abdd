"""Prepares the next blocks on other threads while the caller uses this one."""

import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds a block, so this bounds memory too.
THREADS = min(4, os.cpu_count() or 1)


def read_ahead(prepare: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """`map(prepare, items)`, a few items ahead. Results and errors come in the items' order."""
    pending: queue.Queue[Future[Result] | None] = queue.Queue()
    room = threading.Semaphore(THREADS)
    left = threading.Event()
    pool = ThreadPoolExecutor(THREADS)

    def submit_all() -> None:
        try:
            for item in items:
                pending.put(pool.submit(prepare, item))
                room.acquire()
                if left.is_set():
                    return
        except BaseException as error:
            failure: Future[Result] = Future()
            failure.set_exception(error)
            pending.put(failure)
        pending.put(None)

    # A daemon, because it may be waiting on a silent pipe when the program ends.
    threading.Thread(target=submit_all, daemon=True).start()
    try:
        while future := pending.get():
            yield future.result()
            room.release()
    finally:
        left.set()
        room.release()
        pool.shutdown(cancel_futures=True)
