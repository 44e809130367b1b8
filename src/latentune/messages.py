"""What the user is told: errors, warnings, notices and progress.

With no listener, notices and progress go to standard error: a bar in a terminal, and occasional lines in a log.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from rich import progress as bars
from rich.console import Console

from latentune import cores, machine

SECONDS_BEFORE_BAR = 1.0
SECONDS_BETWEEN_LINES = 15.0

_bars: dict[str, bars.Progress] = {}
_seconds_at_last_line: dict[str, float] = {}


class LatentuneError(ValueError):
    """Bad input. The message names the cause and the fix; the command line exits with status 2."""


def warn(message: str) -> None:
    """For a warning that may arise for every item or batch: Python and the command line show each message once."""
    warnings.warn(message, stacklevel=2)


def require_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise LatentuneError(
            f"This needs {module}, which is not installed. Run: pip install {module} "
            f"(or install latentune with its '{extra}' extra)."
        ) from None


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def some_of(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, for a message that stays short however many there are."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def percent(share: float) -> str:
    """Only certainty is written as 100%."""
    return f"{min(share, 0.999):.1%}" if 0.995 <= share < 1 else f"{share:.0%}"


def with_interval(share: float, interval: list[float]) -> str:
    return f"{percent(share)} (95% interval {percent(interval[0])} to {percent(interval[1])})"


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
        _say(event.message)
    elif event.is_over:
        _seconds_at_last_line.pop(event.task, None)
        if bar := _bars.pop(event.task, None):
            bar.stop()
    elif event.seconds > SECONDS_BEFORE_BAR:  # work that ends quickly prints nothing
        _show_progress(event.task, event.fraction, event.seconds, event.detail)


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


@contextmanager
def each_notice_once() -> Iterator[None]:
    """For work that looks at the same data twice."""
    listener, said = _listener.get(), set[Notice | Progress]()

    def hear(event: Notice | Progress) -> None:
        if event not in said:
            listener(event)
        if isinstance(event, Notice):
            said.add(event)

    with listening(hear):
        yield


def _emit(event: Notice | Progress) -> None:
    if machine.is_first():
        _listener.get()(event)


def notice(message: str) -> None:
    _emit(Notice(message))


class Task:
    """One piece of long work, in a `with` block. It reports its progress, and gives way on a busy machine.

    Work that is done `in_workers` does not give way, since it would take those processes for other programs.
    """

    def __init__(self, name: str, in_workers: bool = False) -> None:
        self._name = name
        self._in_workers = in_workers
        self._started = time.monotonic()
        self._fraction = 0.0
        self._sharing = cores.shared()

    def update(self, fraction: float, detail: str = "") -> None:
        self._fraction = fraction
        _emit(Progress(self._name, fraction, time.monotonic() - self._started, detail))
        self.follow_load()

    def follow_load(self) -> None:
        if not self._in_workers and self._share.follow_load():
            notice(
                "Other programs keep the processor busy, so this run uses fewer threads while they do. That changes "
                "its rounding. For a run that must repeat bit for bit, set OMP_NUM_THREADS."
            )

    def __enter__(self) -> "Task":
        self._share = self._sharing.__enter__()
        self.follow_load()
        return self

    def __exit__(self, *_: object) -> None:
        self._sharing.__exit__(None, None, None)
        _emit(Progress(self._name, self._fraction, time.monotonic() - self._started, is_over=True))


def in_chunks(total: int, size: int, task: str) -> Iterator[slice]:
    """Slices that cover range(total), with progress."""
    with Task(task) as progress:
        for start in range(0, total, size):
            yield slice(start, min(start + size, total))
            progress.update(min(1.0, (start + size) / total))


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _show_progress(task: str, fraction: float, seconds: float, detail: str) -> None:
    if task in _bars or Console(stderr=True).is_interactive:
        bar = _bars.get(task) or _open_bar(task)
        bar.update(bar.task_ids[0], completed=fraction, detail=detail)
    elif seconds - _seconds_at_last_line.get(task, 0) > SECONDS_BETWEEN_LINES:
        _seconds_at_last_line[task] = seconds
        _say(f"{task}: {fraction:.0%} {detail}".rstrip())


def _open_bar(task: str) -> bars.Progress:
    bar = _bars[task] = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
    )
    bar.add_task(task, total=1.0, detail="")
    bar.start()
    return bar
