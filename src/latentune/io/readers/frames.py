"""Tables whose header is known: data frames of any library, Parquet and JSON."""

import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import narwhals
import numpy as np
import pandas as pd

from latentune.data.labels import label_text
from latentune.data.tables.cells import as_text, column_key
from latentune.data.tables.pages import check_width
from latentune.io.readers.headers import told_apart
from latentune.io.readers.sheets import Sheet
from latentune.messages import LatentuneError, notice, require_extra


def as_pandas(source: Any) -> pd.DataFrame | None:
    """Converts any library's data frame to pandas. Returns None if `source` is not a data frame."""
    if isinstance(source, pd.DataFrame):
        return source
    frame = narwhals.from_native(source, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        return None
    columns = {name: frame.get_column(name) for name in frame.columns}
    return pd.DataFrame({n: c.to_numpy() if c.dtype.is_numeric() else c.to_list() for n, c in columns.items()})


def read_parquet(path: Path) -> pd.DataFrame:
    require_extra("pyarrow", "parquet")
    return pd.read_parquet(path, dtype_backend="numpy_nullable")


def parse_json(path: Path, text: str) -> pd.DataFrame:
    """One list of objects, or an object on each line."""
    records = _in_one_list(path, text) if text.lstrip().startswith("[") else _one_a_line(path, text)
    return pd.DataFrame(records, dtype=object).convert_dtypes()  # a gap would otherwise round long whole numbers


def _in_one_list(path: Path, text: str) -> list[dict[str, Any]]:
    try:
        return list(map(_flattened, json.loads(text)))
    except (ValueError, AttributeError) as error:
        raise LatentuneError(f"{path} is not a list of JSON objects ({error}). Give an object for each row.") from error


def _one_a_line(path: Path, text: str) -> list[dict[str, Any]]:
    records = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            records += [_flattened(json.loads(line))] if line.strip() and not line.startswith("```") else []
        except (ValueError, AttributeError) as error:
            raise LatentuneError(f"{path}, line {number} is not a JSON object. Put one on each line.") from error
    return records


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict) and list(value) == ["choices"]:  # Label Studio's way with several labels
            value = value["choices"]
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def sheet_of_frame(frame: pd.DataFrame, place: str, special: Collection[str]) -> Sheet:
    """A level of the index becomes a column if the key of its name is `special`."""
    check_width(place, frame.shape[1])
    original = frame.copy(deep=False)
    levels = [name for name in frame.index.names if isinstance(name, str) and column_key(name) in special]
    frame = frame.reset_index([name for name in levels if name not in frame] or [])
    names = [" ".join(map(str, name) if isinstance(name, tuple) else [str(name)]).strip() for name in frame]
    names = told_apart(place, names, special, lambda column: frame.iloc[:, column].dtype.kind in "iuf")
    if names.count("") > 1:
        raise LatentuneError(f"{place} has more than one column with no name. Name them.")
    columns = {
        name: _cells(column, column_key(name) in special)
        for name, (_, column) in zip(names, frame.items(), strict=True)
    }
    return Sheet(columns, np.arange(len(frame)), original, trim=str.strip)


def ids_in_index(index: pd.Index, place: str) -> list[str] | None:
    ids = ["/".join(map(as_text, each if isinstance(each, tuple) else [each])) for each in index.tolist()]
    if all(ids) and len(set(ids)) == len(ids):
        return ids
    notice(f"The index of {place} has gaps or repeats, so its rows are numbered from 0.")
    return None


def _cells(column: pd.Series, is_exact: bool) -> np.ndarray:
    """(N,), or (N, k) where each cell holds k numbers. Ids and labels, which must be exact, become neither."""
    if column.dtype.kind in "iuf" and not is_exact:
        return column.to_numpy(float, na_value=np.nan)
    cells = column.to_numpy(object, copy=True)
    if not any(map(pd.api.types.is_list_like, cells)):
        cells[pd.isna(cells)] = None
        return cells
    if is_exact:
        return np.array(list(map(label_text, cells)), object)
    filled = [row for row, cell in enumerate(cells) if pd.isna(cell) is not True]
    try:
        vectors = np.full((len(cells), len(cells[filled[0]])), np.nan)
        vectors[filled] = np.stack([np.asarray(cell) for cell in cells[filled]]).astype(float, casting="same_kind")
    except (ValueError, TypeError):
        return np.array(list(map(as_text, cells)), dtype=object)
    return vectors
