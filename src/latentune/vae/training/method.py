"""The interface between the training loop and a training method."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

from latentune.vae.training.optimisers import optimisers_for

Parts = dict[str, Tensor]


class Method(nn.Module, ABC):
    """The whole loss lives in `forward`, so that a wrapper such as DistributedDataParallel sees all of it.

    Whatever a method learns or remembers between steps is a parameter or a buffer, so checkpoints hold it.
    """

    learning_rate: float
    weight_decay = 0.0
    #: Whether every step uses the same parameters, which spares several processes from comparing them.
    fixed_graph = True

    @abstractmethod
    def draw(self, progress: float) -> Any:
        """The next batch, given the fraction of the run that is done."""

    @abstractmethod
    def forward(self, batch: Any) -> tuple[Tensor, Parts]:
        """The loss, and the named scalars that are worth watching."""

    def optimisers(self, learning_rate: float) -> list[Optimizer]:
        """The optimisers, which all take their step after the same backward pass."""
        return optimisers_for(self, learning_rate, self.weight_decay)
