import math
from typing import get_args

import numpy as np
import pytest
import torch
from scipy import stats

import latentune as lt
from latentune.distributions import Gaussian
from latentune.options import Objective
from latentune.vae.objectives import OBJECTIVES, Encoded


@pytest.fixture
def encoded():
    torch.manual_seed(0)
    posterior = Gaussian(torch.randn(9, 6), torch.rand(9, 6) + 0.05)
    return Encoded(posterior, posterior.sample().requires_grad_(), torch.tensor(7.0), torch.tensor(0.1))


def penalty(name, model, encoded, strength=3):
    return OBJECTIVES[name](model.vae, None, 9, strength).regulariser(encoded)[0].item()


def test_beta_and_annealed(blob_base, encoded):
    assert penalty("vae", blob_base, encoded) == 7
    assert penalty("beta", blob_base, encoded) == 21
    assert penalty("annealed", blob_base, encoded, 10) == pytest.approx(1000 * (7 - 3))
    assert penalty("annealed", blob_base, encoded._replace(progress=torch.tensor(0.5)), 10) == pytest.approx(
        1000 * (10 - 7)
    )


def test_tc(blob_base, encoded):
    mean, deviation = encoded.posterior.mean.numpy(), encoded.posterior.variance.sqrt().numpy()
    densities = [stats.norm.pdf(z, mean, deviation) for z in encoded.z.detach().numpy()]
    tc = np.mean([math.log(each.prod(1).mean() / each.mean(0).prod()) for each in densities])
    assert penalty("tc", blob_base, encoded) == pytest.approx(7 + 2 * tc, rel=1e-5)


@pytest.mark.parametrize(("name", "diagonal_weight", "aggregate"), [("dip-i", 30, 0), ("dip-ii", 3, 1)])
def test_dip(blob_base, encoded, name, diagonal_weight, aggregate):
    c = np.cov(encoded.posterior.mean.numpy().T, bias=True) + aggregate * np.diag(encoded.posterior.variance.mean(0))
    terms = [diagonal_weight * (c[i, j] - 1) ** 2 if i == j else 3 * c[i, j] ** 2 for i, j in np.ndindex(6, 6)]
    assert penalty(name, blob_base, encoded) == pytest.approx(7 + sum(terms), rel=1e-5)


def test_factor_vae_keeps_its_two_losses_apart(blob_base, encoded):
    method = OBJECTIVES["factor"](blob_base.vae, None, 9, 3)
    _, parts = method.regulariser(encoded)
    watched = [encoded.z, method.discriminator[0].weight]
    reached = {n: [g is not None for g in torch.autograd.grad(p, watched, allow_unused=True)] for n, p in parts.items()}
    assert reached == {"tc": [True, False], "discriminator": [False, True]}


@pytest.mark.slow
def test_factor_vae_learns_the_total_correlation(blob_base):
    torch.manual_seed(0)
    method = OBJECTIVES["factor"](blob_base.vae, None, 256, 0)
    optimiser, estimates = method.optimisers(3e-4)[-1], []
    for _ in range(150):
        z = torch.randn(256, 6)
        z[:, 1] = 0.9 * z[:, 0] + 0.19**0.5 * z[:, 1]
        loss, parts = method.regulariser(Encoded(None, z, torch.tensor(0.0), 0))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        estimates.append(parts["tc"].item())
    assert np.mean(estimates[-50:]) == pytest.approx(-math.log(0.19) / 2, abs=0.2)


@pytest.mark.parametrize("objective", get_args(Objective))
def test_every_objective_learns(blobs, objective):
    strength = None if objective == "vae" else 2
    before, after = (lt.pretrain(blobs, objective=objective, strength=strength, latents=4, steps=n) for n in (1, 120))
    losses = [lt.evaluate(model, blobs, task="generative")["reconstruction"] for model in (before, after)]
    assert losses[1] < losses[0] - 1
