"""Networks, likelihoods, heads and the model folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import same_weights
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


def test_reloads_to_identical_outputs(saved, tuned, digits):
    reloaded = lt.load_model(saved.tuned)
    assert sorted(path.name for path in saved.tuned.iterdir()) == ["README.md", "config.json", "model.safetensors"]
    assert json.loads((saved.tuned / "config.json").read_text())["format_version"] == 2
    assert reloaded.config == tuned.config
    np.testing.assert_equal(vars(reloaded.embed(digits)), vars(tuned.embed(digits)))
    np.testing.assert_array_equal(lt.generate(reloaded), lt.generate(tuned))
    assert lt.classify(reloaded, digits).equals(lt.classify(tuned, digits))


def edit_config(**changes):
    def edit(folder):
        (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))

    return edit


def poison(folder):
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    tensors["head.log_temperature"] = torch.tensor(torch.nan)
    safetensors.torch.save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no such folder"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"), "damaged: model.safetensors"),
        (lambda folder: (folder / "config.json").write_text("{"), "damaged: config.json"),
        (lambda folder: (folder / "config.json").write_text("[]"), "format_version"),
        (edit_config(format_version=99, new_field=1), "newer.*Upgrade"),
        (edit_config(latents=3), "damaged"),
        (edit_config(classes=["one"]), "prototypes"),
        (edit_config(architecture="unheard of"), "architecture"),
        (poison, "NaN"),
    ],
)
def test_damaged_or_newer_models(saved, tmp_path, damage, message):
    damage(shutil.copytree(saved.tuned, tmp_path / "model"))
    with pytest.raises(lt.LatentuneError, match=message):
        lt.load_model(tmp_path / "model")


def test_a_failed_save_leaves_the_old_model(base, tuned, tmp_path, monkeypatch):
    base.save(tmp_path / "model")

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full_disk)
        with pytest.raises(lt.LatentuneError, match="No space left"):
            tuned.save(tmp_path / "model", force=True)
    assert same_weights(lt.load_model(tmp_path / "model"), base)
    tuned.save(tmp_path / "model", force=True)
    assert same_weights(lt.load_model(tmp_path / "model"), tuned)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("name", ["thesis.tex", "README.md", "config.json"])
def test_force_never_replaces_other_files(base, tmp_path, name):
    (tmp_path / name).write_text("years of work")
    with pytest.raises(lt.LatentuneError, match=name):
        base.save(tmp_path, force=True)
    assert (tmp_path / name).read_text() == "years of work"
