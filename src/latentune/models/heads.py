"""Comparison heads: how a model scores a query against a set of examples."""

import torch
from torch import Tensor, nn

from latentune.distributions import Gaussian, barycentre, pairwise, sampled_log_bayes_factor
from latentune.distributions.gaussian import full_precision
from latentune.distributions.similarity import in_blocks
from latentune.models.config import HeadConfig
from latentune.models.encoder import bounded_variance


def _capped(posteriors: Gaussian) -> Gaussian:
    """An imported model's variances may pass 1, where the Bayes factor can diverge."""
    return Gaussian(posteriors.mean, posteriors.variance.clamp(max=1))


class BarycentreHead(nn.Module):
    """Compares a query with the set's barycentre (thesis 4.2). The other heads each change one part of it.

    In place of d latents, each method also takes the posteriors of several views of an item, side by side.
    """

    def __init__(self, config: HeadConfig, latents: int) -> None:
        super().__init__()
        self.config, self.latents = config, latents
        self.log_temperature = nn.Parameter(torch.zeros(()))

    def summarise(self, sets: Gaussian) -> Gaussian:
        """What is kept of each set: (..., S, d) -> (..., P, d)."""
        return barycentre(_capped(sets))[..., None, :]

    def compare(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        """Likeness before the temperature, averaged over the views: (..., Q, d), (..., R, d) -> (..., Q, R)."""
        each = list(map(self._compare, self._views(queries), self._views(prototypes)))
        return torch.stack(each).mean(0) if len(each) > 1 else each[0]

    def _views(self, posteriors: Gaussian) -> list[Gaussian]:
        posteriors = _capped(posteriors)
        return [posteriors[..., at : at + self.latents] for at in range(0, posteriors.shape[-1], self.latents)]

    def _compare(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        if self.config.similarity == "bc":
            # BC itself underflows; its d-th root ranks alike and keeps a gradient.
            return (pairwise("logbc", queries, prototypes) / queries.shape[-1]).exp()
        return pairwise(self.config.similarity, queries, prototypes)

    def logits(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        return self.compare(queries, prototypes) * (-self.log_temperature).exp()

    def likeness(self, queries: Gaussian, kept: Gaussian) -> Tensor:
        """To one set's summary, in the units of `compare`: (Q, d), (P, d) -> (Q,)."""
        return self.logits(queries, kept).logsumexp(-1) * self.log_temperature.exp()

    def forward(self, queries: Gaussian, sets: Gaussian) -> Tensor:
        """Logits of each query for each set: (..., Q, d), (..., K, S, d) -> (..., Q, K)."""
        prototypes = self.summarise(sets)
        logits = self.logits(queries, prototypes.map(lambda t: t.flatten(-3, -2)))
        return logits.unflatten(-1, prototypes.shape[-3:-1]).logsumexp(-1)


class ReasoningHead(BarycentreHead):
    """The reasoning network of thesis 3.1: a set of any size to one Gaussian, scored by the Bayes factor.

    One permutation-equivariant layer (Deep Sets) is pooled into a correction of the barycentre. The
    correction starts at zero, so training starts from a rule that already works.
    """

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
        # Outside training the draws are fixed, so that a model always gives one answer.
        generator = None if self.training else torch.Generator().manual_seed(0)
        noise = torch.randn(draws, queries.shape[-1], generator=generator).to(queries.mean)
        parts = [queries[..., i : i + 64, :] for i in range(0, queries.shape[-2], 64)]
        return torch.cat([sampled_log_bayes_factor(part, prototypes, noise) for part in parts], -2)


class MatchingHead(BarycentreHead):
    """Matching Networks (Vinyals et al., 2016): attention over every example, summed within a class."""

    def summarise(self, sets: Gaussian) -> Gaussian:
        return sets


class RelationHead(BarycentreHead):
    """Relation Networks (Sung et al., 2018): a learned function of a query's and a set's means.

    It is shown their differences and products, which it would otherwise spend its budget learning.
    """

    def __init__(self, config: HeadConfig, latents: int) -> None:
        super().__init__(config, latents)
        self.relation = nn.Sequential(nn.Linear(2 * latents, 64), nn.ReLU(), nn.Linear(64, 1, bias=False))

    def _compare(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        with full_precision(queries.mean):
            return in_blocks(self._relate, queries, prototypes)

    def _relate(self, p: Gaussian, q: Gaussian) -> Tensor:
        return self.relation(torch.cat([(p.mean - q.mean).abs(), p.mean * q.mean], -1))[..., 0]


HEADS: dict[str, type[BarycentreHead]] = {
    "barycentre": BarycentreHead,
    "reasoning": ReasoningHead,
    "matching": MatchingHead,
    "relation": RelationHead,
}
