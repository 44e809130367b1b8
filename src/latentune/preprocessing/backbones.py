"""Images as the features of a frozen Hugging Face vision model, computed once and cached."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable
from contextlib import closing
from functools import cache, partial
from typing import Any, Literal

import numpy as np
from PIL import Image

from latentune.data import Dataset, as_picture
from latentune.data.images.pixels import Decoding
from latentune.deferred import torch
from latentune.machine import has_bf16
from latentune.messages import LatentuneError, in_chunks, warn
from latentune.preprocessing.images import differences_in, planes_of
from latentune.preprocessing.pretrained import Frozen, current_device, frozen, pinned
from latentune.preprocessing.vectors import Standardising
from latentune.store.cache import FeatureCache

IMAGES_AT_ONCE = 8
IMAGES_FOR_SCALING = 5000
EXAMPLE = "facebook/dinov2-small"
#: "own" asks the model. "by shape" guesses from the number of tokens.
Pooling = Literal["own", "by shape"]


class BackbonePreprocessing(Standardising):
    """`revision` is the hub's commit, or a digest of a local folder."""

    kind: Literal["backbone"] = "backbone"
    name: str
    revision: str
    pooling: Pooling = "own"
    decoding: Decoding = Decoding()

    @staticmethod
    def fit(data: Dataset, name: str) -> BackbonePreprocessing:
        _check_images(data)
        name, revision = pinned(name, EXAMPLE)
        features = _features(name, revision, "own", data, slice(None, None, math.ceil(len(data) / IMAGES_FOR_SCALING)))
        # One scale for all, since distances between a backbone's features already mean something.
        scale = float((features - features.mean(0)).std()) or 1.0
        return BackbonePreprocessing(
            name=name,
            revision=revision,
            decoding=data.items.decoding,
            centre=features.mean(0).tolist(),
            scale=(scale,) * features.shape[1],
        )

    def prepare(self, data: Dataset, positions: Any) -> torch.Tensor:
        """(n, D)."""
        _check_images(data)
        features = _features(self.name, self.revision, self.pooling, data.decoded_by(self.decoding), positions)
        return self.encode(torch.from_numpy(features).double()).float()

    def differences(self, data: Dataset) -> list[str]:
        return differences_in(data, self.decoding)


def _check_images(data: Dataset) -> None:
    if not data.items.are_files and data.items.shape[2:] not in ((1,), (3,)):
        raise LatentuneError(f"A backbone takes grey or colour images, which {data.name} does not hold.")


def _in_colour(planes: list[Image.Image]) -> Image.Image:
    if len(planes) > 3:
        warn(f"A backbone sees only the first 3 of these images' {len(planes)} channels. Without one, all are read.")
    return as_picture(planes).convert("RGB")


def _features(name: str, revision: str, pooling: Pooling, data: Dataset, positions: Any) -> np.ndarray:
    positions = np.arange(len(data))[positions]
    chunks = in_chunks(len(positions), IMAGES_AT_ONCE, "Backbone")
    batches = (list(map(_in_colour, planes_of(data, positions[chunk]))) for chunk in chunks)
    return features_of(name, revision, pooling, batches)


def features_of(name: str, revision: str, pooling: Pooling, batches: Iterable[list[Image.Image]]) -> np.ndarray:
    """(n, D)."""
    compute = partial(_compute, name, revision, pooling)
    with closing(FeatureCache(name, revision if pooling == "by shape" else f"{revision} pooled")) as known:
        return np.concatenate([known.get(images, _content, compute) for images in batches])


def _content(image: Image.Image) -> bytes:
    return repr(image.size).encode() + image.tobytes()


@cache
def _load(name: str, revision: str) -> Frozen:
    loaded = frozen(name, revision, "AutoImageProcessor", EXAMPLE)
    return loaded._replace(network=getattr(loaded.network, "vision_model", loaded.network))


def _compute(name: str, revision: str, pooling: Pooling, images: list[Image.Image]) -> np.ndarray:
    loaded = _load(name, revision)
    device = current_device()
    network = loaded.network.to(device)
    inputs = loaded.prepare(images=images, return_tensors="pt").to(device)
    with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=pooling == "own" and has_bf16(device)):
        if pooling == "by shape":
            return _by_shape(network(pixel_values=inputs["pixel_values"]).last_hidden_state).numpy(force=True)
        output = network(**_arguments(network, inputs, name))
    return _pooled(output, loaded).float().numpy(force=True)


def _arguments(network: Any, inputs: Any, name: str) -> dict[str, torch.Tensor]:
    taken = inspect.signature(network.forward).parameters
    if "pixel_values" not in taken or "pixel_values" not in inputs:
        raise LatentuneError(f"The backbone {name} is not a model of images alone. Choose one such as {EXAMPLE}.")
    # SigLIP2's mask has had both names.
    offered = dict(inputs) | {"attention_mask": inputs.get("pixel_attention_mask")}
    if "noise" in taken:  # a masked autoencoder would hide random patches, and shuffle the rest
        network.config.mask_ratio = 0.0
        patches = torch.arange(network.embeddings.patch_embeddings.num_patches, device=network.device)
        offered["noise"] = patches.float().expand(len(inputs["pixel_values"]), -1)
    return {key: value for key, value in offered.items() if key in taken and value is not None}


def _pooled(output: Any, loaded: Frozen) -> torch.Tensor:
    """The model's own summary, unless its pooler came without weights. Else a class token, or else the mean."""
    pooled = getattr(output, "pooler_output", None)
    if pooled is not None and not any("pooler" in name for name in loaded.untrained):
        return pooled.flatten(1)
    hidden = output.last_hidden_state
    if hidden.ndim == 4:
        return hidden.mean((2, 3))
    has_class_token = any(name.endswith("cls_token") for name, _ in loaded.network.named_parameters())
    return hidden[:, 0] if has_class_token else hidden.mean(1)


def _by_shape(hidden: torch.Tensor) -> torch.Tensor:
    if hidden.ndim == 4:
        return hidden.mean((2, 3))
    only_patches = math.isqrt(hidden.shape[1]) ** 2 == hidden.shape[1]
    return hidden.mean(1) if only_patches else hidden[:, 0]
