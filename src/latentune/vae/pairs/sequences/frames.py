"""The frames of a data set's sequences as one timeline, with stretches of it held out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from latentune.messages import in_chunks
from latentune.preprocessing.inputs import Inputs
from latentune.vae.pairs.pairing import in_time_order

MOST_FRAMES = 30_000
STRETCHES, ONE_HELD_OUT_IN = 50, 10
WINDOW = 16
#: Of the usual squared change over a window. The smoothest motion has steps of 1 / WINDOW² of that.
STILL = 0.002


@dataclass(frozen=True, eq=False)
class Frames:
    """Each frame's position in the data, the number of its clip, and whether it is held out: all (n,)."""

    positions: Tensor
    clips: Tensor
    is_held_out: Tensor

    def __len__(self) -> int:
        return len(self.positions)

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        """Without frames that barely differ from the one before. Of a long video, each stretch's start."""
        order, names = in_time_order(inputs.data)
        positions, clips = torch.from_numpy(order), torch.from_numpy(np.unique(names[order], return_inverse=True)[1])
        time = torch.arange(len(positions))
        stretch = len(time) / STRETCHES
        frames = cls(positions, clips, (time / stretch).long() % ONE_HELD_OUT_IN == ONE_HELD_OUT_IN // 2)
        frames = frames.only(time % stretch < MOST_FRAMES / STRETCHES)
        steps, far = _squared_distances(inputs, frames.positions)
        is_new = pad((steps > STILL * far.quantile(0.75)) | (frames.clips.diff() != 0), (1, 0), value=True)
        return cls(frames.positions[is_new], frames.clips[is_new], frames.is_held_out[is_new])

    def to(self, device: torch.device) -> Self:
        return type(self)(self.positions.to(device), self.clips.to(device), self.is_held_out.to(device))

    def only(self, is_kept: Tensor) -> Self:
        """A new clip starts wherever frames are left out."""
        clips = runs((self.clips.diff() != 0) | ~is_kept[:-1])
        return type(self)(self.positions[is_kept], clips[is_kept], self.is_held_out[is_kept])


def _squared_distances(inputs: Inputs, positions: Tensor) -> tuple[Tensor, Tensor]:
    """From each frame to the next (n - 1,), and from most to the one a window later."""
    steps, far = [], []
    for chunk in in_chunks(len(positions) - 1, 256, "Reading frames"):
        items = inputs[positions[chunk.start : chunk.stop + 1]].nan_to_num().flatten(1)
        lag = min(WINDOW, len(items) - 1)
        steps.append(items.diff(dim=0).square().sum(1).cpu())
        far.append((items[lag:] - items[:-lag]).square().sum(1).cpu())
    return torch.cat(steps), torch.cat(far)


def runs(is_break: Tensor) -> Tensor:
    """Numbers the frames (n,) by the run that they are in, given which of the steps (n - 1,) end one."""
    return pad(is_break.cumsum(0), (1, 0))
