"""Writing tables in which no text can run as a formula."""

import io
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import NoReturn

import pandas as pd

from latentune.data.tables.cells import FORMULA
from latentune.files import PathLike, as_path, atomically, check_output, check_suffix
from latentune.io.writers.layout import Layout
from latentune.messages import LatentuneError, require_extra

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
#: Such as the classes + and +/-, which start as a formula does, but have nothing to run.
SIGNS = re.compile(r"[-+/]+|[=@]")


def check_table_output(path: PathLike, force: bool) -> None:
    suffix = check_suffix(path, TABLE_SUFFIXES, "a table")
    if suffix == ".xlsx":
        require_extra("openpyxl", "excel")
    if suffix == ".parquet":
        require_extra("pyarrow", "parquet")
    check_output(path, force)


def escaped(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) and not SIGNS.fullmatch(cell) else cell


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """The table with no cell or heading that a spreadsheet would run."""
    safe = table.copy()
    for place, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(place, column.map(escaped))
    return safe.rename(columns=escaped)


class PastExcelError(LatentuneError):
    """The table exceeds one of Excel's limits."""

    def __init__(self, path: PathLike, limit: str) -> None:
        self.cause = f"Cannot write {path}: Excel holds at most {limit}."
        super().__init__(f"{self.cause} End the name in .csv.")


def check_fits_excel(rows: Sequence[Sequence[object]], path: PathLike) -> None:
    if limit := _past_excel(rows):
        raise PastExcelError(path, limit)


def _past_excel(rows: Sequence[Sequence[object]]) -> str | None:
    """The limit of Excel's that `rows` exceed, if any."""
    if len(rows) > EXCEL_ROWS:
        return f"{EXCEL_ROWS:,} rows"
    if max(map(len, rows)) > EXCEL_COLUMNS:
        return f"{EXCEL_COLUMNS:,} columns"
    is_long = any(isinstance(cell, str) and len(cell) > EXCEL_CHARACTERS for row in rows for cell in row)
    return f"{EXCEL_CHARACTERS:,} characters in a cell" if is_long else None


def keep_as_csv(path: PathLike, error: PastExcelError, write: Callable[[Path], None]) -> NoReturn:
    """Writes a CSV in place of a workbook that is too large, so that the work is not lost, and then raises."""
    names = (as_path(path).with_suffix(f".{number}.csv" if number else ".csv") for number in count())
    spare = next(name for name in names if not name.exists())
    write(spare)
    raise LatentuneError(f"{error.cause} The whole result is in {spare}.") from error


def as_parquet(table: pd.DataFrame, path: PathLike) -> bytes:
    content = io.BytesIO()
    try:
        table.to_parquet(content, index=False)
    except (ValueError, TypeError, NotImplementedError, OverflowError) as error:
        raise LatentuneError(f"Cannot write {path}: {error}. End the name in .csv.") from error
    return content.getvalue()


def as_workbook(layout: Layout, path: PathLike) -> bytes:
    from latentune.io.writers.excel.workbooks import new_workbook  # it needs the `excel` extra

    check_fits_excel(layout.rows, path)
    return new_workbook(layout)


def write_table(table: pd.DataFrame, path: PathLike, force: bool = False) -> None:
    check_table_output(path, force)
    suffix = Path(path).suffix.lower()
    try:
        with atomically(path) as staged:
            if suffix == ".parquet":
                staged.write_bytes(as_parquet(table, path))
            elif suffix == ".xlsx":
                staged.write_bytes(as_workbook(Layout.of_frame(inert(table)), path))
            else:
                inert(table).to_csv(staged, index=False, sep="\t" if suffix == ".tsv" else ",", errors="replace")
    except PastExcelError as error:
        keep_as_csv(path, error, partial(write_table, table))
