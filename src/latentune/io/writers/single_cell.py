"""A copy of single-cell data as an .h5ad, with our columns in its `obs`."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.expression import ExpressionItems
from latentune.data.tables.table import find_name
from latentune.files import SCRATCH_SUFFIX, PathLike, as_path, atomically, check_output
from latentune.io.readers.single_cell import read_h5ad, using_anndata
from latentune.messages import LatentuneError


def is_h5ad(path: PathLike | None) -> bool:
    return Path(path or "").suffix.lower() == ".h5ad"


def check_h5ad(data: Dataset, path: PathLike) -> None:
    """Makes the copy and throws it away, so that a full disk or a part that cannot be written shows before training."""
    target = as_path(path).resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    try:
        with tempfile.TemporaryDirectory(SCRATCH_SUFFIX, f".{target.name[:100]}.", folder) as scratch:
            _write(data, pd.DataFrame(index=range(len(data))), Path(scratch, target.name), path)
    except OSError as error:
        raise LatentuneError(f"Cannot write {path}: {error.strerror or error}.") from error


def obs_table(obs: pd.DataFrame) -> pd.DataFrame:
    """With the cells' names in a first column too, since a table file keeps no index."""
    name = obs.index.name or ("obs_names" if find_name("id", list(map(str, obs))) else "id")
    return obs if name in obs else obs.reset_index(names=name).set_axis(obs.index)


def write_h5ad(data: Dataset, ours: pd.DataFrame, path: PathLike, force: bool = False) -> None:
    """`ours` has a row for each item of `data`. If that is a subset, the other cells get empty values."""
    check_output(path, force)
    with atomically(path) as staged:
        _write(data, ours, staged, path)


def _write(data: Dataset, ours: pd.DataFrame, staged: Path, path: PathLike) -> None:
    items = data.items
    if not isinstance(items, ExpressionItems):
        raise LatentuneError(f"Cannot write {path}: {data.name} is not single-cell data. End the name in .csv.")
    source = items.source
    if isinstance(source, Path) and source.exists() and as_path(path).exists() and source.samefile(as_path(path)):
        raise LatentuneError(f"The output {path} is also an input, which is never changed. Choose another.")
    ours = ours.set_axis(data.rows)
    ours = ours[~ours.index.duplicated()].reindex(range(len(items)))
    columns = {str(name): _stored(column) for name, column in ours.items()}
    with using_anndata() as anndata:
        try:
            if isinstance(source, Path) and _is_current(source):
                shutil.copyfile(source, staged)
                _add_columns(anndata, staged, columns, data)
            else:
                _write_whole(anndata, staged, read_h5ad(source) if isinstance(source, Path) else source, columns, data)
        except (OSError, LatentuneError):
            raise
        except Exception as error:  # anndata raises many kinds for what it cannot store
            raise LatentuneError(f"Cannot write {path} ({error}). Write a .csv, which holds obs alone.") from error


def _stored(column: pd.Series) -> Any:
    """Texts become categories, as scanpy plots them."""
    if pd.api.types.is_float_dtype(column):
        return column.to_numpy()
    return _plain(pd.Categorical(column.mask(column == "")))


def _is_current(path: Path) -> bool:
    """Whether anndata 0.8 or later wrote it. An earlier layout cannot take a column in today's."""
    import h5py

    with h5py.File(path, "r") as file:
        return file["obs"].attrs.get("encoding-version") == "0.2.0"


def _add_columns(anndata: Any, path: Path, columns: dict[str, Any], data: Dataset) -> None:
    import h5py

    with h5py.File(path, "r+") as file:
        obs = file["obs"]
        _check_same_cells(anndata.io.read_elem(obs[obs.attrs["_index"]]), data)
        for name, column in columns.items():
            anndata.io.write_elem(obs, name, column)
        order = list(dict.fromkeys([*obs.attrs["column-order"], *columns]))
        obs.attrs["column-order"] = np.array(order, h5py.string_dtype())


def _write_whole(anndata: Any, path: Path, cells: Any, columns: dict[str, Any], data: Dataset) -> None:
    import h5py

    def write(usual: Any, group: Any, key: str, element: Any, *, dataset_kwargs: Any, iospec: Any) -> None:
        if isinstance(element, pd.DataFrame):
            element = _plain_frame(element, columns if element is obs else {})
        usual(group, key, element, dataset_kwargs=dataset_kwargs)

    cells = cells.to_memory() if cells.isbacked else cells
    obs = cells.obs
    _check_same_cells(obs.index, data)
    with h5py.File(path, "w") as file:
        anndata.experimental.write_dispatched(file, "/", cells, write)


def _check_same_cells(names: Any, data: Dataset) -> None:
    assert data.metadata is not None
    if len(names) != len(data.items) or np.asarray(names, object)[data.rows].tolist() != data.metadata.index.tolist():
        raise LatentuneError(f"The cells of {data.name} have changed since it was read. Run again, or write a .csv.")


def _plain_frame(frame: pd.DataFrame, more: dict[str, Any]) -> pd.DataFrame:
    """anndata cannot write pandas 3's type for text, or text with gaps unless it is categorical."""
    index = pd.Index(frame.index, dtype=object) if isinstance(frame.index.dtype, pd.StringDtype) else frame.index
    columns = {name: _plain(column.values) for name, column in frame.items()} | more
    plain = pd.DataFrame({name: pd.Series(cells, dtype=cells.dtype) for name, cells in columns.items()})
    return plain.reindex(range(len(index))).set_axis(index)


def _plain(cells: Any) -> Any:
    if isinstance(cells, pd.Categorical):
        names = cells.categories
        names = pd.Index(names, dtype=object) if isinstance(names.dtype, pd.StringDtype) else names
        return pd.Categorical.from_codes(cells.codes, names, cells.ordered)
    if pd.api.types.infer_dtype(cells) != "string":
        return cells
    return _plain(pd.Categorical(cells)) if pd.isna(cells).any() else np.asarray(cells, object)
