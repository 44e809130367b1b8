"""Images as the features of a frozen Hugging Face vision model, computed once and cached."""

from __future__ import annotations

import hashlib
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.image_files import ImageFiles
from latentune.data.preprocessing.images import ImagePreprocessing
from latentune.data.preprocessing.vectors import Standardising
from latentune.errors import LatentuneError, require_extra
from latentune.events import in_chunks
from latentune.files import as_path, cache_folder

IMAGES_AT_ONCE = 8
IMAGES_FOR_SCALING = 5000


class BackbonePreprocessing(Standardising):
    """`revision` is the hub's commit, or a digest of a local folder."""

    kind: Literal["backbone"] = "backbone"
    name: str
    revision: str

    @staticmethod
    def fit(data: Dataset, name: str) -> BackbonePreprocessing:
        _check_images(data)
        name = str(as_path(name).resolve()) if as_path(name).is_dir() else name
        revision = _revision(name)
        features = _features(name, revision, data, slice(None, None, math.ceil(len(data) / IMAGES_FOR_SCALING)))
        # One scale for all, since distances between a backbone's features already mean something.
        scale = float((features - features.mean(0)).std()) or 1.0
        return BackbonePreprocessing(
            name=name, revision=revision, centre=features.mean(0).tolist(), scale=(scale,) * features.shape[1]
        )

    def prepare(self, data: Dataset, positions: Any) -> Tensor:
        """(n, D)."""
        _check_images(data)
        features = _features(self.name, self.revision, data, positions)
        return self.encode(torch.from_numpy(features).double()).float()


def _check_images(data: Dataset) -> None:
    if not data.items.are_files and data.items.shape[2:] not in ((1,), (3,)):
        raise LatentuneError(f"A backbone takes grey or colour images, which {data.name} does not hold.")


def _images(data: Dataset, positions: np.ndarray) -> Iterator[Image.Image]:
    if isinstance(data.items, ImageFiles):
        return (data.items.file(row).decode().convert("RGB") for row in data.rows[positions])
    pixels = ImagePreprocessing.fit(data, max(data.items.shape[:2])).prepare(data, positions)
    pixels = pixels if pixels.dtype == torch.uint8 else (pixels * 255).round().byte()
    return map(Image.fromarray, pixels.expand(-1, 3, -1, -1).permute(0, 2, 3, 1).contiguous().numpy())


def _features(name: str, revision: str, data: Dataset, positions: Any) -> np.ndarray:
    """The cache goes by an image's pixels, so a changed file is never mistaken for its old self."""
    positions, found = np.arange(len(data))[positions], []
    with closing(_open_cache(name, revision)) as store:
        for chunk in in_chunks(len(positions), IMAGES_AT_ONCE, "Backbone"):
            images = list(_images(data, positions[chunk]))
            keys = [hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest() for image in images]
            known = dict(store.execute(f"SELECT * FROM features WHERE key IN ({','.join('?' * len(keys))})", keys))
            if new := {key: image for key, image in zip(keys, images, strict=True) if key not in known}:
                computed = _compute(name, revision, list(new.values()))
                known |= {key: row.tobytes() for key, row in zip(new, computed, strict=True)}
                with suppress(sqlite3.OperationalError), store:  # a full disk costs only the caching
                    store.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", known.items())
            found += [np.frombuffer(known[key], np.float32) for key in keys]
    return np.stack(found)


def _open_cache(name: str, revision: str) -> sqlite3.Connection:
    folder = cache_folder() / "features"
    table = "CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        store = sqlite3.connect(folder / f"{hashlib.sha256(f'{name}@{revision}'.encode()).hexdigest()[:16]}.sqlite")
        store.execute(table)
    except (OSError, sqlite3.Error):
        store = sqlite3.connect(":memory:")
        store.execute(table)
    return store


def _cannot_load(name: str, error: Exception) -> LatentuneError:
    return LatentuneError(
        f"Cannot load the backbone {name}: {str(error).strip().splitlines()[0]} Give the name of a Hugging Face "
        "vision model with safetensors weights, such as facebook/dinov2-small, or a folder that holds one."
    )


def _revision(name: str) -> str:
    if Path(name).is_dir():
        digest = hashlib.sha256()
        for path in sorted([*Path(name).glob("*.safetensors"), *Path(name).glob("*.json")]):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()
    require_extra("transformers", "backbones")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # the hub's client raises its transport's errors as well as its own
        raise _cannot_load(name, error) from error


@cache
def _load(name: str, revision: str) -> tuple[Any, Any]:
    transformers, is_local = require_extra("transformers", "backbones"), Path(name).is_absolute()
    if is_local and not (Path(name).is_dir() and _revision(name) == revision):
        raise LatentuneError(f"The backbone in {name} is gone, or has changed since this model was made. Restore it.")
    source = {"revision": None if is_local else revision, "trust_remote_code": False}
    try:
        network = transformers.AutoModel.from_pretrained(name, use_safetensors=True, **source)
        processor = transformers.AutoImageProcessor.from_pretrained(name, **source)
    except (OSError, ValueError, KeyError) as error:
        raise _cannot_load(name, error) from error
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return processor, getattr(network, "vision_model", network).to(device, torch.float32).eval()


@torch.no_grad()
def _compute(name: str, revision: str, images: list[Image.Image]) -> np.ndarray:
    """The class token where there is one, and otherwise the mean over the image: (n, D)."""
    with torch.random.fork_rng(devices=[]):  # loading draws random numbers, and happens only when the cache misses
        processor, network = _load(name, revision)
    pixels = processor(images=images, return_tensors="pt")["pixel_values"].to(next(network.parameters()).device)
    hidden = network(pixel_values=pixels).last_hidden_state
    if hidden.ndim == 4:
        return hidden.mean((2, 3)).numpy(force=True)
    only_patches = math.isqrt(hidden.shape[1]) ** 2 == hidden.shape[1]
    return (hidden.mean(1) if only_patches else hidden[:, 0]).numpy(force=True)
