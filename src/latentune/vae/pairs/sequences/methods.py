"""How each of the three stages trains on sequences."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize

from latentune.distributions import Gaussian, full_precision
from latentune.preprocessing.inputs import sent
from latentune.vae.networks.architectures import Normalised
from latentune.vae.pairs.adaptive import Batch
from latentune.vae.pairs.blocks import BlockContrast
from latentune.vae.pairs.contrast import TEMPERATURE, Contrast
from latentune.vae.pairs.decoding import Decoding
from latentune.vae.pairs.sequences.frames import WINDOW, Frames
from latentune.vae.training.method import Method, Parts
from latentune.vae.training.ranks import pooled

OUTPUTS = 32
DROPOUT = 0.1
#: In nats, for a free axis that is a copy of a group's.
PRICE_OF_A_COPY = 10

#: From positions in the data to the items as an encoder reads them.
Reader = Callable[[Tensor], Tensor]


class Views(NamedTuple):
    """Of n items: an `early` and the `last` layer (n, F) of a trunk, and the outputs (n, OUTPUTS) of a head on each."""

    early: Tensor
    last: Tensor
    shallow: Tensor
    deep: Tensor


class TwoHeads(nn.Module):
    """A shallow head keeps factors such as a position straight. A deep one learns a pose whoever holds it."""

    def __init__(self, trunk: nn.Module, width: int) -> None:
        super().__init__()
        # The early layer is what the first dense layer reads, unless that is the rows themselves.
        layers = list(trunk) if isinstance(trunk, Normalised) else []
        dense = [(depth, layer.in_features) for depth, layer in enumerate(layers) if isinstance(layer, nn.Linear)]
        self._depth, early_width = next((each for each in dense if each[0]), (0, width))
        self.trunk = trunk
        self.shallow, self.deep = nn.Linear(early_width, OUTPUTS), nn.Linear(width, OUTPUTS)

    def forward(self, items: Tensor) -> Views:
        early = features = items
        for depth, layer in enumerate(self.trunk.children() if self._depth else [self.trunk], 1):
            features = layer(features)
            if depth == (self._depth or 1):
                early = features
        shallow, deep = (dropout(each, DROPOUT, self.training) for each in (early, features))
        return Views(*(each.float() for each in (early, features, self.shallow(shallow), self.deep(deep))))


class Windows(NamedTuple):
    items: Tensor  # (windows × length, *input_shape)
    strides: Tensor  # (windows,)
    clips: Tensor  # (windows, length)


class WindowContrast(Method):
    """InfoNCE in which each frame picks its neighbours out of a short window of frames, 1, 2, 4, ... steps apart.

    Frames from far away in time would be told apart by the slowest factors alone, or by learning the video by heart.
    The shallow head is scored by L1 distance (Zimmermann et al., 2021), and the deep one by cosine.
    """

    learning_rate = Contrast.learning_rate

    def __init__(self, network: TwoHeads, read: Reader, frames: Frames, gap: int, batch_size: int) -> None:
        super().__init__()
        self.network, self._read = network, read
        self._positions, self._clips = frames.positions, frames.clips
        self._length = min(WINDOW, batch_size, len(frames))
        self._windows = batch_size // self._length
        longest = min(gap, (len(frames) - 1) // (self._length - 1))
        self._strides = 2 ** torch.arange(longest.bit_length(), device=frames.positions.device)
        # Each output fades with a power of the stride, so that a quick factor need not hold over a long one.
        self.fading = nn.Parameter(torch.linspace(0, 1, OUTPUTS).repeat(2, 1))

    def draw(self, plan: None, progress: Tensor) -> Windows:
        strides = self._strides[torch.multinomial(1 / self._strides, self._windows, replacement=True)]
        room = len(self._positions) - strides * (self._length - 1)
        starts = (torch.rand(self._windows, device=room.device) * room).long()
        times = starts[:, None] + strides[:, None] * torch.arange(self._length, device=room.device)
        items = self._read(self._positions[times.flatten()])
        return Windows(items, sent(strides, items.device), sent(self._clips[times], items.device))

    def forward(self, batch: Windows) -> tuple[Tensor, Parts]:
        views = self.network(batch.items)
        outputs = torch.stack([views.shallow, views.deep]).unflatten(1, batch.clips.shape)
        with full_precision(outputs):
            shallow, deep = outputs * batch.strides[:, None, None] ** -self.fading[:, None, None]
            distances = (shallow[:, :, None] - shallow[:, None]).abs().sum(-1)
            directions = normalize(deep, dim=-1)
            scores = torch.stack([-distances / 2, directions @ directions.mT / TEMPERATURE])
            times = torch.arange(self._length, device=scores.device)
            lags = (times[:, None] - times).abs()
            is_neighbour = (lags == 1) & (batch.clips[:, :, None] == batch.clips[:, None])
            surprises = -scores.masked_fill(lags == 0, -torch.inf).log_softmax(-1)
            return surprises.where(is_neighbour, 0).sum() / is_neighbour.sum().clamp(min=1), {}


class Distillation(Method):
    """Trains the `network` to give `targets` (n, m) for the items at `positions` (n,)."""

    learning_rate = BlockContrast.learning_rate
    targets: Tensor

    def __init__(self, network: nn.Module, read: Reader, positions: Tensor, targets: Tensor, batch_size: int) -> None:
        super().__init__()
        self.network, self._read, self._positions, self._batch_size = network, read, positions, batch_size
        self.register_buffer("targets", targets)

    def draw(self, plan: None, progress: Tensor) -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(self._positions), (self._batch_size,), device=self._positions.device)
        return self._read(self._positions[rows]), self.targets[sent(rows, self.targets.device)]

    def forward(self, batch: tuple[Tensor, Tensor]) -> tuple[Tensor, Parts]:
        items, targets = batch
        return (self.network(items).float() - targets).square().sum(1).mean(), {}


class DecorrelatedDecoding(Decoding):
    """Keeps the free axes from following a group, as those of a colour would follow the light."""

    def loss(self, pairs: Gaussian, batch: Batch) -> tuple[Tensor, Parts]:
        loss, parts = super().loss(pairs, batch)
        means = pooled(pairs.mean[0])
        standard = (means - means.mean(0)) * (means.var(0, correction=0) + 0.1).rsqrt()
        products = standard[:, : self.sharing.fixed, None] * standard[:, None, self.sharing.fixed :]
        # Without each row's own square, which would charge an axis for correlating by chance, and so silence it.
        squared_correlations = (products.sum(0).square() - products.square().sum(0)) / len(means) ** 2
        return loss + PRICE_OF_A_COPY * squared_correlations.sum(), parts
