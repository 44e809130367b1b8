"""Networks, likelihoods and comparison heads."""

import numpy as np
import pytest
import torch
from scipy import stats

import latentune as lt
from latentune.distributions import Gaussian
from latentune.vae.config import HeadConfig
from latentune.vae.fewshot import COMPARISON_HEADS
from latentune.vae.networks.architectures import ARCHITECTURES
from latentune.vae.networks.likelihoods import Bernoulli, Normal


@pytest.mark.parametrize("arch", ["conv", "folded", "mlp"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 8, 8), (3, 27, 13), (5, 3, 90), (1, 105, 105)])
def test_any_image_shape(arch, shape):
    encoder, decoder = ARCHITECTURES[arch](shape, 7)
    assert encoder(torch.rand(2, *shape)).shape == (2, 14)
    assert decoder(torch.rand(2, 7)).shape == (2, *shape)


def test_colour_images_train_with_a_gaussian_likelihood():
    images = np.random.default_rng(0).random((40, 1, 1, 3)) * np.ones((1, 10, 14, 1))
    model = lt.pretrain(images, latents=4, steps=80, batch_size=16)
    assert model.config.likelihood == "gaussian"
    assert abs(lt.generate(model, images, count=40) - images).mean() < 0.08


def test_likelihoods_against_scipy():
    torch.manual_seed(0)
    output, target = torch.randn(3, 2, 4, 4), (torch.rand(3, 2, 4, 4) > 0.5).float()
    expected = -stats.bernoulli.logpmf(target, output.sigmoid()).sum((1, 2, 3))
    np.testing.assert_allclose(Bernoulli((2, 4, 4))(output, target).detach(), expected, rtol=1e-5)
    expected = -stats.norm.logpdf(target, output, np.log(2) + 0.02).sum((1, 2, 3))
    np.testing.assert_allclose(Normal((2, 4, 4))(output, target).detach(), expected, rtol=1e-5)


@pytest.mark.parametrize("size", [1, 2, 9])
def test_reasoning_ignores_order_and_keeps_the_bayes_factor_finite(size):
    torch.manual_seed(0)
    head = COMPARISON_HEADS["reasoning"](HeadConfig(kind="reasoning", similarity="lvbf"), 5)
    torch.nn.init.normal_(head.correction.weight, std=10)
    members = Gaussian(torch.randn(size, 5), torch.rand(size, 5))
    summary, shuffled = head.summarise(members), head.summarise(members[torch.randperm(size)])
    assert summary.shape == (1, 5)
    torch.testing.assert_close(vars(summary), vars(shuffled), atol=1e-4, rtol=1e-3)
    assert head.compare(Gaussian(torch.randn(4, 5), torch.ones(4, 5)), summary).isfinite().all()


def test_matching_sums_attention_within_a_class():
    torch.manual_seed(0)
    queries, sets = (Gaussian(torch.randn(shape), torch.ones(shape)) for shape in ((4, 5), (3, 2, 5)))
    attention = torch.cosine_similarity(queries.mean[:, None], sets.mean.view(6, 5), dim=-1).softmax(1)
    found = COMPARISON_HEADS["matching"](HeadConfig(similarity="mcs"), 5)(queries, sets).softmax(1)
    torch.testing.assert_close(found, attention.view(4, 3, 2).sum(2))


def test_bc_keeps_a_gradient_where_it_would_underflow():
    query = Gaussian(torch.full((1, 64), 2.0, requires_grad=True), torch.full((1, 64), 0.1))
    COMPARISON_HEADS["barycentre"](HeadConfig(similarity="bc"), 64).compare(
        query, Gaussian(0 * query.mean.data, query.variance)
    ).backward()
    assert query.mean.grad.abs().min() > 1e-5
