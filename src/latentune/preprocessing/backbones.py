"""Images as the features of a frozen Hugging Face vision model, computed once and cached."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from itertools import pairwise
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image

from latentune.data import Dataset, ImageFiles, as_picture
from latentune.data.images.files import DECODER_VERSION
from latentune.data.images.pixels import Decoding
from latentune.deferred import torch
from latentune.machine import has_bf16
from latentune.messages import LatentuneError, in_chunks, warn
from latentune.preprocessing import defaults, pretrained
from latentune.preprocessing.images import ValueRange, differences_in, own_range, planes_of
from latentune.preprocessing.vectors import Standardising
from latentune.store.cache import FeatureCache

IMAGES_AT_ONCE = 8
IMAGES_FOR_SCALING = 5000
EXAMPLE = defaults.VISION.name
#: "own" asks the model. "by shape" guesses from the number of tokens.
Pooling = Literal["own", "by shape"]
#: "whole" squeezes all of a picture into the model's input. "centre" keeps the model's own crop, if it has one.
Framing = Literal["whole", "centre"]
#: A longer picture is cut into tiles, since its subjects would be squeezed past recognition.
LONGEST_RATIO = 2
MOST_TILES = 8
#: A large JPEG is decoded at no less than twice this side, which is many times quicker than decoding all of it.
DETAIL = 256


class Backbone(NamedTuple):
    """`revision` is the hub's commit, or a digest of a local folder."""

    name: str
    revision: str
    pooling: Pooling = "own"
    framing: Framing = "whole"

    def features(self, data: Dataset, positions: Any, value_range: ValueRange) -> np.ndarray:
        """(n, D)."""
        positions = np.arange(len(data))[positions]
        chunks = in_chunks(len(positions), IMAGES_AT_ONCE, "Backbone")
        detail = DETAIL if self.framing == "whole" else None
        with closing(FeatureCache(*self)) as known:

            def by_pixels(some: list[int]) -> np.ndarray:
                images = list(map(_in_colour, planes_of(data, some, value_range, detail)))
                return known.get(images, _content, partial(_compute, self))

            def by_files(some: list[int]) -> np.ndarray:
                return known.get(some, partial(_identity, data), by_pixels)

            # A run asks for each image's features several times, and decoding a large one is slower than the model.
            find = by_files if isinstance(data.items, ImageFiles) else by_pixels
            return np.concatenate([find(positions[chunk].tolist()) for chunk in chunks])


class BackbonePreprocessing(Standardising):
    kind: Literal["backbone"] = "backbone"
    name: str
    revision: str
    pooling: Pooling = "own"
    framing: Framing = "whole"
    value_range: ValueRange = None
    decoding: Decoding = Decoding()

    @staticmethod
    def fit(data: Dataset, name: str) -> BackbonePreprocessing:
        _check_images(data)
        files = pretrained.located(name)
        backbone, value_range = Backbone(files.name, pretrained.revision_of(files)), own_range(data)
        features = backbone.features(data, slice(None, None, math.ceil(len(data) / IMAGES_FOR_SCALING)), value_range)
        # One scale for all, since distances between a backbone's features already mean something.
        scale = float((features - features.mean(0)).std()) or 1.0
        return BackbonePreprocessing(
            **backbone._asdict(),
            value_range=value_range,
            decoding=data.items.decoding,
            centre=features.mean(0).tolist(),
            scale=(scale,) * features.shape[1],
        )

    @property
    def features_by(self) -> str:
        return self.name

    @property
    def backbone(self) -> str:
        return self.name

    def prepare(self, data: Dataset, positions: Any) -> torch.Tensor:
        """(n, D)."""
        _check_images(data)
        backbone = Backbone(self.name, self.revision, self.pooling, self.framing)
        features = backbone.features(data.decoded_by(self.decoding), positions, self.value_range)
        return self.encode(torch.from_numpy(features).double()).float()

    def differences(self, data: Dataset) -> list[str]:
        return differences_in(data, self.decoding)


def _check_images(data: Dataset) -> None:
    if not isinstance(data.items, ImageFiles) and data.items.shape[2:] not in ((1,), (3,)):
        raise LatentuneError(f"A backbone takes grey or colour images, which {data.name} does not hold.")


def _in_colour(planes: list[Image.Image]) -> Image.Image:
    if len(planes) > 3:
        warn(f"A backbone sees only the first 3 of these images' {len(planes)} channels. Without one, all are read.")
    return as_picture(planes).convert("RGB")


def _content(image: Image.Image) -> bytes:
    return repr(image.size).encode() + image.tobytes()


def _identity(data: Dataset, position: int) -> bytes:
    files = data.items
    assert isinstance(files, ImageFiles)
    return repr((DECODER_VERSION, files.decoding, files.file(data.rows[position]).identity())).encode()


class _Loaded(NamedTuple):
    network: Any
    untrained: list[str]  # the parameters that came without weights
    prepare: Callable[[list[Image.Image]], Any]


@cache
def _load(name: str, revision: str, framing: Framing) -> _Loaded:
    files = pretrained.reopened(name, revision)
    pretrained.check_unchanged(files, revision)
    network, untrained = pretrained.network_of(files, EXAMPLE)
    for settings in ("preprocessor_config.json", "processor_config.json"):
        files.find(settings)
    with pretrained.loading(name, EXAMPLE) as transformers:
        processor = transformers.AutoImageProcessor.from_pretrained(files.folder, trust_remote_code=False)
        prepare = _uncropped(processor, transformers) if framing == "whole" else partial(processor, return_tensors="pt")
    return _Loaded(getattr(network, "vision_model", network), untrained, prepare)


def _uncropped(processor: Any, transformers: ModuleType) -> Callable[[list[Image.Image]], Any]:
    """Resizes the pictures itself, since processors crop in several ways, some of them as they resize."""
    shape = processor([Image.new("RGB", (64, 64))], return_tensors="pt")["pixel_values"].shape
    if len(shape) != 4:  # a sequence of patches, from a picture of any proportions
        return partial(processor, return_tensors="pt")
    if timm := getattr(processor, "data_config", None):  # its steps cannot be switched off
        processor = transformers.ViTImageProcessor(image_mean=timm["mean"], image_std=timm["std"])
    off = {step: False for step in ("do_resize", "do_center_crop") if getattr(processor, step, False)}

    def prepare(images: list[Image.Image]) -> Any:
        squeezed = [image.resize((shape[3], shape[2]), Image.Resampling.BICUBIC) for image in images]
        return processor(squeezed, return_tensors="pt", **off)

    return prepare


def _tiles(image: Image.Image) -> list[Image.Image]:
    """Equal parts along its longer side, which together are the picture."""
    count = min(math.ceil(max(image.size) / min(image.size) / LONGEST_RATIO), MOST_TILES)
    ends = pairwise(round(max(image.size) * number / count) for number in range(count + 1))
    if image.width > image.height:
        return [image.crop((start, 0, end, image.height)) for start, end in ends]
    return [image.crop((0, start, image.width, end)) for start, end in ends]


def _compute(backbone: Backbone, images: list[Image.Image]) -> np.ndarray:
    """(n, D): the mean over each image's tiles."""
    tiled = [_tiles(image) if backbone.framing == "whole" else [image] for image in images]
    tiles = [tile for each in tiled for tile in each]
    batches = (tiles[start : start + IMAGES_AT_ONCE] for start in range(0, len(tiles), IMAGES_AT_ONCE))
    features = torch.cat([_forward(backbone, batch) for batch in batches])
    return torch.stack([each.mean(0) for each in features.split(list(map(len, tiled)))]).numpy(force=True)


def _forward(backbone: Backbone, images: list[Image.Image]) -> torch.Tensor:
    """(n, D)."""
    loaded = _load(backbone.name, backbone.revision, backbone.framing)
    device = pretrained.current_device()
    network = loaded.network.to(device)
    inputs = loaded.prepare(images).to(device)
    with torch.no_grad():
        if backbone.pooling == "by shape":
            return _by_shape(network(pixel_values=inputs["pixel_values"]).last_hidden_state)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
            output = network(**_arguments(network, inputs, backbone.name))
    return _pooled(output, loaded).float()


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


def _pooled(output: Any, loaded: _Loaded) -> torch.Tensor:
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
