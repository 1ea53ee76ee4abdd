"""Keeps signals, such as Ctrl-C, out of the moments when a model is half changed."""

import signal
import threading

# The wrappers in `signal` convert to enums, which takes longer than learning a row does.
from _signal import SIG_DFL, getsignal, signal as set_handler  # type: ignore[import-not-found]
from types import FrameType
from typing import Any

# Ctrl-C is first to be held back and last to be let through.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")
_SIGNALS = [int(getattr(signal, name)) for name in _NAMES if hasattr(signal, name)]
_ENDING = _SIGNALS[:3]


class interrupts_deferred:
    """Holds back signal handlers until the block ends, and then runs them.

    A `kill` or a hang-up that has no handler waits too, unless `only_handled`.
    """

    __slots__ = ("_handlers", "_only_handled", "_received")

    def __init__(self, only_handled: bool = False) -> None:
        self._only_handled = only_handled
        self._handlers: dict[int, Any] = {}
        self._received: dict[int, FrameType | None] = {}

    def __enter__(self) -> None:
        if threading.get_ident() != threading.main_thread().ident:  # Only the main thread runs handlers.
            return
        try:
            for number in _SIGNALS:
                handler = getsignal(number)
                if callable(handler) or (not self._only_handled and handler == SIG_DFL and number in _ENDING):
                    self._handlers[number] = handler
                    set_handler(number, self._received.__setitem__)
        except BaseException:  # From a handler that was not held back yet.
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        handlers = self._handlers
        try:
            for number in reversed(handlers):
                set_handler(number, handlers[number])
        except BaseException:  # From a handler that was already put back.
            self.__exit__()
            raise
        while self._received:
            number, frame = self._received.popitem()
            if callable(handlers[number]):
                handlers[number](number, frame)
            else:
                signal.raise_signal(number)
