"""Making items with a model's decoder, and saving them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.files import atomically, check_output, check_suffix
from latentune.io.writers.pictures import GAP_GREY, PICTURE_SUFFIXES, in_rows, save_grid
from latentune.io.writers.tables import TABLE_SUFFIXES, write_table
from latentune.messages import LatentuneError, in_chunks, notice, some_of
from latentune.options import Generated, check_at_least, check_choice, refuse_unused
from latentune.vae.axes import ACTIVE_SPREAD, active_axes, axes_with, axis_number
from latentune.vae.fewshot.statistician import ContextHead
from latentune.vae.groups import Geometry, drawn, in_states
from latentune.vae.model import Model
from latentune.vae.training.settings import seeded

DEFAULT_COUNT = {"samples": 64, "reconstructions": 16, "interpolations": 9, "members": 16}
#: By default. Every axis of a group is traversed besides.
AXES_TRAVERSED = 10
TRAVERSAL = torch.linspace(-2, 2, 9)
ITEMS_THAT_RANK_AXES = 1000
#: These have a row for each axis or factor.
IN_ROWS = ("traversals", "swaps")


@dataclass(frozen=True)
class Request:
    """The choices of `generate`, with their defaults filled in. A traversal's `count` is 0 unless it is given."""

    kind: Generated
    count: int
    seed: int
    items: list[str]
    shifts: Mapping[int | str, float]
    factor: int | str | None

    @staticmethod
    def of(
        has_data: bool, kind: Generated | None, count: int | None, seed: int, items: Any, shifts: Any, factor: Any
    ) -> "Request":
        check_choice("kind", kind, Generated)
        check_at_least(1, count=count)
        kind = kind or ("reconstructions" if has_data else "samples")
        items = [str(item) for item in ([items] if isinstance(items, str | int) else items)]
        if kind not in ("edits", "interpolations", "swaps", "members") and (items or shifts):
            raise LatentuneError(
                "--item and --set are for --kind edits, and --item for interpolations, swaps and members."
            )
        if kind == "swaps":
            refuse_unused("--kind swaps makes a row for each factor", count=count)
        else:
            refuse_unused("only --kind swaps takes a factor", factor=factor)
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
        if kind == "edits" and not all(map(math.isfinite, shifts.values())):
            raise LatentuneError("--set takes an axis and a finite number, as in --set 2=1.5.")
        if kind in ("interpolations", "swaps") and (len(items) != 2 or shifts):
            raise LatentuneError(f"--kind {kind} needs --item twice, and takes no --set.")
        if kind == "members" and shifts:
            raise LatentuneError("--kind members takes no --set.")
        return Request(kind, count or DEFAULT_COUNT.get(kind, len(items)), seed, items, shifts or {}, factor)


class Rows(NamedTuple):
    """Latents to decode: a tensor (n, d or 2d) a row, and the `columns` that say in a table what each item is."""

    latents: list[Tensor]
    columns: dict[str, list[Any]]

    @property
    def width(self) -> int:
        return max(map(len, self.latents))


@torch.no_grad()
def generated(model: Model, data: Dataset | None, request: Request) -> Any:
    """As `generate` gives it."""
    model.require_decoder()
    kind, count = request.kind, request.count
    if kind == "samples":
        with seeded(request.seed):
            return model.decode(drawn(model.geometries, (count, _width(model))))
    if kind in IN_ROWS:
        return _decoded(model, _rows(model, data, request))
    assert data is not None
    if kind == "reconstructions":
        return model.decode(_means(model, data.subset(slice(count))))
    if kind == "edits":
        return model.decode(_edited(model, data, request.items, request.shifts))
    if kind == "interpolations":
        return model.decode(_path(model, _means_of(model, data, request.items), count))
    with seeded(request.seed):
        return _members(model, data, request.items, count)


def _width(model: Model) -> int:
    return model.config.latents * (1 + model.config.private)


def _rows(model: Model, data: Dataset | None, request: Request) -> Rows:
    model.require_decoder()
    if request.kind == "traversals":
        return _traversals(model, data, request.count)
    assert data is not None
    return _swaps(model, data, request.items, request.factor)


def _as_table(model: Model, rows: Rows) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(rows.columns), model.as_frame(model.decode(torch.cat(rows.latents)))], axis=1)


def _decoded(model: Model, rows: Rows) -> Any:
    if model.config.preprocessing.kind == "table":
        return _as_table(model, rows)
    decoded = model.decode(torch.cat(rows.latents))
    lengths = np.array([len(row) for row in rows.latents])[:, None]
    return decoded[lengths.cumsum(0) - lengths + np.minimum(np.arange(rows.width), lengths - 1)]


def _spread_out(data: Dataset) -> Dataset:
    return data.subset(slice(None, None, math.ceil(len(data) / ITEMS_THAT_RANK_AXES)))


def _traversals(model: Model, data: Dataset | None, count: int) -> Rows:
    width = _width(model)
    first = width - model.config.latents  # a private part is what the decoder chiefly reads
    stops = {column: _stops(geometry, column) for geometry in model.geometries for column in geometry.columns}
    if data is None:
        origin, spreads = in_states(model.geometries, torch.zeros(1, width)), torch.zeros(width)
    else:
        means = _means(model, _spread_out(data))
        origin, spreads = means[:1], means.var(0, correction=0)
    others = [
        column for column in spreads.argsort(descending=True, stable=True).tolist() if column >= first + len(stops)
    ]
    if not count:  # beside groups, most axes are inactive, and would fill rows with one item
        others = [column for column in others if not stops or spreads[column] > ACTIVE_SPREAD][:AXES_TRAVERSED]
    stops |= dict.fromkeys(others, TRAVERSAL)
    rows, names = Rows([], {"axis": [], "position": []}), model.axis_names
    for column, positions in list(stops.items())[: count or None]:
        rows.latents.append(origin.repeat(len(positions), 1))
        rows.latents[-1][:, column] = positions
        rows.columns["axis"] += [names.get(column, column)] * len(positions)
        rows.columns["position"] += positions.double().round(decimals=4).tolist()
    return rows


def _stops(geometry: Geometry, column: int) -> Tensor:
    along = geometry.states[:, geometry.columns.index(column)]
    if geometry.group.kind == "space":
        return torch.linspace(along.min(), along.max(), len(TRAVERSAL))
    return along[geometry.tour(len(TRAVERSAL))]


def _swaps(model: Model, data: Dataset, items: list[str], chosen: int | str | None) -> Rows:
    z, latents = _means_of(model, data, items), model.config.latents
    if chosen is not None:
        factors = [axes_with(model, axis_number(model, chosen, latents))]
    elif model.groups:
        factors = [group.axes for group in model.groups]
    else:
        active = active_axes(model, model.embed(_spread_out(data)))[0].tolist()
        factors = [(axis,) for axis in sorted(active or range(latents))]
    axis_of_column = torch.arange(_width(model)) % latents  # a private part repeats the axes
    swapped = [z.flip(0).where(torch.isin(axis_of_column, torch.tensor(axes)), z) for axes in factors]
    names = [model.config.axis_names.get(axes[0], axes[0]) for axes in factors]
    return Rows(swapped, {"factor": [name for name in names for _ in items], "id": items * len(factors)})


def _path(model: Model, ends: Tensor, count: int) -> Tensor:
    start, end = ends.split(1)
    shares = torch.linspace(0, 1, count)[:, None]
    z = torch.lerp(start, end, shares)
    for geometry in model.geometries:
        z = geometry.placed(z, geometry.between(start, end, shares))
    return z


def _edited(model: Model, data: Dataset, items: list[str], shifts: Mapping[int | str, float]) -> Tensor:
    z, latents = _means_of(model, data, items), model.config.latents
    if len(data) < 2:
        raise LatentuneError(
            "A shift is in deviations of DATA, which one item does not have. Give its whole collection."
        )
    sample = data.subset(np.random.default_rng(0).permutation(len(data))[:ITEMS_THAT_RANK_AXES])
    deviations = _means(model, sample).std(0)
    geometries = {axis: geometry for geometry in model.geometries for axis in geometry.group.axes}
    for axis, shift in shifts.items():
        number = axis_number(model, axis, z.shape[1])
        if geometry := geometries.get(number % latents):
            if axis == model.config.axis_names.get(number) and len(geometry.columns) > 1:
                own = some_of([model.axis_names[each] for each in geometry.group.axes], 12)
                raise LatentuneError(f"The factor {axis!r} has several axes. Give --set one of them: {own}.")
            z = geometry.shifted(z, number % latents, shift, deviations[-latents:][number % latents].item())
            continue
        if model.config.private and number < latents:
            notice(f"This model's decoder reads mostly its private axes, from {latents} up.")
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
    rows = _rows(model, data, request) if request.kind in IN_ROWS else None
    # Without a column for the axis, a table could not be cut into rows of different lengths.
    if rows and suffix in TABLE_SUFFIXES and (model.groups or request.kind == "swaps"):
        made = _as_table(model, rows)
    else:
        made = _decoded(model, rows) if rows else generated(model, data, request)
    if isinstance(made, pd.DataFrame):
        write_table(made, path, force)
        return len(made)
    items = made.reshape(-1, *made.shape[-3 if is_image else -1 :])
    if rows and suffix in PICTURE_SUFFIXES:
        for images, latents in zip(made, rows.latents, strict=True):
            images[len(latents) :] = GAP_GREY
        save_grid(_laid_out(model, data, request, made), path)
        return sum(map(len, rows.latents))
    if suffix == ".npz":
        with atomically(path) as staged, staged.open("wb") as file:
            np.savez(file, x=items)
    elif is_image:
        save_grid(_laid_out(model, data, request, made), path)
    else:
        write_table(pd.DataFrame(items).add_prefix("x"), path, force)
    return len(items)


def _laid_out(model: Model, data: Dataset | None, request: Request, images: np.ndarray) -> np.ndarray:
    """As a grid (rows, columns, H, W, C), in which reconstructions, edits and swaps stand below their originals."""
    if request.kind in ("traversals", "interpolations"):
        return images.reshape(-1, *images.shape[-4:])
    if data is None or request.kind == "members":
        return in_rows(images, math.ceil(len(images) ** 0.5))
    columns = min(len(images), 16)
    originals = model.as_seen(data.subset(data.find(request.items) if request.items else slice(len(images))))
    if request.kind == "swaps":
        return np.concatenate([originals[None], images])
    pairs = np.stack([in_rows(originals, columns), in_rows(images, columns)], 1)
    return pairs.reshape(-1, *pairs.shape[2:])
