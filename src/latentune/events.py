"""The notices and progress that the library reports while it works. With no listener, they go to standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from latentune import console, torchrun


@dataclass(frozen=True)
class Notice:
    """Reports a choice that was made for the user, or a stage that has begun.

    Args:
        message: The text that would be printed.

    Example:
        >>> lt.Notice("Resuming from step 200.").message
        'Resuming from step 200.'
    """

    message: str


@dataclass(frozen=True)
class Progress:
    """Reports how far a piece of work has come.

    Args:
        task: The work's name, such as "Pretrain".
        fraction: The share of it that is done, from 0 to 1.
        seconds: The time since it began.
        detail: Any further text, such as the current losses.
        is_over: True in each task's last event, even if the task failed.

    Example:
        >>> "{0.task}: {0.fraction:.0%}".format(lt.Progress("Pretrain", 0.25, seconds=12.0))
        'Pretrain: 25%'
    """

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
    """Within the block, notices and progress go to `listener` and are not printed.

    Args:
        listener: A function that is called with each `Notice` and `Progress`.

    Example:
        >>> with lt.listening(print):
        ...     data = lt.load_data(np.eye(2), labels=["1", "1.0"])
        Notice(message="Reading the labels '1.0' as '1'.")
    """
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
