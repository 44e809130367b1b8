"""The scale on which a number is learned: one that makes skewed values more even (Snelson et al., 2003)."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from latentune.data.scaling import centre_and_scale
from latentune.store.contents import Part


def _rounded(size: float, steps: int = 1) -> float:
    """To one of so many `steps` in each doubling, so that it gives no item's value away."""
    return 2.0 ** (round(steps * math.log2(size)) / steps)


class Warp(Part):
    """The inverse hyperbolic sine, which is straight up to the `knee` and like a log from there, standardised.

    Past the `top` it goes straight on, so that its inverse does not blow up beyond the labels.
    """

    knee: float = 1.0
    top: float = 0.0
    centre: float = 0.0
    deviation: float = 1.0

    @classmethod
    def fit(cls, values: np.ndarray, knee: float | None) -> Self:
        """To `values` (n,) that differ. The `knee` is in units of their median size. With none, it is straight."""
        sizes = abs(values[values != 0])
        top = 0.0 if knee is None else 2.0 ** (math.ceil(4 * math.log2(sizes.max())) / 4)
        warp = cls(_rounded((knee or 1) * float(np.median(sizes))), top)
        centre, deviation = map(float, centre_and_scale(warp.forward(torch.tensor(values)).numpy()))
        deviation = _rounded(deviation, 4)
        return replace(warp, centre=round(8 * centre / deviation) * deviation / 8, deviation=deviation)

    def forward(self, values: Tensor) -> Tensor:
        inner = values.clamp(-self.top, self.top)
        warped = (inner / self.knee).asinh() + (values - inner) / self._run(inner)
        return (warped - self.centre) / self.deviation

    def inverse(self, scores: Tensor) -> Tensor:
        warped, edge = scores * self.deviation + self.centre, math.asinh(self.top / self.knee)
        inner = warped.clamp(-edge, edge)
        return self.knee * (inner.sinh() + inner.cosh() * (warped - inner))

    def log_slopes(self, values: Tensor) -> Tensor:
        """Of `forward`, which make densities under different warps comparable."""
        return -(self.deviation * self._run(values.clamp(-self.top, self.top))).log()

    def _run(self, values: Tensor) -> Tensor:
        return self.knee * (1 + (values / self.knee).square()).sqrt()
