"""Notices and progress on standard error: a bar in a terminal, and occasional lines in a log."""

import sys

from rich import progress as bars
from rich.console import Console

SECONDS_BEFORE_BAR = 1.0
SECONDS_BETWEEN_LINES = 15.0

_bars: dict[str, bars.Progress] = {}
_seconds_at_last_line: dict[str, float] = {}


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def show(task: str, fraction: float, seconds: float, detail: str) -> None:
    """Work that ends quickly prints nothing."""
    if seconds <= SECONDS_BEFORE_BAR:
        return
    if task in _bars or Console(stderr=True).is_interactive:
        bar = _bars.get(task) or _open(task)
        bar.update(bar.task_ids[0], completed=fraction, detail=detail)
    elif seconds - _seconds_at_last_line.get(task, 0) > SECONDS_BETWEEN_LINES:
        _seconds_at_last_line[task] = seconds
        say(f"{task}: {fraction:.0%} {detail}".rstrip())


def close(task: str) -> None:
    _seconds_at_last_line.pop(task, None)
    if bar := _bars.pop(task, None):
        bar.stop()


def _open(task: str) -> bars.Progress:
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
