"""Writing tables in which no text can run as a formula."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import NoReturn

import pandas as pd

from latentune.data.tables.cells import FORMULA
from latentune.files import PathLike, as_path, atomically, check_output, check_suffix
from latentune.messages import LatentuneError, require_extra

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767


def check_table_output(path: PathLike, force: bool) -> None:
    suffix = check_suffix(path, TABLE_SUFFIXES, "a table")
    if suffix == ".xlsx":
        require_extra("openpyxl", "excel")
    if suffix == ".parquet":
        require_extra("pyarrow", "parquet")
    check_output(path, force)


def escaped(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """The table with no cell or heading that a spreadsheet would run."""
    safe = table.copy()
    for place, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(place, column.map(escaped))
    return safe.rename(columns=escaped)


def past_excel(rows: Sequence[Sequence[object]]) -> str | None:
    """The limit of Excel's that `rows` exceed, if any."""
    if len(rows) > EXCEL_ROWS:
        return f"{EXCEL_ROWS:,} rows"
    if max(map(len, rows)) > EXCEL_COLUMNS:
        return f"{EXCEL_COLUMNS:,} columns"
    is_long = any(isinstance(cell, str) and len(cell) >= EXCEL_CHARACTERS for row in rows for cell in row)
    return f"{EXCEL_CHARACTERS:,} characters in a cell" if is_long else None


def keep_as_csv(path: PathLike, excess: str, write: Callable[[Path], None]) -> NoReturn:
    """Writes a CSV in place of a workbook that is too large, so that the work is not lost, and then raises."""
    names = (as_path(path).with_suffix(f".{number}.csv" if number else ".csv") for number in count())
    spare = next(name for name in names if not name.exists())
    write(spare)
    raise LatentuneError(f"Cannot write {path}: Excel holds at most {excess}. The whole result is in {spare}.")


def write_table(table: pd.DataFrame, path: PathLike, force: bool = False) -> None:
    check_table_output(path, force)
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx" and (excess := past_excel([list(table), *table.to_numpy(object).tolist()])):
        keep_as_csv(path, excess, partial(write_table, table))
    with atomically(path) as staged:
        if suffix == ".parquet":
            table.to_parquet(staged, index=False)
        elif suffix == ".xlsx":
            # A workbook cannot hold control characters.
            printable = inert(table).replace(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "\N{REPLACEMENT CHARACTER}", regex=True)
            with staged.open("wb") as file:
                printable.to_excel(file, index=False, engine="openpyxl")
        else:
            inert(table).to_csv(staged, index=False, sep="\t" if suffix == ".tsv" else ",", errors="replace")
