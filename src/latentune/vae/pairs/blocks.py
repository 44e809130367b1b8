"""Splitting an encoder's features into blocks that each change only when one factor does.

A block is a few linear functions of the features. It counts as changed within a pair if it moves by more than about 1.
The blocks must tell an item's partner from other items by how many of them stood still, and they pay for each change
within a true pair. A block that mixed two factors would change twice as often, so each settles on one.
"""

from collections.abc import Callable

import torch
from scipy.cluster.hierarchy import average, fcluster
from scipy.spatial.distance import squareform
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from latentune.vae.networks.factors import BLOCK_SIZE
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.pairs.contrast import Contrast

SLOW_FEATURES = 128
SMALL_BLOCKS, SMALL_SIZE = 16, 3
FITS, STEPS_A_FIT, PAIRS_A_STEP = 3, 800, 128
#: Of a change within a true pair. If much lower, blocks mix factors. If much higher, a faint one is lost.
PRICE = 0.3
#: Without this, a block could move by less than 1 and make up for it with a large weight.
PRICE_OF_WEIGHT = 0.03
#: Slow features that correlate this much across pairs follow what the pairs always share, and get blocks of their own.
STEADY, STEADY_BLOCKS = 0.95, 3
#: Blocks whose changes correlate this much follow one factor. Before tuning, a block may still hold parts of two.
TOGETHER_AT_FIRST, TOGETHER = 0.55, 0.3
#: A block is steady if it changes in fewer of the pairs than this, and faint if between fewer of any two items.
RARELY, FAINT = 0.02, 0.15
RIDGE = 0.01
#: On held-out pairs a factor changes at most this often, relative to items that are paired at random,
SHARED = 0.9
#: and where it does not, its median change is under this. Blocks that were learned by heart move more.
STILL = 0.07


def changes(first: Tensor, second: Tensor) -> Tensor:
    """From 0 for a block that stood still towards 1 for one that changed: (..., size) twice -> (...)."""
    squared = (first - second).square().sum(-1)
    return squared / (1 + squared)


def _rates(blocks: Tensor) -> tuple[Tensor, Tensor]:
    """How often each of the `blocks` (2, P, B, size) changes within pairs, and between unrelated items: each (B,)."""
    first, second = blocks
    within, by_chance = changes(first, second), changes(first, second.roll(len(second) // 2, 0))
    return (within > 0.5).float().mean(0), (by_chance > 0.5).float().mean(0)


def holding_up(blocks: Tensor, weights: Tensor) -> list[int]:
    """Those of the `blocks` (2, P, G, size) of held-out pairs that behave as a factor does, the weightiest first."""
    (within, by_chance), changed = _rates(blocks), changes(*blocks)
    is_shared = (within < SHARED * by_chance) & (by_chance > FAINT)
    is_still = changed.where(changed < 0.5, torch.nan).nanmedian(0).values < STILL
    return [number for number in weights.argsort(descending=True).tolist() if is_shared[number] and is_still[number]]


def block_loss(blocks: Tensor, weights: Tensor) -> Tensor:
    """Of `blocks` (2n, B, size), with every pair's first item before every second, and their `weights` (B,)."""
    first, second = blocks.transpose(0, 1).chunk(2, 1)
    first_norm, second_norm = first.square().sum(-1, keepdim=True), second.square().sum(-1, keepdim=True)
    ones = torch.ones_like(first_norm)
    # 1 + the squared distance, for every two items, as one product. Rounding may leave it under 1.
    apart = torch.cat([-2 * first, first_norm + 1, ones], -1) @ torch.cat([second, ones, second_norm], -1).mT
    stillness = (weights @ apart.clamp(min=1).reciprocal().flatten(1)).view(apart.shape[1:])
    partners = torch.arange(len(stillness), device=blocks.device)
    matching = (cross_entropy(stillness, partners) + cross_entropy(stillness.T, partners)) / 2
    changed = weights.sum() - stillness.diagonal().mean()
    return matching + PRICE * changed + PRICE_OF_WEIGHT * weights.sum()


def mean_block_loss(blocks: Tensor, weights: Tensor) -> float:
    """Of pairs of `blocks` (2, P, B, size), in batches of the usual size."""
    batches = blocks.tensor_split(max(blocks.shape[1] // PAIRS_A_STEP, 1), 1)
    return torch.stack([block_loss(batch.flatten(0, 1), weights) for batch in batches]).mean().item()


def slow_directions(features: Tensor) -> tuple[Tensor, Tensor]:
    """Slow feature analysis (Wiskott and Sejnowski, 2002) of centred `features` (2, P, F) of pairs.

    Gives directions (F, m) of unit variance, the slowest first, and each one's correlation across the pairs (m,).
    """
    every, change = features.flatten(0, 1), features[0] - features[1]
    covariance, of_changes = ((each.T @ each).double() / len(every) for each in (every, change))
    # With few pairs for so many features, some faint direction would be slow by chance.
    whitening = torch.linalg.cholesky(_ridged(of_changes, covariance, len(covariance) / len(change))).inverse()
    ratios, turn = (each.flip(-1) for each in torch.linalg.eigh(whitening @ covariance @ whitening.T))
    ratios = ratios.clamp(min=1 + 1e-6)
    return (whitening.T @ turn * ratios.rsqrt()).float(), (1 - 1 / ratios).float()


def _ridged(matrix: Tensor, covariance: Tensor, ridge: float) -> Tensor:
    return matrix + (ridge * covariance.diagonal().mean() + 1e-12) * torch.eye(len(matrix))


def find_blocks(features: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """From centred `features` (2, P, F) of pairs, a block (2, P, G, BLOCK_SIZE) and a weight (G,) for each factor.

    A function of one factor changes in fewer pairs than a function of two, so the blocks are sought among slow ones.
    If the encoder had few `steps`, so do the fits, so that a short run stays short.
    """
    directions, correlations = (each[..., :SLOW_FEATURES] for each in slow_directions(features))
    slow = features @ (directions * (correlations / correlations[0]).square())
    is_steady = correlations > STEADY
    allowed = is_steady[:, None] == (torch.arange(SMALL_BLOCKS) < STEADY_BLOCKS * is_steady.any())
    tries = [_fitted(slow, allowed.repeat_interleave(SMALL_SIZE, 1), min(4 * steps, STEPS_A_FIT)) for _ in range(FITS)]
    small, weights = min(tries, key=lambda fitted: mean_block_loss(*fitted))
    matrix, weights = merging(small, weights, TOGETHER_AT_FIRST)
    return (small.flatten(2) @ matrix).unflatten(-1, (-1, BLOCK_SIZE)), weights


@torch.enable_grad()
def _fitted(slow: Tensor, allowed: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Small blocks (2, P, SMALL_BLOCKS, SMALL_SIZE) of the `slow` features (2, P, m), and their weights.

    `allowed` (m, SMALL_BLOCKS × SMALL_SIZE) says which features each of the blocks' numbers may read.
    """
    scale = 0.3 / (slow[0].square().mean(0).sum() * SMALL_SIZE).sqrt()
    matrix = (scale * torch.randn(slow.shape[-1], SMALL_BLOCKS * SMALL_SIZE)).requires_grad_()
    log_weights = torch.full((SMALL_BLOCKS,), 2.0).log().requires_grad_()
    optimiser = torch.optim.Adam([matrix, log_weights], 0.02, betas=(0.9, 0.99), fused=True)
    for rows in torch.randint(slow.shape[1], (steps, min(PAIRS_A_STEP, slow.shape[1]))):
        optimiser.zero_grad()
        blocks = (slow[:, rows] @ (matrix * allowed)).view(-1, SMALL_BLOCKS, SMALL_SIZE)
        block_loss(blocks, log_weights.exp()).backward()
        optimiser.step()
    fitted = slow @ (matrix.detach() * allowed)
    return fitted.unflatten(-1, (SMALL_BLOCKS, SMALL_SIZE)), log_weights.detach().exp()


def merging(blocks: Tensor, weights: Tensor, together: float = TOGETHER) -> tuple[Tensor, Tensor]:
    """Joins the `blocks` (2, P, B, size) that change in the same pairs.

    Gives the map (B × size, G × BLOCK_SIZE) from them to a block for each factor, and those blocks' weights (G,).
    """
    within, by_chance = _rates(blocks)
    is_steady = (within < RARELY) & (by_chance > FAINT)
    correlations = changes(*blocks).T.corrcoef().view(len(weights), -1).nan_to_num()
    correlations[is_steady] = is_steady.float()
    correlations[:, is_steady] = is_steady.float()[:, None]
    distances = squareform((1 - correlations).clamp(min=0).numpy(), checks=False)
    factor_of = torch.tensor(fcluster(average(distances), 1 - together, "distance") if len(weights) > 1 else [1])
    members = factor_of == factor_of.unique()[:, None]
    shares = (members * weights / (members * weights).sum(1, keepdim=True)).repeat_interleave(blocks.shape[-1], 1)
    centred = (blocks - blocks.mean((0, 1))).flatten(2)
    freeing = _without_steady(centred, is_steady.repeat_interleave(blocks.shape[-1]))
    joinings = [_principal(centred[0], freeing * own.sqrt()) for own in shares]
    return torch.cat(joinings, 1), (members * weights).sum(1)


def _without_steady(values: Tensor, is_steady: Tensor) -> Tensor:
    """The map (m, m) that takes from the other `values` (2, P, m) whatever the steady ones predict of them.

    What pairs always share, such as an object's identity, costs nothing in any block, and so creeps into them all.
    """
    first, second = values[..., is_steady]
    noise = (first - second).T @ (first - second)  # so that a faint copy of a factor is not taken for a steady one
    gram = first.T @ first + noise / RARELY / 2 + torch.eye(first.shape[1])
    matrix = torch.eye(len(is_steady))
    matrix[is_steady] -= torch.linalg.solve(gram, first.T @ values[0]) * ~is_steady
    return matrix


def _principal(values: Tensor, matrix: Tensor) -> Tensor:
    """The map (m, BLOCK_SIZE) from centred `values` (n, m) to the principal components of `values @ matrix`."""
    mapped = (values @ matrix).double()
    return matrix @ torch.linalg.eigh(mapped.T @ mapped).eigenvectors.flip(1)[:, :BLOCK_SIZE].float()


@torch.no_grad()
def layer_for(blocks: Tensor, features: Tensor) -> nn.Linear:
    """The layer that best turns `features` (n, F) into `blocks` (n, G, BLOCK_SIZE), by ridge regression."""
    centre = features.mean(0)
    centred = features - centre
    covariance = centred.T @ centred
    weight = torch.linalg.solve(_ridged(covariance, covariance, RIDGE), centred.T @ blocks.flatten(1)).T
    layer = nn.Linear(*weight.T.shape)
    layer.weight.copy_(weight + 0.002 * torch.randn_like(weight))  # a row of zeros would get no gradient
    layer.bias.copy_(-layer.weight @ centre)
    return layer


class BlockContrast(Contrast):
    """Trains the whole network on the blocks' loss, with one block a factor."""

    learning_rate = 3e-3

    def __init__(
        self, network: nn.Sequential, batches: PairBatches, centred: Callable[[Tensor], Tensor], weights: Tensor
    ) -> None:
        super().__init__(network, batches, centred)
        self.log_weights = nn.Parameter(weights.log())

    def loss(self, outputs: Tensor) -> Tensor:
        return block_loss(outputs.unflatten(1, (-1, BLOCK_SIZE)), self.log_weights.exp())
