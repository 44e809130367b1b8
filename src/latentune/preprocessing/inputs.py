"""Batches of network input: at random for training, and in order for everything else."""

import hashlib
import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from latentune.data import Dataset, Shape
from latentune.messages import LatentuneError, in_chunks, notice
from latentune.preprocessing.images import ImagePreprocessing
from latentune.preprocessing.pretrained import running_on

DIFFERENCES_NAMED = 10
NUMBERS_IN_A_CHUNK = 2**17
NUMBERS_WORTH_HOLDING = 2**28


class Preparing(Protocol):
    """What turns items into a network's inputs: a preprocessing, or an adapter's base and then its scaling."""

    @property
    def kind(self) -> str: ...

    @property
    def input_shape(self) -> Shape: ...

    @property
    def features_by(self) -> str | None: ...

    def prepare(self, data: Dataset, positions: Any) -> Tensor:
        """(n, *input_shape)."""

    def differences(self, data: Dataset) -> list[str]:
        """How `data` is unlike what the model saw."""


def _chunks(count: int, preprocessing: Preparing, task: str) -> Iterator[slice]:
    fewest = 16 if len(preprocessing.input_shape) == 3 else 1024  # a table is prepared a column at a time
    return in_chunks(count, max(fewest, NUMBERS_IN_A_CHUNK // math.prod(preprocessing.input_shape)), task)


def _quick_to_read(data: Dataset, preprocessing: Preparing) -> Dataset:
    if isinstance(preprocessing, ImagePreprocessing):
        return data.decoded_by(preprocessing.decoding).decoded(preprocessing.shape)
    return data


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU does not wait for the work before it."""
    is_upload = tensor.is_cpu and device.type == "cuda"
    return tensor.pin_memory().to(device, non_blocking=True) if is_upload else tensor.to(device)


def as_floats(batch: Tensor) -> Tensor:
    return batch.float().div_(255) if batch.dtype == torch.uint8 else batch


def _prepared(data: Dataset, preprocessing: Preparing, positions: Any, device: torch.device) -> Tensor:
    """On the CPU, though any frozen model that makes them runs on `device`."""
    with running_on(device):
        return preprocessing.prepare(data, positions)


def prepared_on(device: torch.device, data: Dataset, preprocessing: Preparing, positions: Any) -> Tensor:
    """(n, *input_shape) floats."""
    return as_floats(sent(_prepared(data, preprocessing, positions, device), device))


def stream(data: Dataset, preprocessing: Preparing, device: torch.device, task: str) -> Iterator[Tensor]:
    """All the items in order, a few at a time: each (n, *input_shape)."""
    data = _quick_to_read(data, preprocessing)
    for chunk in _chunks(len(data), preprocessing, task):
        yield prepared_on(device, data, preprocessing, chunk)


def check_finite(outputs: Tensor, data: Dataset, start: int = 0) -> None:
    """`outputs` (n, ...) are a model's, for the items of `data` from `start` on."""
    finite = outputs.flatten(1).sum(1).isfinite()
    if not finite.all():
        raise LatentuneError(
            f"The model gives NaN or infinity for item '{data.ids[start + int(finite.int().argmin())]}' "
            f"of {data.name}. Check that its values are on the scale of the training data."
        )


class Inputs:
    """Random access to a data set's items, prepared for a network and on its device.

    Those that fit are held there, images as bytes and channels-last. The rest are read as they are drawn.
    """

    def __init__(self, data: Dataset, preprocessing: Preparing, device: torch.device) -> None:
        self.data, self.device = data, device
        self._preprocessing, self._source = preprocessing, _quick_to_read(data, preprocessing)
        self._held: Tensor | None = None
        first = _prepared(self._source, preprocessing, slice(1), device).movedim(1, -1)
        # Another model's features are always held, since finding one in the cache means decoding its image.
        if len(data) * first.numel() <= NUMBERS_WORTH_HOLDING or preprocessing.features_by:
            self._held = torch.empty(len(data), *first.shape[1:], dtype=first.dtype, device=device)
            for chunk in _chunks(len(data), preprocessing, "Reading"):
                self._held[chunk] = _prepared(self._source, preprocessing, chunk, device).movedim(1, -1)
        #: Where to draw positions, so that they need not travel. MPS lacks some of the operations for it.
        self.drawn_on = torch.device("cpu") if self._held is None or self._held.is_mps else device

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, positions: Tensor) -> Tensor:
        """(n,) positions to (n, *input_shape) floats."""
        return as_floats(self._stored(positions))

    def _stored(self, positions: Tensor) -> Tensor:
        if self._held is not None:
            return self._held.index_select(0, sent(positions, self.device)).movedim(-1, 1)
        if not len(positions):
            return torch.empty(0, *self._preprocessing.input_shape, device=self.device)
        return sent(_prepared(self._source, self._preprocessing, positions.numpy(), self.device), self.device)

    def random(self, count: int) -> Tensor:
        return self[torch.randint(len(self), (count,), device=self.drawn_on)]

    def digest(self) -> str:
        """Of the ids, the labels and the items. Of items too many to hold, it reads a share from across them all."""
        numbers = len(self) * math.prod(self._preprocessing.input_shape)
        start = self.data.ids.tobytes() + self.data.labels.tobytes()
        return self._digest(start, every=math.ceil(numbers / NUMBERS_WORTH_HOLDING))

    def content_digest(self) -> str:
        """Of every item, and of nothing else."""
        return self._digest(b"", every=1)

    def _digest(self, start: bytes, every: int) -> str:
        digest = hashlib.sha256(start)
        positions = torch.arange(0, len(self), every)
        for chunk in _chunks(len(positions), self._preprocessing, "Checking"):
            digest.update(np.ascontiguousarray(self._stored(positions[chunk]).numpy(force=True)).data)
        return digest.hexdigest()


def mention_differences(preprocessing: Preparing, data: Dataset) -> None:
    """Between later `data` and what the model saw. Its answers may then be wrong, however confident."""
    found = preprocessing.differences(data)
    for difference in found[:DIFFERENCES_NAMED]:
        notice(f"{data.name}: {difference}.")
    if len(found) > DIFFERENCES_NAMED:
        notice(f"{data.name}: {len(found) - DIFFERENCES_NAMED:,} more columns differ from what the model saw.")
