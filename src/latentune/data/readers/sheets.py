"""The table on a page: the rows that are data, under their headings."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from latentune.data.readers.cells import as_text, column_key, decimal_mark, is_ours, looks_numeric, tidied, trimmed
from latentune.data.readers.headers import Header, keys_of
from latentune.data.readers.originals import OnPage, Original
from latentune.data.readers.pages import Page, too_many_cells
from latentune.data.table import Column
from latentune.errors import some_of
from latentune.events import notice

SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "avg", "median", "sd", "stdev", "std"}
#: These may be ids or categories, so they count only beside one of the above.
MINOR_SUMMARIES = {"n", "count", "min", "max", "minimum", "maximum", "se", "sem", "cv", "var", "variance", "range"}
CELLS_FOR_THE_MARK = 5000


@dataclass(frozen=True, eq=False)
class Sheet:
    """`columns` of cells (N,) as they were stored. `lines` (N,) numbers the rows as a spreadsheet would.

    `mark` is the decimal mark, for a column whose own cells do not tell.
    """

    columns: dict[str, np.ndarray]
    lines: np.ndarray
    original: Original
    mark: str | None = "."
    trim: Callable[[str], str] = trimmed

    def column(self, name: str, place: str) -> Column:
        return Column(name, place, self.lines, tidied(self.columns[name], self.trim), self.mark)

    def texts(self, name: str) -> np.ndarray:
        """(N,), of the column called `name` in any case or spacing."""
        heading = name if name in self.columns else next(h for h in self.columns if column_key(h) == column_key(name))
        codes, distinct = pd.factorize(self.columns[heading])
        return np.array([*(self.trim(as_text(cell)) for cell in distinct.tolist()), ""], dtype=object)[codes]


def sheet_on(path: Path, page: Page, header: Header, verbatim: Collection[str]) -> Sheet:
    """Cells under the headings whose keys are `verbatim` stay text, so that 007 is not 7."""
    names = header.names
    surveyed = list(zip_longest(*page.head[header.first :], fillvalue=""))[: len(names)]
    rows_surveyed = max(CELLS_FOR_THE_MARK // max(len(names), 1), 2)
    own = [cells for name, cells in zip(names, surveyed, strict=False) if not is_ours(name)]
    mark = decimal_mark(cell for cells in own for cell in cells[:rows_surveyed]) or page.usual_mark
    plain = re.compile(rf"([+-]?\d+(\{mark or '.'}\d+)?([eE][+-]?\d+)?|NA|NaN|nan)?")
    numeric = {
        place
        for place, cells in enumerate(surveyed)
        if mark is not None and names[place] and column_key(names[place]) not in verbatim
        if all(map(plain.fullmatch, cells[:20])) and not (mark == "," and _may_be_choices(cells))
    }
    body = page.body(header.first, numeric, mark or ".")
    columns = [column.to_numpy() for _, column in body.items()]
    columns += [np.full(len(body), "", object)] * (len(names) - len(columns))
    lines = body.index.to_numpy()
    kept: np.ndarray | slice = _data_rows(path, names, columns, lines)
    if len(lines[kept]) == len(lines):
        kept = slice(None)  # which copies nothing
    return Sheet(
        _named(path, names, [cells[kept] for cells in columns[: len(names)]]), lines[kept], OnPage(page, header), mark
    )


def _may_be_choices(cells: Collection[str]) -> bool:
    """Such as 1,2 for the first and second answer, which only the text can show."""
    return all(re.fullmatch(r"(\d\d?(,\d\d?)*)?", cell) for cell in cells) and len(set(cells)) < len(cells) / 2


def _is_empty(cells: np.ndarray) -> np.ndarray:
    return pd.isna(cells) if cells.dtype != object else pd.isna(own := tidied(cells)) | (own == "")


def _data_rows(path: Path, names: list[str], columns: list[np.ndarray], lines: np.ndarray) -> np.ndarray:
    """Positions of those that are not empty, the header again, or a summary."""
    for cells in columns[len(names) :]:
        if not (is_empty := _is_empty(cells)).all():
            raise too_many_cells(path, lines[is_empty.argmin()])
    empty = repeats = np.arange(len(lines))
    for name, cells in zip(names, columns, strict=False):
        empty = empty[_is_empty(cells[empty])]
        if name and not is_ours(name) and (cells.dtype == object or not looks_numeric(name)):
            repeats = repeats[tidied(cells[repeats]).astype(object) == name]
    kept = np.setdiff1d(np.arange(len(lines)), [*empty, *(repeats if len(repeats) < len(lines) else ())])
    for cells in columns[:2]:
        if footer := _summaries(cells[kept]):
            notice(
                f"{path}, from row {lines[kept[-len(footer)]]}: leaving out {some_of(footer)}, which sum up the rest."
            )
            return kept[: -len(footer)]
    return kept


def _summaries(cells: np.ndarray) -> list[str]:
    """The last of a leading column's `cells`, if they name rows such as a mean."""

    def key(cell: str) -> str:
        return re.sub(r"[.:]| ?dev(iation)?", "", cell.casefold()).replace("standard", "std")

    last = [as_text(cell).strip() for cell in cells[:1:-1][:12]]
    footer = list(takewhile(lambda cell: key(cell) in SUMMARIES | MINOR_SUMMARIES, last))[::-1]
    if not SUMMARIES.intersection(map(key, footer)) or set(footer).intersection(cells[: -len(footer)]):
        return []
    return footer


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
