"""Disentanglement metrics of a model, or of posteriors that it gave."""

from collections.abc import Sequence

import numpy as np

from latentune.data import Dataset
from latentune.metrics.table import compute, parse_metrics, split_rows
from latentune.options import Representation, check_at_least, check_choice
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model


def factor_scores(
    model: Model, data: Dataset, metrics: Sequence[str] | str | None, representation: Representation, seed: int
) -> dict[str, float]:
    """Encodes only the items that are scored."""
    names = parse_metrics(metrics)
    check_at_least(0, seed=seed)
    full = representation == "sample" and model.latent_map is not None
    parts = [model.embed(data.subset(rows), covariance=full) for rows in split_rows(len(data), seed)]
    return _scores([(part, slice(None)) for part in parts], names, representation, seed)


def embedding_scores(
    embedding: Embedding, metrics: Sequence[str] | str | None, representation: Representation, seed: int
) -> dict[str, float]:
    parts = [(embedding, rows) for rows in split_rows(len(embedding), seed)]
    return _scores(parts, parse_metrics(metrics), representation, seed)


def _scores(
    parts: Sequence[tuple[Embedding, np.ndarray | slice]],
    names: list[str] | None,
    representation: Representation,
    seed: int,
) -> dict[str, float]:
    check_choice("representation", representation, Representation)
    random, arrays = np.random.default_rng(seed), []
    for embedding, rows in parts:
        arrays.append(embedding.mean[rows] if representation == "mean" else embedding.sample(rows, random))
        if embedding.factors is None:
            break
        arrays.append(embedding.factors[rows])
    return compute(arrays, names)
