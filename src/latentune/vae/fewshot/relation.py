"""Relation Networks (Sung et al., 2018): a learned function scores a query's mean (d,) against a set's."""

import torch
from torch import Tensor, nn

from latentune.distributions import Gaussian, full_precision
from latentune.distributions.similarity import in_blocks
from latentune.vae.config import HeadConfig
from latentune.vae.fewshot.episodic import Episodic
from latentune.vae.networks import ComparisonHead


class RelationHead(ComparisonHead):
    """It is shown the means' differences and products, which it would otherwise spend its budget learning."""

    kind = "relation"

    def __init__(self, config: HeadConfig, latents: int) -> None:
        super().__init__(config, latents)
        self.relation = nn.Sequential(nn.Linear(2 * latents, 64), nn.ReLU(), nn.Linear(64, 1, bias=False))

    def _compare(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        with full_precision(queries.mean):
            return in_blocks(self._relate, queries, prototypes)

    def _relate(self, p: Gaussian, q: Gaussian) -> Tensor:
        return self.relation(torch.cat([(p.mean - q.mean).abs(), p.mean * q.mean], -1))[..., 0]


class RelationNetwork(Episodic):
    head_type = RelationHead
    similarity = "med"
