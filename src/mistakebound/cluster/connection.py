"""Reaches a cluster, or starts one, and checks that it can do the work."""

import logging
import signal
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, WorkerPlugin
from distributed.comm import CommClosedError
from distributed.utils import silence_logging_cmgr

from mistakebound.errors import InputError, quoted

VERSION = version("mistakebound")
CONNECT_SECONDS = 10
_LOOPBACK = "127.0.0.1"


@contextmanager
def connected(cluster: Any, most_workers: int) -> Iterator[Client]:
    """A client for an address or for "local". One that the caller gives is left open."""
    with ExitStack() as stack:
        if isinstance(cluster, Client):
            client = cluster
        elif cluster == "local":
            local = stack.enter_context(_local_cluster(min(most_workers, CPU_COUNT)))
            client = stack.enter_context(Client(local, set_as_default=False))
            client.register_plugin(_LeaveTerminalToClient())
        else:
            # Dask would add a traceback to each failure that is reported below.
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
            client = stack.enter_context(_reach(cluster))
        try:
            _check_scheduler(client)
            yield client
        except Exception as error:  # A client that has lost its scheduler fails in many ways.
            if client.status == "running" and not isinstance(error, CommClosedError | CancelledError):
                raise
            raise InputError("Lost the scheduler. Once it is back, go on with --resume.") from None


def check_workers(client: Client, workers: list[str]) -> None:
    """Each machine must run the client's version, or the shards would not learn alike."""
    for worker, found in client.run(version, "mistakebound", workers=workers, on_error="return").items():
        if not isinstance(found, OSError):  # A worker that has just died is dealt with as lost.
            _check_version(f"The worker {worker}", found)


def _check_scheduler(client: Client) -> None:
    try:
        found = client.run_on_scheduler(version, "mistakebound")
    except PackageNotFoundError:
        found = None
    _check_version("The scheduler", found)


def _check_version(machine: str, found: Any) -> None:
    if found != VERSION:
        has = f"mistakebound {found}" if isinstance(found, str) else "no mistakebound"
        raise InputError(f"{machine} has {has}. Install version {VERSION} on every machine.")


def _reach(address: Any) -> Client:
    if not isinstance(address, str) or not address:  # Dask would start a cluster of its own.
        raise InputError(f"--cluster takes a scheduler's address or local, not {quoted(address)}.")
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


class _LeaveTerminalToClient(WorkerPlugin):
    """Local workers share the client's terminal. It alone gives notices and answers Ctrl-C."""

    def setup(self, worker: Any) -> None:
        logging.getLogger("mistakebound").addHandler(logging.NullHandler())
        signal.signal(signal.SIGINT, signal.SIG_IGN)
