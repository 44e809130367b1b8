"""`label` on pixels, which it reads through a model pretrained on views."""

import numpy as np
import pytest

import latentune as lt

QUICK = {"steps": 30, "batch_size": 32, "device": "cpu"}


def with_first_labelled(images, truth, count):
    return lt.load_data(images, labels=np.where(np.arange(len(images)) < count, truth, -1))


def accuracy(result, truth):
    return np.mean(result.table["label"].astype(int) == truth[result.table["id"].astype(int)])


def test_it_pretrains_on_views_once_and_reads_that_model(digits):
    few = digits.subset(slice(900)).keep_labels(0.034)
    settings = QUICK | {"steps": 100, "batch_size": 64}
    result = lt.label(few, **settings)
    assert accuracy(result, digits.labels) > 0.88
    assert result.summary["mean_confidence"] == pytest.approx(accuracy(result, digits.labels), abs=0.08)
    assert result.table.equals(lt.label(few, lt.pretrain(few, objective="views", **settings)).table)


def squares(tints, random):
    """(n, 16, 16, C): on a dark ground, a square of each tint (n, C), of any size and anywhere."""
    images = random.uniform(10, 20, (len(tints), 16, 16, tints.shape[1]))
    for image, tint in zip(images, tints, strict=True):
        (top, left), side = random.integers(1, 7, 2), random.integers(4, 9)
        image[top : top + side, left : left + side] = tint * random.uniform(0.93, 1.07)
    return images.astype(np.uint8)


@pytest.mark.parametrize(
    "tints",
    [[[110], [160], [220]], [[200, 170, 150], [150, 200, 170], [170, 150, 200]], 100 + 120 * np.eye(3, 6)],
    ids=["brightness", "colour", "six channels"],
)
def test_a_class_that_views_would_erase(tints):
    truth = np.arange(150) % 3
    images = squares(np.array(tints)[truth], np.random.default_rng(0))
    result = lt.label(with_first_labelled(images, truth, 12), **QUICK)
    assert accuracy(result, truth) > 0.95
    assert result.summary["advice"] == []


@pytest.mark.parametrize("grey", [0, 130])
def test_identical_images_get_no_confidence(grey):
    data = with_first_labelled(np.full((80, 12, 12), grey, np.uint8), np.arange(80) % 3, 12)
    with pytest.warns(UserWarning, match="did not learn"):
        result = lt.label(data, **QUICK)
    assert result.table["confidence"].tolist() == pytest.approx([1 / 3] * 68, abs=1e-3)
    assert "Check that the images differ" in str(result)


def test_a_dozen_images_get_an_answer_and_a_warning(digits):
    dozen = digits.subset(np.flatnonzero(digits.labels < 2)[:12])
    result = lt.label(with_first_labelled(dozen.read(slice(None), (8, 8, 1)), dozen.labels, 4), **QUICK)
    assert accuracy(result, dozen.labels) > 0.85
    assert result.summary["mean_confidence"] <= 5 / 6 + 1e-3
    assert "12 images are too few to learn from" in str(result)


@pytest.mark.filterwarnings("ignore:Training did not learn")
@pytest.mark.parametrize("labelled", [8, 24])
def test_noise_gets_low_confidence(labelled):
    noises = np.random.default_rng(0).integers(0, 256, (3, 200, 12, 12), np.uint8)
    summaries = [lt.label(with_first_labelled(each, np.arange(200) % 4, labelled), **QUICK).summary for each in noises]
    assert max(summary["mean_confidence"] for summary in summaries) < 0.5
    assert max(summary["sure"] for summary in summaries) < 10
    assert all(summary["caveats"] for summary in summaries)


def test_colour_photographs_are_told_of_a_backbone():
    patches = np.random.default_rng(0).integers(0, 256, (60, 4, 4, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    colour, grey = (
        str(lt.label(with_first_labelled(images, np.arange(60) % 2, 4), **QUICK | {"steps": 10, "backbone": "none"}))
        for images in (patches, patches[..., 0])
    )
    assert "--backbone facebook/dinov2-small will do much better" in colour
    assert "much better" not in grey


@pytest.mark.slow
def test_a_kept_model_labels_later_images(digits):
    result = lt.label(digits.subset(slice(600)).keep_labels(0.08), keep_model=True, **QUICK)
    later = digits.subset(slice(600, 900))
    assert np.mean(lt.classify(result.model, later)["label"] == later.label_names) > 0.75
    again = lt.classify(result.model, digits.subset(result.table["id"].astype(int)))
    assert np.mean(again["label"] == result.table["label"]) > 0.995
