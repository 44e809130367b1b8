"""The interface between the training loop and a training method, and the optimisers that a method uses."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from latentune.vae.networks.architectures import Normalised

Parts = dict[str, Tensor]
MUON_RATE = 4  # as a multiple of AdamW's
MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS = 3
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.7750, 2.0315
NEGLIGIBLE = 1e-10  # of a matrix's norm


class Method(nn.Module, ABC):
    """The whole loss lives in `forward`, so that a wrapper such as DistributedDataParallel sees all of it.

    Whatever a method learns or remembers between steps is a parameter or a buffer, so checkpoints hold it.
    On a GPU, `draw` and `forward` are recorded for each plan and then replayed, so only `plan` may decide anything.
    """

    learning_rate: float
    weight_decay = 0.0
    #: Whether every step uses the same parameters, which spares several processes from comparing them.
    fixed_graph = True
    #: Whether Muon's matrix products follow the run's precision. That pays for dense layers, whose matrices are large.
    muon_in_bf16 = False
    may_be_recorded = True

    def plan(self, progress: float) -> Hashable:
        """Does any work that is due, and decides the next batch's form, given the fraction of the run that is done."""
        return None

    @abstractmethod
    def draw(self, plan: Any, progress: Tensor) -> Any:
        """The next batch, as a tensor or a tuple of them."""

    @abstractmethod
    def forward(self, batch: Any) -> tuple[Tensor, Parts]:
        """The loss, and the named scalars that are worth watching."""

    def batch_at(self, progress: float) -> Any:
        return self.draw(self.plan(progress), torch.full((), float(progress), device=next(self.parameters()).device))

    def optimisers(self, learning_rate: float) -> list[Optimizer]:
        """The optimisers, which all take their step after the same backward pass."""
        return optimisers_for(self, learning_rate, self.weight_decay)


def optimisers_for(module: nn.Module, learning_rate: float, weight_decay: float = 0.0, **adam: Any) -> list[Optimizer]:
    """AdamW, and Muon for the layers that batch normalisation follows."""
    kernels = [kernel for part in module.modules() for kernel in _scale_free_kernels(part)]
    rest = [parameter for parameter in module.parameters() if not any(parameter is kernel for kernel in kernels)]
    groups = [
        {"params": [parameter for parameter in rest if parameter.ndim in (2, 4)], "weight_decay": weight_decay},
        # Decay would pull biases, scales and the temperature towards values that mean nothing.
        {"params": [parameter for parameter in rest if parameter.ndim not in (2, 4)], "weight_decay": 0.0},
    ]
    adamw = AdamW(groups, learning_rate, fused=True, **adam)
    return [adamw, Muon(kernels, MUON_RATE * learning_rate)] if kernels else [adamw]


def _scale_free_kernels(module: nn.Module) -> list[Tensor]:
    """The first layer's filters are too small to be orthogonal, so it is left to AdamW."""
    if not isinstance(module, Normalised):
        return []
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    return [layer.weight for layer in layers if layer.bias is None][1:]


class Muon(Optimizer):
    """Muon (Jordan et al., 2024) steps along the orthogonalised momentum, so weak directions learn as fast as strong.

    Each kernel keeps its norm, and `lr` is the step relative to it. PyTorch's own Muon takes only matrices,
    and always computes in bf16, which most processors emulate slowly.
    """

    def __init__(self, kernels: Iterable[Tensor], lr: float) -> None:
        super().__init__(kernels, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is None:
                    continue
                if not self.state[kernel]:
                    self.state[kernel]["momentum"] = torch.zeros_like(kernel)
                momentum = self.state[kernel]["momentum"]
                torch.add(kernel.grad, momentum, alpha=MOMENTUM, out=momentum)
                ahead = kernel.grad.add(momentum, alpha=MOMENTUM).movedim(1, -1)
                direction = orthogonalised(ahead.flatten(1)).reshape(ahead.shape).movedim(-1, 1)
                norm = kernel.norm()
                kernel.addcmul_(direction, norm * group["lr"], value=-(len(kernel) ** -0.5))
                kernel.mul_(norm / kernel.norm())


def orthogonalised(matrix: Tensor) -> Tensor:
    """(rows, columns) with the same singular vectors, and singular values raised towards 1."""
    if len(matrix) > matrix.shape[1]:  # the other way round, the products are smaller
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-20)
    # A dead channel's momentum fades into subnormal numbers, on which Intel's processors are many times slower.
    matrix = matrix.where(matrix.abs() > NEGLIGIBLE, 0)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
