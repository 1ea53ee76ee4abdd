"""What the readers of all formats have in common."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol, TypeVar

import numpy as np

from mistakebound.data.block import Block
from mistakebound.errors import InputError

T = TypeVar("T")
Job = Callable[[], Block]
Ranges = Sequence[tuple[int, int]]
Spans = list[tuple[int, int, int]]
Faults = list[tuple[int, Callable[[], InputError]]]  # As in a block.


class Reader(Protocol):
    """The rows of one file or array."""

    def spans(self, size: int) -> Spans | None:
        """The start, stop and bytes of pieces of about `size` bytes, or None if it cannot seek."""

    def read(self, ranges: Ranges) -> Block:
        """The rows of some spans, given by start and stop."""

    def stream(self) -> Iterator[Job]:
        """Where there are no spans: the input in order, with the parsing left to any thread."""
        return iter(())


def even_spans(count: int, unit_bytes: float, size: int, first: int = 0) -> Spans:
    """Spans over `count` rows or bytes, each of which takes `unit_bytes`."""
    step, end = max(1, int(size / max(unit_bytes, 1))), first + count
    bounds = ((start, min(start + step, end)) for start in range(first, end, step))
    return [(start, stop, round((stop - start) * unit_bytes)) for start, stop in bounds]


@dataclass(frozen=True)
class Part:
    """A piece of the input that can be read alone, in any thread or process."""

    reader: Reader
    start: int
    stop: int
    size: int


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of `items`, evenly spaced from the first to the last."""
    if len(items) <= count:
        return list(items)
    return [items[step * (len(items) - 1) // max(count - 1, 1)] for step in range(count)]


def spread_ranges(spans: Spans, count: int) -> Ranges:
    return [(start, stop) for start, stop, _ in spread(spans, count)]


def bad_row(place: str, cause: str, skip_bad: int) -> InputError:
    """The error for the first bad row that may not be skipped. A second line of `cause` is its own advice."""
    if "\n" in cause:
        return InputError(f"{place}: {cause}")
    if skip_bad:
        return InputError(f"{place}: {cause}\nThat is more bad rows than --skip-bad {skip_bad} allows.")
    return InputError(f"{place}: {cause}\nTo leave out such rows, give --skip-bad N.")


def refuse_too_many(faults: Faults, skip_bad: int) -> None:
    if len(faults) > skip_bad:
        raise faults[skip_bad][1]()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _keep_freed_memory() -> None:
    """Once it has freed this much at a time, glibc reuses blocks' memory, and does not fault it in anew."""
    np.empty(31 << 20, np.uint8)


def _with_failure_last(jobs: Iterable[Callable[[], T]]) -> Iterator[Callable[[], T]]:
    """An error in finding the next job becomes a job, so that it comes after the results before it."""
    try:
        yield from jobs
    except (InputError, OSError) as error:
        failed: Future[T] = Future()
        failed.set_exception(error)
        yield failed.result


def run_ahead(jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The jobs' results in order, while the next few are worked out on other threads."""
    workers = min(cores(), 4)  # Each holds a block in memory.
    _keep_freed_memory()
    pending: deque[Future[T]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for job in _with_failure_last(jobs):
            pending.append(pool.submit(job))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def worked(jobs: Iterable[Job], work: Callable[[Block], T], ahead: bool = True) -> Iterator[tuple[Block, T]]:
    """Each job's block, with what `work` made of it on the same thread."""

    def both(job: Job) -> tuple[Block, T]:
        return (block := job()), work(block)

    return run_ahead(partial(both, job) for job in jobs) if ahead else map(both, jobs)
