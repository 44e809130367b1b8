"""The folder that Cell Ranger writes: a matrix of counts, its barcodes, and its genes or features."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentune.deferred import sparse
from latentune.io.readers.archives import check_expansion
from latentune.messages import LatentuneError, some_of

#: GEO puts a sample's name in front of each file's.
MATRIX_ENDINGS = ("matrix.mtx", "matrix.mtx.gz")
#: Where the usual barcode has fewer counts, most are empty droplets.
FEWEST_COUNTS = 5


def matrices_at(path: Path) -> list[Path]:
    """Those in a folder, or the one that `path` names. An unpacked copy stands for its .gz."""
    if path.is_dir():
        found = [file for file in path.glob("[!.]*.mtx*") if file.name.endswith(MATRIX_ENDINGS)]
        return sorted({_prefix(file): file for file in sorted(found, reverse=True)}.values())
    return [path] if path.is_file() and path.name.endswith(MATRIX_ENDINGS) else []


def _prefix(matrix: Path) -> str:
    return matrix.name.rpartition("matrix.mtx")[0]


def read_tenx(path: Path) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """The counts (N, G), and the tables of the cells and the genes, as scanpy names their columns."""
    from scipy.io import mminfo, mmread

    matrix, *others = matrices_at(path)
    if others:
        names = some_of(file.name for file in [matrix, *others])
        raise LatentuneError(f"{path} holds several samples: {names}. Give the path of one, or join them in an .h5ad.")
    files = matrix, _beside(matrix, "barcodes"), _beside(matrix, "features", "genes")
    try:
        for file in files:
            if file.suffix == ".gz":
                check_expansion(file)
        barcodes, features = (pd.read_csv(f, sep="\t", header=None, dtype=object, na_filter=False) for f in files[1:])
        rows, columns, *_ = mminfo(matrix)
        if (rows, columns) != (len(features), len(barcodes)):
            raise LatentuneError(
                f"{matrix} has {rows:,} rows and {columns:,} columns, but beside it are {len(features):,} genes and "
                f"{len(barcodes):,} barcodes. It needs a row for each gene, and a column for each barcode."
            )
        counts = sparse.csr_matrix(mmread(matrix).T, dtype=np.float32)
    except LatentuneError:
        raise
    except (ValueError, OSError, EOFError, OverflowError, MemoryError, zlib.error) as error:
        raise LatentuneError(f"Cannot read the 10x files of {path} ({error}). Copy or download them again.") from error
    if (usual := np.median(np.asarray(abs(counts).sum(1)))) < FEWEST_COUNTS:
        raise LatentuneError(
            f"Most barcodes of {path} are empty droplets: their median count is {usual:g}. Give the filtered matrix, "
            "such as filtered_feature_bc_matrix."
        )
    genes = pd.DataFrame({"gene_ids": features[0]} | ({"feature_types": features[2]} if 2 in features else {}))
    symbols = features.get(1, features[0])
    return counts, pd.DataFrame(index=barcodes[0].to_numpy()), genes.set_axis(symbols.to_numpy())


def _beside(matrix: Path, *stems: str) -> Path:
    names = [f"{_prefix(matrix)}{stem}.tsv{packed}" for stem in stems for packed in ("", ".gz")]
    if not (found := [file for file in map(matrix.with_name, names) if file.is_file()]):
        raise LatentuneError(f"{matrix} needs one of {some_of(names)} beside it.")
    return found[0]
