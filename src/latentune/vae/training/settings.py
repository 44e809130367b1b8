"""The settings that everything which trains has in common."""

from dataclasses import dataclass, replace
from typing import Any

from latentune.files import PathLike
from latentune.messages import LatentuneError
from latentune.options import Precision, Schedule, check_at_least, check_choice, flag_of


@dataclass(frozen=True, kw_only=True)
class Training:
    """Training ends at `steps` or after `minutes`, whichever comes first; with neither, the verb chooses.

    With `checkpoint`, the run's state is written to that file every `checkpoint_every` steps or else every five
    minutes, on Ctrl-C or SIGTERM, and at the end. `resume` goes on from it.
    """

    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    device: str = "auto"
    precision: Precision = "auto"
    batch_size: int | None = None
    learning_rate: float | None = None
    schedule: Schedule = "anneal"  # a warm-up, then a linear decay to zero
    compile: bool = False
    checkpoint: PathLike | None = None
    checkpoint_every: int | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        check_at_least(1, steps=self.steps, checkpoint_every=self.checkpoint_every)
        check_at_least(2, batch_size=self.batch_size)
        check_at_least(0, seed=self.seed, minutes=self.minutes, learning_rate=self.learning_rate)
        check_choice("precision", self.precision, Precision)
        check_choice("schedule", self.schedule, Schedule)
        for name in ("minutes", "learning_rate"):
            if getattr(self, name) in (0, float("inf")):
                raise LatentuneError(f"{flag_of(name)} must be above 0, and finite.")
        if (self.learning_rate or 0) > 1e30:
            raise LatentuneError("--learning-rate is too large for float32. Usual values are near 0.001.")
        if (self.checkpoint_every or self.resume) and self.checkpoint is None:
            raise LatentuneError("Checkpoints need a file to be kept in: give checkpoint=PATH.")

    def or_else(self, steps: int, batch_size: int) -> "Training":
        """With a verb's defaults wherever the user chose nothing."""
        chosen = self.steps or self.minutes
        return replace(self, steps=self.steps if chosen else steps, batch_size=self.batch_size or batch_size)

    def numbered(self, number: int, **changes: Any) -> "Training":
        """For one of several runs, each of which has a checkpoint of its own."""
        return replace(self, checkpoint=self.checkpoint and f"{self.checkpoint}-{number}", **changes)
