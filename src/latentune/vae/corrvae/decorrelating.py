"""CorrVAE (thesis chapter 5): whitening the aggregate posterior to the prior's moments, and then perhaps rotating."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.distributions import Gaussian
from latentune.files import PathLike, as_path
from latentune.io.readers.annotations import read_factor_labels
from latentune.messages import LatentuneError, notice
from latentune.options import Rotation
from latentune.vae.axes import forget_names
from latentune.vae.corrvae.latent_map import LatentMap, label_rotation, pair_rotation, posterior_rotation
from latentune.vae.model import Model
from latentune.vae.pairs.judging import pair_posteriors
from latentune.vae.pairs.pairing import Pairing
from latentune.vae.training import ranks

# An eigenvalue this far below the largest is rounding error, which whitening must not blow up.
SMALLEST_EIGENVALUE = 1e-10
FACTOR_LABELS = 100
FEWEST_FACTOR_LABELS = 3
PAIRS_FOR_A_ROTATION = 2000


@dataclass(frozen=True)
class Moments:
    """The moments of a set of posteriors, in float64. Adding two gives those of the union of their sets."""

    count: int
    centre: Tensor  # (d,) the mean of the means
    scatter: Tensor  # (d, d) the sum of outer products of the centred means
    variance_sum: Tensor  # (d,)

    @staticmethod
    def of(chunks: Iterable[Gaussian]) -> "Moments":
        return reduce(Moments.__add__, map(Moments._of_chunk, chunks))

    @staticmethod
    def _of_chunk(chunk: Gaussian) -> "Moments":
        mean, variance = chunk.mean.cpu().double(), chunk.variance.cpu().double()
        centred = mean - mean.mean(0)
        return Moments(len(mean), mean.mean(0), centred.T @ centred, variance.sum(0))

    def __add__(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.centre - self.centre
        scatter = self.scatter + other.scatter + gap.outer(gap) * (self.count * other.count / count)
        centre = self.centre + gap * (other.count / count)
        return Moments(count, centre, scatter, self.variance_sum + other.variance_sum)

    def over_ranks(self) -> "Moments":
        """Of every rank's posteriors together. Each rank adds them in one order, so all get the same bits."""
        parts = map(ranks.stacked, (torch.tensor(self.count), self.centre, self.scatter, self.variance_sum))
        return reduce(Moments.__add__, (Moments(int(count), *rest) for count, *rest in zip(*parts, strict=True)))

    @property
    def covariance_of_means(self) -> Tensor:
        return self.scatter / self.count

    @property
    def aggregate_covariance(self) -> Tensor:
        """Equation 5.2."""
        return (self.scatter + self.variance_sum.diag()) / self.count

    def kl_gain(self) -> float:
        """KL(N(μ, Σagg) ‖ N(0, I)), which is just what whitening takes off the mean KL."""
        values = _eigen(self.aggregate_covariance)[0]
        return float((values - 1 - values.log()).sum() + self.centre.square().sum()) / 2

    def whitening(self) -> Tensor:
        """A = Σagg^(-1/2), the whitening that moves the axes least: (d, d)."""
        values, vectors = _eigen(self.aggregate_covariance)
        return (vectors * values.rsqrt()) @ vectors.T


def _eigen(covariance: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(covariance)
    return values.clamp(min=SMALLEST_EIGENVALUE * values[-1]), vectors


def decorrelated(
    base: Model, data: Dataset, rotate: Rotation, factors: PathLike | None, pairing: Pairing, seed: int
) -> Model:
    model = deepcopy(base)
    model.require_decoder()
    settings: dict[str, object] = {"rotate": rotate}
    # The labels or pairs come first, so that a mistake in them is reported before the slow encoding.
    if rotate == "labels":
        positions, known = _factor_labels(data, factors, seed)
        known = _usable(known, model.config.latents)
        settings |= {"axes": list(known), "labelled": len(positions)}
    elif rotate == "pairs":
        found = pairing.of(data, seed).some(PAIRS_FOR_A_ROTATION)
        settings |= pairing.describe()
    moments = _moments(model, data)
    matrix = moments.whitening()
    spread = matrix @ moments.covariance_of_means @ matrix.T
    if rotate == "posterior":
        matrix = posterior_rotation(spread) @ matrix
    elif rotate == "labels":
        means = (model.posteriors(data.subset(positions)).mean.double() - moments.centre) @ matrix.T
        matrix = label_rotation(means, [torch.from_numpy(values) for values in known.values()], spread) @ matrix
    elif rotate == "pairs":
        first, second = pair_posteriors(model, data, found).mean.double()
        matrix = pair_rotation((first - second) @ matrix.T, spread) @ matrix
    if model.groups:
        notice(
            "Decorrelating mixes the axes, so the new model has no groups. Keep the old one to read or swap factors."
        )
    forget_names(model)
    model.latent_map = LatentMap(matrix.contiguous(), moments.centre)
    model.record("decorrelate", data, settings=settings, results={"kl_gain": moments.kl_gain()})
    return model


def _moments(model: Model, data: Dataset) -> Moments:
    """Each rank encodes its own share of the items."""
    if not 1 < ranks.count() <= len(data):
        return Moments.of(model.encode_in_chunks(data, model.vae.encoder))
    share = data.subset(np.array_split(np.arange(len(data)), ranks.count())[ranks.own()])
    return Moments.of(model.encode_in_chunks(share, model.vae.encoder)).over_ranks()


def _factor_labels(data: Dataset, table: PathLike | None, seed: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    if table is not None:
        return read_factor_labels(as_path(table), data)
    if data.factors is None:
        raise LatentuneError(
            f"--rotate labels needs factors, and {data.name} has none. Give --factors FILE, a table with `id` and "
            "a column for each factor."
        )
    positions = np.random.default_rng(seed).choice(len(data), min(FACTOR_LABELS, len(data)), replace=False)
    notice(f"Using the data's own factors on {len(positions)} random items.")
    columns = data.factors[positions].astype(float).T[..., None]
    return positions, dict(zip(data.factor_names, columns, strict=True))


def _usable(factors: Mapping[str, np.ndarray], latents: int) -> dict[str, np.ndarray]:
    usable = {}
    for name, values in factors.items():
        given = values[np.isfinite(values[:, 0])]
        if len(given) >= FEWEST_FACTOR_LABELS and np.ptp(given, axis=0).any():
            usable[name] = values
        else:
            notice(f"Leaving out the factor '{name}': it is constant, or known for too few items.")
    if not usable:
        raise LatentuneError(f"No factor varies over {FEWEST_FACTOR_LABELS} or more items. Label more of them.")
    if len(usable) > latents:
        raise LatentuneError(f"There are {len(usable)} factors but only {latents} latent axes. Give fewer factors.")
    return usable
