"""Progress and notices, on standard error: a bar in a terminal, occasional lines in a log."""

import sys
import time
from collections.abc import Iterator
from types import TracebackType

from rich import progress as bars
from rich.console import Console

from latentune import torchrun

SECONDS_BEFORE_BAR = 1.0
SECONDS_BETWEEN_LINES = 15.0


def notice(message: str) -> None:
    if torchrun.is_first():
        print(message, file=sys.stderr, flush=True)


class Progress:
    """Reports on one task. Work that ends quickly prints nothing."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._console = Console(stderr=True)
        self._bar: bars.Progress | None = None
        self._started = self._last_line = time.monotonic()

    def update(self, fraction: float, detail: str = "") -> None:
        now = time.monotonic()
        if self._console.is_interactive and torchrun.is_first():
            if now - self._started > SECONDS_BEFORE_BAR:
                bar = self._bar or self._open_bar()
                bar.update(bar.task_ids[0], completed=fraction, detail=detail)
        elif now - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = now
            notice(f"{self._task}: {fraction:.0%} {detail}".rstrip())

    def _open_bar(self) -> bars.Progress:
        self._bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=20),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            bars.TextColumn("{task.fields[detail]}", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
        )
        self._bar.add_task(self._task, total=1.0, detail="")
        self._bar.start()
        return self._bar

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._bar:
            self._bar.stop()


def in_chunks(total: int, size: int, task: str) -> Iterator[slice]:
    """Slices that cover range(total), with progress."""
    with Progress(task) as progress:
        for start in range(0, total, size):
            yield slice(start, min(start + size, total))
            progress.update(min(1.0, (start + size) / total))
