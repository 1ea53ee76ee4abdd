"""Gives each shard a worker, and runs rounds over all shards that outlast workers that die or pause."""

import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, TypeVar

from dask.delayed import Delayed
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from mistakebound.cluster.connection import check_workers
from mistakebound.cluster.shard_cache import ShardCache
from mistakebound.errors import InputError
from mistakebound.keywords import notices

log = notices(__name__)
T = TypeVar("T")
ATTEMPTS = 4  # at one round, so that a shard that kills its worker does not kill them all
WAIT_SECONDS = 300  # for a worker to join, or to wake from a pause
LOOK_SECONDS = 0.5  # between looks at whether the workers live


class ShardScheduler:
    """Tasks are tied to their shard's worker. Dask would otherwise move them, and rows be read again."""

    def __init__(self, client: Client, shards: list[Any], files: dict[Path, int]) -> None:
        self._client, self._shards, self._files = client, shards, files
        self._workers_by_shard: dict[int, str] = {}
        self._caches: dict[int, Future] = {}
        self._sent: dict[int, tuple[Any, Future]] = {}  # by the value's id
        self._checked: set[str] = set()
        self._short_of_memory: set[str] = set()
        self._all_paused_since: float | None = None

    def reduce(
        self,
        task: Callable[..., T],
        combine: Callable[[T, T], T],
        *common: Any,
        show: Callable[[float], None],
    ) -> T:
        """`task(cache, *common)` for each shard, combined by a tree that only the shards' order shapes."""
        for _ in range(ATTEMPTS):
            self._assign_shards()
            sent = self._share(common)
            leaves = [
                self._submit(worker, task, self._caches[place], *sent)
                for place, worker in sorted(self._workers_by_shard.items())
            ]
            root = self._tree(combine, leaves, 0)
            try:
                if self._finishes(root, leaves, show):
                    return root.result()
            except (KilledWorker, CancelledError):
                self._workers_by_shard.clear()
            del sent, leaves, root  # Dask drops the tasks that nobody holds.
            self._sent.clear()
            self._check_scheduler()
            log.warning("Lost a worker. Its shards are read again, and the round is repeated.")
        raise InputError(
            f"Workers died {ATTEMPTS} times in one round. Their logs say why, such as lack of memory."
        )

    def close(self) -> None:
        """Free the workers' memory now, even if an exception keeps this object alive."""
        for cache in self._caches.values():
            cache.release()

    def _assign_shards(self) -> None:
        """Spread the shards evenly, neighbours together, moving as few as can be."""
        workers = self._wait_for_workers()
        most = -(-len(self._shards) // len(workers))
        load: Counter[str] = Counter()
        for place, worker in sorted(self._workers_by_shard.items()):
            if worker in workers and load[worker] < most:
                load[worker] += 1
            else:
                del self._workers_by_shard[place]
                self._sent.clear()
        room = (worker for worker in workers for _ in range(most - load[worker]))
        for place, shard in enumerate(self._shards):
            if place not in self._workers_by_shard:
                self._move(place, shard, next(room))

    def _move(self, place: int, shard: Any, worker: str) -> None:
        if isinstance(shard, Delayed):
            rows = self._client.compute(shard, workers=[worker], allow_other_workers=True)
        else:
            rows = self._send(shard, worker)
        self._workers_by_shard[place] = worker
        self._caches[place] = self._submit(worker, ShardCache, rows, place, len(self._shards), self._files)

    def _wait_for_workers(self) -> list[str]:
        deadline = time.monotonic() + WAIT_SECONDS
        if not (workers := self._workers()):
            log.info("Waiting for a worker to join the cluster.")
        while not workers:
            if time.monotonic() > deadline:
                raise InputError(f"The cluster has had no worker for {WAIT_SECONDS} seconds.")
            time.sleep(LOOK_SECONDS)
            workers = self._workers()
        if new := [worker for worker in workers if worker not in self._checked]:
            check_workers(self._client, new)
            self._checked.update(new)
        return workers

    def _workers(self) -> list[str]:
        """Those to use. One that has paused for memory would do so again, so it is a last resort."""
        self._check_scheduler()
        known = self._client.sync(self._client.scheduler.identity)["workers"]
        paused = {worker for worker, facts in known.items() if facts["status"] == "paused"}
        for worker in sorted(paused - self._short_of_memory):
            log.warning("The worker %s has paused for lack of memory.", worker)
        self._short_of_memory |= paused
        self._limit_pause(bool(known) and paused == known.keys())
        return sorted(known.keys() - self._short_of_memory or known.keys() - paused or known)

    def _limit_pause(self, all_paused: bool) -> None:
        self._all_paused_since = (self._all_paused_since or time.monotonic()) if all_paused else None
        if self._all_paused_since and time.monotonic() - self._all_paused_since > WAIT_SECONDS:
            raise InputError(
                f"Every worker has been paused for {WAIT_SECONDS} seconds. Give them more memory, or add one."
            )

    def _check_scheduler(self) -> None:
        if self._client.status != "running":
            raise CommClosedError

    def _share(self, values: tuple[Any, ...]) -> list[Future]:
        """Send each value, unless the workers have it from the round before."""
        self._sent = {
            id(value): self._sent.get(id(value)) or (value, self._send(value, self._workers_by_shard[0]))
            for value in values
        }
        return [self._sent[id(value)][1] for value in values]

    def _send(self, value: Any, worker: str) -> Future:
        """As a task's result, which Dask can make again. Scattered data would be lost with its worker."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._submit(worker, _Opaque(value).value)

    def _submit(self, worker: str, task: Callable[..., Any], *arguments: Any) -> Future:
        return self._client.submit(task, *arguments, workers=[worker], pure=False)

    def _tree(self, combine: Callable[[T, T], T], leaves: list[Future], first: int) -> Future:
        if len(leaves) == 1:
            return leaves[0]
        half = len(leaves) // 2
        halves = self._tree(combine, leaves[:half], first), self._tree(combine, leaves[half:], first + half)
        return self._submit(self._workers_by_shard[first], combine, *halves)

    def _finishes(self, root: Future, leaves: list[Future], show: Callable[[float], None]) -> bool:
        """Wait for `root`, unless a worker that it needs goes away."""
        while True:
            show(sum(leaf.done() for leaf in leaves) / len(leaves))
            try:
                root.exception(LOOK_SECONDS)
                return True
            except TimeoutError:
                if not set(self._workers_by_shard.values()) <= set(self._workers()):
                    return False


class _Opaque:
    """Hides a value from Dask, which would search through it for tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def value(self) -> Any:
        return self._value
