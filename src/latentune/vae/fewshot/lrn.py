"""The Latent Reasoning Network (thesis 3), with the thesis's equation numbers.

A network turns a set's posteriors (S, d) into one Gaussian, and a query is scored against that by the Bayes factor.
Each term of the loss takes an episode compared all against all, and gives one loss a query: (..., K, S).
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from latentune.distributions import Gaussian, full_precision, sampled_log_bayes_factor
from latentune.vae.config import HeadConfig
from latentune.vae.fewshot.episodic import Episodic, Scored, Term, Variant, cross_entropy
from latentune.vae.networks import ComparisonHead, bounded_variance


class ReasoningHead(ComparisonHead):
    """The reasoning network of thesis 3.1: a set of any size to one Gaussian, scored by the Bayes factor.

    One permutation-equivariant layer (Deep Sets) is pooled into a correction of the barycentre. The
    correction starts at zero, so training starts from a rule that already works.
    """

    kind = "reasoning"

    def __init__(self, config: HeadConfig, latents: int) -> None:
        super().__init__(config, latents)
        hidden = 4 * latents
        self.each = nn.Linear(2 * latents, hidden)
        self.all = nn.Linear(2 * latents + 1, hidden, bias=False)
        self.correction = nn.Linear(hidden, 2 * latents)
        nn.init.zeros_(self.correction.weight)
        nn.init.zeros_(self.correction.bias)

    def summarise(self, sets: Gaussian) -> Gaussian:
        return Gaussian.cat([self._reason(view) for view in self._views(sets)], -1)

    def _reason(self, sets: Gaussian) -> Gaussian:
        with full_precision(sets.mean):
            members = torch.cat([sets.mean, sets.variance.sqrt()], -1)
            pooled = members.mean(-2, keepdim=True)
            smallness = torch.full_like(pooled[..., :1], 1 / members.shape[-2])
            hidden = (self.each(members) + self.all(torch.cat([pooled, smallness], -1))).relu()
            shift, widening = self.correction(hidden.mean(-2, keepdim=True)).chunk(2, -1)
        centre = super().summarise(sets)
        return Gaussian(centre.mean + shift, bounded_variance(centre.variance.logit(1e-6) + widening))

    def _compare(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        draws = self.config.monte_carlo
        if draws is None:
            return super()._compare(queries, prototypes)
        if self.training:
            noise = queries.mean.new_empty(draws, queries.shape[-1]).normal_()
        else:  # fixed draws, so that a model always gives one answer
            noise = torch.randn(draws, queries.shape[-1], generator=torch.Generator().manual_seed(0)).to(queries.mean)
        parts = [queries[..., i : i + 64, :] for i in range(0, queries.shape[-2], 64)]
        return torch.cat([sampled_log_bayes_factor(part, prototypes, noise) for part in parts], -2)


def _squared_distances(scored: Scored, others: Tensor) -> Tensor:
    """The margin Δ from each query to `others` (..., M, d), without gradient: (..., K, S, M)."""
    queries = scored.query_means.detach()
    return torch.cdist(queries.flatten(-3, -2), others.detach()).square().unflatten(-2, queries.shape[-3:-1])


def query_margin(scored: Scored) -> Tensor:
    """Equation 3.5."""
    gaps = scored.intruder_gaps()
    margins = _squared_distances(scored, scored.query_means.flatten(-3, -2)).reshape(gaps.shape)
    return scored.over_intruders((gaps + margins).relu())


def set_margin(scored: Scored) -> Tensor:
    """Equation 3.7."""
    return scored.over_other_sets((scored.set_gaps() + _squared_distances(scored, scored.set_means)).relu())


def query_binary(scored: Scored) -> Tensor:
    """Equation 3.9."""
    return scored.over_intruders(softplus(scored.intruder_gaps()))


def set_binary(scored: Scored) -> Tensor:
    """Equation 3.10."""
    return scored.over_other_sets(softplus(scored.set_gaps()))


def query_multiway(scored: Scored) -> Tensor:
    """Equation 3.12."""
    rivals = scored.intruders.masked_fill(scored.same_class()[..., None], -torch.inf).logsumexp(-2)
    return softplus(rivals[..., None, :] - scored.right[..., None]).mean(-1)


#: A loss's terms are averaged. A second term is the classification term of thesis 3.4.1.
LOSSES: dict[str, tuple[Term, ...]] = {
    "margin": (query_margin,),
    "margin2": (query_margin, set_margin),
    "binary": (query_binary, set_binary),
    "multiway": (query_multiway, cross_entropy),
}


class LRN(Episodic):
    flags = ("--loss", "--no-classification-term", "--monte-carlo")
    head_type = ReasoningHead
    weighs_elbo = True
    varied_sets = True
    similarity = "lvbf"

    @staticmethod
    def terms_of(variant: Variant) -> tuple[Term, ...]:
        terms = LOSSES[variant.loss or "multiway"]
        return terms if variant.classification_term else terms[:1]
