"""From slow sources to factors. Sources of about one speed come mixed, and a turn comes as its cosine and its sine."""

from itertools import combinations

import torch
from torch import Tensor
from torch.nn.functional import normalize

from latentune.vae.pairs.sequences.slow import by_ratio, covariance, mean_squared_steps, standardised

STARTS, STEPS, FRAMES_A_STEP = 4, 150, 1000
BINS, REACH = 20, 3.0
#: A correlation counts if it is this many times as large as by chance.
SIGNIFICANT = 4
#: On a circle, at most this share of the steps' length goes towards or away from the middle. For two lines it is 0.6.
RADIAL = 0.42
#: A line repeats a factor if it or its square correlates this much with that factor or its square.
DEPENDENT = 0.45


def factors_of(sources: Tensor, takes: Tensor) -> list[Tensor]:
    """From `sources` (n, K), each factor as a circle's cosine and sine (n, 2) or as a line (n, 1)."""
    is_smooth = takes.diff() == 0
    unmixed = independent(sources, is_smooth)
    factors, lines = _circles_in(unmixed)
    circles, rest = _circles_in(sources)
    # A cosine and a sine are not independent, so unmixing can spoil a circle.
    if min(map(_radial_share, circles), default=1) < min(map(_radial_share, factors), default=1):
        factors, lines = circles, independent(rest, is_smooth)
    for line in lines.T[mean_squared_steps(lines).argsort(), :, None]:
        if not any(_repeats(line, factor) for factor in factors):
            factors.append(line)
    return factors


def _circles_in(sources: Tensor) -> tuple[list[Tensor], Tensor]:
    """The pairs (n, 2) that go round their middle, and the other `sources`."""
    numbers = range(sources.shape[1])
    for pair in combinations(numbers, 2):
        points = sources[:, pair]
        if _radial_share(points) < RADIAL:
            others, rest = _circles_in(sources[:, [number for number in numbers if number not in pair]])
            return [points, *others], rest
    return [], sources


def _radial_share(points: Tensor) -> float:
    return (points.norm(dim=1).diff().abs().sum() / points.diff(dim=0).norm(dim=1).sum()).item()


def _repeats(line: Tensor, factor: Tensor) -> bool:
    powers = (torch.cat([each, each.square()], 1) for each in (line, factor))
    return bool(_correlations(*powers).abs().max() > DEPENDENT)


def _correlations(first: Tensor, second: Tensor) -> Tensor:
    """(n, a) and (n, b) to (a, b), with 0 for one that is not much larger than when they are shifted in time."""
    spectra, others = (torch.fft.rfft(standardised(each).T) for each in (first, second))
    at_each_shift = torch.fft.irfft(spectra[:, None] * others.conj(), len(first)) / len(first)
    correlations, by_chance = at_each_shift[..., 0], at_each_shift.square().mean(-1).sqrt()
    return correlations.where(correlations.abs() > SIGNIFICANT * by_chance, 0)


@torch.enable_grad()
def independent(sources: Tensor, is_smooth: Tensor) -> Tensor:
    """Independent component analysis of `sources` (n, K), by the likelihood of both the values and the steps.

    Steps tell apart factors that differ in speed, and values those that keep within bounds.
    """
    if sources.shape[1] < 2:
        return sources
    slowest_first = by_ratio(covariance(sources), covariance(sources.diff(dim=0)[is_smooth]))[1]
    white = standardised(sources @ slowest_first)
    steps, count = white.diff(dim=0)[is_smooth], white.shape[1]
    starts = torch.cat([torch.eye(count)[None], torch.linalg.qr(torch.randn(STARTS - 1, count, count)).Q])
    matrices = starts.requires_grad_()
    optimiser = torch.optim.Adam([matrices])
    for rate in torch.linspace(0.05, 0, STEPS).tolist():
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        batch = (each[torch.randint(len(each), (FRAMES_A_STEP,))] for each in (white, steps))
        _dependence(matrices, *batch).sum().backward()
        optimiser.step()
    found = matrices.detach()
    return standardised(white @ found[_dependence(found, white, steps).argmin()])


def _dependence(matrices: Tensor, white: Tensor, steps: Tensor) -> Tensor:
    """For each of the `matrices` (S, K, K), the mutual information among values and among Laplacian steps: (S,)."""
    matrices = normalize(matrices, dim=1)
    entropies = _entropy(white @ matrices) + ((steps @ matrices).abs().mean(1) + 1e-6).log()
    return entropies.sum(1) - 2 * matrices.slogdet().logabsdet


def _entropy(values: Tensor) -> Tensor:
    """By a histogram that splits each of the `values` (S, n, K) between two bins, for a gradient: (S, K)."""
    places = ((values / REACH + 1) / 2 * (BINS - 1)).clamp(0, BINS - 1.001)
    below, above = places.long(), places.frac()
    counts = values.new_zeros(len(values), BINS, values.shape[2]).scatter_add(1, below, 1 - above)
    shares = counts.scatter_add(1, below + 1, above) / values.shape[1]
    return -(shares * (shares + 1e-9).log()).sum(1)
