"""What the library says while it works. A listener hears it; with none, it goes to standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from latentune import console, torchrun


@dataclass(frozen=True)
class Notice:
    """A choice that was made for the user, or a stage that has begun."""

    message: str


@dataclass(frozen=True)
class Progress:
    """`fraction` of `task` is done, after `seconds`. Each task ends with one that `is_over`, even if it failed."""

    task: str
    fraction: float
    seconds: float
    detail: str = ""
    is_over: bool = False


Listener = Callable[[Notice | Progress], None]


def printed(event: Notice | Progress) -> None:
    if isinstance(event, Notice):
        console.say(event.message)
    elif event.is_over:
        console.close(event.task)
    else:
        console.show(event.task, event.fraction, event.seconds, event.detail)


_listener: ContextVar[Listener] = ContextVar("listener", default=printed)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Within the block, `listener` is called with each `Notice` and `Progress`, and they are not printed."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _emit(event: Notice | Progress) -> None:
    if torchrun.is_first():
        _listener.get()(event)


def notice(message: str) -> None:
    _emit(Notice(message))


class Task:
    """Reports the progress of one piece of work, in a `with` block."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._started = time.monotonic()
        self._fraction = 0.0

    def update(self, fraction: float, detail: str = "") -> None:
        self._fraction = fraction
        _emit(Progress(self._name, fraction, time.monotonic() - self._started, detail))

    def __enter__(self) -> "Task":
        return self

    def __exit__(self, *_: object) -> None:
        _emit(Progress(self._name, self._fraction, time.monotonic() - self._started, is_over=True))


def in_chunks(total: int, size: int, task: str) -> Iterator[slice]:
    """Slices that cover range(total), with progress."""
    with Task(task) as progress:
        for start in range(0, total, size):
            yield slice(start, min(start + size, total))
            progress.update(min(1.0, (start + size) / total))
