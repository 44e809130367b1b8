"""The table on a page: the rows that are data, under their headings."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from latentune.data import Column
from latentune.data.tables.cells import Mark, as_text, column_key, decimal_mark, is_ours, looks_numeric, tidied, trimmed
from latentune.data.tables.pages import ROWS_SURVEYED, OnPage, Original, Page
from latentune.io.readers.footers import without_footer
from latentune.io.readers.headers import Header, keys_of
from latentune.messages import LatentuneError, notice

CELLS_FOR_THE_MARK = 5000


@dataclass(frozen=True, eq=False)
class Sheet:
    """`columns` of cells (N,) as they were stored. `lines` (N,) numbers the rows as a spreadsheet would.

    `mark` is the decimal mark that its cells show, if any.
    """

    columns: dict[str, np.ndarray]
    lines: np.ndarray
    original: Original
    mark: Mark = None
    trim: Callable[[str], str] = trimmed

    def column(self, name: str, place: str) -> Column:
        usual_mark = self.original.page.usual_mark if isinstance(self.original, OnPage) else "."
        return Column(name, place, self.lines, tidied(self.columns[name], self.trim), self.mark, usual_mark)

    @property
    def has_decimal_commas(self) -> bool:
        """A workbook's numbers are typed, so it has none."""
        return self.mark == "," and isinstance(self.original, OnPage) and not self.original.page.workbook

    def texts(self, name: str) -> np.ndarray:
        """The cells (N,) of the column called `name`, as text. The name's case and spacing are ignored."""
        heading = name if name in self.columns else next(h for h in self.columns if column_key(h) == column_key(name))
        codes, distinct = pd.factorize(self.columns[heading])
        texts = distinct.tolist() if pd.api.types.infer_dtype(distinct) == "string" else map(as_text, distinct.tolist())
        return np.array([*map(self.trim, texts), ""], dtype=object)[codes]


def sheet_on(path: Path, page: Page, header: Header, verbatim: Collection[str]) -> Sheet:
    """Cells under the headings whose keys are `verbatim` stay text, so that 007 is not 7."""
    names = header.names
    surveyed = list(zip_longest(*page.head[header.first :], fillvalue=""))[: len(names)]
    rows_surveyed = max(CELLS_FOR_THE_MARK // max(len(names), 1), 2)
    voters = [
        cells for name, cells in zip(names, surveyed, strict=False) if not (is_ours(name) or _may_be_choices(cells))
    ]
    shown = decimal_mark(cell for cells in voters for cell in cells[:rows_surveyed])
    mark = shown or page.usual_mark
    measured = [place for place in range(len(surveyed)) if names[place] and column_key(names[place]) not in verbatim]
    numeric = {place for place in measured if _are_plain_numbers(surveyed[place], mark)}
    if not shown and len(page.head) < ROWS_SURVEYED:  # in a few rows, 1.234 is left to a model's parser
        numeric = {place for place in numeric if "." not in "".join(surveyed[place])}
    body = page.body(header.first, numeric, mark or ".")
    columns = [column.to_numpy() for _, column in body.items()]
    columns += [np.full(len(body), "", object)] * (len(names) - len(columns))
    lines = body.index.to_numpy()
    kept: np.ndarray | slice = _data_rows(path, names, columns, lines, shown)
    if len(lines[kept]) == len(lines):
        kept = slice(None)  # which copies nothing
    named = _named(path, names, [cells[kept] for cells in columns[: len(names)]])
    return Sheet(named, lines[kept], OnPage(page, header), shown)


def _are_plain_numbers(cells: Sequence[str], mark: str | None) -> bool:
    """Whether the cells are unambiguous numbers, so that pandas can safely parse them."""
    if mark is None or (mark == "," and _may_be_choices(cells)) or set(cells) - {""} == {"NA"}:
        return False
    return all(re.fullmatch(rf"([+-]?\d+(\{mark or '.'}\d+)?([eE][+-]?\d+)?|NA|NaN|nan)?", cell) for cell in cells[:20])


def _may_be_choices(cells: Collection[str]) -> bool:
    """Whether the cells may list ticked answers, as 1,2 does for the first and second, and so must stay text."""
    return all(re.fullmatch(r"(\d\d?(,\d\d?)*)?", cell) for cell in cells) and len(set(cells)) < len(cells) / 2


def _is_empty(cells: np.ndarray) -> np.ndarray:
    return pd.isna(cells) if cells.dtype != object else pd.isna(own := tidied(cells)) | (own == "")


def _data_rows(path: Path, names: list[str], columns: list[np.ndarray], lines: np.ndarray, mark: Mark) -> np.ndarray:
    """The positions of the rows that hold data: all but empty rows, repeats of the header, and a summary.

    A cell under no heading is a remark, and makes no row, unless it is in a first column that names the rows.
    """
    for cells in columns[len(names) :]:
        if not (is_empty := _is_empty(cells)).all():
            raise LatentuneError(
                f"{path}, row {lines[is_empty.argmin()]}: more cells than the header has. Put quotes round text with "
                "a separator."
            )
    has_row_names = not names[0] and len(lines) > 0 and _is_empty(columns[0]).mean() < 0.5
    own = [(name, columns[place]) for place, name in enumerate(names) if name or (has_row_names and not place)]
    # Each column rules out more of the rows that may be either, and one of numbers does so quickest.
    empty = np.arange(len(lines))
    repeats = np.arange(len(lines))
    for name, cells in sorted(own, key=lambda each: each[1].dtype == object):
        empty = empty[_is_empty(cells[empty])]
        if name and not is_ours(name) and (cells.dtype == object or not looks_numeric(name)):
            repeats = repeats[tidied(cells[repeats]) == name]
    kept = np.delete(np.arange(len(lines)), [*empty, *(repeats if len(repeats) < len(lines) else ())])
    return without_footer(str(path), [cells for _, cells in own], lines, kept, mark)


def _named(path: Path, names: list[str], columns: list[np.ndarray]) -> dict[str, np.ndarray]:
    named = {}
    for place, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name:
            named[name] = cells
            continue
        texts = [as_text(cell).strip() for cell in cells]
        is_index = not place and len(set(texts)) == len(texts) and all(texts)
        if is_index and "id" not in keys_of(names) and texts != list(map(str, range(len(texts)))):
            named["id"] = cells
        elif any(texts) and not is_index:
            notice(f"{path}: leaving out column {place + 1}, which has no heading.")
    return named
