"""Holding back Ctrl-C and SIGTERM until a step has ended and been saved."""

import signal
import threading
from types import FrameType
from typing import Any


class Interrupts:
    """`pending` is the signal that is held back, or 0. A second Ctrl-C is not held."""

    def __init__(self, hold: bool, impatient: bool) -> None:
        """Among several ranks a signal comes twice, from the terminal and from torchrun, so none is `impatient`."""
        self.pending, self._impatient = 0, impatient
        self._hold = hold and threading.current_thread() is threading.main_thread()
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "Interrupts":
        for number in (signal.SIGINT, signal.SIGTERM) if self._hold else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._restore()
        if self.pending and kind is None:
            signal.raise_signal(self.pending)

    def _note(self, number: int, _: FrameType | None) -> None:
        if self._impatient and self.pending == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.pending = number

    def _restore(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def release(self, number: int) -> None:
        """Lets a signal do what it would have done. If the program's own handler returns, the run goes on."""
        self.pending = 0
        self._restore()
        signal.raise_signal(number)
        self.__enter__()
