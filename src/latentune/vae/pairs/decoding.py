"""The default method's last stage: a decoder for the groups of axes, and other axes for what those leave out."""

from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from latentune.distributions import Gaussian
from latentune.vae.pairs.adaptive import Adaptive, Batch
from latentune.vae.training.method import MUON_RATE, Muon, Parts

#: For this share of the stage the decoder reads only the groups. Otherwise other axes would learn the factors again.
HEAD_START = 0.5
#: As a multiple of the encoder's learning rate. With inputs that are right from the start, it can take large steps.
DECODER_RATE = 5


class GroupsAlone(NamedTuple):
    items: Tensor  # (2n, *input_shape)


class Decoding(Adaptive):
    """The paper's loss, after a head start in which the other axes are drawn from the prior."""

    fixed_graph = False
    muon_in_bf16 = True

    def plan(self, progress: float) -> bool:
        return progress < HEAD_START

    def draw(self, is_head_start: bool, progress: Tensor) -> Batch | GroupsAlone:  # type: ignore[override]
        batch = super().draw(None, progress)
        return GroupsAlone(batch.items) if is_head_start else batch

    def forward(self, batch: Batch | GroupsAlone) -> tuple[Tensor, Parts]:
        if isinstance(batch, Batch):
            return super().forward(batch)
        encoder = self.vae.encoder
        assert encoder.factors is not None
        groups = encoder.factors(encoder.centred(batch.items))
        zeros = groups.mean.new_zeros(len(batch.items), self.vae.latents - groups.shape[1])
        posteriors = Gaussian.cat([groups, Gaussian(zeros, zeros + 1)], -1)
        return self.loss(posteriors.map(lambda t: t.unflatten(0, (2, -1))), Batch(batch.items, None, zeros.sum()))

    def optimisers(self, learning_rate: float) -> list[Optimizer]:
        """Muon trains the decoder's inner layers, in about a fifth of the steps that AdamW takes."""
        if not isinstance(self.vae.decoder, nn.Sequential):  # an imported network
            return super().optimisers(learning_rate)
        layers = [layer for layer in self.vae.decoder if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d)]
        kernels = [layer.weight for layer in layers[:-1]]
        decoding = [*self.vae.decoder.parameters(), *self.vae.likelihood.parameters()]
        rest = [parameter for parameter in decoding if not any(parameter is kernel for kernel in kernels)]
        rate = DECODER_RATE * learning_rate
        groups: list[dict[str, Any]] = [
            {"params": rest, "lr": rate},
            {"params": list(self.vae.encoder.network.parameters())},
        ]
        return [AdamW(groups, learning_rate, weight_decay=0, fused=True), Muon(kernels, MUON_RATE * rate)]
