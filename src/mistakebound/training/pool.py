"""Runs independent fits on all cores."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol, TypeVar

from mistakebound.data.reader import cores
from mistakebound.options import check_counts
from mistakebound.progress import Progress, quiet

T = TypeVar("T")


class Tick(Protocol):
    def __call__(self, work: float) -> None:
        """A job calls this after each epoch, with the work done. It raises if the job should stop."""


@dataclass(frozen=True)
class Pool:
    threads: int | None = None
    progress: Progress = quiet

    def __post_init__(self) -> None:
        if self.threads is not None:
            check_counts(threads=self.threads)

    def run(self, stage: str, jobs: Sequence[Callable[[Tick], T]], work: float) -> list[T]:
        """The jobs' results, in order. Their ticks add up to `work`.

        An error or Ctrl-C is raised at once, and the other jobs end at their next tick. The threads are
        daemons because Python would wait for an executor's at exit, and one epoch can take minutes.
        """
        futures: list[Future[T]] = [Future() for _ in jobs]
        waiting, stopped = deque(zip(jobs, futures, strict=True)), threading.Event()
        ticks: list[float] = []

        def tick(work: float) -> None:
            if stopped.is_set():
                raise CancelledError
            ticks.append(work)

        def take_jobs() -> None:
            with suppress(IndexError):  # None is left.
                while not stopped.is_set():
                    _settle(*waiting.popleft(), tick)

        try:
            for _ in range(min(self.threads or cores(), len(jobs))):
                threading.Thread(target=take_jobs, name="mistakebound fits", daemon=True).start()
            unfinished = set(futures)
            while unfinished:
                finished, unfinished = wait(unfinished, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                self.progress(stage, sum(ticks), work)
        finally:
            stopped.set()
        return [future.result() for future in futures]


def _settle(job: Callable[[Tick], T], future: Future[T], tick: Tick) -> None:
    try:
        future.set_result(job(tick))
    except BaseException as error:
        future.set_exception(error)
