"""Random batches of pairs. Every loss draws them in this way, so under one seed all see the same ones."""

import torch
from torch import Tensor

from latentune.preprocessing.inputs import Inputs, sent
from latentune.vae.pairs.pairing import Pairs


class PairBatches:
    def __init__(self, inputs: Inputs, pairs: Pairs, batch_size: int) -> None:
        self.inputs, self._count = inputs, batch_size // 2
        self._positions = torch.from_numpy(pairs.positions).to(inputs.drawn_on)
        self._k = None if pairs.changed is None else torch.from_numpy(pairs.changed).to(inputs.drawn_on)

    def draw(self) -> tuple[Tensor, Tensor | None]:
        """Every pair's first item and then every second, (2n, *input_shape), and k (n,) if it is known."""
        rows = torch.randint(len(self._positions), (self._count,), device=self.inputs.drawn_on)
        # In either order, since the one-way KL treats the two items differently.
        first = torch.randint_like(rows, 2)
        items = self.inputs[self._positions[rows, torch.stack([first, 1 - first])].flatten()]
        return items, None if self._k is None else sent(self._k[rows], items.device)
