"""`generate`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError
from latentune.events import in_chunks, notice
from latentune.files import PathLike, atomically, check_output, check_suffix
from latentune.io.loading import Data, load_data
from latentune.io.writers.tables import TABLE_SUFFIXES, write_table
from latentune.labelling.loading import load_model
from latentune.options import Generated, check_at_least, check_choice
from latentune.ui.report.pictures import PICTURE_SUFFIXES, in_rows, save_grid
from latentune.vae.axes import axis_number
from latentune.vae.fewshot.statistician import ContextHead
from latentune.vae.model import Model
from latentune.vae.training.hardware import seeded

DEFAULT_COUNT = {"samples": 64, "reconstructions": 16, "traversals": 10, "interpolations": 9, "members": 16}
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
    items: Sequence[Any] = (),
    shifts: Mapping[int | str, float] | None = None,
) -> Any:
    """Images (..., H, W, C) from 0 to 1, or rows (..., D) in the data's units: for a table, a data frame.

    - `samples`, the default without `data`: (count, ...) from the prior.
    - `reconstructions`, the default with it: (count, ...), of its first `count` items.
    - `traversals`: (count, 9, ...). Each row moves one axis from -2 to 2, about the first item of `data` or
      else the origin. With `data`, the axes along which its items spread most come first. A data frame has
      the columns `axis` and `position` in place of those two dimensions.
    - `edits`: (n, ...), of the n `items`, given by id. `shifts` moves them along axes, given by number or name, in
      deviations of `data`.
    - `interpolations`: (count, ...), in even steps from the first of two `items` to the second.
    - `members`: (count, ...), new members of the class of `items`, or of all of `data`, by a Neural Statistician.
    """
    check_choice("kind", kind, Generated)
    check_at_least(1, count=count)
    model = load_model(model)
    model.require_decoder()
    kind = kind or ("samples" if data is None else "reconstructions")
    items = [str(item) for item in ([items] if isinstance(items, str | int) else items)]
    _check_request(kind, data, items, shifts)
    if kind == "edits":
        return model.decode(_edited(model, load_data(data), items, shifts or {}))
    count = count or DEFAULT_COUNT[kind]
    if kind == "interpolations":
        start, end = _means_of(model, load_data(data), items)
        return model.decode(torch.lerp(start, end, torch.linspace(0, 1, count)[:, None]))
    if kind == "members":
        with seeded(seed):
            return _members(model, load_data(data), items, count)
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
        names = [model.config.axis_names.get(axis, axis) for axis in axes.tolist()]
        where = pd.MultiIndex.from_product([names, TRAVERSAL.tolist()], names=["axis", "position"])
        return decoded.set_index(where).reset_index(allow_duplicates=True)
    return decoded.reshape(*z.shape[:2], *decoded.shape[1:])


def _check_request(kind: str, data: Data | None, items: list[str], shifts: Mapping[int | str, float] | None) -> None:
    if kind not in ("edits", "interpolations", "members"):
        if items or shifts:
            raise LatentuneError("--item and --set are for --kind edits, and --item for interpolations and members.")
    elif data is None:
        raise LatentuneError(f"--kind {kind} starts from items. Give DATA.")
    elif kind == "edits" and not (items and shifts):
        raise LatentuneError("--kind edits needs an --item ID, and a --set AXIS=SHIFT such as 2=1.5.")
    elif kind == "interpolations" and (len(items) != 2 or shifts):
        raise LatentuneError("--kind interpolations needs --item twice, and takes no --set.")
    elif kind == "members" and shifts:
        raise LatentuneError("--kind members takes no --set.")


def _edited(model: Model, data: Dataset, items: list[str], shifts: Mapping[int | str, float]) -> Tensor:
    z = _means_of(model, data, items)
    if len(data) < 2:
        raise LatentuneError(
            "A shift is in deviations of DATA, which one item does not have. Give its whole collection."
        )
    deviations = _means(model, data.subset(np.random.default_rng(0).permutation(len(data))[:ITEMS_THAT_RANK_AXES])).std(
        0
    )
    for axis, shift in shifts.items():
        number = axis_number(model, axis, z.shape[1])
        if model.config.private and number < model.config.latents:
            notice(f"This model's decoder reads mostly its private axes, from {model.config.latents} up.")
        if not deviations[number]:
            notice(f"Axis {axis} is idle, so a shift along it changes nothing. `latentune axes` lists the active ones.")
        z[:, number] += shift * deviations[number]
    return z


def _members(model: Model, data: Dataset, items: list[str], count: int) -> Any:
    if not isinstance(model.head, ContextHead):
        raise LatentuneError("--kind members needs a model from `finetune --method statistician`.")
    examples = data.subset(data.positions_of(items, "--item")) if items else data
    if len(examples.classes) > 1 and not items:
        raise LatentuneError(f"{data.name} has several classes. Choose a few examples of one, each with --item ID.")
    posteriors = model.posteriors(examples).map(lambda t: t.to(model.device))
    sizes = (len(range(count)[chunk]) for chunk in in_chunks(count, 256, "Decoding"))
    return model.restored(model.head.members(model.vae, posteriors, size) for size in sizes)


def _means_of(model: Model, data: Dataset, items: list[str]) -> Tensor:
    return _means(model, data.subset(data.positions_of(items, "--item")))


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
    elif settings.get("kind") == "interpolations":
        save_grid(items[None], path)
    elif data is None or settings.get("kind") in ("samples", "members"):
        save_grid(in_rows(items, math.ceil(len(items) ** 0.5)), path)
    else:
        columns = min(len(items), 16)
        shown = data.find(list(map(str, settings["items"]))) if settings.get("items") else slice(len(items))
        pairs = np.stack([in_rows(model.as_seen(data.subset(shown)), columns), in_rows(items, columns)], 1)
        save_grid(pairs.reshape(-1, *pairs.shape[2:]), path)
    return len(items)
