"""Drawing training episodes from classes of any size."""

import torch
from torch import Tensor


class Classes:
    """The members of each class, from `labels` (N,) in which -1 belongs to none."""

    def __init__(self, labels: Tensor, count: int) -> None:
        self.sizes = torch.bincount(labels + 1, minlength=count + 1)[1:]
        self._members = labels.argsort(stable=True)[len(labels) - int(self.sizes.sum()) :]
        self._starts = self.sizes.cumsum(0) - self.sizes

    def draw(self, classes: Tensor, count: int) -> Tensor:
        """Positions (K, count) of random members of `classes` (K,). None repeats until all are used."""
        sizes = self.sizes[classes, None]
        taken = torch.empty(len(classes), 0, dtype=torch.long)
        for slot in range(min(count, int(sizes.max()))):
            # A rank among the members still free, moved past those taken: no shuffle of a large class.
            rank = (torch.rand(len(classes), 1, dtype=torch.float64) * (sizes - slot).clamp(min=0)).long()
            for earlier in taken.sort(1).values.split(1, dim=1) if slot else ():
                rank += rank >= earlier
            taken = torch.cat([taken, rank], 1)
        return self._members[self._starts[classes, None] + taken.gather(1, torch.arange(count) % sizes)]

    def halves(self, classes: Tensor, shots: int) -> Tensor:
        """Two sets of `shots` items from each of `classes` (K,): positions (2, K, shots).

        The two never share an item, except in a class of one. A set repeats items when its class is short
        of them, and augmentation then makes the copies differ.
        """
        drawn = self.draw(classes, 2 * shots)
        sizes = self.sizes[classes, None]
        slots = torch.arange(shots)
        first = 2 * (slots % ((sizes + 1) // 2))
        second = 2 * (slots % (sizes // 2).clamp(min=1)) + 1
        return torch.stack([drawn.gather(1, first), drawn.gather(1, second)])
