"""Writing tables in which no text can run as a formula."""

from pathlib import Path

import pandas as pd

from latentune.data.readers.pages import FORMULA, TABLE_SUFFIXES
from latentune.errors import require_extra
from latentune.files import PathLike, atomically, check_output, check_suffix


def check_table_output(path: PathLike, force: bool) -> None:
    suffix = check_suffix(path, TABLE_SUFFIXES, "a table")
    if suffix == ".xlsx":
        require_extra("openpyxl", "excel")
    if suffix == ".parquet":
        require_extra("pyarrow", "parquet")
    check_output(path, force)


def _escaped(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """The table with no cell or heading that a spreadsheet would run."""
    safe = table.copy()
    for place, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(place, column.map(_escaped))
    return safe.rename(columns=_escaped)


def write_table(table: pd.DataFrame, path: PathLike, force: bool = False) -> None:
    check_table_output(path, force)
    suffix = Path(path).suffix.lower()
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
