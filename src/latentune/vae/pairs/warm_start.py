"""New latent heads for a trained VAE, solved for in closed form.

A plain VAE encodes a factor such as position as a curve through several axes, which gradient descent cannot
straighten. Its hidden features do hold the factor linearly, and pairs show in which direction: a function of one factor
changes in fewer pairs than a function of two, and functions of the same factor change in the same pairs.
"""

import math
from collections.abc import Iterable

import torch
from scipy.cluster.hierarchy import average, fcluster
from scipy.spatial.distance import pdist
from torch import Tensor, nn
from torch.nn.functional import normalize

from latentune.preprocessing.inputs import Inputs
from latentune.vae.corrvae.rotations import pair_rotation
from latentune.vae.networks.vae import VAE
from latentune.vae.pairs.inactive_axes import INACTIVE_VARIANCE, unexplained_variance
from latentune.vae.pairs.pairing import Pairs
from latentune.vae.training.ranks import from_first

PAIRS_READ = 4000
SLOW_FEATURES = 12
RIDGE = 0.01
#: A correlation between two features' changes is chance if below the first, and a common factor if above the second.
CHANGE_TOGETHER = 0.06, 0.4
#: A factor gets a further axis only with this share of its first one's strength, and this share of new variance.
STRONG, NEW = 0.3, 0.85
SHARE_OF_AXES = 0.8  # the rest stay inactive, for training to fill
ACTIVE_VARIANCE = 0.01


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
