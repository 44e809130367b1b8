"""What surrounds a verb that trains: its other processes, its claim on the output, and its checkpoints."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from latentune import torchrun
from latentune.cli import flags
from latentune.errors import LatentuneError
from latentune.files import claimed


def beside(output: Path, ending: str) -> Path:
    return Path(f"{output if output.name else output.resolve()}.{ending}")


@contextmanager
def one_run(output: Path | None, training: flags.Training, force: bool) -> Iterator[Path | None]:
    """Yields the checkpoint's path, which a verb that trains several times numbers."""
    from latentune.training.ranks import joined

    checkpoint = output and beside(output, "checkpoint")
    with joined():
        if output and checkpoint and torchrun.is_first():
            with claimed(output), _tidied(checkpoint, training, force):
                yield checkpoint
        else:
            yield checkpoint


@contextmanager
def _tidied(first: Path, training: flags.Training, force: bool) -> Iterator[None]:
    """Checkpoints outlive a run only if it is worth going on with."""

    def existing() -> list[Path]:
        return [path for path in first.parent.iterdir() if re.fullmatch(rf"{re.escape(first.name)}(-\d+)?", path.name)]

    def remove(paths: list[Path]) -> None:
        for path in paths:
            path.unlink()

    earlier = existing()
    if earlier and not (training.resume or force):
        raise LatentuneError(f"{earlier[0]} holds an unfinished run. Add --resume, or --force to start again.")
    try:
        yield
    except LatentuneError as error:
        if isinstance(error.__cause__, OSError) and existing():
            raise LatentuneError(f"{error} Then run again with --resume.") from error
        if not earlier:
            remove(existing())
        raise
    remove(existing())
