"""Lets threads share a model: any number may read it at once, or one may change it.

Locks are taken only in `with` statements, which Ctrl-C cannot split, so none is ever left held.
"""

import copy
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from threading import Lock, RLock, get_ident
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakValueDictionary

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S", bound="Shared")
_FORK_WAIT_SECONDS = 2.0
_HANDOVER_SECONDS = 2e-4  # Long enough for a waiting thread to wake.


class Turns:
    """A writer holds `lock` while it works. A reader takes it only to leave a lock of its own to wait on."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.readers: dict[int, Lock] = {}
        self.writer: int | None = None  # The thread that has the object half changed.
        self.is_wanted = False
        _ALL_TURNS[id(self)] = self

    def __get__(self, owner: object, kind: type) -> "Turns":
        """As a class attribute, it gives each object its own on first use."""
        return self if owner is None else vars(owner).setdefault("_turns", Turns())

    def is_reading(self) -> bool:
        """Whether this thread is. Ctrl-C may leave its entry behind, but not locked."""
        own = self.readers.get(get_ident())
        return own is not None and own.locked()

    def admit_reader(self, own: Lock) -> None:
        self.is_wanted = True
        with self.lock:
            self.is_wanted = False
            self.check_whole()
            self.readers[get_ident()] = own

    def check_whole(self) -> None:
        """Call it with `lock` held. Another writer is then a thread that a fork left behind."""
        if self.writer is not None and self.writer != get_ident():
            raise RuntimeError(
                "This process was forked while another thread was fitting the model, so its copy is half "
                "changed. Fork after fitting, or load the model from a file."
            )

    def check_not_reading(self) -> None:
        if self.is_reading():
            raise RuntimeError(
                "This thread was interrupted while it predicted with the model or saved it. "
                "Make this call after that one has ended."
            )

    def wait_for_readers(self) -> None:
        for reader in list(self.readers.values()):
            with reader:
                pass


_ALL_TURNS: WeakValueDictionary[int, Turns] = WeakValueDictionary()


@contextmanager
def reading(shared: "Shared") -> Iterator[None]:
    """A context in which `shared` is whole, and no thread changes it."""
    turns = shared._turns
    if turns.writer == get_ident():
        raise RuntimeError(
            "The model is in the middle of fit or partial_fit, so it cannot be saved or copied now. "
            "In a signal handler, set a flag, and save once that call has ended."
        )
    if turns.is_reading():
        yield
        return
    with (own := Lock()):
        try:
            turns.admit_reader(own)
            yield
        finally:
            turns.readers.pop(get_ident(), None)


def reads(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    @wraps(method)
    def read(self: S, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        turns = self._turns
        if turns.is_reading():
            return method(self, *arguments, **keywords)
        with (own := Lock()):
            try:
                turns.admit_reader(own)
                return method(self, *arguments, **keywords)
            finally:
                turns.readers.pop(get_ident(), None)

    return read


def reads_row(method: Callable[[S, Any], R]) -> Callable[[S, Any], R]:
    """For a method of microseconds. It keeps the lock, so it may use the object's working space."""

    @wraps(method)
    def read(self: S, row: Any) -> R:
        turns = self._turns
        if turns.readers:
            turns.check_not_reading()
        turns.is_wanted = True
        with turns.lock:
            turns.is_wanted = False
            if turns.writer is not None:
                turns.check_whole()
            return method(self, row)

    return read


def writes(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """For a method that leaves the object half changed as it goes. A signal handler cannot save it then."""

    @wraps(method)
    def write(self: S, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        turns = self._turns
        outer = turns.writer if turns.writer == get_ident() else None
        try:
            turns.writer = get_ident()
            return method(self, *arguments, **keywords)
        finally:
            turns.writer = outer

    return writes_in_steps(write)


def writes_in_steps(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """For a method that defers interrupts during each of its steps, and is whole between them."""

    @wraps(method)
    def write(self: S, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        turns = self._turns
        if turns.is_wanted:  # Locks are not fair: a loop of long writes would keep everyone out.
            time.sleep(_HANDOVER_SECONDS)
        if turns.readers:
            turns.check_not_reading()
        turns.is_wanted = True
        with turns.lock:
            turns.is_wanted = False
            if turns.writer is not None:
                turns.check_whole()
            if turns.readers:
                turns.wait_for_readers()
            return method(self, *arguments, **keywords)

    return write


class Shared:
    """Mark its methods with `reads` or `writes`. One that reads must not call one that writes."""

    _turns = Turns()

    def __getstate__(self) -> dict[str, Any]:
        """A copy, as pickle walks through it only later."""
        with reading(self):
            parts = {name: value for name, value in vars(self).copy().items() if name != "_turns"}
            while True:
                try:
                    return copy.deepcopy(parts)
                except RuntimeError as error:  # Another reader has filled a cache, which each does only once.
                    if "changed size" not in str(error):
                        raise


_held_for_fork: dict[int, list[Turns]] = {}  # By the thread that forks.


def _living() -> list[Turns]:
    return [turns for reference in _ALL_TURNS.valuerefs() if (turns := reference())]


def _before_fork() -> None:
    """Let other threads end their writes, so that the child's models are whole."""
    deadline, held = time.monotonic() + _FORK_WAIT_SECONDS, _held_for_fork.setdefault(get_ident(), [])
    for turns in _living():
        turns.is_wanted = True
        if turns.lock.acquire(timeout=max(deadline - time.monotonic(), 0)):
            held.append(turns)
        turns.is_wanted = False


def _after_fork_in_parent() -> None:
    for turns in _held_for_fork.pop(get_ident(), ()):
        turns.lock.release()


def _after_fork_in_child() -> None:
    """The other threads are gone, and would never release their locks."""
    held = _held_for_fork.get(get_ident(), [])
    _held_for_fork.clear()
    for turns in _living():
        if turns not in held and not turns.lock.acquire(blocking=False):
            turns.writer = turns.writer or -1
        turns.lock, turns.is_wanted = RLock(), False
        turns.readers = {thread: own for thread, own in turns.readers.items() if thread == get_ident()}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
    )
