"""Batches of network input: at random for training, and in order for everything else."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.preprocessing import Preprocessing
from latentune.progress import in_chunks

NUMBERS_IN_A_CHUNK = 2**17
NUMBERS_WORTH_HOLDING = 2**28


def _chunks(data: Dataset, preprocessing: Preprocessing, task: str) -> Iterator[slice]:
    fewest = 16 if len(preprocessing.input_shape) == 3 else 1024  # a table is prepared a column at a time
    return in_chunks(len(data), max(fewest, NUMBERS_IN_A_CHUNK // math.prod(preprocessing.input_shape)), task)


def as_floats(batch: Tensor) -> Tensor:
    return batch.float().div_(255) if batch.dtype == torch.uint8 else batch


def stream(data: Dataset, preprocessing: Preprocessing, device: torch.device, task: str) -> Iterator[Tensor]:
    """All the items in order, a few at a time: each (n, *input_shape)."""
    for chunk in _chunks(data, preprocessing, task):
        yield as_floats(preprocessing.prepare(data, chunk).to(device))


class Inputs:
    """Random access to a data set's items, prepared for a network and on its device."""

    def __init__(self, data: Dataset, preprocessing: Preprocessing, device: torch.device) -> None:
        self.data, self.device = data, device
        self._preprocessing = preprocessing
        self._held: Tensor | None = None
        first = preprocessing.prepare(data, slice(1))
        small = len(data) * first.numel() <= NUMBERS_WORTH_HOLDING
        # Files are always held, since decoding one takes longer than training on it.
        if small or data.items.are_files:
            place = device if small else "cpu"
            self._held = torch.empty(len(data), *first.shape[1:], dtype=first.dtype, device=place)
            for chunk in _chunks(data, preprocessing, "Reading"):
                self._held[chunk] = preprocessing.prepare(data, chunk)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, positions: Tensor) -> Tensor:
        """(n,) positions, on the CPU, to (n, *input_shape) floats."""
        if self._held is None:
            return as_floats(self._preprocessing.prepare(self.data, positions.numpy()).to(self.device))
        return as_floats(self._held.index_select(0, positions.to(self._held.device)).to(self.device))

    def random(self, count: int) -> Tensor:
        return self[torch.randint(len(self), (count,))]
