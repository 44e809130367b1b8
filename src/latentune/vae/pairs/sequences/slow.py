"""Slow feature analysis of frames in time order: where takes end, which kind each shows, and what drifts within them.

A take is a run of frames with no cut and no switch of kind. Features have a total variance of about 1.
"""

import math

import torch
from scipy.cluster.hierarchy import average, fcluster
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from latentune.vae.pairs.sequences.frames import STRETCHES, Frames, runs

COMPONENTS, SLOWEST = 128, 16
RIDGE = 5e-4
#: A take ends at a step whose mean square in the slowest features is this many times the median, and at least so large.
OUTLYING, LARGE = 6, 0.05
#: A feature of the kind varies this many times more between takes than within them.
STEADIEST, STEADY = 40, 10
MOST_TAKES_CLUSTERED = 2000
#: Added to each feature's mean squared step, so that a feature gains nothing by being slower than this. In a slow
#: video it is a quarter of the outputs' usual step.
LEAST_STEP = 0.03
MOST_SOURCES, CANDIDATES = 12, 4
#: A source must explain this share of the outputs, and be this far from predictable.
EXPLAINED, NOVEL = 0.035, 0.75
#: The least autocorrelation of a source from one held-out frame to the next.
SMOOTH = 0.3
HARMONICS, PREDICTION_RIDGE = 4, 0.02
#: Directions are about as slow as the slowest down to this share of its slowness.
ABOUT_AS_SLOW = 0.5
#: With so many switches for each direction, their jumps seldom differ by this factor by chance.
SWITCHES_A_DIRECTION, UNEVEN_JUMPS = 16, 3
FOLDS, ROUNDS, DENOISING_RIDGE = 10, 5, 2e-4


def covariance(centred: Tensor) -> Tensor:
    return (centred.T @ centred).double() / max(len(centred), 1)


def by_ratio(large: Tensor, small: Tensor) -> tuple[Tensor, Tensor]:
    """Of two covariances (F, F), the generalised eigenvalues (F,) and vectors (F, F), the largest first."""
    whitening = torch.linalg.cholesky(small + RIDGE * torch.eye(len(small))).inverse()
    ratios, turn = torch.linalg.eigh(whitening @ large @ whitening.T)
    return ratios.flip(0).float(), (whitening.T @ turn).flip(1).float()


def scaled(features: Tensor) -> Tensor:
    centred = features - features.mean(0)
    return centred / centred.square().mean(0).sum().sqrt().clamp(min=1e-12)


def standardised(features: Tensor) -> Tensor:
    return (features - features.mean(0)) / features.std(0).clamp(min=1e-12)


def principal(features: Tensor) -> Tensor:
    """(n, F) to (n, at most COMPONENTS)."""
    features = scaled(features)
    return features @ torch.linalg.eigh(covariance(features)).eigenvectors[:, -COMPONENTS:].float()


def means_of(features: Tensor, takes: Tensor) -> Tensor:
    """(n, F) to each take's mean (T, F)."""
    sizes = takes.bincount()
    return features.new_zeros(len(sizes), features.shape[1]).index_add(0, takes, features) / sizes[:, None]


def within(features: Tensor, takes: Tensor) -> Tensor:
    return features - means_of(features, takes)[takes]


def takes_of(features: Tensor, clips: Tensor) -> Tensor:
    """The number of each frame's take (n,). Breaks hide from the slow features that they spoil, so it looks twice."""
    steps, is_smooth = features.diff(dim=0), clips.diff() == 0
    for _ in range(2):
        directions = by_ratio(covariance(features), covariance(steps[is_smooth]))[1][:, :SLOWEST]
        relative = (steps @ directions).square().mean(1)
        absolute = standardised(features @ directions).diff(dim=0).square().mean(1)
        is_smooth = (clips.diff() == 0) & ((relative <= OUTLYING * relative.median()) | (absolute < LARGE))
    return runs(~is_smooth)


def kinds_of(features: Tensor, takes: Tensor) -> Tensor:
    """Each frame's kind (n,): the cluster of its take, by the features that hold still within takes."""
    # A take of one frame would pass for a still one.
    noise = covariance(within(features, takes)) * len(takes) / max(len(takes) - int(takes[-1]) - 1, 1)
    ratios, directions = by_ratio(covariance(features), noise)
    steady = means_of(features @ directions[:, ratios > STEADY], takes)
    longest = steady[takes.bincount().argsort(descending=True, stable=True)[:MOST_TAKES_CLUSTERED]]
    if len(longest) < 2 or ratios[0] < STEADIEST:
        return torch.zeros_like(takes)
    clusters = torch.from_numpy(fcluster(average(longest), math.sqrt(STEADY), "distance")).long() - 1
    centres = means_of(longest, clusters)
    nearest = torch.cdist(steady, centres[centres[:, 0].argsort()]).argmin(1)
    return nearest.unique(return_inverse=True)[1][takes]


def sources_of(features: Tensor, outputs: Tensor, frames: Frames, takes: Tensor, kinds: Tensor) -> Tensor:
    """Mixtures (n, K) of the `features` that drift, each the slowest in what those before do not predict.

    That leaves out their harmonics and products, as in xSFA (Sprekeler et al., 2014). Only the variance within a kind
    counts, but so does the step at a switch, so that a source means the same for every kind. Each must explain
    some of the `outputs` (n, m) of the contrast, or it is slow only by chance.
    """
    is_seen = ~frames.is_held_out
    is_step = is_seen[:-1] & is_seen[1:] & (frames.clips.diff() == 0)
    least = (outputs.diff(dim=0).square().sum(1).median() / 4).clamp(max=LEAST_STEP)
    steps = covariance(features.diff(dim=0)[is_step]) + least * covariance(features)
    switches = features.diff(dim=0)[(takes.diff() != 0) & (frames.clips.diff() == 0)]
    moving = within(features, kinds)
    sources, left = features[:, :0], moving
    while sources.shape[1] < MOST_SOURCES:
        directions = _for_every_kind(*by_ratio(covariance(left[is_seen]), steps), switches)[:, :CANDIDATES]
        candidates = standardised(left @ directions)
        explained = (candidates.T @ outputs / len(outputs)).square().sum(1)
        is_novel = (left @ directions).var(0) > NOVEL * (moving @ directions).var(0)
        is_good = is_novel & (explained > EXPLAINED) & _is_smooth(candidates, frames)
        if not is_good.any():
            break
        sources = torch.cat([sources, standardised(features @ directions[:, is_good][:, :1])], 1)
        left = _unexplained(moving, within(_functions_of(sources), kinds))
    return sources


def _for_every_kind(slowness: Tensor, directions: Tensor, switches: Tensor) -> Tensor:
    """The `directions` (F, F), with the slowest ones mixed so as to jump least at the `switches` (S, F) of kind.

    A figure's walk seen from one side alone is as slow as its walk from all sides, and only the switches tell them
    apart. Those are too few to choose among all the features.
    """
    count = min(int((slowness > ABOUT_AS_SLOW * slowness[0]).sum()), len(switches) // SWITCHES_A_DIRECTION)
    if count < 2:
        return directions
    slowest = directions[:, :count] / slowness[:count].sqrt()
    jumps, turn = torch.linalg.eigh(covariance(switches @ slowest))
    is_uneven = jumps[-1] > UNEVEN_JUMPS * jumps[0]
    return torch.cat([slowest @ turn.float(), directions[:, count:]], 1) if is_uneven else directions


def _is_smooth(sources: Tensor, frames: Frames) -> Tensor:
    """Among held-out frames, since any others can be made to follow one another: (n, K) -> (K,)."""
    is_tested = frames.is_held_out[:-1] & frames.is_held_out[1:] & (frames.clips.diff() == 0)
    by_chance = 3 / is_tested.sum().sqrt()
    return cosine_similarity(sources[:-1][is_tested], sources[1:][is_tested], 0) > by_chance.clamp(min=SMOOTH)


def _functions_of(sources: Tensor) -> Tensor:
    """The `sources` (n, K), the harmonics of their ranks, and the products of their first harmonics."""
    ranks = sources.argsort(dim=0, stable=True).argsort(0) / len(sources)
    harmonics = (math.pi * ranks[:, :, None] * torch.arange(1, HARMONICS + 1)).cos()
    products = harmonics[:, torch.combinations(torch.arange(sources.shape[1])), 0].prod(2)
    return torch.cat([sources, harmonics.flatten(1), products], 1)


def _unexplained(targets: Tensor, predictors: Tensor) -> Tensor:
    """What ridge regression leaves of centred `targets` (n, F)."""
    gram = covariance(predictors).float() + PREDICTION_RIDGE * torch.eye(predictors.shape[1])
    return targets - predictors @ torch.linalg.solve(gram, predictors.T @ targets / len(targets))


def denoised(factor: Tensor, features: Tensor) -> Tensor:
    """A line (n, 1) or a circle (n, 2), as the rest of the video predicts each stretch of it from `features` (n, F).

    The encoder has learned each stretch partly by heart, and those errors do not carry over to the others.
    """
    features, folds = scaled(features), torch.arange(len(factor)) * STRETCHES // len(factor) % FOLDS
    ridge = DENOISING_RIDGE * len(features) * torch.eye(features.shape[1])
    others = [folds != fold for fold in folds.unique()]
    inverses = [(features[rows].T @ features[rows] + ridge).inverse() for rows in others]
    for _ in range(ROUNDS):
        targets = standardised(factor) if factor.shape[1] == 1 else normalize(factor)
        factor, centre = torch.empty_like(targets), targets.mean(0)
        for rows, inverse in zip(others, inverses, strict=True):
            factor[~rows] = centre + features[~rows] @ (inverse @ (features[rows].T @ (targets[rows] - centre)))
    return factor


def mean_squared_steps(features: Tensor) -> Tensor:
    return features.diff(dim=0).square().mean(0)
