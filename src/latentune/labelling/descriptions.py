"""The ways in which a model describes items to a committee."""

import torch
from torch import Tensor

from latentune.data.images.measures import measure
from latentune.labelling.recipes import INPUTS, LEARNED, MEASURES, MIRRORED
from latentune.vae.config import ModelConfig
from latentune.vae.networks.encoder import Encoder


def descriptions_of(items: Tensor, encoder: Encoder, config: ModelConfig) -> dict[str, Tensor]:
    """From `items` (n, *input_shape) to values (n, D), by the name of their space."""

    def learned(items: Tensor) -> Tensor:
        if config.learned_views and not (config.is_fine_tuned or config.origin):
            return encoder.features(items)  # the layer before the latents has lost less to the views
        return encoder.in_views(items, config.views).mean

    features = learned(items)
    if config.preprocessing.kind != "image":
        return {INPUTS: items.flatten(1), LEARNED: features}
    described = {LEARNED: features, MEASURES: torch.cat(list(measure(items).values()), 1)}
    if config.pretraining.get("augment") == "photos":
        described[MIRRORED] = features + learned(items.flip(-1))
    return described
