"""A user's own encoder, from items to features. The layer that gives the posterior is ours, as in every network."""

from typing import Any

import torch
from torch import Tensor, nn

from latentune.messages import LatentuneError
from latentune.store.card import how_to_give_encoder
from latentune.vae.config import ModelConfig
from latentune.vae.own.code import OwnCode

RULE = "An encoder is a torch module that turns a batch of items into one tensor of features."


class Contiguous(nn.Module):
    """Images are held channels-last, on which a network's `view` would fail."""

    def forward(self, items: Tensor) -> Tensor:
        return items.clone(memory_format=torch.contiguous_format)


def own_network(config: ModelConfig, given: Any) -> nn.Sequential:
    """Ends in 2d numbers. The name in `config` is only ever shown, and never imported."""
    if given is None:
        raise LatentuneError(how_to_give_encoder(str(config.encoder)))
    code, shape = OwnCode.of(given), config.preprocessing.input_shape
    network = code.made(shape, config.latents)
    if not isinstance(network, nn.Module):
        raise LatentuneError(f"{code.name} gives a {type(network).__name__}. {RULE}")
    network = network.to("cpu", torch.float32).eval()
    try:
        with torch.no_grad():
            features = network(torch.zeros(2, *shape))
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        raise LatentuneError(
            f"{code.name} fails on items of shape {(2, *shape)}: {error}. {RULE} A loss must subclass "
            "latentune.PairObjective or latentune.Objective."
        ) from error
    if not isinstance(features, Tensor) or features.ndim < 2 or len(features) != 2:
        found = f"shape {tuple(features.shape)}" if isinstance(features, Tensor) else f"a {type(features).__name__}"
        raise LatentuneError(
            f"For 2 items, {code.name} gives {found}. {RULE} The layer for the means and variances is added to it. "
            "To keep your own, use latentune.adapt."
        )
    return nn.Sequential(Contiguous(), network, nn.Flatten(), nn.Linear(features[0].numel(), 2 * config.latents))
