"""Which genes of an expression matrix a model reads, and whether a later matrix suits it."""

import math
from collections.abc import Sequence

import numpy as np

from latentune.data import Dataset, TableItems
from latentune.data.expression import ExpressionItems, Values
from latentune.data.tables.table import Hints
from latentune.messages import LatentuneError, in_chunks, notice, some_of

#: As many highly variable genes as Seurat and most analyses keep.
MOST_GENES = 2000
CELLS_SURVEYED = 5000
CELLS_AT_ONCE = 250


def surveyed(data: Dataset) -> Dataset:
    """Cells from across `data`, few enough to be made dense."""
    return data.subset(slice(None, None, math.ceil(len(data) / CELLS_SURVEYED)))


def table_to_fit(data: Dataset, items: ExpressionItems) -> TableItems:
    """A sample of the cells, by the genes that a new model will read."""
    rows = surveyed(data).rows
    genes = list(items.column_names)
    if len(genes) > MOST_GENES:
        chosen = _highly_variable(items, rows)
        notice(f"Reading {len(chosen):,} highly variable genes, of the {len(genes):,} in {data.name}.")
        genes = [genes[place] for place in chosen]
    return items.table(rows, genes, data.name).with_hints(Hints(counts=items.values == "raw counts"), data.name)


def _highly_variable(items: ExpressionItems, rows: np.ndarray) -> np.ndarray:
    """The places of the genes that vary most over `rows`, among those that the user marked if there are any."""
    variances = _variances(items, rows)
    candidates = np.flatnonzero(items.is_variable if items.is_variable.any() else variances > 0)
    return np.sort(candidates[np.argsort(-variances[candidates], kind="stable")[:MOST_GENES]])


def _variances(items: ExpressionItems, rows: np.ndarray) -> np.ndarray:
    """(G,). Those of counts are taken as a network reads them: log(1 + count), with each cell at the usual total."""

    def read(chunk: slice) -> np.ndarray:
        return np.nan_to_num(items.read(rows[chunk], items.shape).astype(np.float32), posinf=0, neginf=0)

    depths = np.ones(len(rows), np.float32)
    if are_counts := items.values == "raw counts":
        totals = np.hstack([read(chunk).sum(1) for chunk in in_chunks(len(rows), CELLS_AT_ONCE, "Adding up counts")])
        depths = totals.clip(min=1) / np.median(totals.clip(min=1))
    sums, squares = np.zeros((2, *items.shape))
    for chunk in in_chunks(len(rows), CELLS_AT_ONCE, "Choosing genes"):
        values = np.log1p(read(chunk) / depths[chunk, None]) if are_counts else read(chunk)
        sums += values.sum(0, dtype=float)
        squares += np.square(values).sum(0, dtype=float)
    return squares / len(rows) - (sums / len(rows)) ** 2


def check_values(items: ExpressionItems, expected: Values | None, place: str) -> None:
    if expected and items.values != expected:
        raise LatentuneError(
            f"{place} holds {items.values}, but the model was trained on {expected}. If the file has those too, name "
            "them with --layer. Else prepare it as the training data was."
        )


def lacking_genes(items: ExpressionItems, genes: Sequence[str]) -> list[str]:
    """A remark, if there are any."""
    absent = items.lacking(genes)
    return [f"it lacks {len(absent):,} of the model's genes, read as missing: {some_of(absent)}"] if absent else []
