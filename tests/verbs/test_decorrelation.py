"""Proposition 2 and Corollary 3, for every rotation."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch
from torch.distributions import MultivariateNormal, kl_divergence

import latentune as lt
from latentune.distributions import Gaussian
from latentune.options import Rotation
from latentune.vae.corrvae.decorrelating import Moments
from latentune.vae.corrvae.latent_map import label_rotation

every_rotation = pytest.mark.parametrize("rotate", get_args(Rotation))


def with_factors(data):
    factors = np.column_stack([data.labels, np.arange(len(data)) % 5])
    return replace(data, factors=factors, factor_names=("class", "other"))


def aggregate(embedding):
    mean = embedding.mean.astype(float)
    return mean.mean(0), np.cov(mean.T, bias=True) + embedding.covariance.astype(float).mean(0)


def kl_from_prior(mean, covariance):
    mean, covariance = torch.as_tensor(mean).double(), torch.as_tensor(covariance).double()
    prior = MultivariateNormal(torch.zeros(mean.shape[-1]).double(), torch.eye(mean.shape[-1]).double())
    return kl_divergence(MultivariateNormal(mean, covariance, validate_args=False), prior).mean().item()


@pytest.fixture(scope="module", params=range(4))
def model(blobs, request):
    return lt.pretrain(blobs, latents=2 + 3 * request.param, steps=25, seed=request.param)


@every_rotation
def test_proposition_2(blobs, model, rotate):
    data, latents = with_factors(blobs), model.config.latents
    white = lt.decorrelate(model, data, rotate=rotate)
    before, after = model.embed(data, covariance=True), white.embed(data, covariance=True)
    centre, covariance = aggregate(after)
    np.testing.assert_allclose(centre, 0, atol=1e-5)
    np.testing.assert_allclose(covariance, np.eye(latents), atol=1e-5)
    np.testing.assert_allclose(after.covariance.diagonal(0, 1, 2), after.variance, rtol=1e-5)
    np.testing.assert_allclose(lt.generate(white, data), lt.generate(model, data), rtol=1e-5)
    plain, mapped = (lt.evaluate(each, data, task="generative") for each in (model, white))
    gain = kl_from_prior(*aggregate(before))
    assert gain > 0.01
    assert mapped["kl"] == pytest.approx(kl_from_prior(after.mean, after.covariance), abs=1e-4)
    assert plain["kl"] - mapped["kl"] == pytest.approx(gain, abs=1e-4)
    assert white.config.history[-1].results["kl_gain"] == pytest.approx(gain, abs=1e-5)


@every_rotation
def test_predictions_and_searches_do_not_change(tuned, digits, rotate, tmp_path):
    data = with_factors(digits.subset(slice(300)))
    lt.decorrelate(tuned, data, rotate=rotate).save(tmp_path / "white")
    white = lt.load_model(tmp_path / "white")
    white.embed(data).save(tmp_path / "stored.npz")
    assert lt.classify(white, data).equals(lt.classify(tuned, data))
    assert lt.search(white, data, ["1", "11"]).equals(lt.search(tuned, data, ["1", "11"]))
    assert lt.search(white, tmp_path / "stored.npz", ["1"]).equals(lt.search(tuned, tuned.embed(data), ["1"]))
    assert white.fingerprint() != tuned.fingerprint()
    assert not np.allclose(lt.generate(white), lt.generate(tuned))


def test_the_posterior_rotation_decorrelates_and_orders_the_means(tuned, digits):
    plain, rotated = (lt.decorrelate(tuned, digits, rotate=r).embed(digits).mean for r in ("none", "posterior"))
    assert lt.metrics.gaussian_tc(rotated) < 1e-6 < 0.01 < lt.metrics.gaussian_tc(plain)
    assert (np.diff(rotated.var(0)) <= 0).all()


def test_labels_undo_a_rotation():
    torch.manual_seed(0)
    sources = torch.randn(3000, 6).double()
    sources[:, 2] = sources[:, 2].sign()
    mixing = torch.linalg.qr(torch.randn(6, 6).double()).Q
    factors = [
        50 * sources[:100, :1] + 7,
        -sources[:100, 1:2],
        torch.stack([sources[:100, 2] < 0, sources[:100, 2] > 0], 1).double(),
    ]
    factors[0][:30] = torch.nan
    means = sources @ mixing
    rotation = label_rotation(means[:100], factors, means.T.cov())
    torch.testing.assert_close(rotation @ rotation.T, torch.eye(6).double())
    recovered = (rotation @ mixing.T).diagonal()
    assert min(recovered[0], -recovered[1], abs(recovered[2])) > 0.97


def test_moments_stream_without_losing_precision():
    torch.manual_seed(0)
    posteriors = Gaussian(torch.randn(1000, 3).double() + 1e8, torch.rand(1000, 3).double())
    moments = Moments.of(posteriors[start : start + 37] for start in range(0, 1000, 37))
    expected = posteriors.mean.T.cov(correction=0) + posteriors.variance.mean(0).diag()
    torch.testing.assert_close(moments.aggregate_covariance, expected)


def test_collapsed_and_duplicated_dimensions():
    torch.manual_seed(0)
    code = torch.randn(500, 1)
    means = torch.cat([code, code, 0 * code, 0 * code + 3], 1)
    for smallest in (1e-6, 0):
        moments = Moments.of([Gaussian(means, torch.tensor([smallest, smallest, 1, smallest]).expand(500, 4))])
        matrix = moments.whitening()
        spectrum = torch.linalg.eigvalsh(matrix @ moments.aggregate_covariance @ matrix.T)
        torch.testing.assert_close(spectrum, torch.tensor([bool(smallest)] * 2 + [1, 1]).double(), atol=1e-5, rtol=0)


def test_samples_use_the_full_covariance(tuned, digits):
    white = lt.decorrelate(tuned, digits)
    sampled, means = (
        lt.evaluate(white, digits, task="factors", metrics="gaussian_tc", representation=kind)["gaussian_tc"]
        for kind in ("sample", "mean")
    )
    assert sampled < 0.06 < means
    with pytest.raises(lt.LatentuneError, match="--covariance"):
        lt.score(white.embed(digits), representation="sample")


def test_a_private_part_is_left_alone(blob_base, blobs):
    model = lt.finetune(blob_base, blobs, steps=10, private=True)
    white = lt.decorrelate(model, blobs)
    np.testing.assert_array_equal(white.embed(blobs).private_mean, model.embed(blobs).private_mean)
    np.testing.assert_allclose(lt.generate(white, blobs), lt.generate(model, blobs), rtol=1e-5)
    plain, mapped = (lt.evaluate(each, blobs, task="generative")["kl"] for each in (model, white))
    assert plain - mapped == pytest.approx(white.config.history[-1].results["kl_gain"], abs=1e-4)
