"""A model's encoder as a fixed source of features, for a small adapter to learn from."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from latentune.data import Dataset, Shape
from latentune.preprocessing.inputs import check_finite, stream
from latentune.preprocessing.pretrained import current_device
from latentune.preprocessing.vectors import FrozenPreprocessing
from latentune.store.cache import FeatureCache

if TYPE_CHECKING:
    from latentune.vae.model import Model

#: These two are part of the format of a saved adapter. Convolutions are read at even depths.
LAYERS_READ = 4
LATENT_GRID = 2


class FrozenBase:
    """Each item's features are computed once, and cached under its content."""

    def __init__(self, model: "Model") -> None:
        self.model = model.alone()
        self.fingerprint = model.fingerprint()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies of an adapter share it, since it may be large and is never trained."""
        return self

    def features(self, data: Dataset, positions: Any) -> np.ndarray:
        """(n, D)."""
        part = data.subset(positions)
        chunks = stream(part, self.model.preprocessing, torch.device("cpu"), "Encoding")
        with closing(FeatureCache("frozen encoder", self.fingerprint)) as known:
            features = np.concatenate([known.get(items.unbind(), _content, self._compute) for items in chunks])
        check_finite(torch.from_numpy(features), part)
        return features

    @torch.no_grad()
    def _compute(self, items: list[Tensor]) -> np.ndarray:
        """A spatial latent says where things are. Inner layers, pooled over the image, say what they are."""
        device = current_device()
        encoder = self.model.vae.encoder.to(device)
        features: list[Tensor] = []
        with ExitStack() as afterwards, encoder.evaluating():
            afterwards.callback(encoder.to, self.model.device)
            for layer in _layers_to_read(encoder):
                afterwards.enter_context(layer.register_forward_hook(lambda _, __, x: features.extend(_moments(x))))
            mean = encoder(torch.stack(items).to(device)).mean
        origin = self.model.config.origin
        if origin and len(origin.latent_shape) == 3:
            mean = adaptive_avg_pool2d(mean.cpu().view(-1, *origin.latent_shape), LATENT_GRID).flatten(1)
        return torch.cat([*features, mean.cpu()], 1).numpy()


@dataclass(frozen=True)
class FrozenFeatures:
    """Prepares an adapter's inputs: the features of its `base`, after their `scaling`."""

    base: FrozenBase
    scaling: FrozenPreprocessing
    kind = "frozen"

    @property
    def input_shape(self) -> Shape:
        return self.scaling.input_shape

    @property
    def features_by(self) -> str:
        return self.scaling.features_by

    def prepare(self, data: Dataset, positions: Any) -> Tensor:
        """(n, D)."""
        return self.scaling.encode(torch.from_numpy(self.base.features(data, positions)))

    def differences(self, data: Dataset) -> list[str]:
        return self.base.model.preprocessing.differences(data)


def _content(item: Tensor) -> bytes:
    return item.numpy().tobytes()


def _layers_to_read(encoder: nn.Module) -> list[nn.Conv2d]:
    layers = [layer for layer in encoder.modules() if isinstance(layer, nn.Conv2d) and layer.kernel_size != (1, 1)]
    if len(layers) <= LAYERS_READ:
        return layers
    return [layers[len(layers) * (2 * place + 1) // (2 * LAYERS_READ)] for place in range(LAYERS_READ)]


def _moments(maps: Tensor) -> list[Tensor]:
    """Each channel's mean and deviation: from (n, C, H, W), two of (n, C)."""
    return [maps.mean((2, 3)).cpu(), maps.std((2, 3), correction=0).cpu()]
