"""Which items are so alike that one label does for all."""

import numpy as np
import torch

from latentune.labelling.duplicates import NearDuplicates


def found(items):
    duplicates = NearDuplicates(torch.tensor(items, dtype=torch.float32).split(100), seed=0)
    return [each.tolist() for each in duplicates.of(list(range(len(items))))]


def test_copies_of_an_image_are_found_with_the_least_alike_first(digits):
    images = digits.read(slice(300), (8, 8, 1)).repeat(2, 1).repeat(2, 2).astype(float)
    noisy = images[0] + np.random.default_rng(0).normal(0, 2, images[0].shape)
    near = found(np.array([*images, images[0], noisy]))
    assert near[0] == [301, 300]
    assert not any(near[1:300])


def test_rows_of_a_few_columns_are_not_duplicates_for_being_neighbours():
    rows = np.random.default_rng(0).normal(size=(500, 2))
    near = found(np.vstack([rows, rows[7]]))
    assert {at: each for at, each in enumerate(near) if each} == {7: [500], 500: [7]}
