"""Contrastive pretraining: its augmentations, positive pairs and loss."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import trapezoid
from scipy.special import log_softmax
from scipy.stats import norm

import latentune as lt
from latentune.data.augmentation import Augmentation
from latentune.data.images.measures import measure
from latentune.preprocessing.inputs import Inputs
from latentune.vae.contrastive.loss import TEMPERATURE, PositivePairs, contrastive_loss, mutual_neighbours, nearest
from latentune.vae.contrastive.planning import (
    CONTRASTIVE_AUGMENTATIONS,
    PRESERVING,
    look_of,
    preserving,
    qualities_to_keep,
)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def discs(count, colour=(0.6, 0.6, 0.6), radius=0.4):
    """(count, 3, 32, 32): a disc on black, a little off centre."""
    axis = torch.linspace(-1, 1, 32)
    x, y = (axis - 0.2 * torch.randn(2, count, 1).clamp(-1, 1)).square()
    return (x[:, None, None] + y[:, None, :, None] < radius**2) * torch.tensor(colour)[:, None, None]


def test_the_loss_is_a_cross_entropy_of_bhattacharyya_coefficients(blob_base):
    encoder, pairs = blob_base.vae.encoder, torch.randn(1, 4, 10) + 0.3 * torch.randn(2, 4, 10)
    grid = np.linspace(-12, 12, 20_001)[:, None, None]
    with torch.no_grad():
        first, second = (norm.pdf(grid, q.mean, q.variance.sqrt()) for q in map(encoder, pairs))
        loss, matched = contrastive_loss(encoder, pairs)
    overlaps = trapezoid(np.sqrt(first[:, :, None] * second[:, None]), grid.ravel(), axis=0)
    logits = np.log(overlaps).sum(2) / TEMPERATURE
    assert loss == pytest.approx(-np.mean([log_softmax(logits, axis).diagonal() for axis in (0, 1)]), rel=1e-3)
    assert matched == np.mean(logits.argmax(1) == np.arange(4))


@pytest.mark.parametrize("name", ["mild", "characters", "figures", "photos", "textures"])
@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 20, 48), (7, 40, 40), (1, 1, 1)], ids=str)
def test_views_of_any_image_stay_in_range_and_differ(name, shape):
    images = torch.rand(1, *shape).expand(6, -1, -1, -1)
    views = CONTRASTIVE_AUGMENTATIONS[name](images)
    assert views.shape == CONTRASTIVE_AUGMENTATIONS[name].middle(images).shape
    assert 0 <= views.min() <= views.max() <= 1
    assert shape == (1, 1, 1) or len(views.flatten(1).unique(dim=0)) == 6


def test_a_window_keeps_the_resolution_and_reaches_every_part():
    ramp = torch.arange(64.0).expand(200, 1, 64, 64)
    windows = Augmentation(window=16, sharp=False)(ramp)
    torch.testing.assert_close(windows.diff(), torch.ones(200, 1, 16, 15), atol=1e-4, rtol=0)
    assert windows.min() < 1 < 62 < windows.max()


def test_swapped_cells_stay_in_their_columns():
    rows = torch.arange(500.0)[:, None] + 1000 * torch.arange(4)
    swapped = Augmentation(swap=0.3)(rows)
    assert torch.equal(swapped // 1000, rows // 1000)
    assert (swapped != rows).float().mean() == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("quality", ["brightness", "colour", "size", "position"])
def test_preserving_a_quality_keeps_its_measure(quality):
    images = discs(1, (0.6, 0.3, 0.1)).expand(200, -1, -1, -1)
    views = replace(CONTRASTIVE_AUGMENTATIONS["photos"], erase=0, bend=0)
    if quality == "position":  # a figure off the centre moves when it is turned or scaled
        views = replace(views, rotation=0, shear=0, scale=0)
    if quality == "colour":  # contrast changes how strong a colour is, though not which
        views = replace(views, light=0)
    column = {"brightness": 1, "colour": 3, "size": 0, "position": 0}[quality]
    changed, kept = (measure(each(images))[quality][:, column].std() for each in (views, preserving(views, [quality])))
    assert kept < changed / 3


def test_the_look_of_images():
    grain = torch.rand(40, 1, 32, 32) * torch.logspace(-2, 0, 40)[:, None, None, None]
    scenes = torch.nn.functional.interpolate(torch.rand(40, 3, 3, 3) ** 2, 32, mode="bilinear")
    assert [look_of(images) for images in (discs(40), grain, scenes + discs(40) / 4)] == [
        "figures",
        "textures",
        "photos",
    ]


@pytest.mark.parametrize(
    ("other", "quality"),
    [({"colour": (0.2, 0.2, 0.2)}, "brightness"), ({"colour": (1, 0.6, 0.2)}, "colour"), ({"radius": 0.7}, "size")],
)
def test_labels_show_which_quality_is_the_class(other, quality):
    measures = measure(torch.cat([discs(4), discs(4, **other)]) + 0.01 * torch.rand(8, 3, 32, 32))
    assert measures.keys() == PRESERVING.keys()
    assert quality in qualities_to_keep(measures, torch.arange(8) // 4, [np.array([0, 4])])
    assert quality not in qualities_to_keep(measures, torch.arange(8) % 2, [])
    # With these hidden, too few labels are left to show it.
    assert quality not in qualities_to_keep(measures, torch.arange(8) // 4, [np.array([0, 1, 2, 4, 5])])


def test_the_nearest_are_those_at_the_least_angle():
    points = torch.randn(600, 5) + 3
    centred = (points - points.mean(0)).numpy()
    cosines = centred @ centred.T / np.outer(*[np.linalg.norm(centred, axis=1)] * 2)
    assert np.array_equal(nearest(points, 3), np.argsort(-cosines)[:, 1:4])


def test_a_loner_has_no_mutual_neighbour():
    angles = torch.tensor([0.0, 0.1, 0.25, 0.9, 3.1, 3.2, 3.35, 4.0])
    points = torch.stack([angles.cos(), angles.sin()], 1)
    assert mutual_neighbours(points, 1)[:, 0].tolist() == [1, 0, 1, 3, 5, 4, 5, 7]


@pytest.mark.parametrize("pool", [360, 120])
def test_neighbours_join_in_their_turn_and_are_of_the_items_kind(tuned, digits, pool, monkeypatch):
    monkeypatch.setattr("latentune.vae.contrastive.loss.LARGEST_POOL", pool)
    inputs = Inputs(digits.subset(slice(360)), tuned.config.preprocessing, torch.device("cpu"))
    drawing = PositivePairs(inputs, Augmentation(), pairs=50, start=0.3)
    drawing.update(tuned.vae.encoder, 0.29)
    assert torch.equal(*drawing.draw())
    drawing.update(tuned.vae.encoder, 0.3)
    first, second = drawing.draw()
    assert 0.4 < (first != second).flatten(1).any(1).float().mean() < 1
    assert len(drawing.pool.unique()) == pool
    assert np.mean(digits.labels[drawing.neighbours] == digits.labels[drawing.pool, None]) > 0.85


@pytest.fixture(scope="module")
def viewed(digits):
    return lt.pretrain(digits, objective="views", latents=12, steps=150, batch_size=64, device="cpu")


def test_views_teach_kinds_better_than_the_elbo(viewed, base, digits):
    by_views, by_elbo = (lt.evaluate(model, digits, ways=10, episodes=200)["accuracy"] for model in (viewed, base))
    assert by_views > by_elbo + 0.03


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training did not learn")
def test_every_verb_takes_the_model(viewed, few, digits, tmp_path):
    viewed.save(tmp_path / "model")
    model = lt.load_model(tmp_path / "model")
    found = lt.search(model, digits, like=["0", "10", "20"], top=20)["id"].astype(int)
    assert np.mean(digits.labels[found] == 0) > 0.9
    tuned = lt.finetune(model, few, steps=20, batch_size=40)
    assert np.mean(lt.classify(tuned, digits)["label"] == digits.label_names) > 0.8
    assert lt.metrics.gaussian_tc(lt.decorrelate(model, digits, rotate="posterior").embed(digits).mean) < 1e-3
    untrained = lt.pretrain(digits, objective="views", latents=12, steps=1)
    before, after = (lt.evaluate(each, digits, task="generative")["reconstruction"] for each in (untrained, model))
    assert after < before - 3
    assert lt.generate(model, count=3).shape == (3, 8, 8, 1)
    lt.report(model, few).save(tmp_path / "report.html")
    assert "views" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training did not learn")
@pytest.mark.parametrize("augment", ["photos", "textures"])
def test_onnx_gives_the_same_posteriors(augment, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    images = np.random.default_rng(0).integers(0, 256, (9, 40, 36, 3), np.uint8)
    model = lt.pretrain(images, objective="views", augment=augment, steps=2, batch_size=8)
    lt.export(model, tmp_path / "model.onnx")
    session, data = runtime.InferenceSession(tmp_path / "model.onnx"), lt.load_data(images)
    pixels = Inputs(data, model.config.preprocessing, torch.device("cpu"))[torch.arange(9)].numpy()
    (mean,) = session.run(["mean"], {session.get_inputs()[0].name: pixels})
    np.testing.assert_allclose(mean, model.embed(data).mean, atol=1e-4)


def test_labels_choose_the_views_unless_augment_does():
    images = torch.cat([discs(20, (0.2, 0.2, 0.2)), discs(20)]).movedim(1, -1).numpy()
    data = lt.load_data(images, labels=np.where(np.arange(40) % 20 < 4, np.arange(40) // 20, -1))
    chosen, given = (
        lt.pretrain(data, objective="views", augment=augment, steps=1).config.history[0].settings
        for augment in (None, "photos")
    )
    assert (chosen["augment"], chosen["keeps"]) == ("figures", "brightness")
    assert (given["augment"], given["keeps"]) == ("photos", "")


def test_identical_items_are_named_as_a_collapse():
    with pytest.warns(UserWarning, match="did not learn to tell the items"):
        lt.pretrain(np.full((40, 8, 8), 90, np.uint8), objective="views", steps=50, batch_size=16)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": "views", "augment": "none"}, "cannot take --augment none"),
        ({"objective": "views", "augment": "characters"}, "is for images"),
        ({"objective": "views", "strength": math.inf}, "decoder untrained"),
        ({"augment": "mild"}, "is for --objective views"),
    ],
)
def test_mistakes(blobs, settings, message):
    with pytest.raises(lt.LatentuneError, match=message):
        lt.pretrain(blobs, **settings)
