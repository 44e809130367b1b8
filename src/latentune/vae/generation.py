"""Making items with a model's decoder, and saving them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.files import atomically, check_output, check_suffix
from latentune.io.writers.pictures import PICTURE_SUFFIXES, in_rows, save_grid
from latentune.io.writers.tables import TABLE_SUFFIXES, write_table
from latentune.messages import LatentuneError, in_chunks, notice
from latentune.options import Generated, check_at_least, check_choice, refuse_unused
from latentune.vae.axes import axis_number
from latentune.vae.fewshot.statistician import ContextHead
from latentune.vae.model import Model
from latentune.vae.training.settings import seeded

DEFAULT_COUNT = {"samples": 64, "reconstructions": 16, "traversals": 10, "interpolations": 9, "members": 16}
TRAVERSAL = torch.linspace(-2, 2, 9)
ITEMS_THAT_RANK_AXES = 1000


@dataclass(frozen=True)
class Request:
    """The choices of `generate`, with their defaults filled in."""

    kind: Generated
    count: int
    seed: int
    items: list[str]
    shifts: Mapping[int | str, float]

    @staticmethod
    def of(has_data: bool, kind: Generated | None, count: int | None, seed: int, items: Any, shifts: Any) -> "Request":
        check_choice("kind", kind, Generated)
        check_at_least(1, count=count)
        kind = kind or ("reconstructions" if has_data else "samples")
        items = [str(item) for item in ([items] if isinstance(items, str | int) else items)]
        if kind not in ("edits", "interpolations", "members") and (items or shifts):
            raise LatentuneError("--item and --set are for --kind edits, and --item for interpolations and members.")
        if kind == "samples" and has_data:
            raise LatentuneError("--kind samples draws from the prior, so DATA would have no effect. Leave it out.")
        if kind == "edits" and count != len(items):
            refuse_unused("--kind edits makes one for each --item", count=count)
        if kind == "reconstructions" and not has_data:
            raise LatentuneError("Reconstructions need items to reconstruct. Give DATA.")
        if kind not in ("samples", "traversals") and not has_data:
            raise LatentuneError(f"--kind {kind} starts from items. Give DATA.")
        if kind == "edits" and not (items and shifts):
            raise LatentuneError("--kind edits needs an --item ID, and a --set AXIS=SHIFT such as 2=1.5.")
        if kind == "interpolations" and (len(items) != 2 or shifts):
            raise LatentuneError("--kind interpolations needs --item twice, and takes no --set.")
        if kind == "members" and shifts:
            raise LatentuneError("--kind members takes no --set.")
        return Request(kind, count or DEFAULT_COUNT.get(kind, len(items)), seed, items, shifts or {})


@torch.no_grad()
def generated(model: Model, data: Dataset | None, request: Request) -> Any:
    """As `generate` gives it."""
    model.require_decoder()
    kind, count = request.kind, request.count
    width = model.config.latents * (1 + model.config.private)
    if kind == "samples":
        with seeded(request.seed):
            return model.decode(torch.randn(count, width))
    if kind == "traversals":
        return _traversals(model, data, count, width)
    assert data is not None
    if kind == "reconstructions":
        return model.decode(_means(model, data.subset(slice(count))))
    if kind == "edits":
        return model.decode(_edited(model, data, request.items, request.shifts))
    if kind == "interpolations":
        start, end = _means_of(model, data, request.items)
        return model.decode(torch.lerp(start, end, torch.linspace(0, 1, count)[:, None]))
    with seeded(request.seed):
        return _members(model, data, request.items, count)


def _traversals(model: Model, data: Dataset | None, count: int, width: int) -> Any:
    first = width - model.config.latents  # a private part is what the decoder chiefly reads
    if data is None:
        origin, axes = torch.zeros(width), torch.arange(first, width)[:count]
    else:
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


def _edited(model: Model, data: Dataset, items: list[str], shifts: Mapping[int | str, float]) -> Tensor:
    z = _means_of(model, data, items)
    if len(data) < 2:
        raise LatentuneError(
            "A shift is in deviations of DATA, which one item does not have. Give its whole collection."
        )
    sample = data.subset(np.random.default_rng(0).permutation(len(data))[:ITEMS_THAT_RANK_AXES])
    deviations = _means(model, sample).std(0)
    for axis, shift in shifts.items():
        number = axis_number(model, axis, z.shape[1])
        if model.config.private and number < model.config.latents:
            notice(f"This model's decoder reads mostly its private axes, from {model.config.latents} up.")
        if not deviations[number]:
            notice(
                f"Axis {axis} is inactive, so a shift along it changes nothing. `latentune axes` lists the active ones."
            )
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


def write_generated(model: Model, data: Dataset | None, request: Request, path: Path, force: bool) -> int:
    """Saves what `generated` makes, and returns how many items that is."""
    is_image = len(model.config.preprocessing.input_shape) == 3
    is_table = model.config.preprocessing.kind == "table"
    suffixes = TABLE_SUFFIXES if is_table else (*(PICTURE_SUFFIXES if is_image else TABLE_SUFFIXES), ".npz")
    suffix = check_suffix(path, suffixes, "this model's output")
    check_output(path, force)
    made = generated(model, data, request)
    if is_table:
        write_table(made, path, force)
        return len(made)
    items = made.reshape(-1, *made.shape[-3 if is_image else -1 :])
    if suffix == ".npz":
        with atomically(path) as staged, staged.open("wb") as file:
            np.savez(file, x=items)
    elif is_image:
        save_grid(_laid_out(model, data, request, made), path)
    else:
        write_table(pd.DataFrame(items).add_prefix("x"), path, force)
    return len(items)


def _laid_out(model: Model, data: Dataset | None, request: Request, images: np.ndarray) -> np.ndarray:
    """As a grid (rows, columns, H, W, C), in which reconstructions and edits stand below their originals."""
    if request.kind in ("traversals", "interpolations"):
        return images.reshape(-1, *images.shape[-4:])
    if data is None or request.kind == "members":
        return in_rows(images, math.ceil(len(images) ** 0.5))
    columns = min(len(images), 16)
    originals = model.as_seen(data.subset(data.find(request.items) if request.items else slice(len(images))))
    pairs = np.stack([in_rows(originals, columns), in_rows(images, columns)], 1)
    return pairs.reshape(-1, *pairs.shape[2:])
