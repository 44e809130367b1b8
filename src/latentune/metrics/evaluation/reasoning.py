"""Abstract reasoning (van Steenkiste et al., 2019): complete a 3×3 panel whose rows keep some factors constant."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from latentune.data.sampling import FactorGrid
from latentune.vae.training.loop import train
from latentune.vae.training.method import Method, Parts
from latentune.vae.training.settings import Training

CANDIDATES = 6
PUZZLES_A_STEP = 32
PUZZLES_TESTED = 2000
WIDTH = 64


def draw_puzzles(sizes: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Factors (count, 8 + 6, K): the cells that are shown, then the candidates, of which the first is right."""
    cells = random.integers(sizes, size=(count, 3, 3, len(sizes)))
    rank = random.random((count, len(sizes))).argsort(1)
    ruled = rank < random.integers(1, min(3, len(sizes)) + 1, (count, 1))
    cells = np.where(ruled[:, None, None], cells[:, :, :1], cells).reshape(count, 9, -1)
    shape = (count, CANDIDATES - 1, len(sizes))
    # A wrong candidate breaks one rule, so no other cue gives it away.
    broken = rank[:, None] == random.integers(ruled.sum(1)[:, None, None], size=(*shape[:2], 1))
    wrong = np.where(ruled[:, None], cells[:, 8:], random.integers(sizes, size=shape))
    wrong = (wrong + broken * random.integers(1, sizes, shape)) % sizes
    return np.concatenate([cells, wrong], 1)


class Reasoner(Method):
    """A relation network: sums a learned function over pairs of cells in a row, and scores each candidate."""

    learning_rate = 5e-3

    def __init__(self, codes: Tensor, grid: FactorGrid) -> None:
        super().__init__()
        self.codes, self.grid = (codes - codes.mean(0)) / codes.std(0).max().clamp(min=1e-9), grid
        self.relate = nn.Sequential(nn.Linear(2 * codes.shape[1], WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.score = nn.Sequential(nn.Linear(2 * WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, 1))

    def draw(self, progress: float, count: int = PUZZLES_A_STEP) -> Tensor:
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        return self.codes[self.grid.rows(draw_puzzles(self.grid.sizes, count, random))]

    def _related(self, a: Tensor, b: Tensor) -> Tensor:
        return self.relate(torch.cat([(a - b).abs(), (a + b) / 2], -1))

    def forward(self, batch: Tensor) -> tuple[Tensor, Parts]:
        """`batch` is (n, 14, d)."""
        rules = self._related(batch[:, [0, 0, 1, 3, 3, 4, 6]], batch[:, [1, 2, 2, 4, 5, 5, 7]]).mean(1, keepdim=True)
        fits = self._related(batch[:, 8:, None], batch[:, None, 6:8]).mean(2)
        logits = self.score(torch.cat([rules.expand_as(fits), fits], -1))[..., 0]
        right = (logits[:, 0] > logits[:, 1:].amax(1)).float().mean()
        return cross_entropy(logits, logits.new_zeros(len(logits), dtype=torch.long)), {"accuracy": right}


def reasoning_accuracy(codes: Tensor, grid: FactorGrid, steps: int, seed: int) -> dict[str, Any]:
    """Every puzzle is new, so accuracy during training is accuracy on unseen puzzles. Chance is 1/6."""
    reasoner = Reasoner(codes, grid)
    run = Training(steps=steps, seed=seed, precision="fp32")
    curves = train(reasoner, run, torch.device("cpu"), "Abstract reasoning").curves
    with torch.no_grad():
        final = reasoner(reasoner.draw(1, PUZZLES_TESTED))[1]["accuracy"].item()
    parts = np.array_split(np.array([curves["step"], curves["accuracy"]]).T, min(8, len(curves["step"])))
    by_step = {str(int(part[-1, 0])): round(float(part[:, 1].mean()), 4) for part in parts}
    return {"reasoning_accuracy": final, "reasoning_accuracy_by_step": by_step}
