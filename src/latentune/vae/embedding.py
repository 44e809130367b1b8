"""Posteriors of a data set, in memory and on disk."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from latentune.distributions import Gaussian
from latentune.files import PathLike, as_path, atomically, check_output, check_suffix
from latentune.io.readers.arrays import open_arrays
from latentune.io.writers.tables import TABLE_SUFFIXES, check_table_output, write_table
from latentune.messages import LatentuneError

REQUIRED = {"id", "mean", "variance", "fingerprint"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Embedding:
    """One posterior an item, as `Model.embed` gives it. The names are also the keys of the saved .npz.

    Args:
        id, mean, variance, covariance: The ids (N,), and the posteriors: (N, d), (N, d) and, if asked for, (N, d, d).
        fingerprint: Of the model that made them.
        private_mean, private_variance: Of the latents that only the decoder reads, if there are any.
        compared_mean, compared_variance: What the model compares, if that differs: every view, before any latent map.
        factors, factor_names, axis_names: The data's known factors (N, K), their names, and the axes' names, if any.
        group, state: If the model has G groups: the factor that each axis is part of (d,), which goes by its first
            axis, or else -1; and each item's nearest state of each factor (N, G).

    Example:
        >>> lt.pretrain("digits", latents=2, steps=2).embed("digits").save("digits.npz")
        >>> list(lt.Embedding.load("digits.npz").to_frame())
        ['id', 'mean_0', 'mean_1', 'variance_0', 'variance_1']
    """

    id: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    fingerprint: str
    covariance: np.ndarray | None = None
    private_mean: np.ndarray | None = None
    private_variance: np.ndarray | None = None
    compared_mean: np.ndarray | None = None
    compared_variance: np.ndarray | None = None
    factors: np.ndarray | None = None
    factor_names: np.ndarray | None = None
    axis_names: np.ndarray | None = None
    group: np.ndarray | None = None
    state: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.id)

    def compared(self) -> Gaussian:
        """The posteriors that the model compares: (N, d)."""
        mapped = self.compared_mean is not None
        pair = (self.compared_mean, self.compared_variance) if mapped else (self.mean, self.variance)
        return Gaussian(*map(torch.as_tensor, pair))

    def decoder_means(self) -> np.ndarray:
        """With any private part last: (N, d or 2d)."""
        return self.mean if self.private_mean is None else np.hstack([self.mean, self.private_mean])

    def sample(self, rows: np.ndarray | slice, random: np.random.Generator) -> np.ndarray:
        """One draw from each of the posteriors at `rows`: (n, d)."""
        mean = self.mean[rows]
        noise = random.standard_normal(mean.shape)
        if self.compared_mean is None or np.array_equal(self.compared_mean[rows, : mean.shape[1]], mean):
            return mean + np.sqrt(self.variance[rows]) * noise
        if self.covariance is None:
            raise LatentuneError("Samples from a decorrelated model need its covariances. Embed with --covariance.")
        values, vectors = np.linalg.eigh(self.covariance[rows].astype(np.float64))
        return mean + np.einsum("nij,nj->ni", vectors, np.sqrt(values.clip(min=0)) * noise)

    def to_frame(self) -> pd.DataFrame:
        """A table of `id`, and then a column for each axis's mean and variance, and for each factor's state."""
        names = ("mean", "variance", "private_mean", "private_variance")
        blocks = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        given = {} if self.axis_names is None else dict(enumerate(self.axis_names))
        columns = {
            f"{name}_{axis if name.startswith('private') else given.get(axis) or axis}": column
            for name, block in blocks.items()
            for axis, column in enumerate(block.T)
        }
        if self.group is not None and self.state is not None:
            numbers, sizes = np.unique(self.group[self.group >= 0], return_counts=True)
            for number, size, column in zip(numbers, sizes, self.state.T, strict=True):
                name = given.get(number, "")
                columns[f"state_{(name.removesuffix('_1') if size > 1 else name) or number}"] = column
        return pd.DataFrame({"id": self.id, **columns})

    def save(self, path: PathLike, force: bool = False) -> None:
        """Writes everything as an .npz, or `to_frame` as a table.

        Args:
            path, force: The file, and whether to replace one that exists.
        """
        check_embedding_output(path, force, self.covariance is not None)
        if Path(path).suffix.lower() in TABLE_SUFFIXES:
            return write_table(self.to_frame(), path, force)
        arrays = {name: value for name, value in vars(self).items() if value is not None}
        with atomically(path) as staged, staged.open("wb") as file:
            np.savez(file, **arrays)

    @staticmethod
    def load(path: PathLike) -> "Embedding":
        """Opens saved posteriors.

        Args:
            path: An .npz that `save` wrote.
        """
        if not is_embedding_file(path):
            raise LatentuneError(f"{path} is not an .npz written by `latentune embed`.")
        with open_arrays(as_path(path)) as stored:
            arrays = {field.name: stored[field.name] for field in fields(Embedding) if field.name in stored}
        embedding = Embedding(fingerprint=str(arrays.pop("fingerprint")), **arrays)
        posteriors = [array for name, array in arrays.items() if name.endswith(("mean", "variance", "state"))]
        if embedding.id.ndim != 1 or not all(
            array.ndim > 1 and len(array) == len(embedding) and np.isfinite(array).all() for array in posteriors
        ):
            raise LatentuneError(f"The posteriors in {path} are damaged. Run `latentune embed` again.")
        return embedding


def is_embedding_file(source: object) -> bool:
    if not (isinstance(source, str | Path) and Path(source).suffix.lower() == ".npz" and as_path(source).is_file()):
        return False
    with open_arrays(as_path(source)) as stored:
        return set(stored) >= REQUIRED


def check_embedding_output(path: PathLike, force: bool, covariance: bool) -> None:
    suffix = check_suffix(path, (".npz",) if covariance else (".npz", *TABLE_SUFFIXES), "these posteriors")
    (check_output if suffix == ".npz" else check_table_output)(path, force)
