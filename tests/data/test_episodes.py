"""Augmentation, and the drawing of episodes."""

from collections import Counter

import numpy as np
import pytest
import torch

import latentune as lt
from latentune.data.augmentation import AUGMENTATIONS, Augmentation
from latentune.data.sampling import Classes
from latentune.preprocessing import fit_preprocessing
from latentune.preprocessing.inputs import Inputs
from latentune.vae.fewshot.sampler import EpisodeSampler

LABELS = torch.tensor([3, -1, 0, 1, 3, 2, 1, 2, -1, 2, 3, 3, 3, 3, 3])  # classes of 1, 2, 3 and 7


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("shots", [1, 2, 3, 5])
def test_a_query_is_never_in_its_own_support_set(shots):
    classes = torch.arange(4).repeat(50)
    halves = Classes(LABELS, 4).halves(classes, shots)
    assert torch.equal(LABELS[halves], classes[:, None].expand(2, -1, shots))
    for label, first, second in zip(classes.tolist(), *halves.tolist(), strict=True):
        size = int((label == LABELS).sum())
        assert set(first).isdisjoint(second) or size == 1
        assert len({*first, *second}) == min(size, 2 * shots)


def test_draws_are_uniform():
    counts = Counter(map(tuple, Classes(LABELS, 4).draw(torch.full((42_000,), 3), 3).tolist()))
    assert len(counts) == 7 * 6 * 5
    assert 140 < min(counts.values()) <= max(counts.values()) < 260


def test_quarter_turns_are_exact():
    images = torch.rand(4, 2, 6, 6)
    turned = Augmentation(turns=4)(images, torch.arange(4))
    torch.testing.assert_close(turned, torch.stack([image.rot90(k, (1, 2)) for k, image in enumerate(images)]))


def test_only_photos_and_textures_are_mirrored_and_nothing_is_turned_unasked():
    images = torch.zeros(300, 1, 20, 30)
    images[..., 3:8, 4:10] = 1
    for name, augmentation in AUGMENTATIONS.items():
        changed = augmentation(images)
        assert changed.shape == images.shape
        assert torch.equal(changed[0], changed[1]) == (name == "none")
        crossed = changed[..., 15:].sum((1, 2, 3)) > changed[..., :15].sum((1, 2, 3))
        assert crossed.float().mean().item() == pytest.approx(0.5 if name in ("photos", "textures") else 0, abs=0.1)


def sampler_for(labels, augment="mild", **settings):
    data = lt.load_data(np.random.default_rng(0).random((len(labels), 3)), labels=labels)
    inputs = Inputs(data, fit_preprocessing(data, None), torch.device("cpu"))
    defaults = {"ways": None, "batch_size": 120, "varied_sets": False, "hard": True}
    return EpisodeSampler(inputs, AUGMENTATIONS[augment], 1, **defaults | settings)


def episode_of(sampler):
    return sampler.draw(sampler.plan(0.5), torch.tensor(0.5))


def test_a_class_of_one_asks_only_as_an_augmented_copy():
    for augment, askers in (("none", {1, 2, 3}), ("mild", {0, 1, 2, 3})):
        episode = episode_of(sampler_for(LABELS, augment))
        assert set(episode.classes[episode.has_queries].tolist()) == askers


def test_hard_episodes_hold_lookalikes():
    neighbours = {}
    for hard in (True, False):
        sampler = sampler_for(np.arange(1000), ways=12, hard=hard)
        sampler.centres.copy_(torch.arange(1000.0)[:, None])
        episodes = torch.stack([episode_of(sampler).classes.sort().values for _ in range(20)])
        assert (episodes.diff() > 0).all()
        neighbours[hard] = (episodes.diff() < 8).float().mean()
    assert neighbours[True] > 0.7 > 0.2 > neighbours[False]


def test_set_sizes_vary_on_request():
    sampler = sampler_for(np.arange(200) // 2, varied_sets=True)
    assert {episode_of(sampler).items.shape[2] for _ in range(200)} == {1, 2, 3, 5}
