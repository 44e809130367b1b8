"""The frames of a data set's sequences as one timeline, with stretches of it held out."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from latentune.messages import in_chunks
from latentune.preprocessing.inputs import Inputs
from latentune.vae.pairs.pairing import in_time_order

MOST_FRAMES = 30_000
STRETCHES, ONE_HELD_OUT_IN = 50, 10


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
        """Without frames that repeat the one before, which teach nothing. Of a long video, each stretch's start."""
        positions, clips = map(torch.from_numpy, in_time_order(inputs.data))
        time = torch.arange(len(positions))
        stretch = len(time) / STRETCHES
        frames = cls(positions, clips, (time / stretch).long() % ONE_HELD_OUT_IN == ONE_HELD_OUT_IN // 2)
        frames = frames.only(time % stretch < MOST_FRAMES / STRETCHES)
        is_new = torch.ones(len(frames), dtype=torch.bool)
        for chunk in in_chunks(len(frames) - 1, 256, "Reading frames"):
            items = inputs[frames.positions[chunk.start : chunk.stop + 1]].nan_to_num().flatten(1)
            is_new[1:][chunk] = (items[1:] != items[:-1]).any(1).cpu()
        is_new[1:] |= frames.clips.diff() != 0
        return cls(frames.positions[is_new], frames.clips[is_new], frames.is_held_out[is_new])

    def only(self, is_kept: Tensor) -> Self:
        """A new clip starts wherever frames are left out."""
        clips = runs((self.clips.diff() != 0) | ~is_kept[:-1])
        return type(self)(self.positions[is_kept], clips[is_kept], self.is_held_out[is_kept])


def runs(is_break: Tensor) -> Tensor:
    """Numbers the frames (n,) by the run that they are in, given which of the steps (n - 1,) end one."""
    return pad(is_break.cumsum(0), (1, 0))
