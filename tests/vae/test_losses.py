"""The vectorised losses against the thesis's equations, written out as loops."""

import math
from statistics import fmean

import pytest
import torch

from latentune.vae.fewshot import lrn
from latentune.vae.fewshot.episodic import Scored

K, S = 4, 3


def by_the_book(name, scored, k, s):
    """The loss of query s of class k. `score(k, s, c)` is its Bayes factor against the set of class c."""

    def score(k, s, c):
        return math.exp(scored.logits[k, s, c])

    def hinge(wrong, other_mean):
        margin = math.dist(scored.query_means[k, s].tolist(), other_mean.tolist()) ** 2
        return max(math.log(wrong) - math.log(right) + margin, 0)

    def log_loss(wrong):
        return -math.log(right / (right + wrong))

    right, others, slots = score(k, s, k), [c for c in range(K) if c != k], range(S)
    return {
        "query_margin": fmean(hinge(score(c, j, k), scored.query_means[c, j]) for c in others for j in slots),
        "set_margin": fmean(hinge(score(k, s, c), scored.set_means[c]) for c in others),
        "query_binary": fmean(log_loss(score(c, j, k)) for c in others for j in slots),
        "set_binary": fmean(log_loss(score(k, s, c)) for c in others),
        "query_multiway": fmean(log_loss(sum(score(c, j, k) for c in others)) for j in slots),
        "cross_entropy": log_loss(sum(score(k, s, c) for c in others)),
    }[name]


@pytest.mark.parametrize("term", {term.__name__: term for terms in lrn.LOSSES.values() for term in terms}.values())
def test_term(term):
    torch.manual_seed(0)
    parts = [torch.randn(2, K, S, K) * 3, torch.randn(2, K, S, 2), torch.randn(2, K, 2)]
    found = term(Scored(*parts))
    second_half = Scored(*(part[1] for part in parts))
    expected = [[by_the_book(term.__name__, second_half, k, s) for s in range(S)] for k in range(K)]
    torch.testing.assert_close(found[1], torch.tensor(expected), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("term", [lrn.query_margin, lrn.set_margin])
def test_margins_carry_no_gradient(term):
    means = torch.randn(K, S, 2, requires_grad=True)
    assert not term(Scored(torch.randn(K, S, K), means, means.mean(1))).requires_grad
