import math
from copy import deepcopy
from typing import get_args

import numpy as np
import pytest
import torch
from conftest import same_weights, slow_except

import latentune as lt
from latentune.options import Loss, Similarity
from latentune.vae.fewshot.self_training import assign, most_confident


def accuracy(model, data, **settings):
    return np.mean(lt.classify(model, data, **settings)["label"] == data.label_names)


def test_fine_tuning_beats_the_pretrained_model(base, tuned, digits, few):
    assert accuracy(tuned, digits) > max(0.85, accuracy(base, digits, support=few) + 0.05)


@pytest.fixture(scope="module")
def untrained(blobs):
    model = lt.pretrain(blobs, latents=6, steps=1)
    assert lt.evaluate(model, blobs, episodes=60)["accuracy"] < 0.65
    return model


@pytest.mark.parametrize(
    "settings",
    [
        *slow_except([{"similarity": "logbc"}], [{"similarity": name} for name in get_args(Similarity)]),
        *(pytest.param({"method": "lrn", "loss": name}, marks=pytest.mark.slow) for name in get_args(Loss)),
        {"method": "lrn", "classification_term": False, "C": math.inf, "ways": 3},
        {"method": "lrn", "monte_carlo": 16},
        *({"method": name} for name in ("protonet", "matching")),
        *({"method": name, "steps": 120} for name in ("relation", "metagan")),  # they learn their comparison too
    ],
    ids=str,
)
def test_every_method_learns_and_reloads(untrained, blobs, settings, tmp_path):
    model = lt.finetune(untrained, blobs.keep_labels(0.2), batch_size=36, device="cpu", **{"steps": 60} | settings)
    assert lt.evaluate(model, blobs, episodes=60)["accuracy"] > 0.8
    assert accuracy(model, blobs) > 0.8
    model.save(tmp_path / "model")
    assert lt.classify(tmp_path / "model", blobs, refine=True).equals(lt.classify(model, blobs, refine=True))


def test_the_base_model_is_untouched(blob_base, blobs):
    before = deepcopy(blob_base)
    lt.finetune(blob_base, blobs, steps=3, private=True)
    assert same_weights(blob_base, before)
    assert blob_base.config == before.config


@pytest.mark.parametrize("C", [0, 3])
def test_C_weighs_the_elbo_per_input_dimension(blob_base, blobs, C):
    def first_step(C):
        curves = lt.finetune(blob_base, blobs, steps=1, C=C).config.history[-1].curves
        return curves["loss"][0], (curves["reconstruction"][0] + curves["kl"][0]) / 10

    discriminative, (loss, generative) = first_step(1e9)[0], first_step(C)
    assert loss == pytest.approx((C * discriminative + generative) / (C + 1), rel=1e-4)


@pytest.mark.slow
def test_the_private_part_keeps_the_generator(base, few, digits, tmp_path):
    plain, private = (lt.finetune(base, few, steps=60, batch_size=40, C=1000, private=p) for p in (False, True))
    before, spoilt, kept = (lt.evaluate(m, digits, task="generative")["reconstruction"] for m in (base, plain, private))
    assert kept < 1.03 * before < spoilt
    private.save(tmp_path / "model")
    embedding = lt.load_model(tmp_path / "model").embed(digits)
    assert embedding.mean.shape == embedding.private_mean.shape == (len(digits), 12)
    assert np.ptp(lt.generate(private, digits, kind="traversals", count=2), axis=1).max() > 0.3


def test_a_baseline_from_scratch_will_not_pretend_to_generate(blobs):
    model = lt.finetune(None, blobs, method="protonet", steps=40, latents=4)
    assert accuracy(model, blobs) > 0.95
    for verb in (lt.generate, lt.decorrelate, lt.finetune):
        with pytest.raises(lt.LatentuneError, match="no trained decoder"):
            verb(model, blobs)


def test_one_label_a_class_and_uneven_classes(blob_base, blobs):
    for labelled in (range(6), [0, 1, 2, 3, 4, 5, 7, 13, 19, 25, 8]):
        few = blobs.with_labels(np.where(np.isin(np.arange(len(blobs)), labelled), blobs.label_names, ""))
        model = lt.finetune(blob_base, few, steps=60)
        assert accuracy(model, few.subset(few.labelled)) > 0.9
        assert accuracy(model, blobs) > 2 / 6  # one example cannot show which 3 of the 10 columns matter


@pytest.mark.parametrize("method", ["gcn", "lrn", "matching", "relation"])
def test_views_average_the_scores_of_flipped_copies(base, few, method, tmp_path):
    few = few.subset(np.union1d(few.labelled, np.arange(20)))
    lt.finetune(base, few, method=method, views=4, steps=3).save(tmp_path / "model")
    model, single = lt.load_model(tmp_path / "model"), lt.load_model(tmp_path / "model")
    single.configure(views=1)
    images = few.read(slice(20), (8, 8, 1))

    def scores(model, data):
        return lt.search(model, data, ["0"]).sort_values("id")["score"].to_numpy()

    each = [scores(single, np.flip(images, axes)) for axes in ((), (1,), (2,), (1, 2))]
    np.testing.assert_allclose(scores(model, images), np.mean(each, 0), rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(scores(model, model.embed(images)), scores(model, images), rtol=1e-3, atol=1e-4)
    np.testing.assert_array_equal(model.embed(images).mean, single.embed(images).mean)


@pytest.mark.slow
def test_self_training_uses_the_unlabelled_items(base, digits):
    two_each = digits.keep_labels(0.011)
    plain, taught = (lt.finetune(base, two_each, steps=100, batch_size=40, self_train=on) for on in (False, True))
    assert accuracy(taught, digits) > accuracy(plain, digits) + 0.02


@pytest.mark.slow
def test_classes_with_no_label_gain_from_their_views(base, digits, capsys):
    three = digits.with_labels(np.where(digits.labels < 3, digits.label_names, ""))
    others = digits.subset(digits.labels >= 3)
    plain, taught = (lt.finetune(base, three, steps=100, batch_size=60, self_train=on) for on in (False, True))
    without, with_views = (lt.evaluate(model, others, episodes=200)["accuracy"] for model in (plain, taught))
    assert with_views > without + 0.08
    assert "unlike the labelled classes" in capsys.readouterr().err


def test_guesses_follow_the_clusters_even_when_classes_are_uneven():
    torch.manual_seed(0)
    truth = torch.cat([torch.arange(3), torch.repeat_interleave(torch.tensor([200, 30, 10]))])
    chances = assign(torch.eye(8)[truth] + 0.1 * torch.randn(len(truth), 8), truth[:3])
    assert torch.equal(chances.argmax(1), truth[3:])


def test_the_surest_are_kept_and_no_class_starves():
    first = torch.tensor([0.99, 0.6, 0.95, 0.9, 0.4, 0.3])
    assert most_confident(torch.stack([first, 1 - first], 1), 0.5).tolist() == [0, -1, 0, 0, -1, -1]
    assert most_confident(torch.stack([first, 1 - first], 1).repeat(3, 1), 0.5).tolist().count(1) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ways": 7}, "only 6 classes"),
        ({"C": -1}, "-C is -1"),
        ({"C": math.nan}, "-C is nan"),
        ({"steps": 0}, "--steps"),
        ({"method": "best"}, "Choose from"),
        ({"loss": "margin"}, "--loss is for --method lrn"),
        ({"method": "protonet", "private": True}, "do not apply"),
        ({"augment": "characters"}, "is for images"),
        ({"latents": 3}, "fixes --latents"),
    ],
)
def test_mistakes(blob_base, blobs, settings, message):
    with pytest.raises(lt.LatentuneError, match=message):
        lt.finetune(blob_base, blobs, **settings)
