"""Detecting that a run has diverged, and restoring its last good weights."""

import math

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
