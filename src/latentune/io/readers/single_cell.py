"""Single-cell data: an .h5ad, a 10x folder or an AnnData. The genes predict, and the columns of `obs` only describe."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.dataset import text_array
from latentune.data.expression import ExpressionItems
from latentune.data.tables.cells import as_text, is_ours
from latentune.data.tables.table import find_name
from latentune.deferred import sparse
from latentune.files import as_path
from latentune.io.readers.archives import check_hdf5
from latentune.io.readers.arrays import checked_ids, label_texts
from latentune.io.readers.frames import ids_in_index
from latentune.io.readers.headers import numbered
from latentune.io.readers.tables import Roles
from latentune.io.readers.tenx import matrices_at, read_tenx
from latentune.messages import LatentuneError, counted, notice, require_extra, some_of

GENES = "Gene Expression"


def is_single_cell(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, getattr(sys.modules.get("anndata"), "AnnData", ()))  # importing it takes a second
    return _is_h5ad(as_path(source)) or bool(matrices_at(as_path(source)))


def _is_h5ad(path: Path) -> bool:
    return path.suffix.lower() == ".h5ad" and not path.is_dir()


@contextmanager
def using_anndata() -> Iterator[Any]:
    """Yields the module. Its warnings, of old layouts and repeated names, advise calls that our users do not make."""
    anndata = require_extra("anndata", "single-cell")
    with warnings.catch_warnings(action="ignore"):
        yield anndata


def read_h5ad(path: Path) -> Any:
    if not path.is_file():
        raise LatentuneError(f"There is no file {path}.")
    with using_anndata() as anndata:
        try:
            check_hdf5(path)
            return anndata.read_h5ad(path)
        except LatentuneError:
            raise
        except Exception as error:  # anndata passes on whatever a damaged file makes h5py, NumPy or pandas raise
            raise LatentuneError(
                f"Cannot read {path} as an .h5ad ({error}). Save it again, or update anndata if the file is newer."
            ) from error


def read_single_cell(source: Any, roles: Roles, layer: str | None, counts: bool) -> Dataset:
    name, cells = "the AnnData", source
    if isinstance(source, str | os.PathLike):
        path = as_path(source)
        name = str(path)
        if _is_h5ad(path):
            cells, source = read_h5ad(path), path.absolute()
        else:
            with using_anndata() as anndata:
                cells = source = anndata.AnnData(*read_tenx(path))
    items = _items(name, cells, source, layer, roles.drop)
    if counts and items.values != "raw counts":
        raise LatentuneError(f"--counts: {name} holds {items.values}, not counts. Leave it out.{_other_layers(cells)}")
    if not layer:
        notice(f"{name}: reading X as {items.values}.{_other_layers(cells)}")
    return _dataset(name, items, cells.obs.copy(), roles)


def _layers(cells: Any) -> list[str]:
    return [*filter(None, cells.layers), *(["raw"] if cells.raw is not None and "raw" not in cells.layers else [])]


def _other_layers(cells: Any) -> str:
    return f" It also has {some_of(_layers(cells))}, which --layer can name." if _layers(cells) else ""


def _items(name: str, cells: Any, source: Any, layer: str | None, dropped: Sequence[str]) -> ExpressionItems:
    matrix, var = _matrix(name, cells, layer)
    genes = np.array(made_distinct(list(map(as_text, var.index)), name), dtype=object)
    if absent := [each for each in dropped if each not in genes and each not in cells.obs]:
        raise LatentuneError(f"--drop-column: {name} has no gene or column {some_of(absent)}.")
    kept = _are_genes(name, var) & ~np.isin(genes, dropped)
    if not (len(cells) and kept.any()):
        raise LatentuneError(f"{name} has {counted(len(cells), 'cell')} and {counted(kept.sum(), 'gene')}. Give more.")
    if not kept.all():
        matrix = matrix[:, kept]
    is_variable = var["highly_variable"].isin([True]).to_numpy() if "highly_variable" in var else np.zeros_like(kept)
    return ExpressionItems(matrix, genes[kept].tolist(), is_variable[kept], source)


def _matrix(name: str, cells: Any, layer: str | None) -> tuple[Any, pd.DataFrame]:
    """(N, G), dense or CSR, and the table of its genes."""
    if layer and layer in cells.layers:
        matrix, var = cells.layers[layer], cells.var
    elif layer == "raw" and cells.raw is not None:
        matrix, var = cells.raw.X, cells.raw.var
    elif layer in (None, "X") and cells.X is not None:
        matrix, var = cells.X, cells.var
    else:
        raise LatentuneError(f"{name} has no matrix '{layer or 'X'}'.{_other_layers(cells)}")
    if hasattr(matrix, "to_memory"):  # of an AnnData that is backed by its file
        matrix = matrix.to_memory()
    matrix = _checked_sparse(name, matrix) if sparse.issparse(matrix) else np.asarray(matrix)
    if matrix.dtype.kind not in "biuf":
        raise LatentuneError(f"{name} holds {matrix.dtype} values, but items must be numbers.")
    return matrix, var


def _checked_sparse(name: str, matrix: Any) -> Any:
    """SciPy trusts a matrix's indices, and would crash on one that is out of range."""
    try:
        if matrix.format in ("csr", "csc"):
            matrix.check_format()
    except ValueError as error:
        raise LatentuneError(f"The matrix of {name} is damaged ({error}). Save it again.") from error
    return sparse.csr_array(matrix)


def made_distinct(genes: list[str], place: str) -> list[str]:
    names = pd.Series(genes, dtype=object)
    if names.duplicated().any():
        repeated = some_of(names[names.duplicated()].unique(), 3)
        notice(f"{place} has more than one gene called {repeated}. The repeats get -1, -2 and so on.")
    return numbered(genes)


def _are_genes(name: str, var: pd.DataFrame) -> np.ndarray:
    """(G,). Antibodies are counted on another scale, and a hashtag or a CRISPR guide may give the label away."""
    kinds = var["feature_types"].to_numpy(object, na_value=GENES) if "feature_types" in var else np.array([])
    if GENES not in kinds:
        return np.ones(len(var), bool)
    if len(others := kinds[kinds != GENES]):
        notice(f"{name}: leaving out {counted(len(others), 'feature')} of {some_of(dict.fromkeys(others))}.")
    return kinds == GENES


def _dataset(name: str, items: ExpressionItems, obs: pd.DataFrame, roles: Roles) -> Dataset:
    headings = [heading for heading in obs if isinstance(heading, str) and not is_ours(heading)]
    roles = roles.among(headings)

    def column(role: str, usual: str = "") -> pd.Series | None:
        wanted = getattr(roles, role)
        if found := (wanted or usual) and find_name(wanted or usual, headings):
            return obs[found]
        if wanted and is_ours(wanted):
            raise LatentuneError(f"--{role}-column: '{wanted}' holds latentune's own results, which are never read.")
        is_elsewhere = roles.is_label_elsewhere and role != "sequence"
        if wanted and not is_elsewhere and not (role == "id" and wanted == obs.index.name):
            own = some_of(headings, 12) or "none"
            raise LatentuneError(f"--{role}-column: {name} has no column '{wanted}' in obs. It has {own}.")
        return None

    def texts(cells: pd.Series | None) -> Any:
        return None if cells is None else text_array([as_text(cell) for cell in cells.tolist()])

    own_ids = texts(column("id"))
    ids = ids_in_index(obs.index, name) if own_ids is None else checked_ids(own_ids, f"'{roles.id}' in {name}")
    data = Dataset.of(name, items, ids, sequence=texts(column("sequence")), groups=texts(column("group")))
    data = replace(data, metadata=obs)
    if (labels := column("label", "label")) is None:
        return data
    items.label_column = str(labels.name)
    names = label_texts(labels.to_numpy(object), len(data), name)
    return data.with_labels(np.where(names == "nan", "", names))  # as anndata before 0.8 saved a missing text
