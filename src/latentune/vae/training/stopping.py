"""What ends a run early: divergence, which restores its last good weights, and Ctrl-C or SIGTERM."""

import math
import signal
import threading
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn


class Guard:
    """Keeps the last weights known to be good: those after which the loss stayed finite."""

    def __init__(self, method: nn.Module, step: int) -> None:
        self._method = method
        self._good = self._on_trial = self._copy()
        self.good_step = self._trial_step = step

    def _copy(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self._method.state_dict().items()}

    def check(self, means: dict[str, float], step: int) -> str | None:
        """On a failure, puts the good weights back and returns the diagnosis."""
        weights = self._copy()
        broken = [name for name, value in means.items() if not math.isfinite(value)]
        # The largest magnitude is NaN if any value is, and is quicker to find.
        largest = [t.abs().amax().float().cpu() for t in weights.values() if t.is_floating_point() and t.numel()]
        if not broken and torch.stack(largest).isfinite().all():
            self._good, self.good_step = self._on_trial, self._trial_step
            self._on_trial, self._trial_step = weights, step
            return None
        self._method.load_state_dict(self._good)
        return (
            f"Training diverged between steps {min(self._trial_step + 1, step)} and {step}: "
            f"{', '.join(broken) or 'the weights'} turned non-finite (NaN or infinity). "
            "Lower --learning-rate or --strength, or try --precision fp32."
        )


class Interrupts:
    """Holds back a signal until a step has ended and been saved. `pending` is it, or 0. A second Ctrl-C is not held."""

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
