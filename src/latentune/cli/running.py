"""What surrounds a verb that trains: its memory, its other processes, its claim on the output, and its checkpoints."""

import ctypes
import functools
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import latentune as lt
from latentune import machine
from latentune.cli import flags
from latentune.files import claimed
from latentune.messages import LatentuneError, notice

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings


def beside(output: Path, ending: str) -> Path:
    return Path(f"{output if output.name else output.resolve()}.{ending}")


def on_ranks(verb: Callable[..., None], together: bool) -> Callable[..., None]:
    """Under torchrun, all the processes run the verb `together`, or else the first runs it alone."""

    @functools.wraps(verb)
    def run(**given: Any) -> None:
        if together and machine.processes() > 1:
            from latentune.vae.training.ranks import joined

            with joined():
                verb(**given)
        elif machine.is_first():
            verb(**given)

    return run


@contextmanager
def one_run(output: Path | None, training: flags.Training, force: bool) -> Iterator[Path | None]:
    """Yields the checkpoint's path, which a verb that trains several times numbers. Only success removes them."""
    if not (output and machine.is_first()):
        yield output and beside(output, "checkpoint")
        return
    first = beside(output, "checkpoint")

    def existing(ending: str = "") -> list[Path]:
        pattern = re.compile(rf"{re.escape(first.name)}(-\d+)?{ending}")
        return sorted(path for path in first.parent.iterdir() if pattern.fullmatch(path.name) and path.is_file())

    with claimed(output):
        earlier = [] if training.resume else existing()
        for path in earlier:
            if not force:
                raise LatentuneError(f"{path} holds an unfinished run. Add --resume, or --force to start again.")
            notice(f"Without --resume this run starts again. Until it ends, the old one is kept as {path}.old.")
            path.replace(f"{path}.old")
        try:
            yield first
        except LatentuneError as error:
            if existing() and not training.resume and not _diverged(error):
                raise LatentuneError(f"{error} The training so far is in {existing()[-1]}, for --resume.") from error
            raise
        except (KeyboardInterrupt, SystemExit):
            if existing():
                notice("To go on, run the same command with --resume.")
            raise
        else:
            for path in existing(r"(\.old)?"):
                path.unlink()
            earlier = []
        finally:
            for path in [] if existing() else earlier:  # this run failed with nothing to put in their place
                Path(f"{path}.old").replace(path)


def _diverged(error: LatentuneError) -> bool:
    """Resuming would only diverge again."""
    return any(isinstance(each, lt.TrainingDivergedError) for each in (error, error.__cause__))


def keep_freed_memory() -> None:
    """Stops glibc from handing each step's large tensors back to the kernel, to fault them in again.

    It is a setting of the whole process, which a program may change and a library may not.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(TRIM_THRESHOLD, 512 * 2**20)
