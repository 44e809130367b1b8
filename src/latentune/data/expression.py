"""An expression matrix: a row a cell, and a named column a gene. Only a few rows are made dense at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from latentune.data.items import Items, Shape, in_blocks
from latentune.data.tables.table import TableItems
from latentune.deferred import pd, sparse
from latentune.messages import LatentuneError, some_of

Values = Literal["raw counts", "normalised values", "scaled values"]


def kind_of_values(matrix: np.ndarray | sparse.csr_array) -> Values:
    """Counts are whole numbers from 0 up, and only scaling makes a value negative."""
    stored = matrix if isinstance(matrix, np.ndarray) else matrix.data
    are_whole = True
    for block in in_blocks(stored) if stored.size else ():
        if (block < 0).any():
            return "scaled values"
        are_whole = are_whole and not (block.dtype.kind == "f" and (np.floor(block) < block).any())
    return "raw counts" if are_whole else "normalised values"


class ExpressionItems(Items):
    """`matrix` is (N, G), `genes` (G,) are distinct, and `is_variable` (G,) marks any that the user chose.

    The `source` is the .h5ad's path or the AnnData, of which `--full` writes a copy.
    """

    label_column: str | None = None

    def __init__(
        self, matrix: np.ndarray | sparse.csr_array, genes: Sequence[str], is_variable: np.ndarray, source: Any
    ) -> None:
        self._matrix = matrix
        self._places = pd.Index(genes, dtype=object)
        self.column_names = tuple(genes)
        self.shape = (len(genes),)
        self.values = kind_of_values(matrix)
        self.is_variable = is_variable
        self.source = source

    def __len__(self) -> int:
        return self._matrix.shape[0]

    def describe(self) -> dict[str, Any]:
        return {"holds": f"{self.values} of {self.shape[0]:,} genes"}

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        part = self._matrix[rows]
        return part if isinstance(part, np.ndarray) else part.toarray()

    def lacking(self, genes: Sequence[str]) -> list[str]:
        return [gene for gene, place in zip(genes, self._places.get_indexer(genes), strict=True) if place < 0]

    def table(self, rows: np.ndarray, genes: Sequence[str], place: str) -> TableItems:
        """The cells at `rows` (n,), by these `genes`. Files are filtered differently, so up to half may be missing."""
        places = self._places.get_indexer(genes)
        if 2 * (places < 0).sum() > len(genes):
            raise LatentuneError(
                f"{place} lacks most of the {len(genes):,} genes that the model reads: {some_of(self.lacking(genes))}. "
                f"Its own are named like {some_of(self.column_names[:2])}. Name them as in the training data."
            )
        if isinstance(self._matrix, np.ndarray):
            values = self._matrix[np.ix_(rows, places)]
        else:
            values = self._matrix[rows][:, places].toarray()
        values = np.asfortranarray(values, float)
        values[:, places < 0] = np.nan
        return TableItems.of_rows(values, place, genes)
