"""Reaches a cluster, or starts one, and checks that it can do the work."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.comm import CommClosedError

from mistakebound.errors import InputError, quoted

VERSION = version("mistakebound")
CONNECT_SECONDS = 10
_LOOPBACK = "127.0.0.1"


@contextmanager
def connected(cluster: Any, most_workers: int) -> Iterator[Client]:
    """A client for an address or for "local". One that the caller gives is left open."""
    if isinstance(cluster, Client):
        yield cluster
        return
    if not isinstance(cluster, str) or not cluster:
        raise InputError(f"--cluster takes a scheduler's address or local, not {quoted(cluster)}.")
    with ExitStack() as stack:
        if cluster == "local":
            local = stack.enter_context(_local_cluster(min(most_workers, CPU_COUNT)))
            client = stack.enter_context(Client(local, set_as_default=False))
            client.run(_leave_notices_to_client)
        else:
            client = stack.enter_context(_reach(cluster))
        try:
            yield client
        except (CommClosedError, CancelledError):
            raise InputError(
                f"Lost the scheduler at {cluster}. Once it is back, go on with --resume."
            ) from None


def check_installed(client: Client, workers: list[str]) -> None:
    """Each machine must run the client's version, or the shards would not learn alike."""
    for worker, theirs in client.run(version, "mistakebound", workers=workers, on_error="return").items():
        # A worker that has just died gives an OSError, and is dealt with as lost.
        if theirs != VERSION and not isinstance(theirs, OSError):
            has = f"mistakebound {theirs}" if isinstance(theirs, str) else "no mistakebound"
            raise InputError(f"The worker {worker} has {has}. Install version {VERSION} on every machine.")


def _reach(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address, and that it runs."
        ) from None
    except (ValueError, TypeError) as error:
        raise InputError(f"--cluster takes local or an address such as tcp://HOST:8786: {error}.") from None


def _local_cluster(n_workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host=_LOOPBACK,
        silence_logs=logging.CRITICAL,
        # Even without a dashboard the scheduler serves HTTP, by default on every interface.
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
    )


def _leave_notices_to_client() -> None:
    logging.getLogger("mistakebound").addHandler(logging.NullHandler())
