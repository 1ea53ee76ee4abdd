"""Lets threads share a model: any number may read it at once, or one may change it."""

import copy
from collections.abc import Callable
from functools import wraps
from threading import Lock, get_ident
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S", bound="Shared")
_LINKS = ("_turns", "_owner")  # A copy stands alone.


class Turns:
    """A writer keeps the turn while it works. A reader takes it only to leave a lock to wait on."""

    def __init__(self) -> None:
        self.turn = Lock()
        self.queue = Lock()  # Locks are not fair: without this, a busy writer would keep everyone out.
        self.writer: int | None = None
        self.readers: dict[int, Lock] = {}

    def __get__(self, owner: object, kind: type) -> "Turns":
        """As a class attribute, it gives each object its own on first use."""
        return self if owner is None else vars(owner).setdefault("_turns", Turns())


class reading:
    """A context in which no other thread changes `shared`."""

    __slots__ = ("_mine", "_turns")

    def __init__(self, shared: "Shared") -> None:
        self._turns = shared._turns

    def __enter__(self) -> None:
        turns, me = self._turns, get_ident()
        self._mine = None if me == turns.writer or me in turns.readers else Lock()
        if self._mine:
            self._mine.acquire()
            with turns.queue, turns.turn:
                turns.readers[me] = self._mine

    def __exit__(self, *_: object) -> None:
        if self._mine:
            del self._turns.readers[get_ident()]
            self._mine.release()


def reads(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    @wraps(method)
    def read(self: S, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        with reading(self):
            return method(self, *arguments, **keywords)

    return read


def reads_row(method: Callable[[S, Any], R]) -> Callable[[S, Any], R]:
    """For a method of microseconds. It keeps the turn, so it may use the object's working space."""

    @wraps(method)
    def read(self: S, row: Any) -> R:
        turns = self._turns
        with turns.queue, turns.turn:
            return method(self, row)

    return read


def writes(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    @wraps(method)
    def write(self: S, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        turns, me = self._turns, get_ident()
        if me == turns.writer:
            return method(self, *arguments, **keywords)
        try:
            with turns.queue:
                turns.turn.acquire()
                turns.writer = me
            if turns.readers:
                for reader in list(turns.readers.values()):
                    with reader:
                        pass
            return method(self, *arguments, **keywords)
        finally:
            if turns.writer == me:  # Ctrl-C may have come during the wait.
                turns.writer = None
                turns.turn.release()

    return write


class Shared:
    """Mark its methods with `reads` or `writes`. One that reads must not call one that writes."""

    _turns = Turns()

    @reads
    def __getstate__(self) -> dict[str, Any]:
        """A copy, as pickle walks through it only later."""
        parts = {name: value for name, value in vars(self).copy().items() if name not in _LINKS}
        while True:
            try:
                return copy.deepcopy(parts)
            except RuntimeError as error:  # Another reader has filled a cache, which each does only once.
                if "changed size" not in str(error):
                    raise
