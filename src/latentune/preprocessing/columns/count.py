"""Raw counts, such as a cell's reads of each gene, which mean something only beside their row's total."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data import Column, Parser
from latentune.data.scaling import moments
from latentune.deferred import torch
from latentune.messages import LatentuneError, counted
from latentune.preprocessing.columns.base import Feature, Law, Table

ROWS_SURVEYED = 5000
FEWEST_TO_SUGGEST = 20
SHARE_TO_SUGGEST = 0.95
TOTAL = "the row's total"
#: The sums over a row that Seurat and scanpy put beside its counts.
ROW_SUMS = re.compile(r"n(Count|Feature)_\w+|nUMI|nGene|n_(genes|counts)(_by_counts)?|total_counts(_\w+)?")


class Counts(Feature):
    """All the columns of counts, `names`, at once.

    A network reads log(1 + count), with each row brought to the usual `total`, less its `centre` and over its `scale`.
    Last comes the logarithm of the row's own total over the usual one, so the counts can be had back.
    If they `are_whole`, a later file with a fraction is refused.
    """

    kind: Literal["count"] = "count"
    names: tuple[str, ...]
    total: PositiveFloat
    centre: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]
    parser: Parser = Parser()
    are_whole: bool = False

    likelihood: ClassVar[Law] = "negative binomial"

    @staticmethod
    def fit(columns: Sequence[Column], rows: np.ndarray) -> Counts:
        # One parser for all, since there may be thousands of columns.
        factors = {form: 1.0 for column in columns for form in column.read.parser.factors or ()}
        marks = Counter(column.read.parser.mark for column in columns if column.cells.dtype == object)
        mark = max(marks, key=marks.__getitem__, default=columns[0].read.parser.mark)
        parser = Parser(mark, columns[0].usual_mark, factors)
        counts = np.nan_to_num(_counts(columns, _surveyed(rows), parser))
        totals = counts.sum(1, keepdims=True)
        total = float(f"{np.median(totals[totals > 0]):.2g}")  # the exact median is one row's total
        logs = np.log1p(counts * total / np.where(totals > 0, totals, 1))
        centre, deviations = moments(logs)
        # Between one scale for all, under which a few columns decide, and one each, which lifts the rare ones' noise.
        scale = np.sqrt((deviations + 1e-3) * (deviations.mean() + 1e-3))
        names = tuple(column.name for column in columns)
        return Counts(
            name="counts",
            names=names,
            total=total,
            centre=centre.tolist(),
            scale=scale.tolist(),
            parser=parser,
            are_whole=True,
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def width(self) -> int:
        return len(self.names) + 1

    @property
    def sources(self) -> list[str]:
        return [*self.names, TOTAL]

    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        counts = _counts([table[name] for name in self.names], rows, self.parser)
        for row, place in np.argwhere(counts > np.floor(counts))[:1] if self.are_whole else ():
            raise LatentuneError(
                f"{table[self.names[place]].at(rows[row])}: {counts[row, place]:g} is not a whole number, and the "
                "model reads raw counts. Give those, and not logarithms or normalised values. Round any estimates."
            )
        return counts

    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        totals = torch.where(cells.isnan(), 0, cells).sum(1, keepdim=True)
        depth = torch.where(totals > 0, totals / self.total, 1)
        logs = (1 + cells / depth).log() - torch.tensor(self.centre, dtype=cells.dtype)
        return torch.cat([logs / torch.tensor(self.scale, dtype=cells.dtype), depth.log()], 1)

    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        counts = np.expm1(outputs[:, :-1] * self.scale + self.centre).clip(min=0) * np.exp(outputs[:, -1:])
        return dict(zip(self.names, counts.T, strict=True))

    def given(self, table: Table, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: table[name].checked_numbers(self.parser)[rows] for name in self.names}

    def examples(self, count: int) -> torch.Tensor:
        return torch.poisson(torch.tensor(self.centre).expm1().expand(count, -1) + 0.1)

    def describe(self) -> str:
        return f"count, of about {self.total:,.0f} a row"

    def difference(self, table: Table, rows: np.ndarray) -> str | None:
        total = float(np.median(np.nansum(self.cells(table, _surveyed(rows)), 1)))
        if self.total / 5 < total < self.total * 5:
            return None
        return (
            f"add up to about {total:,.0f} a row, and the model saw {self.total:,.0f}. Check that they are raw counts"
        )


def may_be_counts(name: str, values: np.ndarray) -> bool:
    """Whether a column with these `values` (n,), none of them missing, is of whole numbers and no sum of the others."""
    return not ((values % 1).any() or ROW_SUMS.fullmatch(name))


def check_raw(counts: Sequence[Column], others: Sequence[Column], rows: np.ndarray) -> None:
    """Refuses a table whose numbers are mostly in columns with fractions. Zeros say nothing: log(1 + 0) is one too."""

    def filled(columns: Sequence[Column]) -> int:
        return sum(int((abs(column.numbers[_surveyed(rows)]) > 0).sum()) for column in columns)

    fractional = [column for column in others if not ROW_SUMS.fullmatch(column.name)]
    if fractional and filled(fractional) > filled(counts):
        column = fractional[0]
        row = rows[(column.numbers[rows] % 1 > 0).argmax()]
        raise LatentuneError(
            f"--counts needs raw counts, which are whole numbers, but {counted(len(fractional), 'column')} hold "
            f"fractions, as logarithms and normalised values do ({column.at(row)}: {column.numbers[row]:g}). Give the "
            "raw counts, or leave out --counts. If these are estimated counts, round them."
        )
    if len(counts) < 2:
        raise LatentuneError("--counts needs at least two columns of counts. Leave it out.")


def look_like_counts(columns: Sequence[Column], rows: np.ndarray) -> bool:
    """Many columns of whole numbers from 0 up, skewed, and with totals that differ widely between rows."""
    surveyed = {column.name: np.nan_to_num(column.numbers[rows[:500]]) for column in columns}
    whole = [each for name, each in surveyed.items() if may_be_counts(name, each) and each.min() >= 0]
    if len(whole) < max(FEWEST_TO_SUGGEST, SHARE_TO_SUGGEST * len(columns)):
        return False
    values = np.column_stack(whole)
    totals = values.sum(1)
    return bool(np.median(values) < values.mean() / 2 < values.max() / 20 and totals.std() > totals.mean() / 4)


def _surveyed(rows: np.ndarray) -> np.ndarray:
    return rows[:: math.ceil(len(rows) / ROWS_SURVEYED)]


def _counts(columns: Sequence[Column], rows: np.ndarray, parser: Parser) -> np.ndarray:
    counts = np.column_stack([column.checked_numbers(parser)[rows] for column in columns])
    for row, place in np.argwhere(counts < 0)[:1]:
        raise LatentuneError(
            f"{columns[place].at(rows[row])}: {counts[row, place]:g} is not a count. With --counts, leave out the "
            "other numeric columns by --drop-column."
        )
    return counts
