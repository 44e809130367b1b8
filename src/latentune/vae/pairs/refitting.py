"""Changes to a trained VAE's axes that are solved for: new latent heads, and making the redundant axes inactive.

A plain VAE encodes a factor such as position as a curve through several axes, which gradient descent cannot
straighten. Its hidden features do hold the factor linearly, and pairs show in which direction: a function of one factor
changes in fewer pairs than a function of two, and functions of the same factor change in the same pairs.

An axis is inactive if its posterior has collapsed to the prior.
"""

import math
from collections.abc import Iterable
from itertools import permutations

import torch
from scipy.cluster.hierarchy import average, fcluster
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from torch import Tensor, nn
from torch.nn.functional import normalize

from latentune.distributions import Gaussian
from latentune.messages import LatentuneError
from latentune.preprocessing.inputs import Inputs
from latentune.vae.corrvae.latent_map import pair_rotation
from latentune.vae.networks import VAE
from latentune.vae.pairs.pairing import Pairs
from latentune.vae.training.ranks import from_first

PAIRS_READ = 4000
SLOW_FEATURES = 12
#: The time to solve for new heads grows with the cube of the number of features.
MOST_FEATURES = 4096
RIDGE = 0.01
#: A correlation between two features' changes is chance if below the first, and a common factor if above the second.
CHANGE_TOGETHER = 0.06, 0.4
#: A factor gets a further axis only with this share of its first one's strength, and this share of new variance.
STRONG, NEW = 0.3, 0.85
SHARE_OF_AXES = 0.8  # the rest stay inactive, for training to fill
ACTIVE_VARIANCE = 0.01
ITEMS_READ = 1024
#: An axis is inactive if its means vary by less than this share of its posterior variance: under 0.01 bits.
INACTIVE_BELOW = 0.01
INACTIVE_VARIANCE = 0.9  # of the posteriors on an axis that is made inactive
NEIGHBOURS = 8
#: An axis is redundant if one other axis predicts all of its variance but this share.
REDUNDANT_BELOW = 0.1


def factor_directions(features: Tensor, most: int) -> Tensor:
    """From centred `features` (2, n, F) of pairs, directions for each factor that can be detected: (F, ≤ most).

    Each gives codes of unit variance.
    """
    every, changes = features.flatten(0, 1), features[0] - features[1]
    covariance = every.T @ every / len(every)
    # Slow feature analysis (Wiskott and Sejnowski, 2002): most variance for least change.
    whitening = torch.linalg.cholesky(_ridged(changes.T @ changes / len(changes), covariance)).inverse()
    values, vectors = torch.linalg.eigh(whitening @ covariance @ whitening.T)
    count = min(SLOW_FEATURES, int((values > 1e-6 * values[-1]).sum()))
    if not count:
        return features.new_zeros(features.shape[-1], 0)
    slow = whitening.T @ (vectors[:, -count:] * values[-count:].rsqrt())
    slow = slow @ pair_rotation(changes @ slow, torch.eye(count).double()).T
    groups = _changing_together(changes @ slow)
    found = [each for group in groups.unique() for each in _spanning(slow[:, groups == group], features[0], covariance)]
    return torch.stack([direction for _, direction in sorted(found, key=lambda each: -each[0])[:most]], 1)


def _spanning(own: Tensor, features: Tensor, covariance: Tensor) -> list[tuple[float, Tensor]]:
    """Of one factor's functions `own` (F, m), the directions (F,) that it needs, each with its strength.

    The strongest, which explains most of the `features` (n, F), is the straightest, and is enough for a position.
    An angle or an object's identity needs more: other strong ones, which those before them do not predict.
    """
    _, strengths, turns = torch.linalg.svd(covariance @ own, full_matrices=False)
    directions = own @ turns.T
    codes = features @ directions
    kept = [0]
    for place in range(1, int((strengths > STRONG * strengths[0]).sum())):
        if unexplained_variance(codes[:, place], codes[:, kept]) > NEW:
            kept.append(place)
    return [(float(strengths[place]), directions[:, place]) for place in kept]


def _changing_together(changes: Tensor) -> Tensor:
    """Clusters the columns of `changes` (n, m) that change in the same pairs. Returns each one's cluster: (m,).

    The more factors change in a pair, the weaker all correlations are. So each is judged against their mean.
    """
    if changes.shape[1] == 1:
        return torch.zeros(1)
    sizes = changes.abs().sqrt()  # whether a feature changed says more than by how much
    correlations = 1 - pdist(normalize(sizes - sizes.mean(0), dim=0).T.numpy(), "sqeuclidean") / 2
    least = correlations.mean().clip(*CHANGE_TOGETHER)
    return torch.from_numpy(fcluster(average((1 - correlations).clip(0)), 1 - least, "distance"))


def _ridged(matrix: Tensor, like: Tensor, ridge: float = RIDGE) -> Tensor:
    return matrix + (ridge * like.diagonal().mean() + 1e-12) * torch.eye(len(matrix), dtype=matrix.dtype)


def check_refittable(vae: VAE) -> None:
    if (features := vae.encoder.last_layer.in_features) > MOST_FEATURES:
        raise LatentuneError(
            f"The encoder gives {features:,} features, and the default method solves for axes among at most "
            f"{MOST_FEATURES:,}. End the encoder with a narrower layer."
        )


@torch.no_grad()
def refit_heads(vae: VAE, inputs: Inputs, pairs: Pairs) -> None:
    """Replaces the layers on either side of the latents, identically in every process."""
    positions = torch.from_numpy(pairs.some(PAIRS_READ).positions.T.copy())
    with torch.autocast(vae.device.type, enabled=False), vae.encoder.evaluating():
        _refit(vae, (inputs[part.flatten()] for part in positions.split(64, 1)))
    for parameter in vae.parameters():
        from_first(parameter.data)


def _refit(vae: VAE, batches: Iterable[Tensor]) -> None:
    """Each of `batches` holds some pairs' first items, and then their second ones: (2n, *input_shape)."""
    head = vae.encoder.last_layer
    first, second, *_ = (layer for layer in vae.decoder.modules() if isinstance(layer, nn.Linear))
    seen: list[Tensor] = []
    with head.register_forward_pre_hook(lambda _, given: seen.append(given[0].unflatten(0, (2, -1)))):
        means = torch.cat([vae.encoder(batch).mean.unflatten(0, (2, -1)) for batch in batches], 1)
    features, wanted = torch.cat(seen, 1).cpu().double(), second(first(means.flatten(0, 1)).relu()).cpu().double()
    if not features.isfinite().all():  # training has diverged, which its next check reports
        return
    centre = features.mean((0, 1))
    directions = factor_directions(features - centre, math.ceil(SHARE_OF_AXES * vae.latents))
    active = directions.shape[1]

    variances = torch.where(torch.arange(vae.latents) < active, ACTIVE_VARIANCE, INACTIVE_VARIANCE)
    vae.encoder.gain.fill_(1)
    head.weight.zero_()[:active] = directions.T
    head.bias.copy_(torch.cat([-centre @ directions, torch.zeros(vae.latents - active), variances.logit()]))

    # The decoder's first layer becomes random features of the new codes, and its second is fitted to do as before.
    first.reset_parameters()
    first.weight[:, active:] *= 0.1
    z = torch.randn(len(wanted), vae.latents) * variances.sqrt()
    z[:, :active] += ((features - centre) @ directions).flatten(0, 1)
    hidden = first(z.to(first.weight)).relu().cpu().double()
    centred = hidden - hidden.mean(0)
    gram = centred.T @ centred
    weight = torch.linalg.solve(_ridged(gram, gram, 0.1), centred.T @ wanted).T
    second.weight.copy_(weight)
    second.bias.copy_(wanted.mean(0) - weight @ hidden.mean(0))


def some_posteriors(vae: VAE, inputs: Inputs) -> Gaussian:
    with vae.encoder.evaluating():
        return Gaussian.cat([vae.encoder(items) for items in inputs.random(ITEMS_READ).split(128)])


def inactive(posteriors: Gaussian) -> Tensor:
    """A mask (d,) of the inactive axes of `posteriors` (n, d)."""
    return posteriors.mean.var(0) < INACTIVE_BELOW * posteriors.variance.mean(0)


@torch.no_grad()
def silence_inactive_axes(vae: VAE, inputs: Inputs) -> None:
    """Makes each inactive axis's mean a constant, unless every axis is inactive.

    Otherwise its means are a faint copy of the active axes. The posterior's noise hides that from the decoder, but
    anyone who standardises or bins the axes would take it for a signal.
    """
    posteriors = some_posteriors(vae, inputs)
    averages = from_first(posteriors.mean.mean(0))
    is_inactive = from_first(inactive(posteriors))
    if not is_inactive.all():
        head = vae.encoder.last_layer
        head.weight[: vae.latents][is_inactive] = 0
        head.bias[: vae.latents][is_inactive] = averages[is_inactive] / vae.encoder.gain


def unexplained_variance(codes: Tensor, known: Tensor) -> Tensor:
    """The variance (...) left when `codes` (n, ...) are predicted from `known` (n, m) by k-nearest neighbours."""
    nearest = KDTree(known).query(known, min(NEIGHBOURS + 1, len(known)))[1].reshape(len(known), -1)
    return (codes - codes[nearest[:, 1:]].mean(1)).var(0)


def redundant_axes(means: Tensor, samples: Tensor, active: list[int]) -> list[int]:
    """Those of the `active` axes whose `means` (n, d) are a function of the `samples` (n, d) of one not yet dropped.

    The decoder receives only samples, so of two axes that follow one factor, the noisier one is redundant.
    """
    if not samples.isfinite().all():  # training has diverged, which its next check reports
        return []
    left = {source: (unexplained_variance(means, samples[:, [source]]) / means.var(0)).tolist() for source in active}
    found: list[int] = []
    for share, axis, source in sorted((left[source][axis], axis, source) for axis, source in permutations(active, 2)):
        if share < REDUNDANT_BELOW and axis not in found and source not in found:
            found.append(axis)
    return found


@torch.no_grad()
def drop_redundant_axes(vae: VAE, inputs: Inputs) -> None:
    """Makes them inactive, identically in every process. The decoder then needs some steps to do without them.

    A non-linear copy of a factor changes only when the factor does, so the penalties on changes do not remove it.
    """
    with torch.autocast(vae.device.type, enabled=False):
        posteriors = some_posteriors(vae, inputs).map(lambda t: t.cpu())
    active = (~inactive(posteriors)).nonzero().flatten().tolist()
    head = vae.encoder.last_layer
    first = next(layer for layer in vae.decoder.modules() if isinstance(layer, nn.Linear))
    for axis in redundant_axes(posteriors.mean, posteriors.sample(), active):
        first.bias.add_(first.weight[:, axis] * float(posteriors.mean[:, axis].mean()))
        first.weight[:, axis] = 0
        head.weight[axis :: vae.latents] = 0
        head.bias[axis] = 0
        head.bias[vae.latents + axis] = torch.tensor(INACTIVE_VARIANCE).logit()
    for parameter in (*head.parameters(), *first.parameters()):
        from_first(parameter.data)
