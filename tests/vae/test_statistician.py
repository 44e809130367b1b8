"""The Neural Statistician, which learns classes without being asked to tell them apart."""

import numpy as np
import pytest
import torch

import latentune as lt
from latentune.data.augmentation import bent


@pytest.fixture(scope="module")
def statistician(digits):
    return lt.finetune(
        None, digits.subset(slice(300, None)), method="statistician", latents=8, steps=150, batch_size=40, device="cpu"
    )


@pytest.mark.slow
def test_it_classifies(statistician, digits):
    assert lt.evaluate(statistician, digits.subset(slice(300)), episodes=100)["accuracy"] > 0.8


@pytest.mark.slow
def test_new_members_are_of_the_examples_class(statistician, digits):
    pixels = statistician.as_seen(digits).reshape(len(digits), -1)
    averages = np.stack([pixels[digits.labels == label].mean(0) for label in range(10)])
    for label in (0, 4, 6):
        examples = digits.ids[digits.labels == label][:3]
        members = lt.generate(statistician, digits, kind="members", items=examples, count=8).reshape(8, 1, -1)
        assert np.mean(((members - averages) ** 2).sum(-1).argmin(1) == label) > 0.7
        assert members.std(0).max() > 0.01


def test_members_of_rows(blobs):
    model = lt.finetune(None, blobs, method="statistician", latents=6, steps=150, batch_size=36, device="cpu")
    own = blobs.subset(blobs.labels == 0)
    members = lt.generate(model, own.subset(slice(5)), kind="members", count=20)
    assert np.mean(lt.classify(model, members)["label"] == blobs.classes[0]) > 0.7


def test_members_need_one_class_and_the_right_model(base, digits):
    statistician = lt.finetune(None, digits.subset(slice(100)), method="statistician", latents=2, steps=1)
    with pytest.raises(lt.LatentuneError, match="several classes"):
        lt.generate(statistician, digits, kind="members")
    with pytest.raises(lt.LatentuneError, match="--method statistician"):
        lt.generate(base, digits, kind="members", items=["0"])


def test_an_even_push_is_a_shift():
    images, pushes = torch.rand(2, 1, 4, 8), torch.zeros(2, 2, 3, 3)
    pushes[:, 0] = 2 / 8
    torch.testing.assert_close(bent(images, pushes)[..., :-1], images[..., 1:])
