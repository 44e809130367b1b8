"""Guessing how common each class of images is, from equally many labels of each."""

import numpy as np
import pytest
import torch

import latentune as lt
from latentune.labelling.heads.ensemble import class_shares


def guessed(items, examples, labels, classes):
    arrays = (items, examples, np.eye(classes)[labels])
    return class_shares.shares_by_distances(*(torch.tensor(each).float() for each in arrays)).numpy()


def test_the_guess_is_a_product_of_two_counts():
    """One class has a single example, and one has none among those that are compared."""
    random, labels = np.random.default_rng(0), np.array([0, 0, 0, 1, 1, 2])
    items, examples = random.normal(size=(200, 4)), random.normal(size=(6, 4))
    nearest = np.bincount([labels[np.square(examples - item).sum(1).argmin()] for item in items], minlength=4)

    def within(at):
        classmates = examples[(labels == labels[at]) & (np.arange(6) != at)]
        reach = np.square(classmates - examples[at]).sum(1).mean()
        return np.sum(np.square(items - examples[at]).sum(1) <= reach)

    first, second = np.mean([within(at) for at in (0, 1, 2)]), np.mean([within(at) for at in (3, 4)])
    expected = nearest * (1 + np.array([first, second, (first + second) / 2, 0]))
    np.testing.assert_allclose(guessed(items, examples, labels, 4), expected / expected.sum(), atol=1e-5)


def test_a_class_of_many_clusters_is_large_though_most_of_them_have_no_label():
    clusters = np.arange(200) % 10
    items = np.eye(10)[clusters] + np.random.default_rng(0).normal(0, 0.1, (200, 10))
    shares = guessed(items, items[[0, 1, 2, 8, 18, 28, 9, 19, 29]], np.arange(3).repeat(3), 3)
    assert shares[0] > 0.7


@pytest.mark.parametrize("count", [1, 3])
def test_identical_items_favour_no_class(count):
    shares = guessed(np.ones((50, 4)), np.ones((3 * count, 4)), np.arange(3).repeat(count), 3)
    np.testing.assert_allclose(shares, 1 / 3, atol=1e-6)


@pytest.mark.parametrize(("large", "small"), [([4], [0, 7]), ([0, 1, 2], [3, 4, 5, 6])], ids=["one digit", "three"])
def test_a_large_class_of_images_is_not_shared_out_among_the_small_ones(digits, large, small):
    members = digits.members()
    kept = [members[digit][: 160 // len(large)] for digit in large] + [members[digit][:12] for digit in small]
    joined = digits.with_labels(np.where(np.isin(digits.labels, large), "large", digits.label_names))
    data = joined.subset(np.sort(np.concatenate(kept)))
    is_given = np.isin(np.arange(len(data)), [own[:3] for own in data.members()])
    labeller = lt.Labeller(steps=1).fit(data.with_labels(np.where(is_given, data.label_names, "")))
    assert np.mean(labeller.predict()["label"] == data.label_names[~is_given]) > 0.9
