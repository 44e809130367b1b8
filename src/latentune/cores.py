"""How many threads to compute with. If there are more than free cores, every operation waits for one that has none."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Self

import psutil

from latentune.deferred import joblib, threadpoolctl, torch

#: Long enough that another program's brief work changes nothing.
SECONDS_WATCHED = 2.0
#: Those of a core's times that are spent working. Not every system has them all.
WORKING = ("user", "nice", "system", "irq", "softirq", "steal")


class Reading(NamedTuple):
    """In seconds: a clock, and the time that this process's cores have spent on it or on nothing."""

    clock: float
    spare: float

    @classmethod
    def now(cls) -> Self:
        cores, process = psutil.cpu_times(percpu=True), psutil.Process()
        own = process.cpu_affinity() if hasattr(process, "cpu_affinity") else range(len(cores))  # macOS has none
        # A container may list only its own cores, under other numbers.
        listed = cores if len(own) == len(cores) else [cores[number % len(cores)] for number in own]
        # Not from their idle time, since some sandboxes give every time as 0.
        working = sum(getattr(core, kind, 0) for core in listed for kind in WORKING)
        clock = time.monotonic()
        return cls(clock, len(listed) * clock - working + time.process_time())

    def free_cores_since(self, earlier: "Reading") -> int:
        return round((self.spare - earlier.spare) / (self.clock - earlier.clock))


class Share:
    """PyTorch's threads, kept within a container's limit and the cores that other programs leave free."""

    def __init__(self, undo: ExitStack) -> None:
        self._undo = undo
        self._reading = Reading.now()
        self._most = 0
        self._has_given_way = False

    def follow_load(self) -> bool:
        """Whether this is the first time that it gives way to other programs."""
        if "torch" not in sys.modules or "OMP_NUM_THREADS" in os.environ:
            return False
        self._most = self._most or self._within_limit()
        if self._most == 1 or time.monotonic() - self._reading.clock < SECONDS_WATCHED:
            return False
        earlier, self._reading = self._reading, Reading.now()
        threads = min(max(self._reading.free_cores_since(earlier), 1), self._most)
        torch.set_num_threads(threads)
        is_first = threads < self._most and not self._has_given_way
        self._has_given_way |= is_first
        return is_first

    def _within_limit(self) -> int:
        """The libraries count the machine's cores, however few of them a container may use."""
        allowed, usual = joblib.cpu_count(), torch.get_num_threads()
        self._undo.callback(torch.set_num_threads, usual)
        if usual > allowed:
            pools = threadpoolctl.ThreadpoolController()
            too_large = pools.select(num_threads=list(range(allowed + 1, psutil.cpu_count() + 1)))
            self._undo.enter_context(too_large.limit(limits=allowed))
            torch.set_num_threads(allowed)
        return min(usual, allowed)


_of_thread = threading.local()


@contextmanager
def shared() -> Iterator[Share]:
    """Blocks within this one have the same share. After it, the caller's numbers of threads are back."""
    if share := getattr(_of_thread, "share", None):
        yield share
        return
    with ExitStack() as undo:
        _of_thread.share = Share(undo)
        undo.callback(vars(_of_thread).clear)
        yield _of_thread.share
