"""Ranking a collection by its likeness to a few examples, or to a phrase."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.data import Dataset, File, Files
from latentune.distributions import Gaussian
from latentune.files import as_path
from latentune.io.loading import Data, load_for
from latentune.messages import LatentuneError, notice, some_of
from latentune.preprocessing.inputs import mention_differences
from latentune.preprocessing.phrases import Unmatched, check_siglip, cosines, matching_for
from latentune.vae.adapter import adapter_for, needs_adapter
from latentune.vae.embedding import Embedding, is_embedding_file
from latentune.vae.fitting import Network
from latentune.vae.model import Model

STORED_AT_ONCE = 2**16


def most_alike(model: Model, data: Data | Embedding, like: Any, top: int | None = None) -> pd.DataFrame:
    """As `search` gives it."""
    collection = _open_collection(model, data)
    ids = collection.id if isinstance(collection, Embedding) else collection.ids
    like = load_for(model, like) if isinstance(like, Dataset) or np.ndim(like) > 1 else _ids_or_files(like, ids)
    if isinstance(collection, Dataset) and needs_adapter(model):
        with torch.enable_grad():
            model = adapter_for(model, collection, seed=0, device=str(model.device))
    elif needs_adapter(model):
        notice("These are an imported model's raw latents, which compare poorly. Give the items themselves.")
    return _ranked(model, collection, ids, like, top)


def matching_text(
    model: Model | None, data: Data | Embedding, phrase: str, backbone: str | None, top: int | None
) -> pd.DataFrame:
    """As `search` gives it for a `text`. A `model` says how a table's text is read."""
    if not (isinstance(phrase, str) and phrase.strip()):
        raise LatentuneError("--text needs a phrase to search for.")
    if isinstance(data, Embedding) or is_embedding_file(data):
        raise LatentuneError("--text cannot search what `embed` wrote. Give the texts or the images themselves.")
    items = load_for(model, data)
    network = Network(backbone=backbone)
    if model:
        network.check_against(model)
        model.check_hints(items)
    try:
        if network.named_backbone:
            check_siglip(items, network.named_backbone)
        matching = matching_for(items, model and model.preprocessing, backbone)
    except Unmatched as error:
        raise LatentuneError(
            f"--text cannot search these items: {error}. Or search by example, with --like."
        ) from error
    if model and matching is model.preprocessing:
        mention_differences(matching, items)
    elif model:
        notice("The given model cannot compare images with a phrase, so it is not used.")
    scores = cosines(matching, items, phrase.strip())
    order = np.argsort(-scores, kind="stable")[:top]
    return pd.DataFrame({"id": items.ids[order], "score": scores[order]})


def _ids_or_files(like: Any, ids: np.ndarray) -> list[str]:
    names = list(dict.fromkeys(str(name) for name in ([like] if np.ndim(like) == 0 else like)))
    if not names:
        raise LatentuneError("Give at least one example to search for, with --like ID_OR_FILE.")
    for name in names:
        if name.replace(os.sep, "/") not in ids and not as_path(name).exists():
            raise LatentuneError(
                f"--like {name} is neither a file nor an id in the data, whose ids look like {some_of(ids[:2])}."
            )
    return names


@torch.no_grad()
def _ranked(model: Model, collection: Dataset | Embedding, ids: np.ndarray, like: Any, top: int | None) -> pd.DataFrame:
    examples, positions = _examples(model, collection, ids, like)
    head = model.comparer
    kept = head.summarise(examples)
    scores, done = np.empty(len(ids), np.float32), 0
    for chunk in _chunks(model, collection):
        scores[done : done + len(chunk)] = head.likeness(chunk, kept).numpy(force=True)
        done += len(chunk)
    if not np.isfinite(scores).all():
        raise LatentuneError(f"The score of item '{ids[np.isfinite(scores).argmin()]}' is not finite. Embed it again.")
    order = np.argsort(-scores, kind="stable")
    order = order[~np.isin(order, positions)][:top]
    return pd.DataFrame({"id": ids[order], "score": scores[order]})


def _open_collection(model: Model, data: Data | Embedding) -> Dataset | Embedding:
    embedding = Embedding.load(data) if is_embedding_file(data) else data  # type: ignore[arg-type]
    if not isinstance(embedding, Embedding):
        return load_for(model, data)
    if embedding.fingerprint != model.fingerprint():
        raise LatentuneError(
            f"{'These posteriors' if embedding is data else data} came from another model (fingerprint "
            f"{embedding.fingerprint}, not {model.fingerprint()}). Run `latentune embed` again with this one."
        )
    return embedding


def _chunks(model: Model, collection: Dataset | Embedding) -> Iterator[Gaussian]:
    if isinstance(collection, Dataset):
        yield from map(model.comparable, model.encode_in_chunks(collection, model.in_views))
        return
    stored = collection.compared()
    for start in range(0, len(stored), STORED_AT_ONCE):
        yield model.comparable(stored[start : start + STORED_AT_ONCE].map(lambda t: t.to(model.device)))


def _examples(model: Model, collection: Dataset | Embedding, ids: np.ndarray, like: Any) -> tuple[Gaussian, list[int]]:
    """The examples' posteriors (S, d), and the positions of those that are in the collection."""
    if isinstance(like, Dataset):
        within = isinstance(collection, Dataset) and collection.items is like.items
        return model.compared(like), np.flatnonzero(np.isin(collection.rows, like.rows)).tolist() if within else []  # type: ignore[union-attr]
    found, positions = [], []
    for name in like:
        matches = np.flatnonzero(ids == name.replace(os.sep, "/"))[:1]
        if len(matches):
            positions += matches.tolist()
            found.append(_posteriors_at(model, collection, matches))
        else:
            outside = load_for(model, as_path(name))
            found.append(model.compared(outside))
            positions += _copies(model, collection, ids, outside, found[-1])
    return Gaussian.cat(found), positions


def _copies(
    model: Model, collection: Dataset | Embedding, ids: np.ndarray, outside: Dataset, posteriors: Gaussian
) -> list[int]:
    """Where files given by their paths stand in the collection: the id ends the path, and the items agree."""
    if not isinstance(outside.items, Files):
        return []
    positions = []
    for file, mean in zip(map(outside.items.file, outside.rows), posteriors.mean, strict=True):
        if not isinstance(file, File):
            continue
        parts = Path(file.path).absolute().parts
        for position in np.flatnonzero(np.isin(ids, ["/".join(parts[start:]) for start in range(len(parts))])):
            if torch.allclose(_posteriors_at(model, collection, [position]).mean[0], mean, atol=1e-3):
                positions.append(int(position))
    return positions


def _posteriors_at(model: Model, collection: Dataset | Embedding, positions: Any) -> Gaussian:
    if isinstance(collection, Embedding):
        return model.comparable(collection.compared()[positions].map(lambda t: t.to(model.device)))
    return model.compared(collection.subset(positions))
