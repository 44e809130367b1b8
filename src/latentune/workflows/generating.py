"""`generate`."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.loading import Data, load_data
from latentune.data.writing import TABLE_SUFFIXES, write_table
from latentune.errors import LatentuneError
from latentune.files import PathLike, atomically, check_output, check_suffix
from latentune.models.loading import load_model
from latentune.models.model import Model
from latentune.options import Generated, check_at_least, check_choice
from latentune.reporting.pictures import PICTURE_SUFFIXES, in_rows, save_grid
from latentune.training.hardware import seeded

DEFAULT_COUNT = {"samples": 64, "reconstructions": 16, "traversals": 10}
TRAVERSAL = torch.linspace(-2, 2, 9)
ITEMS_THAT_RANK_AXES = 1000


@torch.no_grad()
def generate(
    model: Model | PathLike,
    data: Data | None = None,
    *,
    kind: Generated | None = None,
    count: int | None = None,
    seed: int = 0,
) -> Any:
    """Images (..., H, W, C) from 0 to 1, or rows (..., D) in the data's units: for a table, a data frame.

    - `samples`, the default without `data`: (count, ...) from the prior.
    - `reconstructions`, the default with it: (count, ...), of its first `count` items.
    - `traversals`: (count, 9, ...). Each row moves one axis from -2 to 2, about the first item of `data` or
      else the origin. With `data`, the axes along which its items spread most come first. A data frame has
      the columns `axis` and `position` in place of those two dimensions.
    """
    check_choice("kind", kind, Generated)
    check_at_least(1, count=count)
    model = load_model(model)
    model.require_decoder()
    kind = kind or ("samples" if data is None else "reconstructions")
    count = count or DEFAULT_COUNT[kind]
    width = model.config.latents * (1 + model.config.private)
    if kind == "samples":
        with seeded(seed):
            return model.decode(torch.randn(count, width))
    if kind == "reconstructions":
        if data is None:
            raise LatentuneError("Reconstructions need items to reconstruct. Give DATA.")
        return model.decode(_means(model, load_data(data).subset(slice(count))))
    first = width - model.config.latents  # a private part is what the decoder chiefly reads
    if data is None:
        origin, axes = torch.zeros(width), torch.arange(first, width)[:count]
    else:
        data = load_data(data)
        means = _means(model, data.subset(slice(None, None, math.ceil(len(data) / ITEMS_THAT_RANK_AXES))))
        spread = means[:, first:].var(0, correction=0)
        origin, axes = means[0], first + spread.argsort(descending=True, stable=True)[:count]
    z = origin.repeat(len(axes), len(TRAVERSAL), 1)
    z[torch.arange(len(axes)), :, axes] = TRAVERSAL
    decoded = model.decode(z.flatten(0, 1))
    if isinstance(decoded, pd.DataFrame):
        where = pd.MultiIndex.from_product([axes.tolist(), TRAVERSAL.tolist()], names=["axis", "position"])
        return decoded.set_index(where).reset_index(allow_duplicates=True)
    return decoded.reshape(*z.shape[:2], *decoded.shape[1:])


def _means(model: Model, data: Dataset) -> Tensor:
    return torch.from_numpy(model.embed(data).decoder_means())


def write_generated(model: Model, data: Data | None, path: Path, force: bool, **settings: Any) -> int:
    """Saves what `generate` makes, and returns how many items that is. Pictures set originals above copies."""
    is_image = len(model.config.preprocessing.input_shape) == 3
    is_table = model.config.preprocessing.kind == "table"
    suffixes = TABLE_SUFFIXES if is_table else (*(PICTURE_SUFFIXES if is_image else TABLE_SUFFIXES), ".npz")
    suffix = check_suffix(path, suffixes, "this model's output")
    check_output(path, force)
    data = None if data is None else load_data(data)
    made = generate(model, data, **settings)
    if is_table:
        write_table(made, path, force)
        return len(made)
    items = made.reshape(-1, *made.shape[-3 if is_image else -1 :])
    if suffix == ".npz":
        with atomically(path) as staged, staged.open("wb") as file:
            np.savez(file, x=items)
    elif not is_image:
        write_table(pd.DataFrame(items).add_prefix("x"), path, force)
    elif made.ndim == 5:
        save_grid(made, path)
    elif data is None or settings.get("kind") == "samples":
        save_grid(in_rows(items, math.ceil(len(items) ** 0.5)), path)
    else:
        columns = min(len(items), 16)
        pairs = np.stack([in_rows(model.as_seen(data.subset(slice(len(items)))), columns), in_rows(items, columns)], 1)
        save_grid(pairs.reshape(-1, *pairs.shape[2:]), path)
    return len(items)
