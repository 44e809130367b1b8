"""The descriptors of images against slow versions of themselves, and on classes that augmentation would erase."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import multivariate_normal

import latentune as lt
from latentune.data.images.filters import derivatives
from latentune.features import FEATURISERS, visual_words
from latentune.labelling import feature_index
from latentune.labelling.encoders import Encoders
from latentune.labelling.heads.ensemble import kernel_shares
from latentune.labelling.pretraining import Pretrained
from latentune.vae.fitting import Network

TURNING = ("colours", "textures", "coloured textures", "outline")
DESCRIPTORS = (*TURNING, "edges")
Y, X = np.mgrid[-1:1:24j, -1:1:24j]


def leaf(random, kind):
    radius = random.uniform(0.5, 0.7) * (1 + 0.2 * np.cos((3 + kind) * np.arctan2(Y, X) + random.uniform(0, 7)))
    return (12 * (radius - np.hypot(X, Y))).clip(0, 1)[..., None]


def cell(random, kind):
    """Its stain is one of three that differ faintly, in light that differs much."""
    stain = np.array([0.6, 0.4, 0.6]) + 0.06 * np.eye(3)[kind]
    return leaf(random, random.integers(3)) * stain * random.uniform(0.7, 1.3)


def granules(random, kind):
    grain = ndimage.gaussian_filter(random.normal(size=X.shape), (0.4, 0.9, 2)[kind])
    return (random.uniform(0.3, 0.7) + random.uniform(0.05, 0.1) * grain / grain.std())[..., None].clip(0, 1)


def weave(random, kind):
    """Threads, spots or a grid, so fine that shrinking the image leaves only its noise."""
    down, across = np.sin(1.6 * np.indices(X.shape) + random.uniform(0, 7, (2, 1, 1)))
    grain = (down, down * across, (down + across) / 2)[kind]
    return (random.uniform(0.3, 0.7) + 0.15 * grain + random.normal(0, 0.05, X.shape))[..., None].clip(0, 1)


def drawn(draw, count=90):
    """Three classes in turn, each with three labels."""
    random, truth = np.random.default_rng(0), np.arange(count) % 3
    images = np.stack([draw(random, kind) for kind in truth])
    return lt.load_data(images, labels=np.where(np.arange(count) < 9, truth, -1)), truth[9:].astype(str)


@pytest.fixture(scope="module")
def cells():
    data = drawn(cell)[0]
    return data, lt.pretrain(data, steps=1)


def test_derivatives_are_differences_of_scipys_blur():
    image = np.random.default_rng(0).random((30, 32))
    blurred = ndimage.gaussian_filter(image, 1.5, truncate=6)
    y, x = np.gradient(blurred)
    xx, yy = (ndimage.correlate1d(blurred, [1, -2, 1], axis) for axis in (1, 0))
    expected = [1.5 * x, 1.5 * y, 1.5**2 * xx, 1.5**2 * yy, 1.5**2 * np.gradient(x, axis=0)]
    for ours, theirs in zip(derivatives(torch.tensor(image)[None].float(), 1.5), expected, strict=True):
        np.testing.assert_allclose(ours[0, 10:-10, 10:-10], theirs[10:-10, 10:-10], atol=1e-5)


def test_a_fisher_vector_is_a_sum_over_places(cells):
    data, model = cells
    featuriser, image = visual_words.Colours.fit(data, model), next(model.stream(data, ""))[:1]
    places, words = featuriser.descriptors(image)[0].flatten(1).T.numpy(), featuriser.words.numpy()
    differences = places[:, None] - words
    memberships = softmax(-np.square(differences).sum(2) / featuriser.variance, 1)
    wide, narrow = (softmax(-(X**2 + Y**2).ravel() / 2 / width**2) for width in featuriser.windows)
    sums = np.einsum("p,pw,pwd->wd", wide, memberships, differences)
    sums /= np.sqrt((wide @ memberships + featuriser.rare) * featuriser.variance)[:, None]
    expected = np.column_stack([np.sqrt(wide @ memberships), np.sqrt(narrow @ memberships), sums])
    np.testing.assert_allclose(featuriser.transform(image, model)[0], expected.ravel(), atol=2e-3)


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_only_the_edges_change_when_an_image_is_turned_or_mirrored(cells, name):
    data, model = cells
    featuriser, images = FEATURISERS[name].fit(data, model), next(model.stream(data, ""))[:8]
    plain = featuriser.transform(images, model)
    for changed in (images.rot90(1, (2, 3)), images.flip(3)):
        assert ((featuriser.transform(changed, model) - plain).norm() < 0.01 * plain.std(0).norm()) == (name in TURNING)


@pytest.mark.parametrize("shape", [(2, 2, 1), (1, 9, 3), (7, 5, 6), (100, 70, 2)])
def test_images_of_any_shape_and_blank_ones_are_described(shape):
    pixels = np.random.default_rng(0).random((12, *shape), np.float32)
    pixels[0], pixels[1] = 0, 1
    data = lt.load_data(pixels)
    model = lt.pretrain(data, size=max(shape[:2]), arch="slim", latents=2, steps=1, batch_size=2)
    for name in DESCRIPTORS:
        vectors = FEATURISERS[name].fit(data, model).transform(next(model.stream(data, "")), model)
        assert vectors.isfinite().all()
        assert len(vectors.unique(dim=0)) > 1


def test_no_visual_word_is_the_colour_of_a_few_images(cells):
    data, model = cells
    pixels = data.read(slice(None), data.items.shape).copy()
    pixels[:12] = (0, 1, 0)  # copies of one image count once
    words = visual_words.Colours.fit(lt.load_data(pixels), model).words
    green = visual_words.Colours.descriptors(torch.tensor(pixels[:1]).float().movedim(-1, 1))[0, :, 0, 0]
    assert (words - green).norm(dim=1).min() > 0.1
    assert visual_words.Colours.fit(lt.load_data(pixels[:20]), model) is None


def test_the_kernels_weights_maximise_the_marginal_likelihood():
    random, labels = np.random.default_rng(0), np.arange(24) % 4
    views = [random.normal(size=(24, 5)) + apart * random.normal(size=(4, 5))[labels] for apart in (1.5, 1, 0)]
    kernels = np.stack([each @ each.T / 10 for each in views])
    targets = (np.eye(4)[labels] - 1 / 4) / 0.75**0.5

    def loss(weights):
        covariance = np.tensordot(weights[:3], kernels, 1) + (weights[3] + kernel_shares.LEAST_NOISE) * np.eye(24) + 1
        # The targets' variance is 1 over all four classes together.
        return -multivariate_normal(cov=covariance / 4).logpdf(targets.T).sum()

    start = torch.full((3,), 1 / 3).double()
    one_hot = torch.nn.functional.one_hot(torch.tensor(labels))
    found = kernel_shares.likeliest_weights(torch.tensor(kernels), one_hot, start, rounds=200)
    np.testing.assert_allclose(found, minimize(loss, np.full(4, 0.3), bounds=[(0, None)] * 4).x, atol=2e-3)


@pytest.mark.parametrize(("draw", "heaviest"), [(leaf, "outline"), (cell, "colour"), (granules, "textures")])
def test_three_labels_find_the_descriptor_that_tells_the_classes_apart(draw, heaviest):
    data, truth = drawn(draw)
    labeller = lt.Labeller(steps=1).fit(data)
    weights = labeller.summary["weights"]
    assert np.mean(labeller.predict()["label"] == truth) > 0.95
    assert max((name for name in weights if "k-means" in name), key=weights.get).startswith(
        f"soft k-means on {heaviest}"
    )
    assert "edges" not in labeller.in_use.predictor.featurisers


def test_a_grain_that_is_finer_than_the_model_sees_is_read_at_the_images_own_size():
    data, truth = drawn(weave)
    labeller = lt.Labeller(steps=1, size=6).fit(data)
    assert labeller.in_use.predictor.featurisers["fine textures"].preprocessing.shape == (24, 24, 1)
    assert np.mean(labeller.predict()["label"] == truth) > 0.95


def test_images_that_the_model_sees_whole_need_no_second_reading(cells):
    assert visual_words.FineTextures.fit(*cells) is None


@pytest.mark.slow
def test_an_exported_labeller_takes_the_finer_images_as_a_second_input(cli):
    import onnxruntime

    data, truth = drawn(weave)
    lt.Labeller(steps=1, size=6).fit(data).save("model")
    loaded = lt.Labeller.load("model")
    assert np.mean(loaded.predict(data)["label"][9:] == truth) > 0.95
    assert cli("export", "model", "-o", "model.onnx", "--json")["inputs"] == ["x", "fine_textures"]
    whole = data.read(slice(None), data.items.shape).astype(np.float32).transpose(0, 3, 1, 2)
    inputs = {"x": torch.cat(list(loaded.in_use.stream(data, ""))).numpy(), "fine_textures": whole}
    exported = onnxruntime.InferenceSession("model.onnx").run(["probabilities"], inputs)[0]
    assert exported.argmax(1).astype(str).tolist() == loaded.predict(data)["label"].tolist()
    # A figure of one pixel has no direction, so its statistics are rounding errors, which differ between runtimes.
    assert np.quantile(abs(exported - loaded.predict_proba(data).to_numpy()), 0.9) < 1e-3


def test_items_beyond_the_sample_get_the_same_features_whether_or_not_they_are_kept(cells, monkeypatch):
    data, model = cells
    monkeypatch.setattr(feature_index, "LARGEST_SAMPLE", 40)
    index = feature_index.FeatureIndex(Pretrained(model), data, 0, Encoders(Network()))
    kept, fresh = index.features(slice(None)), index._computed(slice(None))
    for name, points in fresh.points.items():
        torch.testing.assert_close(vars(kept.points[name]), vars(points))


@pytest.mark.slow
def test_a_saved_and_an_exported_labeller_describe_images_alike(cli):
    import onnxruntime

    data = drawn(cell)[0]
    one_each = data.with_labels(np.where(np.arange(len(data)) < 3, data.label_names, ""))
    labeller = lt.Labeller(steps=1).fit(one_each)
    labeller.save("model")
    loaded = lt.Labeller.load("model")
    assert set(DESCRIPTORS) < set(loaded.in_use.predictor.featurisers)
    assert np.mean(loaded.predict(data)["label"][3:].to_numpy() == labeller.predict()["label"]) > 0.95
    cli("export", "model", "-o", "model.onnx")
    images = torch.cat(list(loaded.in_use.stream(data, ""))).numpy()
    exported = onnxruntime.InferenceSession("model.onnx").run(["probabilities"], {"x": images})[0]
    np.testing.assert_allclose(exported, loaded.predict_proba(data), atol=2e-3)
